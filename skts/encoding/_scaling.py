"""Bringing windows, and a regressor's targets, to the scale that the network works in."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._saving import Saved
from ..data._columns import moments
from ..data._windows import Windows, fill_gaps
from ..stats._outliers import find_fences, tame, without_wild
from ._derived import Derived, find_derived
from ._formula import Formula
from ._link import Link

# The change that follows a flat window is measured on a sample of windows with this many values.
_FLAT_SAMPLE_VALUES = 1 << 21
# A spread below this share of the level is what rounding leaves of a flat window.
_ROUNDING = 1e-13


class Scaled(NamedTuple):
    """The network's input, and each row's `level` and `spread` for each channel.

    The spread of a relative channel is 0 if its window is flat, and NaN if it has too few
    observations to tell.
    """

    x: np.ndarray
    level: np.ndarray
    spread: np.ndarray


@dataclass
class InputScaler(Saved, saved_as="input scaler"):
    """Standardises channels: the `relative` ones by their own window, the others globally.

    A relative channel is centred on its last observed value or, with `on_mean`, on its mean.
    Its spread is the standard deviation or, with `by_steps`, twice the mean size of its changes,
    which one jump in level inflates far less.
    Gaps are filled with the value before them. With `padded`, steps before the first
    observation stay NaN for the network to mask; otherwise they take the first value.
    If a standardised channel had wild values in training, they set no scale, and all values
    outside its `fences` are drawn in.
    A `derived` channel, such as a moving average, takes the level and spread of its target's
    window, or those of its own window if it is no longer in the target's units.
    """

    mean: np.ndarray
    std: np.ndarray
    relative: np.ndarray
    padded: bool
    on_mean: bool = False
    by_steps: bool = False
    fences: np.ndarray | None = None
    derived: tuple[Derived, ...] = ()

    @classmethod
    def fit(
        cls,
        windows: Windows,
        normalize: Any,
        relative: Any,
        padded: bool,
        weights: np.ndarray | None = None,
        **options: Any,
    ) -> InputScaler:
        """Measure the channels. `relative` selects those that `normalize="window"` applies to.

        With `weights`, one for each row, the mean and deviation are weighted.
        """
        n = windows.shape[2]
        chosen = np.zeros(n, bool)
        chosen[relative] = normalize == "window"
        if not normalize:
            return cls(np.zeros(n), np.ones(n), chosen, padded, **options)
        values = windows.observations()
        options["derived"] = derived = find_derived(windows, np.flatnonzero(chosen))
        by_window = chosen.copy()
        by_window[[each.channel for each in derived]] = True
        fences = None if by_window.all() else find_fences(values)
        if fences is not None:
            fences[:, by_window] = [[-np.inf], [np.inf]]
        weights = None if weights is None else windows.observation_weights(weights)
        mean, std = moments(without_wild(values, fences), weights)
        return cls(mean, np.where(std > 0, std, 1.0), chosen, padded, **options, fences=fences)

    def __call__(self, windows: Windows, rows: Any) -> Scaled:
        return self.scale(windows.gather(rows))

    def scale(self, raw: np.ndarray) -> Scaled:
        """Scale gathered windows, which are overwritten."""
        size, incomplete = raw.shape[1], bool(np.isnan(raw.min()))
        if self.fences is not None:
            raw = tame(raw, self.fences, self.std)
        if incomplete:
            fill_gaps(raw, backward=False)
        # Reductions over time are several times faster with time as the last axis.
        work = np.ascontiguousarray(raw.transpose(0, 2, 1))
        last = work[:, :, -1]
        level = np.where(self._by_window & ~np.isnan(last), last, self.mean)
        work -= level[:, :, None]
        absent, first = np.zeros(level.shape, int), np.zeros(level.shape)
        if incomplete:  # Only steps before the first observation are still missing.
            missing = np.isnan(work)
            start = missing.argmin(axis=2)
            first = np.nan_to_num(np.take_along_axis(work, start[:, :, None], axis=2)[:, :, 0])
            absent = np.where(missing[:, :, -1], size, start)
            np.copyto(work, first[:, :, None], where=missing)
        spread = np.broadcast_to(self.std, level.shape)
        if self.relative.any():
            drift, own = self._drift_and_spread(work, absent, first)
            own = np.where(own > _ROUNDING * np.abs(level), own, 0.0)
            own = np.where(size - absent >= min(2, size), own, np.nan)
            spread = np.where(self._by_window, own, self.std)
            if self.on_mean:
                work -= (drift * self.relative)[:, :, None]
        inverse = 1 / np.where(spread > 0, spread, np.inf)
        for each in self.derived:
            if each.target is not None:
                self._follow_target(each, work, level, inverse, absent == size)
        work *= inverse[:, :, None]
        if incomplete and self.padded:
            np.copyto(work, np.nan, where=missing)
        return Scaled(np.ascontiguousarray(work.transpose(0, 2, 1), np.float32), level, spread)

    @property
    def summaries(self) -> list[int]:
        """The channels scaled with a target, whose newest step sums up the earlier ones."""
        return [each.channel for each in self.derived if each.target is not None]

    @cached_property
    def _by_window(self) -> np.ndarray:
        """Whether each channel is centred on its last value: a relative or a derived one."""
        by_window = self.relative.copy()
        by_window[[each.channel for each in self.derived]] = True
        return by_window

    @staticmethod
    def _follow_target(
        each: Derived, work: np.ndarray, level: np.ndarray, inverse: np.ndarray, empty: np.ndarray
    ) -> None:
        """Scale a centred channel of `work` in place, so that its `inverse` spread becomes 1."""
        values = each.in_units_of_target(work[:, each.channel] + level[:, each.channel, None])
        if each.is_level:
            values -= level[:, each.target, None]
        values *= np.where(empty[:, each.channel], 0, inverse[:, each.target])[:, None]
        # A long average may lie very many of a short window's spreads away.
        work[:, each.channel], inverse[:, each.channel] = np.arcsinh(values), 1

    def _drift_and_spread(self, work: np.ndarray, absent: np.ndarray, first: np.ndarray) -> tuple:
        """Each window's mean and spread, given that `absent` copies of `first` lead it."""
        count = np.maximum(work.shape[2] - absent, 1)
        drift = (np.einsum("ijk->ij", work) - absent * first) / count
        if self.by_steps:
            steps = np.abs(np.diff(work))
            changes = np.einsum("ijk->ij", np.sign(steps))
            return drift, 2 * np.einsum("ijk->ij", steps) / np.maximum(changes, 1)
        square = (np.einsum("ijk,ijk->ij", work, work) - absent * first**2) / count
        return drift, np.sqrt(np.maximum(square - drift**2, 0))


@dataclass
class TargetScaler(Saved, saved_as="target scaler"):
    """Expresses each column of `y` as `(value - level) / scale`, and back.

    A linked column is put in its channel's units, and takes the level and spread of that
    channel's window. After a flat window its scale is `scale`, the mean change that followed
    flat windows in training, but no more than the level itself.
    Any other column has a fixed `level` and `scale`.
    """

    links: list[Link | None]
    level: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(
        cls,
        links: list,
        y: np.ndarray,
        windows: Windows,
        inputs: InputScaler,
        normalize: Any,
        robust: bool,
        weights: np.ndarray | None = None,
    ) -> TargetScaler:
        """Measure the columns of `y`. Only `normalize="window"` uses the links.

        With `robust`, wild values set no scale.
        """
        n = y.shape[1]
        self = cls(links if normalize == "window" else [None] * n, np.zeros(n), np.ones(n))
        if normalize and not self.linked.all():
            fences = find_fences(y) if robust else None
            self.level, self.scale = moments(without_wild(y, fences), weights)
        if self.linked.any():
            most = max(256, _FLAT_SAMPLE_VALUES // (windows.size * windows.shape[2] + n))
            rows = np.random.default_rng(0).choice(len(y), min(len(y), most), replace=False)
            _, level, spread = inputs(windows, rows)
            flat = (spread == 0).any(axis=1)
            change = np.abs(self.convert(y[rows[flat]]) - level[flat][:, self.channels])
            change[spread[flat][:, self.channels] != 0] = np.nan
            self.scale = np.where(self.linked, moments(change)[0], self.scale)
        return self

    @cached_property
    def linked(self) -> np.ndarray:
        """Whether each column is forecast relative to its window."""
        return np.array([link is not None for link in self.links])

    @cached_property
    def channels(self) -> np.ndarray:
        """Each linked column's channel; 0 for the others."""
        return np.array([link.channel if link else 0 for link in self.links])

    @cached_property
    def _formulas(self) -> dict[Formula, list[int]]:
        groups = defaultdict(list)
        for column, link in enumerate(self.links):
            if link and link.formula != Formula():
                groups[link.formula].append(column)
        return dict(groups)

    def convert(self, y: np.ndarray) -> np.ndarray:
        """`y` with its linked columns in their channels' units."""
        out = y.copy() if self._formulas else y
        for formula, columns in self._formulas.items():
            out[:, columns] = formula.to_x(y[:, columns])
        return out

    def level_and_scale(self, scaled: Scaled) -> tuple[np.ndarray, np.ndarray]:
        """The level and the scale of each column after each window."""
        if not self.linked.any():
            return self.level, self.scale
        level, spread = scaled.level[:, self.channels], scaled.spread[:, self.channels]
        if self.linked.all() and scaled.spread.min() > 0:
            return level, spread
        flat = np.where(
            self.linked & (level != 0), np.minimum(self.scale, np.abs(level)), self.scale
        )
        scale = np.where(self.linked & (spread != 0), np.nan_to_num(spread), flat)
        return np.where(self.linked, level, self.level), scale

    def restore(self, y: np.ndarray) -> np.ndarray:
        """The inverse of `convert`, in place."""
        for formula, columns in self._formulas.items():
            y[:, columns] = formula.to_y(y[:, columns])
        return y
