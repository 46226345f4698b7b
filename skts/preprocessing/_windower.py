"""Turning each row of a panel into the window that ends there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, check_choice, check_count
from ..data._columns import numbers_of
from ..data._grid import Grid
from ..data._rows import Rows, consecutive, has_time_index, index_of, rows_of, spans
from ..data._windows import Windows, lag_names
from ..data._xy import lead_of
from ._base import Transformer


@dataclass
class _Tails:
    """The last rows of each training series, series after series."""

    names: pd.Index
    lengths: np.ndarray
    times: pd.Index
    ticks: np.ndarray
    values: np.ndarray

    def before(self, rows: Rows, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kept rows that precede `rows`, and the number of the series that each joins."""
        found = self.names.get_indexer(rows.names)
        known = np.flatnonzero(found >= 0)
        lengths = self.lengths[found[known]]
        kept = spans(np.cumsum(self.lengths)[found[known]] - lengths, lengths)
        series = np.repeat(known, lengths)
        earlier = self.ticks[kept] < ticks[rows.starts][series]
        return kept[earlier], series[earlier]


class _Placed(NamedTuple):
    """A table, with each sorted row's tick on the clock and its step on the grid."""

    index: pd.Index
    rows: Rows
    values: np.ndarray
    ticks: np.ndarray
    holidays: np.ndarray
    steps: np.ndarray


class Windower(Transformer, BaseEstimator):
    """Turn each row of a panel into the `size` steps that end at it.

    A window never holds another series' value or a later time. Steps before a series starts,
    and steps that a split removed, are NaN. The end of each training series is kept, to
    complete the first windows of its later rows.

    Parameters
    ----------
    size : int
        The number of steps in a window.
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

    Examples
    --------
    >>> import numpy as np, skts
    >>> windows = skts.Windower(2).fit_transform(skts.to_panel([1.0, 2.0, 3.0]))
    >>> np.asarray(windows)[:, :, 0].tolist()
    [[nan, 1.0], [1.0, 2.0], [2.0, 3.0]]
    """

    def __init__(
        self, size: int, *, flatten: bool = False, freq: Any = "infer", single_series: bool = False
    ):
        self.size = size
        self.flatten = flatten
        self.freq = freq
        self.single_series = single_series

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the frequency and the columns, and keep the end of each series."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and give one window for each row."""
        return self._finish(self._cut(self._fit(X)))

    def transform(self, X: Any) -> Any:
        """Give one window for each row, in the caller's order."""
        check_is_fitted(self)
        index, names, values = self._read(X)
        self._check_columns(names, values.shape[1])
        return self._finish(self._cut(self._place(index, rows_of(X, index), values)))

    @atomic
    def _fit(self, X: Any) -> _Placed:
        check_count("size", self.size)
        check_choice("flatten", self.flatten, (False, True))
        check_choice("single_series", self.single_series, (False, True))
        index, names, values = self._read(X)
        self._remember_columns(names, values.shape[1])
        for name in names or ():
            if lead_of(name) > self.size:
                raise ValueError(
                    f"Column {name!r} leads by {lead_of(name)} steps, so a window of size="
                    f"{self.size} would hide the first steps ahead. Use size >= {lead_of(name)}."
                )
        rows = rows_of(X, index)
        self._grid = Grid.infer(rows, self.freq)
        self.freq_ = self._grid.freq
        placed = self._place(index, rows, values)

        seen = ~np.isnan(values)
        self._means = values.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
        lengths = np.minimum(rows.lengths, self.size - 1)
        kept = spans(rows.lasts + 1 - lengths, lengths)
        tail = values[kept if isinstance(rows.order, slice) else rows.order[kept]]
        times = rows.times[rows.time[kept]]
        self._tails = _Tails(rows.names, lengths, times, placed.ticks[kept], tail)
        return placed

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the lags with `flatten`, else of the channels."""
        check_is_fitted(self)
        names = self._channels() if input_features is None else list(input_features)
        names = lag_names(names, self.size) if self.flatten else names
        return np.array(list(map(str, names)), dtype=object)

    def _channels(self) -> list:
        return self._columns or [f"x{i}" for i in range(self.n_features_in_)]

    def _finish(self, windows: Windows) -> Any:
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

    def _of_segments(self, X: Any, lengths: np.ndarray) -> Any:
        """The last window of each of the runs of consecutive steps that make up `X`."""
        index, names, values = self._read(X)
        self._check_columns(names, values.shape[1])
        time = np.arange(len(index)) if index.nlevels == 1 else index.codes[-1]
        stamps = ((index if index.nlevels == 1 else index.levels[-1], time, np.arange(len(time))),)
        ends, size = np.cumsum(lengths) - 1, int(self.size)
        windows = Windows(values, ends, lengths, size, index[ends], self._channels(), stamps)
        return self._finish(windows.resized(size))

    def _place(self, index: pd.Index, rows: Rows, values: np.ndarray) -> _Placed:
        ticks, holidays = self._grid.ticks(rows), self._grid.holidays(rows)
        steps = self._grid.unbroken_steps(rows, ticks, holidays, values)
        return _Placed(index, rows, values, ticks, holidays, steps)

    def _cut(self, placed: _Placed) -> Windows:
        index, rows, values, ticks, holidays, steps = placed
        grid, size = self._grid, int(self.size)
        own: Any = slice(None)
        tails, lengths = self._tails, rows.lengths
        kept, joined = tails.before(rows, ticks)
        if len(kept):
            where = rows.starts[joined]
            steps = grid.count(np.insert(ticks, where, tails.ticks[kept]), holidays)
            own = np.insert(np.ones(len(rows), bool), where, False)
            lengths = lengths + np.bincount(joined, minlength=len(lengths))

        # Series lie end to end. A gap takes little more than one window's room, however long it is.
        starts = np.cumsum(lengths) - lengths
        advance = np.minimum(np.diff(steps, prepend=0), size + 1)
        advance[starts] = 1
        places = np.cumsum(advance) + (size - 2)
        depths = places - np.repeat(places[starts] - 1, lengths)
        store = np.full((places[-1] + 1, values.shape[1]), np.nan)
        ends = rows.unsort(places[own])
        store[ends] = values
        stamps = [(rows.times, rows.time, places[own])]
        if len(kept):
            earlier = np.delete(places, own)
            store[earlier] = tails.values[kept]
            stamps.append((tails.times, kept, earlier))
        depths = rows.unsort(depths[own])
        return Windows(store, ends, depths, size, index, self._channels(), tuple(stamps))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
