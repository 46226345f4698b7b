"""The index of a panel, taken apart into series and time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

CALENDAR = "skts_weekdays"
"""In `attrs`, the calendar of one weekday series, which a plain index forgets in a split."""


def has_time_index(X: Any) -> bool:
    """Whether `X` has an index that says more than the position of each row."""
    index = getattr(X, "index", None)
    if not isinstance(index, pd.Index):
        return False
    return index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu"


def index_of(X: Any, advice: str = "") -> pd.Index:
    """The index of a panel; anything without one is refused."""
    if has_time_index(X):
        return X.index
    framed = isinstance(getattr(X, "index", None), pd.Index)
    what = "has an unnamed default index" if framed else f"is a bare {type(X).__name__}"
    raise ValueError(
        f"Series and time are read from the pandas index, but X {what}. Build the input with "
        "skts.to_panel. If an earlier step of a pipeline lost the index, call "
        f'set_output(transform="pandas") on it.{advice}'
    )


def rows_of(X: Any, index: pd.Index | None = None) -> Rows:
    """The rows of a panel, or of an `index` that stands in for its own, with its calendar."""
    return Rows.of(index_of(X) if index is None else index, getattr(X, "attrs", {}).get(CALENDAR))


def consecutive(index: pd.Index) -> pd.Index:
    """Steps for the rows of an unnamed index: its own numbers, unless sorted or filtered."""
    return index if (np.diff(index) == 1).all() else pd.RangeIndex(len(index))


def require_same_order(X: Any, y: Any) -> None:
    """Refuse a `y` that has the rows of `X` in another order."""
    both = has_time_index(X) and has_time_index(y)
    if both and not y.index.equals(X.index) and y.index.isin(X.index).all():
        raise ValueError("X and y have the same index in different orders. Use y.loc[X.index].")


def is_time(times: pd.Index) -> bool:
    """Whether `times` holds datetimes, periods or integer steps."""
    return isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) or times.dtype.kind in "iu"


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, joined end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


@dataclass
class Rows:
    """The rows of an index, sorted by series and then by time.

    `series` and `time` hold one code a row, into `labels` and `times`. As in a MultiIndex,
    those may also hold values that no row uses. `labels` is None for an index of time alone.
    `order` gives each sorted row's place in the caller's index.
    """

    labels: pd.Index | None
    times: pd.Index
    series: np.ndarray
    time: np.ndarray
    order: np.ndarray | slice
    calendar: str | None = None

    @classmethod
    def of(cls, index: pd.Index, calendar: str | None = None) -> Rows:
        """Read an index. One with no rows, or with missing or repeated times, is refused."""
        if not len(index):
            raise ValueError("The panel has no rows.")
        if index.nlevels > 2:
            raise ValueError(f"A panel is indexed by (series, time); got {list(index.names)}.")
        if isinstance(index, pd.MultiIndex):
            (labels, times), (series, time) = index.levels, index.codes
        else:
            labels, times = None, index
            series, time = np.zeros(len(index), np.int8), np.arange(len(index))
        swapped = isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex) and times.dtype.kind in "iu"
        if swapped or not is_time(times):
            raise ValueError(
                "The last level of a panel's index is time: datetimes, periods or integer steps. "
                f"Got {times.name!r} of dtype {times.dtype}. Build the input with skts.to_panel."
            )
        if series.min() < 0 or time.min() < 0 or times.hasnans:
            raise ValueError("The index has rows without a series or a time.")

        clock = times.asi8 if hasattr(times, "asi8") else times.to_numpy(np.int64)
        if not (clock[1:] > clock[:-1]).all():
            _, first, rank = np.unique(clock, return_index=True, return_inverse=True)
            times, time = times[first], rank[time]
        key = series.astype(np.int64) * len(times) + time
        if (key[1:] > key[:-1]).all():
            return cls(labels, times, series, time, slice(None), calendar)
        order = np.argsort(key)
        rows = cls(labels, times, series[order], time[order], order, calendar)
        repeated = np.flatnonzero(np.diff(key[order]) == 0)
        if len(repeated):
            hint = " If the table holds several series, name their column in to_panel's `series`."
            raise ValueError(
                f"Times must not repeat within a series, but {rows.describe(repeated[0])} is "
                f"repeated.{hint if labels is None else ''}"
            )
        return rows

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def continues(self) -> np.ndarray:
        """For each row but the first, whether it is in the series of the row before it."""
        return self.series[1:] == self.series[:-1]

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each series that has rows."""
        return np.concatenate([[0], np.flatnonzero(~self.continues) + 1])

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of rows of each series that has rows."""
        return np.diff(self.starts, append=len(self))

    @property
    def lasts(self) -> np.ndarray:
        """The last row of each series that has rows."""
        return self.starts + self.lengths - 1

    @cached_property
    def names(self) -> pd.Index:
        """The label of each series that has rows; None for the only series of a plain index."""
        if self.labels is None:
            return pd.Index([None], dtype=object)
        return self.labels.take(self.series[self.starts])

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        """Repeat one value a series into one value a row."""
        return np.repeat(per_series, self.lengths, axis=0)

    def unsort(self, values: np.ndarray) -> np.ndarray:
        """Put values of the sorted rows back in the caller's order."""
        if isinstance(self.order, slice):
            return values
        out = np.empty_like(values)
        out[self.order] = values
        return out

    def describe(self, row: int) -> str:
        """Name a sorted row, for an error message."""
        where = f"time {self.times[self.time[row]]}"
        if self.labels is None:
            return where
        return f"{where} of series '{self.labels[self.series[row]]}'"

    def index(self, series: np.ndarray, times: pd.Index, time: np.ndarray) -> pd.Index:
        """A new index of this one's kind and names, from codes into `labels` and `times`."""
        if self.labels is None:
            return times.take(time).rename(self.times.name)
        names = [self.labels.name, self.times.name]
        return pd.MultiIndex(
            [self.labels, times], [series, time], names=names, verify_integrity=False
        )
