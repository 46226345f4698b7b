"""Splits by time, in which nothing that is trained on comes after what is tested."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import check_choice, check_count, check_share, is_count
from ..data._calendar import settle
from ..data._rows import Rows, rows_of
from ..data._xy import steps_of
from ._series_split import SeriesKFold, SeriesSplitter, Split, Splitter


def _ages(rows: Rows, own_end: bool = False) -> np.ndarray:
    """How many steps each sorted row lies before the panel's last time, or its series' last."""
    calendar, ticks = settle(rows)
    steps = calendar.steps(ticks)
    if own_end:
        return rows.spread(steps[rows.lasts]) - steps
    last = ticks.argmax()
    # Series may fall on different days of the week or month.
    return steps[last] - steps - (ticks % calendar.stride > ticks[last] % calendar.stride)


def _overreach(y: Any) -> int:
    """How many rows before a test row have targets that reach past it."""
    steps = steps_of(y)
    return 0 if steps is None else int(steps.max()) - 1


def _nonempty(cv: Any, train: np.ndarray, test: np.ndarray) -> Split:
    for side, rows in (("training", train), ("test", test)):
        if not rows.any():
            raise ValueError(
                f"{cv!r} leaves a split with no {side} rows; the series are too short."
            )
    return np.flatnonzero(train), np.flatnonzero(test)


class SeriesTimeSplit(SeriesSplitter):
    """Test on unseen series at later times; train on the other series before those times.

    Use it for series that move together, such as stocks. Training rows whose targets, as told
    by `y`'s step columns, reach past the first test row are left out. A label that you build
    yourself tells nothing, so if it looks ahead, set `gap`.

    Parameters
    ----------
    n_splits : int
        The series are dealt into this many folds.
    test_size : float or int
        The last share of the period, or the last number of steps, to test on.
    gap : int
        Steps left out before the test period. For a label that looks `k` steps ahead and is not
        from `make_xy`, use `gap=k - 1`, or the last training labels hold test outcomes.

    Examples
    --------
    >>> import skts
    >>> panel = skts.to_panel(skts.datasets.make_prices(6, 50), series="ticker", time="date")
    >>> train, test = next(skts.SeriesTimeSplit(3).split(panel))
    >>> dates = panel.index.get_level_values("date")
    >>> dates[train].max() < dates[test].min()
    True
    """

    def __init__(self, n_splits: int = 5, test_size: float = 0.2, gap: int = 0):
        self.n_splits = n_splits
        self.test_size = test_size
        self.gap = gap

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of the training and the test rows."""
        check_count("n_splits", self.n_splits, 2)
        check_count("gap", self.gap, 0)
        if not is_count(self.test_size):
            check_share("test_size", self.test_size, zero=False)
        codes, rows = self._groups(X, groups, self.n_splits), rows_of(X, y)
        ages = rows.unsort(_ages(rows))
        share = max(1, round(self.test_size * (ages.max() + 1)))
        span = self.test_size if is_count(self.test_size) else share
        early, late = ages >= span + self.gap + _overreach(y), np.flatnonzero(ages < span)
        # Only series that reach the test period are dealt, so that no fold is empty.
        for _, fold in SeriesKFold(self.n_splits).split(late, groups=codes[late]):
            unseen = np.isin(codes, codes[late[fold]])
            yield _nonempty(self, early & ~unseen, unseen & (ages < span))


class RollingOriginSplit(Splitter):
    """Train up to an origin and test on the steps after it, for several origins.

    Rows with no observed target, and series with no training rows, are not tested. Training
    rows whose targets, as told by `y`'s step columns, reach past the first test row are left out.
    A label that you build yourself tells nothing, so if it looks ahead, set `gap`.

    Parameters
    ----------
    n_splits : int
    horizon : int
        The number of steps tested in each split.
    gap : int
        Steps left out between the origin and the test rows. For a label that looks `k` steps ahead
        and is not from `make_xy`, use `gap=k - 1`, or the last training labels hold test outcomes.
    align : {"time", "end"}
        Cut all series at common dates, or count back from each series' own end.
    step : int, optional
        The distance between origins. By default `horizon`, so that the test rows do not overlap.
    partial : bool
        Go on to the last origin with any step to test, although the last splits are then shorter.

    Examples
    --------
    >>> import skts
    >>> for train, test in skts.RollingOriginSplit(2, horizon=2).split(skts.to_panel(range(7))):
    ...     print(train, test)
    [0 1 2] [3 4]
    [0 1 2 3 4] [5 6]

    A label that looks three steps ahead is known, at row 5, only for the rows up to 2.

    >>> print(*next(skts.RollingOriginSplit(1, horizon=2, gap=2).split(skts.to_panel(range(7)))))
    [0 1 2] [5 6]
    """

    def __init__(
        self,
        n_splits: int = 3,
        horizon: int = 1,
        gap: int = 0,
        align: str = "time",
        *,
        step: int | None = None,
        partial: bool = False,
    ):
        self.n_splits = n_splits
        self.horizon = horizon
        self.gap = gap
        self.align = align
        self.step = step
        self.partial = partial

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of the training and the test rows, earliest origin first."""
        check_count("n_splits", self.n_splits)
        check_count("horizon", self.horizon)
        check_count("gap", self.gap, 0)
        check_count("step", self.step, also=[None])
        check_choice("align", self.align, ("time", "end"))
        check_choice("partial", self.partial, (False, True))
        rows = rows_of(X, y)
        ages = _ages(rows, own_end=self.align == "end")
        ages, oldest = rows.unsort(ages), rows.unsort(rows.spread(ages[rows.starts]))
        missing = np.asarray(pd.isna(X if y is None else y))
        observed = ~missing.reshape(len(ages), -1).all(axis=1)
        margin = self.gap + _overreach(y)
        for back in range(self.n_splits - 1, -1, -1):
            cut = (1 if self.partial else self.horizon) + back * (self.step or self.horizon)
            tested = (ages < cut) & (ages >= cut - self.horizon) & (oldest >= cut + margin)
            yield _nonempty(self, ages >= cut + margin, tested & observed)
