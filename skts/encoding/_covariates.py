"""What the channels other than a target say of each step ahead."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._saving import Saved
from ..data._roles import twins_of
from ..data._timeline import Timeline
from ..data._windows import Windows, fill_gaps
from ..metrics._scale import total_change
from ..stats._effects import fit_effects
from ..stats._indicators import Indicators, find_indicators
from ..stats._rowwise import TINY, mean_of
from ._dates import Dates
from ._scaling import InputScaler

# Effects and indicators are measured on a sample of windows with this many values.
_SAMPLE_VALUES = 1 << 20
# Indicators are sought at least this many steps back, and at least four horizons.
_LEAST_LAG_SEARCHED = 64
# Every pair of targets is compared, so with more than this they are not sought among the targets.
_MOST_TARGETS_SEARCHED = 32
# The last steps of each past-only covariate that are features.
_LATEST_STEPS = 8
# A special day is as rare as a value this many deviations from the mean, and may act as strongly.
_FLAG_SIZE = 6.0


class Known(NamedTuple):
    """The known covariates over a window and its horizon, as `(rows, covariates, steps)`."""

    values: np.ndarray
    """Standardised, and kept within the range of training; then the flags of holidays."""
    effect: np.ndarray
    """Their linear effect on the target, relative to the window's last step: `(rows, steps)`."""


@dataclass
class Covariates(Saved, saved_as="covariates"):
    """The roles of the channels, and their fitted effects on each target.

    `known` channels have their future in `twins`, `twin_leads` steps ahead. `past` ones vary within
    a series, and `static` ones never did. `limits` has each channel's range in training.
    """

    inputs: InputScaler
    limits: np.ndarray
    known: np.ndarray
    twins: np.ndarray
    twin_leads: np.ndarray
    past: np.ndarray
    static: np.ndarray
    dates: Dates | None
    horizon: int
    size: int
    """The last steps of a window that are read."""
    effects: Any = None
    indicators: Indicators | None = None
    searched_size: int = 0
    """The last steps of a window in which indicators are read."""

    @classmethod
    def of(
        cls,
        inputs: InputScaler,
        windows: Windows,
        y: Any,
        timeline: Timeline,
        dates: Dates | None,
        horizon: int,
        size: int,
    ) -> Covariates:
        """Sort the channels by their roles."""
        values = windows.values[windows.ends[timeline.order]]
        starts = np.cumsum(timeline.lengths) - timeline.lengths
        low, high = (extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax))
        varies = np.asarray((high > low).any(axis=0) | (not timeline.ordered))
        limits = np.stack([np.fmin.reduce(low), np.fmax.reduce(high)])
        twins = [
            (source, twin, lead)
            for twin, (source, lead) in twins_of(windows, y).items()
            if source is not None and horizon <= lead <= windows.size
        ]
        known, leading, leads = np.array(twins, int).reshape(-1, 3).T
        varies[inputs.summaries] = False  # Like static channels, they are read at the last step.
        used = varies[known]
        others = np.flatnonzero(~inputs.relative)
        others = np.setdiff1d(others, [*known[used], *leading])
        roles = known[used], leading[used], leads[used], others[varies[others]]
        return cls(inputs, limits, *roles, others[~varies[others]], dates, horizon, size)

    @property
    def has_known(self) -> bool:
        """Whether anything is known in advance; special days count."""
        return bool(len(self.known) or (self.dates and self.dates.has_special_days))

    def measure(self, windows: Windows, rows: np.ndarray, season: int) -> None:
        """Fit the effects and find the indicators, on a sample of the given rows."""
        targets = np.flatnonzero(self.inputs.relative)
        others = targets if 1 < len(targets) <= _MOST_TARGETS_SEARCHED else targets[:0]
        signals = np.concatenate([self.past, others])
        if not (self.has_known or len(signals)):
            return
        count = min(len(rows), max(64, _SAMPLE_VALUES // (self.size * windows.shape[2])))
        sample = np.random.default_rng(0).choice(rows, count, replace=False)
        if self.has_known:
            x, spread = _by_window(self._read(windows, sample, targets))
            known = self._known(windows, sample, None)[:, :, : self.size].transpose(0, 2, 1)
            n_days = known.shape[2] - len(self.known)
            pairs = zip(x.transpose(1, 0, 2), spread.T, strict=True)
            self.effects = np.stack(
                [fit_effects(own, size, known, season, len(rows), n_days) for own, size in pairs]
            )
        if len(signals):
            most_lag = max(_LEAST_LAG_SEARCHED, 4 * self.horizon)
            self.searched_size = size = min(windows.size, max(self.size, 2 * most_lag))
            sample = sample[: max(64, count * self.size // size)]
            x, values = (
                _by_window(windows.gather_channels(sample, part, size))[0]
                for part in (targets, signals)
            )
            self.indicators = find_indicators(x, values, signals, season, most_lag, len(rows))

    def ahead(self, windows: Windows, rows: np.ndarray, targets: np.ndarray, wall: Any) -> Known:
        """The known covariates of these rows, with their effect on the target of each."""
        values = self._known(windows, rows, wall)
        low, high = (self._standard(self.limits[:, self.known, None], self.known)).astype("f4")
        n = len(self.known)
        # Past the range, a linear effect is trusted for one more width, and a network not at all.
        values[:, :n] = np.clip(values[:, :n], 2 * low - high, 2 * high - low)
        effect = np.einsum("ij,ijk->ik", self.effects[targets].astype(np.float32), values)
        values[:, :n] = np.clip(values[:, :n], low, high)
        n += 3 * bool(self.dates and self.dates.holidays)
        return Known(values[:, :n], effect - effect[:, self.size - 1, None])

    def window_features(self, windows: Windows, rows: np.ndarray) -> np.ndarray:
        """The latest steps of the past-only covariates, and the static ones."""
        parts = [np.empty((len(rows), 0))]
        for channels, n_steps in (self.past, _LATEST_STEPS), (self.static, 1):
            if len(channels):
                raw = _filled(self._read(windows, rows, channels))[:, :, -n_steps:]
                values = self._standard(np.clip(raw, *self.limits[:, channels, None]), channels)
                values = np.arcsinh(np.nan_to_num(values))
                derived = np.isin(channels, [each.channel for each in self.inputs.derived])
                if derived.any():
                    scaled = self.inputs(windows.resized(self.size), rows).x
                    latest = scaled[:, -n_steps:, channels[derived]]
                    values[:, derived] = np.nan_to_num(latest).transpose(0, 2, 1)
                parts.append(values.reshape(len(rows), -1))
        return np.hstack(parts)

    def indicated(
        self, windows: Windows, rows: np.ndarray, targets: np.ndarray, leads: np.ndarray
    ) -> list[np.ndarray]:
        """What the indicators foretell, in mean changes of the target, for each step ahead.

        The first array is a distance from the usual value, and the second from the last one.
        """
        found = self.indicators
        assert found is not None
        channels, lags = found.channels[targets], found.lags[targets][:, :, None]
        x = windows.gather_channels(rows, channels, self.searched_size)
        is_target = self.inputs.relative[channels][:, :, None]
        x = _by_window(np.where(is_target, x, np.clip(x, *self.limits[:, channels, None])))[0]
        x = np.where(found.folded[targets][:, :, None], np.abs(x), x)
        total, count = total_change(x.reshape(-1, x.shape[2]), 1)
        usual_change = (total / np.maximum(count, 1)).reshape(*channels.shape, 1)
        x = np.nan_to_num(_filled(x - mean_of(x)[:, :, None]))
        x *= found.correlations[targets][:, :, None] / (usual_change + TINY)
        last = x.shape[2] - 1
        then = np.take_along_axis(x, np.clip(last + leads[:, None] - lags, 0, last), axis=2)
        now = np.take_along_axis(x, np.maximum(last - lags, 0), axis=2)
        return [(then * (leads[:, None] <= lags)).sum(axis=1), (then - now).sum(axis=1)]

    def _read(self, windows: Windows, rows: np.ndarray, channels: np.ndarray) -> np.ndarray:
        return windows.gather_channels(rows, channels, self.size)

    def _standard(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        return (values - self.inputs.mean[channels, None]) / self.inputs.std[channels, None]

    def _known(self, windows: Windows, rows: np.ndarray, wall: Any) -> np.ndarray:
        parts = []
        if len(self.known):
            source = wall.gather_channels if wall else Windows.gather_channels
            twins = windows.gather_channels(rows, self.twins, self.twin_leads.max())
            steps = (twins.shape[2] - self.twin_leads)[:, None] + np.arange(self.horizon)
            future = np.take_along_axis(twins, steps[None], axis=2)
            values = np.dstack([source(windows, rows, self.known, self.size), future])
            parts.append(np.nan_to_num(_filled(self._standard(values, self.known))))
        if self.dates and self.dates.has_special_days:
            leads = np.arange(1 - self.size, self.horizon + 1)
            parts.append(_FLAG_SIZE * self.dates.special_days(windows, rows, leads))
        return np.concatenate(parts, axis=1, dtype=np.float32)


def known_features(known: np.ndarray, size: int, leads: np.ndarray, periods: list) -> np.ndarray:
    """Each covariate at each step ahead, and its change from several earlier steps.

    `known` is `(rows, covariates, steps)`, of which `size` are past. The result has the features
    along its first axis.
    """

    def at(steps: np.ndarray) -> np.ndarray:
        return np.take_along_axis(known, np.maximum(size - 1 + steps, 0)[:, None], axis=2)

    now, recent = at(leads), known[:, :, :size][:, :, -2 * max(periods[0], _LATEST_STEPS) :]
    earlier = [recent.mean(axis=2, keepdims=True), at(leads - 1), recent[:, :, -1:]]
    earlier += [at(-(-leads % period)) for period in periods if period > 1]
    features = np.concatenate([now, *(now - value for value in earlier)], axis=1)
    return np.arcsinh(features).transpose(1, 0, 2)


def _filled(x: np.ndarray) -> np.ndarray:
    return fill_gaps(x.transpose(0, 2, 1), backward=True).transpose(0, 2, 1)


def _by_window(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window standardised by itself, and its deviation."""
    x = x - mean_of(x)[..., None]
    spread = np.nan_to_num(np.sqrt(mean_of(np.square(x))))
    return (x / np.where(spread > 0, spread, 1)[..., None]).astype(np.float32), spread
