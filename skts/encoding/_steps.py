"""The encoder of a network that forecasts the distribution of each step on its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from ..data._timeline import Timeline
from ..data._windows import BLOCK_VALUES, Windows
from ..stats._blending import blend_weights
from ..stats._quantiles import Quantiles
from ..stats._rowwise import mean_of
from ._covariates import Covariates
from ._dates import Dates
from ._encoders import Batch, Encoded, RegressionEncoder
from ._step_features import Described, StepFeatures

LEVELS = (0.025, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.975)
"""The quantiles that are learned."""
RANGE_MULTIPLE = 10
"""No forecast is further outside its window's range than this many times the window's size."""
# The steps of one example, which share the work of reading their window.
_STEPS_PER_EXAMPLE = 8
# The inverse hyperbolic sine of an error is cut off here, which is 1,500 ordinary errors.
_LARGEST_TARGET = 8
# Ordinary errors are measured on about this many steps, from within these numbers of windows.
_SAMPLE_STEPS, _SAMPLE_WINDOWS = 80_000, (600, 4000)
# An error of this many units for each step ahead is a break in the series, and not ordinary.
_BREAK = 30
# One sale in a hundred steps is 50 units. Squared errors count as no larger than twice that.
_RAREST = 100
# This share of the windows, the youngest, is left out of that measure.
_YOUNG_SHARE = 0.4
# The largest errors count as no larger than this quantile, in measuring an ordinary one.
_LARGEST_ORDINARY = 0.97
# The typical error counts half when it is measured on this many horizons that do not overlap.
_HALF_TRUSTED_HORIZONS = 100
# A normal distribution of errors counts as this many horizons, so that few errors give a spread.
_PRIOR_HORIZONS = 3


@dataclass
class StepEncoder(RegressionEncoder, saved_as="step encoder"):
    """Gives a network examples: a window's features, then those of a few steps ahead.

    A step's target is `arcsinh((value - base) / unit)`, for the statistical forecast `base`. The
    network's quantiles of it are added to `start`, which has those of all training steps together.
    For each step, the network's `y` has:

    - the target less each of `start`;
    - with `gives_mean`, the error in units as it is;
    - how far the target is above the floor;
    - the step's weight.
    """

    features: StepFeatures
    gives_mean: bool
    start: Any = None
    n_window_features: int = 0
    n_step_features: int = 0
    n_candidates: int = 0
    range_multiple: float = RANGE_MULTIPLE
    n_steps: int = _STEPS_PER_EXAMPLE

    @classmethod
    def fit(
        cls,
        plain: RegressionEncoder,
        windows: Windows,
        target: tuple[Any, np.ndarray, Timeline],
        periods: tuple[int, int | None, float | None],
        holidays: str | None,
        gives_mean: bool,
    ) -> StepEncoder:
        """Measure on a sample of the windows. `plain` has a link for every column of `y`."""
        (y, values, timeline), size = target, windows.size
        season, cycle, year = periods
        season = season if season <= size else 1
        cycle = cycle if cycle and cycle <= size else None
        year = year if year and year <= size else None
        links = [link for link in plain.targets.links if link]
        horizon = max(link.lead for link in links)
        size = min(size, smoothed_steps(horizon, season, cycle))
        dates = Dates.fit(windows, holidays, periodic=periods != (1, None, None))
        covariates = Covariates.of(plain.inputs, windows, y, timeline, dates, horizon, size)
        observed = np.flatnonzero(~np.isnan(values).all(axis=1))
        covariates.measure(windows, observed, season)

        channels = np.flatnonzero(plain.inputs.relative)
        formulas = [next(k.formula for k in links if k.channel == channel) for channel in channels]
        lowest = covariates.limits[0, channels]
        zeros = np.array([f.to_x(np.zeros(1))[0] if f.a * f.c > 0 else np.nan for f in formulas])
        at_zero = np.abs(lowest - zeros) <= 1e-9 * plain.inputs.std[channels]
        floors = np.where(at_zero, lowest, -np.inf)
        logged = np.array([formula.g in ("signed", "log") for formula in formulas])
        unmeasured = np.ones(horizon, np.float32), np.zeros(len(channels))
        features = StepFeatures(covariates, season, cycle, year, floors, logged, *unmeasured)
        self = cls(plain.inputs, plain.targets, features, gives_mean, quantiles=Quantiles(LEVELS))
        self.n_steps = min(self.n_steps, horizon)
        self._measure(windows, values, observed)
        return self

    def _measure(self, windows: Windows, y: np.ndarray, observed: np.ndarray) -> None:
        """Set the usual units, the blend, how errors grow, and the quantiles to start from."""
        features, horizon = self.features, self.horizon
        count = max(np.clip(_SAMPLE_STEPS // horizon, *_SAMPLE_WINDOWS), 3 * self.n_targets)
        places = np.unique(np.linspace(0, len(observed) - 1, count).astype(int))
        repeats = min(self.n_targets, -(-count // len(places)))
        rows = np.repeat(observed[places], repeats)
        targets, leads = np.arange(len(rows)) % self.n_targets, np.arange(1, horizon + 1)
        all_leads = np.broadcast_to(leads, (len(rows), horizon))
        described = self._describe(windows, rows, targets, all_leads)
        self.n_window_features = described.window.shape[1]
        self.n_step_features, self.n_candidates = described.steps.shape[2], described.n_candidates

        varied = described.extremes[:, 1] > described.extremes[:, 0]
        for target in np.unique(targets[varied]):
            features.usual_units[target] = np.median(
                described.unit[varied & (targets == target), 0]
            )
        errors = (self._actual(y, rows, targets, all_leads) - described.base) / described.unit
        # Forecasts will start from the fullest windows, of which the young ones say little.
        if (usable := varied & ~np.isnan(errors).all(axis=1)).any():
            varied &= described.ages >= np.quantile(described.ages[usable], _YOUNG_SHARE)
        errors, self.start = errors[varied], np.arcsinh(ndtri(LEVELS)).astype(np.float32)
        if np.isnan(errors).all():
            return
        if self.gives_mean:
            errors = np.clip(errors, -_RAREST, _RAREST)
        n_horizons = varied.mean() * len(observed) * self.n_targets / horizon
        departures = np.sinh(2 * described.steps[varied, :, : self.n_candidates].astype(float))
        n_effective = min(n_horizons, len(errors)) * np.sqrt(horizon)
        features.blend = blend_weights(departures, errors, n_effective, self.gives_mean)
        errors = errors - departures @ features.blend
        if self.gives_mean:  # The mean of sparse counts rests on their few large values.
            sizes = np.sqrt(mean_of(np.square(errors), 0))
        else:
            errors[np.abs(errors) > _BREAK * leads] = np.nan
            if np.isnan(errors).all():
                return
            most = np.nanquantile(np.abs(errors), _LARGEST_ORDINARY) + 1e-3
            sizes = mean_of(np.minimum(np.abs(errors), most), 0)
        if (usable := sizes > 0).any():
            # A power of the lead, which is 0 for white noise and a half for a random walk.
            degree = min(1, int(usable.sum()) - 1)
            line = np.polyfit(np.log(leads[usable]), np.log(sizes[usable]), degree)
            features.growth = np.exp(np.polyval(line, np.log(leads))).astype(np.float32)
            # A few errors may be small by chance, so an ordinary one starts out as one unit.
            features.growth += (
                _PRIOR_HORIZONS / (n_horizons + _PRIOR_HORIZONS) * np.fmax(1 - features.growth, 0)
            )
        start = np.nanquantile(_squashed(errors / features.growth), LEVELS)
        doubt = _HALF_TRUSTED_HORIZONS / (n_horizons + _HALF_TRUSTED_HORIZONS)
        start -= doubt * start[LEVELS.index(0.5)]
        trust = n_horizons / (n_horizons + _PRIOR_HORIZONS)
        self.start += trust * (start - self.start)

    @property
    def horizon(self) -> int:
        """The furthest lead."""
        return self.features.covariates.horizon

    @property
    def n_targets(self) -> int:
        """The number of channels that are forecast."""
        return len(self.features.floors)

    @property
    def n_blocks(self) -> int:
        """The number of examples that cover one target's horizon."""
        return -(-self.horizon // self.n_steps)

    def input_shape(self, steps: int | None, n_channels: int) -> tuple:
        return (self.n_window_features + self.n_steps * self.n_step_features,)

    def check(self, windows: Windows) -> None:
        super().check(windows)
        if dates := self.features.covariates.dates:
            dates.check(windows)

    def examples(
        self, windows: Windows, y: np.ndarray, rows: np.ndarray, targets: Any, blocks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The network's `x` and `y`, and the leads of each example, for `(rows, blocks)`.

        A block takes every `n_blocks`th lead, so that each example spans the horizon.
        """
        leads = (blocks[:, :, None] + self.n_blocks * np.arange(self.n_steps)) % self.horizon + 1
        leads = leads.reshape(len(rows), -1)
        described = self._describe(windows, rows, targets, leads)
        actual, floors = self._actual(y, rows, targets, leads), self.features.floors[targets, None]
        # Nothing but zeros gives no unit to measure an error in.
        actual[(described.extremes == self.features.zeros[targets, None]).all(axis=1)] = np.nan
        errors = (actual - described.base) / described.unit
        target = _squashed(errors)
        above = target - np.arcsinh((floors - described.base) / described.unit)
        growth = self.features.growth
        columns = [np.clip(errors, -_BREAK, _BREAK)] if self.gives_mean else []
        # The root of the growth is halfway from errors in units to absolute errors.
        columns += [
            np.minimum(above, 2 * _LARGEST_TARGET),
            np.sqrt(growth / growth.mean())[leads - 1],
        ]
        out = np.dstack([target[..., None] - self.start, *columns]).astype(np.float32)
        shape = -1, self.n_steps
        return self._inputs(described), out.reshape(*shape, out.shape[2]), leads.reshape(shape)

    def batches(
        self, windows: Windows, y: np.ndarray, timeline: Timeline
    ) -> Callable[[np.ndarray], Batch]:
        """Each row gives one example, and the rows take turns at the targets and the blocks."""

        def prepare(rows: np.ndarray) -> Batch:
            # Multiples of the golden ratio fall evenly, and in step with no season.
            turns = (rows * 0.618034 % 1 * (self.n_targets * self.n_blocks)).astype(int)
            blocks, targets = np.divmod(turns, self.n_targets)
            return *self.examples(windows, y, rows, targets, blocks[:, None])[:2], np.ones(
                len(rows)
            )

        return prepare

    def encode(self, windows: Windows, rows: Any) -> Encoded:
        rows = np.arange(*rows.indices(len(windows))) if isinstance(rows, slice) else rows
        leads = np.arange(self.n_blocks * self.n_steps) % self.horizon + 1
        targets = np.tile(np.arange(self.n_targets), len(rows))
        all_leads = np.broadcast_to(leads, (len(targets), len(leads)))
        described = self._describe(windows, np.repeat(rows, self.n_targets), targets, all_leads)
        extremes = described.extremes.reshape(len(rows), self.n_targets, 2)[:, self._places[0]]
        base, unit = (self._by_column(part) for part in (described.base, described.unit))
        return Encoded(self._inputs(described), base, unit, extremes)

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        if not self.gives_mean:
            return self.decode_quantiles(output, encoded, np.array([0.5]))[..., 0]
        is_flat = encoded.spread[..., 0] == encoded.spread[..., 1]
        return self._bounded(self._by_column(output[..., -1:]) * ~is_flat[..., None], encoded)[
            ..., 0
        ]

    def decode_quantiles(self, output: np.ndarray, encoded: Encoded, levels: np.ndarray) -> Any:
        assert self.quantiles is not None
        learned = self._by_column(output[..., : len(LEVELS)] + self.start)
        is_flat = encoded.spread[..., 0] == encoded.spread[..., 1]
        if is_flat.any():  # A series that has never moved is expected to stay.
            learned[is_flat] -= self.quantiles.median(learned[is_flat])[:, None]
        values = np.clip(self._at_levels(learned, levels), -_LARGEST_TARGET, _LARGEST_TARGET)
        return self._bounded(np.sinh(values), encoded)

    def calibrated(self, output: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        return self.calibrated_as(len(output) / np.sqrt(self.horizon), output, y, weights)

    def calibrated_as(self, n: float, output: np.ndarray, y: np.ndarray, weights: Any) -> Self:
        """Like `calibrated`, for examples that are worth `n` independent ones."""
        assert self.quantiles is not None
        learned = (output[..., : len(LEVELS)] + self.start).reshape(-1, 1, len(LEVELS))
        target = y[..., 0] + self.start[0]
        parts = (
            target,
            weights[:, None] * np.nan_to_num(y[..., -1]),
            np.nan_to_num(target - y[..., -2]),
        )
        target, weights, floor = (part.reshape(-1, 1) for part in parts)
        return replace(
            self, quantiles=self.quantiles.calibrated(learned, target, weights, n, floor)
        )

    def _bounded(self, errors: np.ndarray, encoded: Encoded) -> np.ndarray:
        """From `(rows, columns, any)` errors in units to values of `y` within the stated range."""

        def restore(values: np.ndarray) -> np.ndarray:
            flat = values.transpose(0, 2, 1).reshape(-1, values.shape[1]).copy()
            return (
                self.targets.restore(flat).reshape(len(values), -1, values.shape[1]).swapaxes(1, 2)
            )

        values = encoded.level[..., None] + encoded.scale[..., None] * errors
        values = restore(np.maximum(values, self.features.floors[self._places[0], None]))
        low, high = np.split(np.sort(restore(encoded.spread)), 2, axis=-1)
        margin = self.range_multiple * np.maximum(high - low, np.maximum(high, -low))
        return np.clip(values, low - margin, high + margin)

    @property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.targets.places(self.inputs)

    def _by_column(self, steps: np.ndarray) -> np.ndarray:
        """From all the steps of each target of each row, in order, to the columns of `y`."""
        shape = -1, self.n_targets, self.n_blocks * self.n_steps, *steps.shape[2:]
        return steps.reshape(shape)[:, *self._places]

    def _actual(self, y: np.ndarray, rows: Any, targets: Any, leads: np.ndarray) -> np.ndarray:
        """The values of the given steps, in their channel's units; NaN where `y` has none."""
        columns = np.full((self.n_targets, self.horizon), -1)
        columns[self._places] = np.arange(y.shape[1])
        columns = columns[targets[:, None], leads - 1]
        values = np.where(columns >= 0, y[rows[:, None], columns], np.nan)
        for target, column in zip(*np.unique(self._places[0], return_index=True), strict=True):
            link, own = self.targets.links[column], targets == target
            values[own] = link.formula.to_x(values[own]) if link else np.nan
        return np.where(np.isinf(values), np.nan, values)

    def _describe(self, windows: Windows, rows: Any, targets: Any, leads: Any) -> Described:
        """Describe the rows in blocks that fit a processor's cache."""
        # Each step has some twenty features.
        step = max(16, BLOCK_VALUES // max(windows.size, self.horizon, 20 * leads.shape[1]))
        blocks = (slice(start, start + step) for start in range(0, len(rows), step))
        parts = [self.features.describe(windows, rows[b], targets[b], leads[b]) for b in blocks]
        *arrays, counts = zip(*parts, strict=True)
        return Described._make([*map(np.concatenate, arrays), counts[0]])

    def _inputs(self, described: Described) -> np.ndarray:
        steps = described.steps.reshape(-1, self.n_steps * self.n_step_features)
        return np.hstack(
            [np.repeat(described.window, len(steps) // len(described.window), 0), steps]
        )


def smoothed_steps(horizon: int, season: int, cycle: int | None) -> int:
    """The steps that a statistical forecast needs: four cycles, eight seasons and six horizons."""
    return max(4 * (cycle or 0), 8 * season, 6 * horizon, 32)


def _squashed(errors: np.ndarray) -> np.ndarray:
    return np.clip(np.arcsinh(errors), -_LARGEST_TARGET, _LARGEST_TARGET)
