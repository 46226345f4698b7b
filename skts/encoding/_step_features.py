"""The features of a window, and of each step that is forecast from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._saving import Saved
from ..data._windows import Windows
from ..metrics._scale import total_change
from ..stats._cleaning import CleaningSettings, regime_starts, remove_spikes
from ..stats._effects import remove_effects
from ..stats._rowwise import fold, mean_of
from ..stats._seasonal import SeasonalSettings, fill_seasonally
from ..stats._smoothing import Smoothed, SmoothingSettings, smooth
from ._candidates import from_cycles, from_own_period, from_seasons, from_years
from ._covariates import Covariates, Known, known_features

# A season and a quarter already shows a pattern that is far above the noise.
_SMOOTHING = SmoothingSettings(SeasonalSettings(least_seasons=1.25), trusted_steps=4)


@dataclass(frozen=True)
class FeatureSettings(Saved, saved_as="step feature settings"):
    """The tuned constants of `StepFeatures`. A fitted model keeps its own."""

    smoothing: SmoothingSettings = _SMOOTHING
    cleaning: CleaningSettings = CleaningSettings()  # noqa: RUF009
    effect_precision: float = 8
    """A series' own effect has a prior deviation of about a third of the pooled one."""
    latest_steps: int = 24
    n_blocks: int = 12
    """The latest steps are features one by one, and those before them as the means of blocks."""
    least_steps: int = 4
    """With fewer observed steps, a window cannot tell how much its series varies."""
    unknown_change: float = 0.1
    """Such a series is taken to change by this share of its level."""
    least_error: float = 0.1
    """Added to an error, in units, so that an exact pattern has a finite logarithm."""


class Described(NamedTuple):
    """The features of some windows, and what turns a network's output for them into forecasts."""

    window: np.ndarray
    """`(rows, features)`."""
    steps: np.ndarray
    """`(rows, leads, features)`, which start with the candidate forecasts."""
    base: np.ndarray
    """The statistical forecast of each step, in the channel's units."""
    unit: np.ndarray
    """The size of an ordinary error of that forecast."""
    extremes: np.ndarray
    """The lowest and the highest value of each window, along the last axis."""
    ages: np.ndarray
    """The steps since a window was first off zero, but at most those observed in its regime."""
    n_candidates: int


class _Window(NamedTuple):
    """Windows as `(value - level) / scale`, less the effect of what is known in advance."""

    x: np.ndarray
    """The window since its present regime began, with its latest steps cleaned and filled."""
    own: np.ndarray
    """Those latest steps."""
    last: np.ndarray
    """The last step as it was before cleaning."""
    n_observed: np.ndarray
    level: np.ndarray
    scale: np.ndarray
    effect: Any


@dataclass
class StepFeatures(Saved, saved_as="step features"):
    """Describes one target of each given row, with a statistical forecast to measure from.

    Values are measured in each window's *unit*, the mean size of its changes over one season.
    `growth` is how many units an ordinary error has at each lead. For each target, `floors` has the
    value that it cannot fall below, or minus infinity, and `logged` says that it is a logarithm.
    """

    covariates: Covariates
    season: int
    cycle: int | None
    year: float | None
    floors: np.ndarray
    logged: np.ndarray
    growth: np.ndarray
    usual_units: np.ndarray
    blend: np.ndarray | None = None
    """The weight of each candidate forecast in the statistical one."""
    settings: FeatureSettings = FeatureSettings()

    @property
    def zeros(self) -> np.ndarray:
        """The value that stands for nothing in each target's channel: its floor, if it has one."""
        return np.where(np.isfinite(self.floors), self.floors, 0)

    def describe(
        self, windows: Windows, rows: np.ndarray, targets: np.ndarray, leads: np.ndarray
    ) -> Described:
        """Describe the steps `leads`, as `(rows, steps)`, of the target that each row is given."""
        covariates, season = self.covariates, self.season
        channels = np.flatnonzero(covariates.inputs.relative)[targets, None]
        wall = windows.wall_layout(season, self.cycle)
        gather = wall.gather_channels if wall else Windows.gather_channels
        raw = gather(windows, rows, channels, windows.size)[:, 0]
        extremes = np.column_stack([np.fmin.reduce(raw, 1), np.fmax.reduce(raw, 1)])
        extremes = np.where(np.isnan(extremes), covariates.inputs.mean[channels], extremes)
        known = covariates.ahead(windows, rows, targets, wall) if covariates.has_known else None
        window = self._clean(raw, extremes, targets, known)

        all_leads = np.arange(1, covariates.horizon + 1)
        # Across a holiday or a clock change, a step's place in the season is not its lead.
        places = wall.leads(windows, rows, all_leads) if wall else all_leads
        smoothed = smooth(window.own, places, season, self.settings.smoothing)
        places = np.broadcast_to(places, smoothed.forecast.shape)
        drift = smoothed.trend / np.maximum(places[:, -1:], 1).astype(np.float32)
        level = (
            smoothed.forecast[:, :1] - smoothed.profile[:, :1] - drift * places[:, :1].astype("f4")
        )
        base, effect, places = (
            np.take_along_axis(part, leads - 1, axis=1)
            for part in (smoothed.forecast, window.effect, places)
        )
        unit = self._unit(window, targets)
        error = unit * self.growth[leads - 1]

        trend = drift * places.astype(np.float32)
        shape = base - level - trend
        forecasts = [
            base,
            base - trend,
            base - trend + smoothed.adjusted[:, -1:],
            level,
            window.last,
        ]
        candidates, errors = self._candidates(window, places, base, shape)
        spans = max(4 * season, 2 * covariates.horizon), windows.size
        forecasts += [*candidates, *(mean_of(window.x[:, -n:])[:, None] + shape for n in spans)]
        plain = window.x - level if season == 1 else smoothed.adjusted
        repeated, strength = from_own_period(plain, places)
        forecasts += [base + repeated[0], base + repeated[1] - strength * trend]
        if covariates.indicators:
            total, count = total_change(window.own, 1)
            change = (total / np.maximum(count, 1))[:, None]
            foretold = covariates.indicated(windows, rows, targets, leads)
            forecasts += [base + change * part for part in foretold]
        if self.blend is not None:
            pairs = zip(self.blend.astype(np.float32), forecasts, strict=True)
            base = base + sum(w * np.nan_to_num(forecast - base) for w, forecast in pairs if w)
        steps = [np.arcsinh((forecast - base) / error) / 2 for forecast in forecasts]
        steps += [leads * (2 / covariates.horizon) - 1, np.log(leads) / 2 - 1, 2 / leads]
        steps.append(2 * strength)
        steps += [np.log(part / unit + self.settings.least_error) for part in errors]
        steps += [np.isnan(part) for part in (errors[-1:] if self.year else [])]
        base = window.level + window.scale * (base + effect)
        zero = self.zeros[targets, None]
        to_zero = np.arcsinh((zero - base) / (window.scale * error))
        steps.append(np.arcsinh(to_zero / 3) * ~self.logged[targets, None])
        if known:
            periods = [season, *([self.cycle] if self.cycle else [])]
            steps.append(np.arcsinh(effect / error))
            steps += list(known_features(known.values, covariates.size, leads, periods))
        if covariates.dates and covariates.dates.patterns:
            steps += covariates.dates.features(windows, rows, leads)

        whole = self._window_features(window, smoothed, level, unit, targets)
        if np.isfinite(self.floors).any():
            is_zero = raw == self.floors[targets, None]
            spans = max(self.settings.least_steps, season), windows.size
            whole += [2 * is_zero[:, -n:].mean(axis=1, keepdims=True) for n in spans]
        whole.append(covariates.window_features(windows, rows))
        return Described(
            _finite(np.hstack(whole, dtype=np.float32)),
            _finite(np.stack(np.broadcast_arrays(*steps), axis=-1, dtype=np.float32)),
            base,
            window.scale * error,
            extremes,
            np.minimum(window.n_observed[:, 0], windows.size - (abs(raw - zero) > 0).argmax(1)),
            len(forecasts),
        )

    def _clean(
        self, raw: np.ndarray, extremes: np.ndarray, targets: np.ndarray, known: Known | None
    ) -> _Window:
        settings, season, size = self.settings, self.season, self.covariates.size
        low, high = extremes.T[:, :, None]
        level = mean_of(raw[:, -max(settings.least_steps, season) :] - low)[:, None] + low
        level = np.where(np.isnan(level), (low + high) / 2, level)
        scale = np.where(high > low, high - low, self._unknown_change(level, targets))
        # Any scale serves a window of zeros, since its forecast is bounded by its size.
        inputs = self.covariates.inputs
        scale = np.where(scale > 0, scale, inputs.std[inputs.relative][targets, None])
        x = ((raw - level) / scale).astype(np.float32)
        effect = np.zeros((1, self.covariates.horizon), np.float32)
        if known:
            parts = x[:, -size:], scale, known.effect, season, settings.effect_precision
            x[:, -size:], effect = remove_effects(*parts, prior_steps=settings.least_steps)
        last, own = x[:, -1:].copy(), x[:, -size:].copy()
        starts = regime_starts(raw, self.zeros[targets], season, settings.cleaning)
        if starts.any():
            earlier = np.arange(x.shape[1]) < starts[:, None]
            x[earlier] = own[earlier[:, -size:]] = np.nan
        remove_spikes(own, season, settings.cleaning)
        missing = np.isnan(own)
        fill_seasonally(own, missing, season, settings.smoothing.seasonal)
        np.copyto(x[:, -size:], own, where=~np.isnan(own))
        return _Window(
            x, own, last, size - missing.sum(axis=1, keepdims=True), level, scale, effect
        )

    def _unknown_change(self, level: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A guess at the size of a change. Only that of a logarithm can come from other series."""
        usual, share = self.usual_units[targets, None], self.settings.unknown_change
        return np.where(
            self.logged[targets, None], np.where(usual > 0, usual, share), share * abs(level)
        )

    def _unit(self, window: _Window, targets: np.ndarray) -> np.ndarray:
        """The deviation counts as one more change, so that an exact season has a unit."""
        total, count = (part[:, None] for part in total_change(window.own, self.season))
        deviation = _deviation(window.own)
        steady = np.flatnonzero(~(deviation[:, 0] > np.finfo(np.float32).resolution))
        earlier, n_earlier = total_change(window.x[steady], 1)
        deviation[steady, 0] = np.where(earlier > 0, earlier / np.maximum(n_earlier, 1), 1)
        quiet = steady[earlier > 0]  # Between rare events, the whole window sets the unit.
        total[quiet] = deviation[quiet] * count[quiet]
        guess = self._unknown_change(window.level, targets) / window.scale
        is_short = window.n_observed < self.settings.least_steps
        deviation = np.where(is_short, np.maximum(deviation, guess), deviation)
        return ((total + deviation) / (count + 1)).astype(np.float32)

    def _candidates(
        self, window: _Window, places: np.ndarray, base: np.ndarray, shape: np.ndarray
    ) -> tuple[list, list]:
        parts = [from_seasons(window.x, places, self.season, 7 if self.cycle else 3)]
        if self.cycle:
            parts.append(from_cycles(window.own, places, self.season, self.cycle))
        if self.year:
            parts.append(from_years(window.x, places, self.season, self.year, base, shape))
        return [f for part in parts for f in part[0]], [e for part in parts for e in part[1]]

    def _window_features(
        self, window: _Window, smoothed: Smoothed, level: Any, unit: Any, targets: np.ndarray
    ) -> list[np.ndarray]:
        """The recent course less its season, longer means, the trend, and how rough it all is."""
        settings, season, horizon = self.settings, self.season, self.covariates.horizon
        lookback = max(2 * horizon, 4 * season) if self.cycle else 4 * horizon
        lookback = max(lookback, season + horizon, 16)
        adjusted, own = smoothed.adjusted[:, -lookback:], window.own
        older = adjusted[:, : -settings.latest_steps]
        course = [adjusted[:, -settings.latest_steps :], smoothed.trend]
        if older.size:
            course.append(mean_of(fold(older, -(-older.shape[1] // settings.n_blocks))))
        course += [mean_of(window.x[:, -n:])[:, None] - level for n in (2 * lookback, 0)]
        course.append(own[:, -settings.least_steps :] - level)
        spans = max(3, season // 2), max(8, 2 * season)
        sizes = [total_change(own[:, -n - 1 :], 1)[0][:, None] / n for n in spans]
        usual = np.where(self.usual_units > 0, self.usual_units, 1)[targets, None]
        return [
            1.6 * np.arcsinh(np.hstack(course) / (4 * unit)),  # Its deviation is about a half.
            np.log(np.hstack([*sizes, _deviation(own)]) / unit + settings.least_error) / 2,
            np.clip(np.log(unit * window.scale / usual) / 2, -3, 3),
            np.log((window.n_observed + 1) / own.shape[1]) / 2,
            smoothed.alpha,
        ]


def _deviation(x: np.ndarray) -> np.ndarray:
    return np.sqrt(mean_of(np.square(x - mean_of(x)[:, None])))[:, None]


def _finite(features: np.ndarray) -> np.ndarray:
    """What a window cannot tell is zero."""
    features[~np.isfinite(features)] = 0
    return features
