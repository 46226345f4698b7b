"""Conformal quantiles, for a pipeline that learns none of its own."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._saving import Saved
from ..data._columns import numbers_of
from ..data._rows import spans
from ..data._windows import BLOCK_VALUES
from ..stats._conformal import (
    blend,
    fit_quantile_function,
    fit_spread,
    fit_weights,
    read_quantiles,
    widen,
)
from ..stats._copula import ROUGHNESS_STEPS, Copula, roughness_of
from ..stats._paths import LEVELS, scores_of
from ._history import History
from ._rollout import Rollout, actual_future
from ._stale import latest_values, recent_values
from ._weights import row_weights

# With this many errors at each step, the coverage of 80% bounds is known to about one point.
_WANTED_ORIGINS = 2000
# A scale is measured over this many seasons, horizons or steps, whichever is longest. Eight
# seasons give seven changes at each place in the season, and 48 changes a scale within about 11%.
_SEASONS, _HORIZONS, _LEAST_STEPS = 8, 2, 48


@dataclass
class ErrorModel(Saved, saved_as="error model"):
    """The distribution of one target's errors, as `stats/_conformal.py` describes it.

    A series' scale is the mean size of its seasonal changes over its last `memory` rows. It is
    blended, by the given `weights`, with two local scales: the mean size of the changes at the
    step's place in the season, and the forecast times the series' mean relative change.

    A series with no such change has only its own values to go by. Its scale is `flat_share` of its
    level, plus the distance of the forecast from its values.
    """

    target: object
    season: int
    memory: int
    flat_share: float = 0.0
    weights: np.ndarray = field(default_factory=lambda: np.zeros(2))
    spread: np.ndarray = field(default_factory=lambda: np.ones(1))
    knots: np.ndarray = field(default_factory=lambda: np.zeros(1))
    values: np.ndarray = field(default_factory=lambda: np.zeros(1))
    least_changes: int = 6
    """With fewer seasonal changes observed, the scale is that of one-step changes."""
    tail_scale: float = 1.0
    """Normalised errors have a mean size of one, and so this is a Laplace law's rate of decay."""
    copula: Copula | None = None
    """How the errors of one forecast's steps move together."""

    def fit(
        self, history: History, origins: np.ndarray, forecast: np.ndarray, actual: np.ndarray
    ) -> ErrorModel:
        """Learn from `(origins, steps)` forecasts of values that were held out of training."""
        change, level, factors, _ = self._describe(history, origins, forecast)
        varies = change[:, 0] > 0
        if varies.any():
            self.flat_share = float(np.median(change[varies] / level[varies]))
        errors = (actual - forecast) / np.where(change > 0, change, np.nan)
        sample = slice(None, None, 1 + len(origins) // (2 * _WANTED_ORIGINS))
        self.weights = fit_weights(errors[sample], factors[sample])
        errors /= blend(factors, self.weights)
        self.spread = fit_spread(errors)
        # The errors of forecasts that overlap are much alike, so a horizon of rows counts as one.
        rows = origins[:, None] + np.arange(errors.shape[1])
        n_values = len(np.unique(rows[~np.isnan(errors)]))
        errors, n_independent = errors / self.spread, n_values / errors.shape[1]
        self.knots, self.values = fit_quantile_function(errors, n_values, n_independent)
        errors = errors[sample]
        quantiles = read_quantiles(self.knots, self.values, LEVELS, self.tail_scale)
        scores = scores_of(np.broadcast_to(quantiles, (*errors.shape, len(LEVELS))), errors)
        rough = roughness(history, self.target, origins[sample], self.season)
        self.copula = Copula.fit(scores, rough, self.season, n_independent)
        return self

    def offsets(
        self, history: History, origins: np.ndarray, forecast: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """The distance of each quantile from the forecast, as `(origins, steps, levels)`."""
        change, level, factors, distance = self._describe(history, origins, forecast)
        flat = self.flat_share * level + distance
        scale = np.where(change > 0, change * blend(factors, self.weights), flat)
        scale *= widen(self.spread[None], forecast.shape[1], season=1)
        return scale[..., None] * read_quantiles(self.knots, self.values, levels, self.tail_scale)

    def _describe(
        self, history: History, origins: np.ndarray, forecast: np.ndarray
    ) -> list[np.ndarray]:
        """For each origin: mean change, mean level, local factors and distance of the forecast."""
        size = min(self.memory, int(history.rows.lengths.max()))
        size += -size % self.season
        values = numbers_of(history.panel[[self.target]])[:, 0]
        observed = history.latest(~np.isnan(values), origins)
        at_once, parts = max(1, BLOCK_VALUES // size), []
        for start in range(0, len(origins), at_once):
            block = slice(start, start + at_once)
            x = latest_values(history, values, origins[block], observed[block], size, self.season)
            parts.append(self._describe_windows(x, forecast[block]))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def _describe_windows(self, x: np.ndarray, forecast: np.ndarray) -> tuple[np.ndarray, ...]:
        seasons = x.reshape(len(x), -1, self.season)
        places = np.arange(forecast.shape[1]) % self.season
        changes = np.abs(np.diff(seasons, axis=1))
        flat_changes = changes.reshape(len(x), -1)
        counts = (~np.isnan(flat_changes)).sum(axis=1, keepdims=True)
        seasonal = counts >= min(self.season, self.least_changes)
        change = np.where(seasonal, _mean(flat_changes), _mean(np.abs(np.diff(x))))
        level = _mean(np.abs(x))
        usual, at_place = _mean(seasons)[:, 0], _mean(changes)[:, 0]
        divisor = np.where(change > 0, change, np.nan)
        by_place = np.where(seasonal, at_place[:, places] / divisor, np.nan)
        # Each place counts alike, or the few changes of a peak would decide the relative change.
        relative = np.where(
            seasonal,
            _mean(at_place / np.where(usual > 0, usual, np.nan)),
            change / np.where(level > 0, level, np.nan),
        )
        # Errors can be in proportion to the level only where zero is a natural origin.
        relative[(x < 0).any(axis=1)] = np.nan
        by_level = relative * np.abs(forecast) / divisor
        factors = np.nan_to_num(np.stack([by_place, by_level], axis=-1), nan=1.0)
        distance = np.abs(forecast - np.where(np.isnan(usual), _mean(x), usual)[:, places])
        return change, level, factors, distance


def roughness(history: History, name: object, origins: np.ndarray, season: int) -> np.ndarray:
    """How noisy a column was before each origin, by which a copula groups its series."""
    recent = recent_values(history, name, origins, season + ROUGHNESS_STEPS, season)
    return roughness_of(recent, season)


def _mean(x: np.ndarray) -> np.ndarray:
    """The mean of the observed values along the second axis, which is kept; NaN if none is."""
    seen = ~np.isnan(x)
    count = seen.sum(axis=1, keepdims=True)
    return x.sum(axis=1, where=seen, keepdims=True) / np.where(count > 0, count, np.nan)


def calibrate(
    rollout: Rollout, history: History, horizon: int, season: int, weights: pd.Series | None
) -> list[ErrorModel]:
    """Fit a clone without the end of each series, and model each target's errors there."""
    lengths = history.rows.lengths
    each = -(-_WANTED_ORIGINS // len(lengths))
    most = np.maximum(lengths // 3, np.minimum(horizon, lengths // 2))
    held = np.minimum(horizon + each - 1, most)
    if (lengths - held).max() <= rollout.reach:
        raise ValueError(
            f"Bounds need errors from data held out of training, but the longest series has "
            f"{lengths.max()} steps, too few for horizon={horizon}. Use a shorter horizon, or "
            "levels=None and quantiles=None."
        )
    earlier = replace(rollout, estimator=clone(rollout.estimator))
    earlier.fit(history.first(lengths - held), weights)

    origins = spans(history.rows.lasts - held, np.minimum(held, each))
    future = actual_future(history, origins, horizon, rollout.known)
    forecast, _ = earlier.forecast(history, origins, horizon, future)
    actual = numbers_of(actual_future(history, origins, horizon, rollout.targets))
    actual = actual.reshape(forecast.shape)
    if weights is not None:
        later = np.minimum(origins[:, None] + np.arange(1, horizon + 1), len(history.panel) - 1)
        actual = np.where(row_weights(weights, history)[later, None] > 0, actual, np.nan)
    memory = season * max(_SEASONS, -(-max(_HORIZONS * horizon, _LEAST_STEPS) // season))
    return [
        ErrorModel(name, season, memory).fit(history, origins, forecast[..., i], actual[..., i])
        for i, name in enumerate(rollout.targets)
    ]
