"""Which rows of a set of windows follow which."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._calendar import settle
from ._rows import has_time_index, rows_of
from ._windows import Windows


@dataclass
class Timeline:
    """Rows in order of series and time.

    `order` lists the rows. For each but the first, `same_series` and `adjacent` say whether it
    is in the series of the one before it, and whether it is also the very next step.
    """

    order: np.ndarray
    same_series: np.ndarray
    adjacent: np.ndarray

    @classmethod
    def of(cls, windows: Windows, y: Any = None) -> Timeline:
        """Read the order from lazy windows, else from an index, else from how windows overlap."""
        if windows.stamps:
            order = np.argsort(windows.ends, kind="stable")
            ends = windows.ends[order]
            same = np.diff(ends - windows.depths[order]) == 0
            return cls(order, same, same & (np.diff(ends) == 1))
        order = np.arange(len(windows))
        for indexed in filter(has_time_index, (windows, y)):
            with suppress(ValueError):  # It may be an index of something else than time.
                rows = rows_of(indexed, y)
                calendar, ticks = settle(rows)
                adjacent = rows.continues & (np.diff(calendar.steps(ticks)) == 1)
                return cls(order[rows.order], rows.continues, adjacent)
        overlap = _overlap(windows)
        return cls(order, overlap, overlap)

    @cached_property
    def ordered(self) -> bool:
        """Whether the rows are steps of series, as opposed to independent samples."""
        return bool(2 * self.same_series.sum() >= max(len(self.same_series), 1))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of rows of each series."""
        return _run_lengths(self.same_series)

    @cached_property
    def run_left(self) -> np.ndarray:
        """For each place in `order`, how many consecutive steps follow it."""
        return _left(_run_lengths(self.adjacent))

    @property
    def series_left(self) -> np.ndarray:
        """For each place in `order`, how many rows of its series follow it."""
        return _left(self.lengths)

    def extremes(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each series, as `(series, channels)`."""
        values, starts = windows.values[windows.ends[self.order]], np.cumsum(self.lengths)
        starts -= self.lengths
        return np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)

    def per_row(self, per_place: np.ndarray) -> np.ndarray:
        """Values for the places in `order`, rearranged for the rows."""
        out = np.empty_like(per_place)
        out[self.order] = per_place
        return out


def _run_lengths(continues: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(~continues), prepend=-1, append=len(continues))


def _left(lengths: np.ndarray) -> np.ndarray:
    return np.repeat(np.cumsum(lengths) - 1, lengths) - np.arange(lengths.sum())


def _overlap(windows: Windows) -> np.ndarray:
    """Whether each window is the one before it moved by a step, even if each lag was rescaled."""
    follows = np.ones(len(windows) - 1, bool)
    for lag in range(min(windows.size - 1, windows.depths.min() - 1, 8)):
        before = windows.values[windows.ends[:-1] - lag]
        after = windows.values[windows.ends[1:] - lag - 1]
        for old, new in zip(before.T, after.T, strict=True):
            seen = ~np.isnan(old + new)
            old, new = old[seen], new[seen]
            moved = np.flatnonzero(np.diff(old))
            if len(old) < 3:  # Any two points lie on a line, so they must be equal as they are.
                follows[seen] &= old == new
            elif len(moved):
                slope = np.median(np.diff(new)[moved] / np.diff(old)[moved])
                misfit = new - slope * old
                follows[seen] &= np.abs(misfit - np.median(misfit)) <= 1e-6 * np.ptp(new)
    return follows
