"""Turning each row of a panel into the window that ends there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_WINDOW, atomic, check_choice, check_count
from .._saving import Saved
from ..data._breaks import require_unbroken
from ..data._calendar import Calendar, extend, settle
from ..data._columns import numbers_of
from ..data._roles import UNCLIPPED, find_twins, roles_of
from ..data._rows import Rows, consecutive, find_series, has_time_index, index_of, rows_of, spans
from ..data._windows import Leads, Stamps, Windows, lag_names
from ._base import Transformer


@dataclass
class _Tails(Saved, saved_as="window tails"):
    """The last rows of each training series, series after series, dated by `times[codes]`."""

    names: pd.Index
    lengths: np.ndarray
    times: pd.Index
    codes: np.ndarray
    values: np.ndarray

    def before(self, placed: _Placed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kept rows that precede those of `placed`, the series they join, and their ticks."""
        rows, calendar = placed.rows, placed.calendar
        found = find_series(self.names, rows.names)
        known = np.flatnonzero(found >= 0)
        lengths = self.lengths[found[known]]
        kept = spans(np.cumsum(self.lengths)[found[known]] - lengths, lengths)
        series = np.repeat(known, lengths)
        if not len(kept):
            return kept, series, kept
        ticks, unit = calendar.clock.ticks(self.times)[self.codes[kept]], calendar.stride or 1
        earlier = ticks // unit < placed.ticks[rows.starts][series] // unit
        return kept[earlier], series[earlier], ticks[earlier]


class _Placed(NamedTuple):
    """A table, with each sorted row's tick and step on its calendar."""

    index: pd.Index
    rows: Rows
    values: np.ndarray
    calendar: Calendar
    ticks: np.ndarray
    steps: np.ndarray


class Windower(Transformer, BaseEstimator):
    """Turn each row of a panel into the `size` steps that end at it.

    A window never holds another series' value or a later time. Steps before a series starts,
    and steps that a split removed, are NaN. The end of each training series is kept, to
    complete the first windows of its later rows.

    Parameters
    ----------
    size : int
        The number of steps in a window, up to 1,000,000.
    flatten : bool
        Return a frame of named lags for any tabular regressor, with missing steps filled from
        within the window, or else with the training mean. Otherwise the result is a lazy
        array-like of shape `(rows, size, channels)`.
    freq : "infer", None, int or pandas offset
        The step of the data, as in `to_panel`.
    single_series : bool
        Accept an array, or a frame without a time index, as consecutive steps of one series.

    Attributes
    ----------
    freq_ : pandas offset, int or None
        The step fixed in `fit`. Data at another frequency is refused.
    calendar_ : str
        The calendar in words: the step, the closed times and the zone.

    Examples
    --------
    >>> import numpy as np, skts
    >>> windows = skts.Windower(2).fit_transform(skts.to_panel([1.0, 2.0, 3.0]))
    >>> np.asarray(windows)[:, :, 0].tolist()
    [[nan, 1.0], [1.0, 2.0], [2.0, 3.0]]
    """

    _leads: Leads | None = None  # Format 1 did not save it.

    def __init__(
        self, size: int, *, flatten: bool = False, freq: Any = "infer", single_series: bool = False
    ):
        self.size = size
        self.flatten = flatten
        self.freq = freq
        self.single_series = single_series

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the frequency and the columns, and keep the end of each series."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and give one window for each row."""
        windows = self._cut(self._fit(X, y), tails=None)
        return self._finish(
            replace(windows, unclipped=getattr(X, "attrs", {}).get(UNCLIPPED, False))
        )

    def transform(self, X: Any) -> Any:
        """Give one window for each row, in the caller's order."""
        check_is_fitted(self)
        index, names, values = self._read(X)
        self._check_columns(names, values.shape[1])
        rows = rows_of(X, index=index)
        calendar = extend(self._calendar, rows)
        placed = _place(index, rows, values, calendar, calendar.ticks(rows))
        return self._finish(self._cut(placed, self._tails))

    @atomic
    def _fit(self, X: Any, y: Any) -> _Placed:
        check_count("size", self.size, most=MAX_WINDOW)
        check_choice("flatten", self.flatten, (False, True))
        check_choice("single_series", self.single_series, (False, True))
        index, names, values = self._read(X)
        self._remember_columns(names, values.shape[1])
        self._leads = find_twins(self._channels(), roles_of(X, y))
        for twin, (_, lead) in self._leads.items():
            if lead > self.size:
                raise ValueError(
                    f"Column {self._channels()[twin]!r} leads by {lead} steps, so a window of "
                    f"size={self.size} would hide the first steps ahead. Use size >= {lead}."
                )
        rows = rows_of(X, y, index)
        self._calendar, ticks = settle(rows, self.freq)
        self.freq_, self.calendar_ = self._calendar.freq, self._calendar.describe()
        placed = _place(index, rows, values, self._calendar, ticks)

        seen = ~np.isnan(values)
        self._means = values.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
        lengths = np.minimum(rows.lengths, self._rows_needed - 1)
        kept = spans(rows.lasts + 1 - lengths, lengths)
        tail = values[kept if isinstance(rows.order, slice) else rows.order[kept]]
        codes, distinct = pd.factorize(ticks[kept])
        times = self._calendar.clock.times(distinct, rows.times) if len(kept) else rows.times[:0]
        self._tails = _Tails(rows.names, lengths, times, codes, tail)
        return placed

    @property
    def _rows_needed(self) -> int:
        """The rows that span a window's time on the wall clock, even if an hour occurs twice."""
        return int(self.size) + self._calendar.repeated_steps

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the lags with `flatten`, else of the channels."""
        check_is_fitted(self)
        names = self._channels() if input_features is None else list(input_features)
        names = lag_names(names, self.size) if self.flatten else names
        return np.array(list(map(str, names)), dtype=object)

    def _channels(self) -> list:
        return self._columns or [f"x{i}" for i in range(self.n_features_in_)]

    def _finish(self, windows: Windows) -> Any:
        windows = replace(windows, leads=self._leads) if self._leads else windows
        return windows.flat(self._means) if self.flatten else windows

    def _read(self, X: Any) -> tuple[pd.Index, list | None, np.ndarray]:
        if isinstance(X, Windows):
            raise ValueError("X is already windows; a pipeline takes one Windower.")
        if not self.single_series:
            index_of(
                X, " For the consecutive steps of one series, use Windower(single_series=True)."
            )
        if isinstance(X, pd.DataFrame | pd.Series):
            frame = X.to_frame() if isinstance(X, pd.Series) else X
            index = X.index if has_time_index(X) else consecutive(X.index)
            return index, list(frame.columns), numbers_of(frame)
        values = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        return pd.RangeIndex(len(values)), None, values

    def _of_segments(self, X: Any, lengths: np.ndarray, calendar: Calendar) -> Any:
        """The last window of each of the runs of consecutive steps that make up `X`."""
        index, names, values = self._read(X)
        self._check_columns(names, values.shape[1])
        places = np.arange(len(index))
        times, codes = (
            (index, places) if index.nlevels == 1 else (index.levels[-1], index.codes[-1])
        )
        ends, size = np.cumsum(lengths) - 1, int(self.size)
        stamps = (Stamps(times, codes, places),)
        windows = Windows(
            values, ends, lengths, size, index[ends], self._channels(), stamps, calendar
        )
        return self._finish(windows.resized(size))

    def _cut(self, placed: _Placed, tails: _Tails | None) -> Windows:
        index, rows, values, calendar, ticks, steps = placed
        size = int(self.size)
        own: Any = slice(None)
        lengths = rows.lengths
        kept, joined, kept_ticks = tails.before(placed) if tails else (ticks[:0],) * 3
        if len(kept):
            where = rows.starts[joined]
            steps = calendar.steps(np.insert(ticks, where, kept_ticks))
            own = np.insert(np.ones(len(rows), bool), where, False)
            lengths = lengths + np.bincount(joined, minlength=len(lengths))

        # Series lie end to end. A gap takes little more than one window's room, however long it is.
        starts = np.cumsum(lengths) - lengths
        advance = np.minimum(np.diff(steps, prepend=0), self._rows_needed + 1)
        advance[starts] = 1
        places = np.cumsum(advance) + (size - 2)
        depths = places - np.repeat(places[starts] - 1, lengths)
        store = np.full((places[-1] + 1, values.shape[1]), np.nan)
        ends = rows.unsort(places[own])
        store[ends] = values
        stamps = [Stamps(rows.times, rows.time, places[own])]
        if tails and len(kept):
            earlier = np.delete(places, own)
            store[earlier] = tails.values[kept]
            stamps.append(Stamps(tails.times, tails.codes[kept], earlier))
        depths = rows.unsort(depths[own])
        return Windows(store, ends, depths, size, index, self._channels(), tuple(stamps), calendar)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _place(
    index: pd.Index, rows: Rows, values: np.ndarray, calendar: Calendar, ticks: np.ndarray
) -> _Placed:
    steps = calendar.steps(ticks)
    require_unbroken(rows, calendar, ticks, steps, values)
    return _Placed(index, rows, values, calendar, ticks, steps)
