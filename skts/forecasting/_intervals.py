"""Conformal bounds: quantiles of out-of-sample errors, for each step, scaled to each series."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._saving import Saved
from ..data._columns import moments, numbers_of
from ..data._rows import spans
from ..data._windows import Windows
from ..metrics._scale import total_change
from ._history import History
from ._rollout import Rollout, actual_future

# With this many errors at each step, the coverage of 80% bounds is known to about one point.
_WANTED_ORIGINS = 2000


@dataclass
class Intervals(Saved, saved_as="intervals"):
    """`widths[level, step, target]` is a bound's distance from the forecast, in units of scale.

    A series' scale is the mean size of its seasonal changes over its last `memory` rows. With
    no change in those it is `flat_scale`, the mean error after such stretches.
    """

    levels: tuple
    targets: list
    season: int
    memory: int
    usual_scale: Any = np.nan
    flat_scale: Any = np.nan
    widths: Any = None
    least_changes: int = 6
    """With fewer seasonal changes observed, the scale is that of one-step changes."""

    @classmethod
    def calibrate(
        cls, rollout: Rollout, history: History, horizon: int, season: int, levels: tuple
    ) -> Intervals:
        """Fit a clone without the end of each series, and measure its errors there."""
        self = cls(levels, rollout.targets, season, max(4 * season, 2 * horizon, 48))
        lengths = history.rows.lengths
        each = -(-_WANTED_ORIGINS // len(lengths))
        most = np.maximum(lengths // 3, np.minimum(horizon, lengths // 2))
        held = np.minimum(horizon + each - 1, most)
        if (lengths - held).max() <= rollout.reach:
            raise ValueError(
                f"Bounds need errors from data held out of training, but the longest series has "
                f"{lengths.max()} steps, too few for horizon={horizon}. Use levels=None."
            )
        earlier = replace(rollout, estimator=clone(rollout.estimator))
        earlier.fit(history.first(lengths - held))

        origins = spans(history.rows.lasts - held, np.minimum(held, each))
        future = actual_future(history, origins, horizon, rollout.known)
        forecast = earlier.forecast(history, origins, horizon, future)
        actual = numbers_of(actual_future(history, origins, horizon, self.targets))
        scales = self._scales(history, origins)
        self.usual_scale = moments(scales)[0]
        errors = np.abs(actual.reshape(forecast.shape) - forecast)
        flat = np.where(scales[:, None] == 0, errors, np.nan).reshape(-1, len(self.targets))
        self.flat_scale = np.where(np.isnan(flat).all(axis=0), self.usual_scale, moments(flat)[0])
        scales = np.where(scales == 0, self.flat_scale, scales)
        scaled = errors / np.where(scales > 0, scales, np.nan)[:, None]
        self.widths = np.stack([_quantiles(scaled, level / 100) for level in sorted(levels)])
        self.widths = np.maximum.accumulate(self.widths)[np.argsort(np.argsort(levels))]
        return self

    def _scales(self, history: History, origins: np.ndarray) -> np.ndarray:
        values, depths = numbers_of(history.panel[self.targets]), history.depth(origins)
        windows = Windows(values, origins, depths, self.memory).resized(self.memory)
        scales = np.full((len(origins), len(self.targets)), np.nan)
        for block in windows.blocks():
            recent = windows.gather(block)
            for lag in (1, self.season):
                total, count = total_change(recent, lag)
                enough = count >= min(lag, self.least_changes)
                scales[block] = np.where(enough, total / np.maximum(count, 1), scales[block])
        return scales

    def bounds(
        self, history: History, origins: np.ndarray, forecast: np.ndarray, floored: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Arrays like `forecast`, under names such as `lo_80` and `hi_80`."""
        scales = self._scales(history, origins)
        scales = np.select([scales > 0, scales == 0], [scales, self.flat_scale], self.usual_scale)[
            :, None
        ]
        # Past the calibrated steps, errors are taken to grow as a random walk's do.
        steps = np.arange(1, forecast.shape[1] + 1)
        nearest = np.minimum(steps, self.widths.shape[1])
        widths = self.widths[:, nearest - 1] * np.sqrt(steps / nearest)[:, None]
        floor = np.where(floored & (forecast >= 0), 0, -np.inf)
        out = {}
        for level, width in zip(self.levels, widths, strict=True):
            out[f"lo_{level:g}"] = np.maximum(forecast - width * scales, floor)
            out[f"hi_{level:g}"] = forecast + width * scales
        return out


def _quantiles(errors: np.ndarray, share: float) -> np.ndarray:
    """The conformal quantile for each step and target, from `(origins, steps, targets)`.

    A step with too few errors for that quantile is at least as wide as the step before it.
    """
    counts = np.isfinite(errors).sum(axis=0)
    ranks = np.ceil((counts + 1) * share).astype(int)
    places = np.clip(ranks, 1, np.maximum(counts, 1)) - 1
    widths = np.nan_to_num(np.take_along_axis(np.sort(errors, axis=0), places[None], axis=0)[0])
    for step in range(1, len(widths)):
        grown = np.maximum(widths[step], widths[step - 1] * np.sqrt((step + 1) / step))
        widths[step] = np.where(ranks[step] > counts[step], grown, widths[step])
    return widths
