"""How far each value lies from its one-step forecast, where earlier odd values are set aside."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._saving import Saved
from ..data._columns import numbers_of
from ..forecasting import Forecaster
from ..forecasting._history import History
from ..forecasting._rollout import actual_future

# All rows are scored this many more times, and between those the suspects up to this many.
_ROUNDS, _MOST_WALKS = 2, 4


@dataclass(frozen=True)
class SurpriseSettings(Saved, saved_as="surprise settings"):
    """The tuned constants of the scores. A fitted detector keeps its own."""

    tail: float = 0.025
    """A side's deviation is read from the quantile that has this share of values beyond it."""
    least_side: float = 0.25
    """Neither side counts as narrower than this share of the other, as at a floor of zero."""
    odd: float = 3.0
    """A value this many deviations off is replaced by its forecast, in the past of later rows."""
    longest_run: int = 24
    """After this many such values, the change is taken to be real."""
    lasting: float = 0.3
    """A change may last if it moves the next forecast by this share of its size."""
    warm_up: int = 1
    """The first rows of a series are not judged, since too little is known of it."""
    most: float = 1000.0
    """No value is more deviations off than this, not even a change in a constant series."""


class Judged(NamedTuple):
    """Values as `(rows, targets)`, and their absolute errors, as they are and in deviations.

    An error is NaN where it was not asked for, and where there is no value or none before it.
    """

    actual: np.ndarray
    errors: np.ndarray
    distances: np.ndarray


class _Expected(NamedTuple):
    """The median of `(rows, targets)`, and the deviation below it and above it."""

    median: np.ndarray
    below: np.ndarray
    above: np.ndarray


@dataclass
class Surprise:
    """Scores rows of `history` by a fitted forecaster.

    `cleaned` has the targets with their odd values replaced. `judge` alters it at its rows.
    """

    forecaster: Forecaster
    history: History
    cleaned: np.ndarray
    settings: SurpriseSettings

    def __post_init__(self) -> None:
        self.actual = numbers_of(self.history.panel[self.forecaster.targets_])

    def judge(self, wanted: np.ndarray) -> Judged:
        """The errors of the `wanted` rows.

        Notes
        -----
        Scoring row by row would be slow. So all rows are scored at once, and only the suspects are
        then judged in order, and replaced if they are odd. That is repeated, since a row may have
        looked odd only through an earlier one, or have been hidden by one. Every step reads only
        the past of each row.
        """
        history, settings = self.history, self.settings
        wanted = wanted & ~np.isnan(self.actual).all(axis=1)
        wanted &= history.depth(np.arange(len(wanted))) > settings.warm_up
        rows = np.flatnonzero(wanted)
        expected = _Expected(*np.full((3, *self.actual.shape), np.nan))
        self._expect(self.actual, rows, expected)
        as_it_came, before = expected.median.copy(), self.actual
        suspect = np.zeros(len(wanted), bool)
        for _ in range(_ROUNDS):
            suspect |= (self._distances(expected) > settings.odd).any(axis=1)
            for _ in range(_MOST_WALKS):
                replaced = _differ(self.cleaned, self.actual)
                self._walk(suspect, wanted, expected)
                if np.array_equal(replaced, _differ(self.cleaned, self.actual)):
                    break
            changed = self._lately(_differ(self.cleaned, before), self.forecaster._rollout.context)
            self._expect(self.cleaned, rows[changed[rows] > 0], expected)
            before = self.cleaned.copy()
        undecided = self._may_last(as_it_came - expected.median, wanted)
        ends = np.fmin(expected.median, as_it_came), np.fmax(expected.median, as_it_came)
        nearest = np.where(undecided, np.clip(self.actual, *ends), expected.median)
        distances = self._distances(expected._replace(median=nearest))
        return Judged(self.actual, np.abs(self.actual - nearest) * (distances > 0), distances)

    def _may_last(self, shifts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Whether each value follows an odd one that the forecaster takes for a lasting change.

        A price that has jumped is expected to stay there, and yet it may fall back. So for a while,
        whatever lies between the forecasts with the jump and without it is normal. `shifts` are the
        differences between those forecasts, at the `wanted` rows.
        """
        jumps = np.nan_to_num(self.actual - self.cleaned)
        starts = (jumps != 0) & (np.roll(jumps, 1, axis=0) == 0)
        rows = (
            np.flatnonzero(starts[:-1].any(axis=1) & ~wanted[1:] & self.history.rows.continues) + 1
        )
        both = [_Expected(*np.full((3, *shifts.shape), np.nan)) for _ in range(2)]
        for values, out in zip((self.actual, self.cleaned), both, strict=True):
            self._expect(values, rows, out)
        shifts[rows] = both[0].median[rows] - both[1].median[rows]
        followed = np.roll(shifts, -1, axis=0) * jumps > self.settings.lasting * np.square(jumps)
        spans = (self._lately(own, self.settings.longest_run) for own in (starts & followed).T)
        return np.column_stack(list(spans)) > 0

    def _walk(self, suspect: np.ndarray, wanted: np.ndarray, expected: _Expected) -> None:
        """Judge each run of `suspect` rows in order, and go on past it while values are odd."""
        most, rows = self.settings.longest_run, np.flatnonzero(suspect[1:] & ~suspect[:-1]) + 1
        lags, unvisited = np.arange(1, 2 * most + 1), wanted.copy()
        for _ in range(most):
            unvisited[rows] = False
            self._expect(self.cleaned, rows, expected)
            earlier = np.maximum(rows[:, None] - lags, 0)
            replaced = _differ(self.cleaned[earlier], self.actual[earlier])
            n_replaced = (replaced & (lags < self.history.depth(rows)[:, None])).sum(axis=1)
            odd = (self._distances(expected, rows) > self.settings.odd) & (n_replaced < most)[
                :, None
            ]
            self.cleaned[rows] = np.where(odd, expected.median[rows], self.actual[rows])
            suspect[rows] |= odd.any(axis=1)
            later = np.minimum(rows + 1, len(wanted) - 1)
            rows = later[unvisited[later] & (odd.any(axis=1) | suspect[later])]
        self.cleaned[unvisited] = self.actual[unvisited]

    def _expect(self, values: np.ndarray, rows: np.ndarray, out: _Expected) -> None:
        """Forecast `rows` from the `values` before them."""
        if not len(rows):
            return
        forecaster, settings, origins = self.forecaster, self.settings, rows - 1
        past = self.history.with_values(forecaster.targets_, values)
        rollout, levels = forecaster._rollout, np.array([settings.tail, 0.5, 1 - settings.tail])
        known = actual_future(past, origins, 1, rollout.known)
        distribution = forecaster._whole_distribution()
        quantiles = distribution.quantiles(rollout, past, origins, 1, known, levels)[1][:, 0]
        quantiles[forecaster._unobserved(past, origins)] = np.nan
        sides = np.diff(quantiles) / ndtri(levels[-1])
        sides = np.maximum(sides, settings.least_side * sides[..., ::-1])
        out.median[rows] = quantiles[..., 1]
        out.below[rows], out.above[rows] = sides[..., 0], sides[..., 1]

    def _distances(self, expected: _Expected, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        median, below, above = (part[rows] for part in expected)
        errors = self.actual[rows] - median
        # A forecast that is right but for the rounding of float32 has no error.
        sizes = np.maximum(np.abs(errors) - 1e-6 * np.abs(median), 0)
        deviations = np.maximum(np.where(errors < 0, below, above), sizes / self.settings.most)
        return sizes / np.where(deviations > 0, deviations, 1)

    def _lately(self, marked: np.ndarray, n_steps: int) -> np.ndarray:
        """How many of the `n_steps` rows before each row, in its series, are marked."""
        counts, rows = np.append(0, np.cumsum(marked)), np.arange(len(marked))
        first = np.maximum(rows - n_steps, self.history.rows.spread(self.history.rows.starts))
        return counts[rows] - counts[first]


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether two tables differ in any target, which is their last axis. NaN equals NaN."""
    return np.asarray((np.abs(a - b) > 0).any(axis=-1))
