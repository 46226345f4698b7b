"""Searching the channels and leads of `X` for the observations in a column of `y`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data._timeline import Timeline
from ..data._windows import Windows
from ._agreement import concordance, evenly, middle, mostly
from ._formula import Formula
from ._formula_fit import Fit, fit_formula

MAX_LEAD = 512
_POOL = 4096  # Rows that a link is checked on.
_SCREEN = 32  # Changes of the target that candidates are screened on.
_SHORTLIST = 4  # Candidates of a screening that are checked.
_LEAST_CONCORDANCE = 0.5  # A fifth of edited pairs leaves more than this.
_CANDIDATES, _LEAST_CANDIDATES = 1 << 18, 1 << 12
"""Pairs of a channel and a lead that all columns may screen together, and that each one may."""
_MOST_FAILED_SEARCHES = 8  # The search for a curve is slow, and what fails so often fails again.
_EXACT_BITS, _FAR_BITS, _INEXACT_BITS = 6, 16, 32
"""Evidence for a link that nothing announced: exact at the next step, exact at another, inexact."""
_CLEARLY_WORSE = 2  # How many times larger the residuals must be at a neighbouring lead.
_NEGLIGIBLE = 1e-9  # A residual, in deviations of the target, that floating point explains.
_LEAST_PAIRS = 10  # Fewer pairs say nothing of one series, or of a curve.


class Pairs(NamedTuple):
    """The target at some `places` of the timeline, and a channel some steps later."""

    places: np.ndarray
    y: np.ndarray
    x: np.ndarray


class Search:
    """Compares columns of `y` with later rows, on an even sample of the timeline's places.

    `curved` is the last channel that was monotone in a column, without a formula that fits.
    """

    def __init__(self, windows: Windows, timeline: Timeline, y: np.ndarray):
        self.values, self.ends, self.y = windows.values, windows.ends[timeline.order], y
        self.order, self.left = timeline.order, timeline.run_left
        self.series_ends = np.cumsum(timeline.lengths)
        self.followed = np.flatnonzero(self.left > 0)
        self.pool = evenly(self.followed, _POOL)
        self.curved: int | None = None
        self._failed_searches = 0

    def later(self, places: np.ndarray, lead: np.ndarray | int, channel: Any) -> np.ndarray:
        """The newest step of the rows `lead` steps on; the three arguments broadcast."""
        rows = self.ends[np.minimum(places + lead, len(self.ends) - 1)]
        return np.where(lead > self.left[places], np.nan, self.values[rows, channel])

    def sample(self, column: int) -> np.ndarray:
        """Places with an observed target, in order; a sparse target's events are among them."""
        y = self.y[:, column][self.order[self.followed]]
        seen = np.flatnonzero(~np.isnan(y))
        if len(seen) > _POOL:
            even = evenly(seen, _POOL)
            usual = middle(y[even])
            sparse = 2 * np.count_nonzero(y[even] == usual) > _POOL
            seen = np.union1d(even, evenly(seen[y[seen] != usual], _POOL)) if sparse else even
        return self.followed[seen]

    def pairs(self, places: np.ndarray, column: int, channel: int, lead: int) -> Pairs:
        """The pairs at `places` of which both sides are observed."""
        y, x = self.y[self.order[places], column], self.later(places, lead, channel)
        seen = ~np.isnan(x + y)
        return Pairs(places[seen], y[seen], x[seen])

    def line_to_previous(self, column: int) -> Formula | None:
        """The straight line from a column to the column before it on the next row, if any."""
        for places in (self.pool, self.followed):  # The pool may miss a sparse target's events.
            y, x = self.y[self.order[places], column], self.y[self.order[places + 1], column - 1]
            seen = ~np.isnan(x + y)
            y, x = y[seen], x[seen]
            if len(y) and (y != y[0]).any():
                break
        if not len(y):
            return None
        if (x == y).all() or (mostly(x == y, y) and mostly(x == y, x)):
            return Formula()
        slope = np.ptp(x) / np.ptp(y) if np.ptp(y) else 0
        line = Formula(a=slope, b=x.min(), d=-y.min())
        return line if slope and np.abs(line.to_x(y) - x).max() <= 1e-6 * np.ptp(x) else None

    def candidates(
        self, places: np.ndarray, column: int, channels: np.ndarray, lead: int
    ) -> Iterator[tuple[int, int]]:
        """Channels and leads that rise and fall with a column: first at `lead`, then at any."""
        y = self.y[self.order[places], column]
        changes = evenly(np.flatnonzero(np.diff(y)), _SCREEN)
        if not (len(changes) and len(channels)):
            return
        budget = max(_CANDIDATES // self.y.shape[1], _LEAST_CANDIDATES) // len(channels)
        far = np.arange(1, min(MAX_LEAD, self.left.max(), budget) + 1)
        for leads in (np.array([lead]), far[far != lead]):
            before, after = (
                self.later(places[at, None, None], leads[:, None], channels)
                for at in (changes, changes + 1)
            )
            net, count = concordance(np.diff(y)[changes], after - before)
            at, which = np.nonzero((net >= _LEAST_CONCORDANCE * count) & (count > 0))
            equal = (before[:, at, which] == y[changes, None]).sum(axis=0)
            # Adding to the count makes a few concordant changes rank below many.
            score = (net[at, which] + equal) / (count[at, which] + 2)
            for best in np.argsort(-score, kind="stable")[:_SHORTLIST]:
                yield int(channels[which[best]]), int(leads[at[best]])

    def check(
        self, places: np.ndarray, column: int, channel: int, lead: int, expected: bool
    ) -> Fit | None:
        """The fit of a column to a channel at a lead, if the data shows them to be the same.

        A link that is `expected`, from a name or a declaration, only has to fit. Any other must
        also be unlikely by chance, and fit at this lead alone.
        """
        pairs = self.pairs(places, column, channel, lead)
        _, y, x = pairs
        if not len(y):
            return None
        if expected and (x == y).all():
            return Fit(Formula(), x == y)
        moved = np.diff(y) != 0
        net, count = concordance(np.diff(y)[moved], np.diff(x)[moved])
        if not count or (net < _LEAST_CONCORDANCE * count and not expected):
            return None
        fit = fit_formula(y, x, search=self._failed_searches < _MOST_FAILED_SEARCHES)
        if fit is None:
            self._failed_searches += 1
            same_row = self.pairs(places, column, channel, 0)
            if _is_curve(pairs) and (expected or not _is_curve(same_row)):
                self.curved = channel
            return None
        if not self._holds_in_each_series(pairs, fit):
            return None
        convincing = expected or (
            _beyond_chance(pairs, fit, lead) and self._only_at(pairs, fit, channel, lead)
        )
        return fit if convincing else None

    def _holds_in_each_series(self, pairs: Pairs, fit: Fit) -> bool:
        """Whether no series has its own units. Imputed or capped values repeat, and are let be."""
        series = np.searchsorted(self.series_ends, pairs.places, side="right")
        off = ~fit.agrees & (np.diff(pairs.x, prepend=np.nan) != 0)
        n_off, n_agreeing = np.bincount(series, off), np.bincount(series, fit.agrees)
        return not ((n_off >= _LEAST_PAIRS) & (n_off > _LEAST_PAIRS * n_agreeing)).any()

    def _only_at(self, pairs: Pairs, fit: Fit, channel: int, lead: int) -> bool:
        """Whether the fit is clearly worse on the same row and at the neighbouring leads.

        Counters, trends and smooth series fit at one lead about as well as at the next, once the
        intercept and slope are free. Values that are plainly equal are given no such freedom.
        """
        places, y, x = (part[fit.agrees] for part in pairs)
        free = fit.rounded or fit.formula != Formula()
        curved = fit.formula.g != "identity" and (fit.formula.c, fit.formula.d) != (1, 0)
        with np.errstate(all="ignore"):
            for other in {0, lead - 1, lead + 1}:
                moved = self.later(places, other, channel)
                rival = fit.formula.to_y(moved)
                seen = np.isfinite(rival)
                if seen.sum() < 3:
                    continue
                # Rounding leaves room for another curve to make up for the wrong lead.
                if fit.rounded and fit_formula(y[seen], moved[seen], search=curved):
                    return False
                own, rival, actual = fit.formula.to_y(x[seen]), rival[seen], y[seen]
                if free and np.ptp(rival):
                    centred = rival - rival.mean()
                    rival = actual.mean() + centred * (centred @ actual) / (centred @ centred)
                limit = _CLEARLY_WORSE * np.abs(own - actual).mean() + _NEGLIGIBLE * actual.std()
                if np.abs(rival - actual).mean() <= limit:
                    return False
        return True


def _beyond_chance(pairs: Pairs, fit: Fit, lead: int) -> bool:
    """Whether the agreeing pairs hold enough bits: their changes, times log2 of their values."""
    y = pairs.y[fit.agrees]
    n_values = len(np.unique(y))
    needed = _EXACT_BITS if lead == 1 and n_values > 3 else _FAR_BITS
    needed = needed if fit.agrees.all() and not fit.rounded else _INEXACT_BITS
    bits = np.count_nonzero(np.diff(y)) * np.log2(n_values)
    return bits >= needed and mostly(fit.agrees, pairs.x)


def _is_curve(pairs: Pairs) -> bool:
    """Whether `x` takes many values, and only rises or only falls with `y`."""
    x = pairs.x[np.argsort(pairs.y, kind="stable")]
    steps, slack = np.diff(x), 1e-13 * np.abs(x[1:])
    monotone = (steps >= -slack).all() or (steps <= slack).all()
    return bool(monotone) and min(len(np.unique(v)) for v in (x, pairs.y)) >= _LEAST_PAIRS
