"""The index of a panel, taken apart into series and time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

CALENDAR = "skts_calendar"
"""The key in `attrs` under which a panel carries its calendar."""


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


def rows_of(X: Any, y: Any = None, index: pd.Index | None = None) -> Rows:
    """The rows of a panel, or of an `index` that stands in for its own, with its calendar.

    scikit-learn's transformers drop the calendar from `X`, but they never touch `y`.
    """
    carried = (getattr(part, "attrs", {}).get(CALENDAR) for part in (X, y))
    return Rows.of(index_of(X) if index is None else index, next(filter(None, carried), None))


def series_of(index: pd.Index) -> tuple[np.ndarray, pd.Index | None]:
    """A code for each row's series, and the labels that the codes point into.

    Every level before the last is an id, so with several of them the labels are a MultiIndex.
    A row that lacks an id has the code -1. An index of time alone has no labels.
    """
    if not isinstance(index, pd.MultiIndex):
        return np.zeros(len(index), np.int8), None
    if index.nlevels <= 2:
        return index.codes[0], index.levels[0]
    ids = index.droplevel(-1)
    # The rows of a series mostly lie together, so only the first of each run is looked up.
    changes = np.logical_or.reduce([codes[1:] != codes[:-1] for codes in ids.codes])
    starts = np.flatnonzero(np.append(True, changes))[: len(index)]
    runs = np.zeros(len(starts), np.int64)
    for codes, level in zip(ids.codes, ids.levels, strict=True):
        runs = pd.factorize(runs * (len(level) + 1) + codes[starts] + 1, sort=True)[0]
    example = np.empty(runs.max(initial=-1) + 1, np.int64)
    example[runs] = starts
    runs[np.logical_or.reduce([codes[starts] < 0 for codes in ids.codes])] = -1
    return np.repeat(runs, np.diff(starts, append=len(index))), ids.take(example)


def find_series(known: pd.Index, wanted: pd.Index) -> np.ndarray:
    """The place of each of the `wanted` labels among the `known` ones, or -1."""
    if known.nlevels != wanted.nlevels:
        return np.full(len(wanted), -1)
    return known.get_indexer(in_level_order(wanted, known.names))


def in_level_order(index: pd.Index, names: Any) -> pd.Index:
    """`index` with its levels in the order of `names`, if it has just those."""
    same = None not in names and set(index.names) == set(names)
    return index.reorder_levels(names) if same and index.names != list(names) else index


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
    `order` gives each sorted row's place in the caller's index. `freq` is the index's own
    frequency, and `carried` is the calendar in the panel's `attrs`.
    """

    labels: pd.Index | None
    times: pd.Index
    series: np.ndarray
    time: np.ndarray
    order: np.ndarray | slice
    freq: Any = None
    carried: str | None = None

    @classmethod
    def of(cls, index: pd.Index, carried: str | None = None) -> Rows:
        """Read an index. One with no rows, or with missing or repeated times, is refused."""
        if not len(index):
            raise ValueError("The panel has no rows.")
        series, labels = series_of(index)
        if isinstance(index, pd.MultiIndex):
            times, time = index.levels[-1], index.codes[-1]
        else:
            times, time = index, np.arange(len(index))
        swapped = isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex) and times.dtype.kind in "iu"
        if swapped or not is_time(times):
            raise ValueError(
                "The last level of a panel's index is time: datetimes, periods or integer steps. "
                f"Got {times.name!r} of dtype {times.dtype}. Build the input with skts.to_panel."
            )
        if series.min() < 0 or time.min() < 0 or times.hasnans:
            raise ValueError("The index has rows without a series or a time.")

        clock = times.asi8 if hasattr(times, "asi8") else times.to_numpy(np.int64)
        freq = own_frequency(times)
        if not (clock[1:] > clock[:-1]).all():
            _, first, rank = np.unique(clock, return_index=True, return_inverse=True)
            times, time = times[first], rank[time]
        elif labels is None:
            return cls(labels, times, series, time, slice(None), freq, carried)
        key = series.astype(np.int64) * len(times) + time
        if (key[1:] > key[:-1]).all():
            return cls(labels, times, series, time, slice(None), freq, carried)
        order = np.argsort(key)
        rows = cls(labels, times, series[order], time[order], order, freq, carried)
        repeated = np.flatnonzero(np.diff(key[order]) == 0)
        if len(repeated):
            raise ValueError(
                f"Times must not repeat within a series, but {rows.describe(repeated[0])} is "
                f"repeated. {_why_repeated(rows, repeated)}"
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

    def used_times(self) -> pd.Index:
        """The distinct times that have a row, in order."""
        if self.labels is None:
            return self.times
        used = np.zeros(len(self.times), bool)
        used[self.time] = True
        return self.times[used]

    def per_row(self, per_time: np.ndarray) -> np.ndarray:
        """Look up, for each sorted row, a value that is given for each of `times`."""
        return per_time if self.labels is None else per_time[self.time]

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
        return f"{where} of series '{series_name(self.labels[self.series[row]])}'"

    def index(self, series: np.ndarray, times: pd.Index, time: np.ndarray) -> pd.Index:
        """A new index of this one's kind and names, from codes into `labels` and `times`."""
        if self.labels is None:
            return times.take(time).rename(self.times.name)
        return panel_index(self.labels, series, times.rename(self.times.name), time)


def panel_index(
    labels: pd.Index, series: np.ndarray, times: pd.Index, time: np.ndarray
) -> pd.Index:
    """An index with a level for each id and then time, from codes into `labels` and `times`."""
    if isinstance(labels, pd.MultiIndex):
        levels, codes = list(labels.levels), [codes[series] for codes in labels.codes]
    else:
        levels, codes = [labels], [series]
    names = [*labels.names, times.name]
    return pd.MultiIndex([*levels, times], [*codes, time], names=names, verify_integrity=False)


def own_frequency(times: pd.Index) -> Any:
    """The `freq` of an index of datetimes, as a step forward; None if it has none."""
    freq = times.freq if isinstance(times, pd.DatetimeIndex) else None
    return -freq if freq is not None and freq.n < 0 else freq


def series_name(label: Any) -> str:
    """A series' label as text; several ids are joined by commas."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _why_repeated(rows: Rows, repeated: np.ndarray) -> str:
    """The likely cause of repeated times, and its remedy."""
    times = rows.times[rows.time[repeated]]
    if isinstance(times, pd.DatetimeIndex) and times.tz is None and rows.times.hour.any():
        # Clocks go back in the small hours, or just before midnight, and once a year.
        at_night = ((times.hour <= 3) | (times.hour == 23)).all()
        if at_night and times.normalize().nunique() == times.year.nunique():
            return (
                "If these are local times, and the clocks went back for the end of daylight saving "
                'time, give them their zone: tz_localize(zone, ambiguous="infer"), for each series '
                "in its recorded order. Otherwise sum or average the repeated rows."
            )
    which = "their column" if rows.labels is None else "all their id columns"
    return (
        f"If the table holds several series, name {which} in to_panel's `series`. Otherwise sum "
        "or average the repeated rows."
    )
