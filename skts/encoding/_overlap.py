"""Splitting labelled rows so that windows which share steps are never on both sides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data._timeline import Timeline
from ..data._windows import Windows
from ..stats._ridge import Fold
from ._sampling import Split

# A fold is of no use if its model would see less than this share of the rows.
_LEAST_SHARE = 0.25
# Whole series are held out unless they have this many times the share of rows that was asked for.
_MOST_EXCESS = 2
# A step tells little more for being in more windows than this, but a few thousand rows are cheap.
_WINDOWS_PER_STEP, _FEWEST_THINNED = 8, 4096


@dataclass
class Overlaps:
    """Each row's series, and its place on a line. Rows under `size` places apart share steps.

    A sequence that is no window of a longer one is a series of its own.
    """

    series: np.ndarray
    places: np.ndarray
    size: int

    @classmethod
    def of(cls, windows: Windows) -> Self:
        """Read lazy or flattened windows. Those of an array slide if each continues the last."""
        order = np.arange(len(windows))
        if windows.stamps or windows.channels:
            timeline = Timeline.of(windows)
            order, same = timeline.order, timeline.same_series
        else:
            same = _continues(windows)
        steps = np.diff(windows.ends[order]) if windows.stamps else 1
        series, places = np.zeros((2, len(windows)), int)
        series[order[1:]] = np.cumsum(~same)
        places[order[1:]] = np.cumsum(np.where(same, steps, windows.size))
        return cls(series, places, windows.size)

    def __getitem__(self, rows: np.ndarray) -> Overlaps:
        return Overlaps(self.series[rows], self.places[rows], self.size)

    @property
    def sliding(self) -> bool:
        """Whether any two rows are windows of one series."""
        return len(np.unique(self.series)) < len(self.series)

    @property
    def n_apart(self) -> int:
        """About how many of the rows could be had with no step in common."""
        return len(np.unique(self.places // self.size))

    def thinned(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """At most `most` rows, in a random order; fewer if they are near copies of each other."""
        enough = max(_WINDOWS_PER_STEP * self.n_apart, _FEWEST_THINNED)
        return rng.permutation(len(self.places))[: min(most, enough)]

    def touching(self, rows: np.ndarray) -> np.ndarray:
        """The rows that share a step with any of `rows`, which are among them."""
        places = np.sort(self.places[rows])
        first, last = np.searchsorted(places, self.places + np.c_[[1 - self.size, self.size]])
        return np.flatnonzero(last > first)

    def folds(self, n_folds: int, target: np.ndarray, rng: np.random.Generator) -> list[Fold]:
        """Up to `n_folds` folds of whole series, or of stretches of those that exceed a fold.

        They are dealt out in order of their mean `target`, so that each fold has its share.
        """
        order = np.argsort(self.places)
        within = np.arange(len(order)) - np.searchsorted(self.series[order], self.series[order])
        units = np.empty_like(order)
        units[order] = np.cumsum(within % -(-len(order) // n_folds) == 0) - 1
        means = np.bincount(units, target) / np.bincount(units)
        ranks = np.lexsort([rng.random(len(means)), means]).argsort()
        numbers = ranks[units] % n_folds
        scored = (np.flatnonzero(numbers == number) for number in np.unique(numbers))
        folds = (Fold(rows, self.touching(rows)) for rows in scored)
        return [fold for fold in folds if len(fold.omitted) <= (1 - _LEAST_SHARE) * len(order)]

    def hold_out(self, fraction: float, seed: int, rows: np.ndarray) -> Split:
        """Hold out whole series if there are enough, and otherwise the end of each series.

        The ends would be a poor choice for an outcome such as a failure, which comes only there.
        """
        own = self[rows]
        _, series, lengths = np.unique(own.series, return_inverse=True, return_counts=True)
        ranks = np.random.default_rng(seed).permutation(len(lengths))
        held = ranks[series] < int(fraction * len(lengths))
        if not 0 < held.mean() <= _MOST_EXCESS * fraction:
            left = np.cumsum(lengths)[series] - own.places.argsort().argsort()
            held = left <= np.ceil(fraction * lengths)[series]
        return np.delete(rows, own.touching(np.flatnonzero(held))), rows[held]


def _continues(windows: Windows) -> np.ndarray:
    """Whether each row is the one before it, moved on by a step. All False unless most are."""
    parts = []
    for block in windows.blocks():
        x = windows.gather(slice(block.start, block.stop + 1))
        before, after = x[:-1, 1:], x[1:, :-1]
        parts.append(((before == after) | np.isnan(before + after)).all(axis=(1, 2)))
    follows = np.concatenate(parts)
    return follows & (windows.size > 1 and 2 * follows.sum() > len(follows))
