"""Lazy windows: the values are stored once, and gathered batch by batch."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from sklearn.utils import check_array

from .._fitting import MAX_FLAT_VALUES
from ._calendar import Calendar, carry
from ._columns import numbers_of
from ._rows import spans
from ._wall_windows import WallLayout

BLOCK_VALUES = 1 << 17
"""Windows are worked on in blocks of about this many values, which fit a processor's cache."""

RUN = "skts.run"
"""The name of an index level whose series are the runs of steps that forecasts start from."""

Leads = dict[int, tuple[int | None, int]]
"""From a twin's channel to the channel that it leads (None if that was dropped) and its lead."""


class Stamps(NamedTuple):
    """The rows of a store at `places` have the times `times[codes]`."""

    times: pd.Index
    codes: np.ndarray
    places: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
    """An array-like of shape `(rows, size, channels)`; `np.asarray` gives its numbers.

    Row `i` is the `size` rows of `values` that end at `ends[i]`, where its series has
    reached `depths[i]` rows: any before those read as NaN. Windows cut from a panel carry its
    `index`, its column names as `channels`, its `calendar`, and `stamps`, which date the rows of
    `values`. `leads` says which channels are twins of columns that are known in advance.
    """

    values: np.ndarray
    ends: np.ndarray
    depths: np.ndarray
    size: int
    index: pd.Index | None = None
    channels: list | None = None
    stamps: tuple[Stamps, ...] = ()
    calendar: Calendar | None = None
    unclipped: bool = False
    """Whether the values come from a min-max scaler that is known not to clip them."""
    leads: Leads = field(default_factory=dict)

    ndim = 3
    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ends), self.size, self.values.shape[1]

    @property
    def attrs(self) -> dict:
        """The calendar, as a panel would carry it."""
        return self._carrying(pd.DataFrame()).attrs

    def _carrying(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.calendar is None else carry(frame, self.calendar, has_gaps=True)

    def __len__(self) -> int:
        return len(self.ends)

    def __repr__(self) -> str:
        return f"Windows(shape={self.shape}, channels={self.channels})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.gather(slice(None)), dtype=dtype)

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) else (key,)
        if rows is Ellipsis:
            return np.asarray(self)[key]
        if isinstance(rows, int | np.integer):
            return self.gather([rows])[(0, *rest)]
        if any(part is not Ellipsis for part in rest):
            return self.gather(rows)[(slice(None), *rest)]
        index = None if self.index is None else self.index[rows]
        return replace(self, ends=self.ends[rows], depths=self.depths[rows], index=index)

    def gather(self, rows: Any) -> np.ndarray:
        """A new array with the numbers of the given rows."""
        values, (n, channels) = self.values, self.values.shape
        shape = (n - self.size + 1, self.size, channels)
        view = as_strided(values, shape, (values.strides[0], *values.strides), writeable=False)
        out = view[self.ends[rows] - (self.size - 1)]
        absent = np.maximum(self.size - self.depths[rows], 0).astype(np.int32)
        if absent.any():
            before = np.arange(self.size, dtype=np.int32) < absent[:, None]
            np.copyto(out, np.nan, where=before[:, :, None])
        return out

    def gather_channels(self, rows: Any, channels: np.ndarray, size: int) -> np.ndarray:
        """The last `size` steps of some channels, as a new array `(rows, channels, size)`.

        `channels` has the same for all rows, or a row of its own for each.
        """
        view = sliding_window_view(self.values, size, axis=0)
        out = view[self.ends[rows, None] - (size - 1), channels]
        absent = np.maximum(size - self.depths[rows], 0).astype(np.int32)
        if absent.any():
            np.copyto(out, np.nan, where=np.arange(size, dtype=np.int32) < absent[:, None, None])
        return out

    def wall_layout(self, *periods: int | None) -> WallLayout | None:
        """The layout by local time, if the plain one moves a pattern of any of these `periods`."""
        calendar = self.calendar
        moves = calendar and any(period and calendar.shifts_pattern(period) for period in periods)
        return self.layout if moves else None

    @cached_property
    def layout(self) -> WallLayout:
        """The dates of the stored rows."""
        assert self.calendar is not None
        return WallLayout.of(self, self.calendar)

    def blocks(self, n_rows: int | None = None) -> Iterator[slice]:
        """Slices that cut the rows (or `n_rows` rows like them) into cache-sized blocks."""
        step = max(1, BLOCK_VALUES // (self.size * self.values.shape[1]))
        return (slice(i, i + step) for i in range(0, len(self) if n_rows is None else n_rows, step))

    def observations(self) -> np.ndarray:
        """Each observation once, as `(observations, channels)`, however the windows overlap."""
        return self.values[self.ends] if self.stamps else self.values

    def observation_weights(self, weights: np.ndarray) -> np.ndarray:
        """From a weight for each row, one for each of `observations`."""
        if self.stamps:
            return weights
        depths = np.minimum(self.depths, self.size)
        places = spans(self.ends + 1 - depths, depths)
        return np.bincount(places, np.repeat(weights, depths), len(self.values))

    def resized(self, size: int) -> Windows:
        """The same rows, cropped or padded at their start to `size` steps."""
        lacking = max(0, size - 1 - int(self.ends.min()))
        depths = self.depths if size == self.size else np.minimum(self.depths, min(size, self.size))
        if not lacking:
            return replace(self, depths=depths, size=size)
        values = np.concatenate([np.full((lacking, self.values.shape[1]), np.nan), self.values])
        stamps = tuple(part._replace(places=part.places + lacking) for part in self.stamps)
        return replace(
            self, values=values, ends=self.ends + lacking, depths=depths, size=size, stamps=stamps
        )

    def unpadded(self) -> Windows:
        """The same rows without the empty steps at their two ends, aligned at the right."""
        if not np.isnan(self.values).any():
            return self
        seen = np.concatenate([~np.isnan(self.gather(b)).all(axis=2) for b in self.blocks()])
        trailing, leading = seen[:, ::-1].argmax(axis=1), seen.argmax(axis=1)
        depths = np.where(seen.any(axis=1), self.size - leading - trailing, 1)
        return replace(self, ends=self.ends - trailing, depths=depths).resized(int(depths.max()))

    def flat(self, fallback: np.ndarray) -> pd.DataFrame:
        """A frame of named lags, oldest first, with missing steps filled from within the window."""
        if math.prod(self.shape) > MAX_FLAT_VALUES:
            raise ValueError(
                f"Flattening windows of shape {self.shape} would store {math.prod(self.shape):,} "
                f"values, and the limit is {MAX_FLAT_VALUES:,}. Use a smaller size, or fewer rows."
            )
        out = np.empty(self.shape)
        for block in self.blocks():
            filled = fill_gaps(self.gather(block), backward=True)
            out[block] = np.where(np.isnan(filled), fallback, filled)
        names = lag_names(self.channels or [], self.size)
        frame = pd.DataFrame(out.reshape(len(self), -1), self.index, names, copy=False)
        return self._carrying(frame)


def lag_names(channels: Any, size: int) -> list[str]:
    """The column names of flattened windows."""
    return [f"{name}_lag{lag}" for lag in range(size - 1, -1, -1) for name in channels]


def fill_gaps(windows: np.ndarray, backward: bool) -> np.ndarray:
    """In place, carry each channel's last value into its gaps, and maybe its first one back."""
    missing = np.isnan(windows)
    opens = missing[:, 1:] > missing[:, :-1]
    if opens.any():
        rows = np.flatnonzero(opens.any(axis=(1, 2)))
        source = np.where(missing[rows], 0, np.arange(windows.shape[1], dtype=np.int32)[:, None])
        np.maximum.accumulate(source, axis=1, out=source)
        windows[rows] = np.take_along_axis(windows[rows], source, axis=1)
    if backward and missing[:, 0].any():
        first = np.take_along_axis(windows, missing.argmin(axis=1)[:, None], axis=1)
        np.copyto(windows, first, where=np.isnan(windows))
    return windows


def is_sequence_list(X: Any) -> bool:
    """Whether `X` holds separate sequences of unequal lengths."""
    boxed = isinstance(X, np.ndarray | pd.Series) and X.dtype == object and X.ndim == 1
    if not (boxed or isinstance(X, list | tuple)) or not all(hasattr(x, "__len__") for x in X):
        return False
    return len(X) > 0 and (boxed or len({len(x) for x in X}) > 1)


def as_windows(X: Any) -> Windows:
    """Read windows, a 2-D or 3-D array, a frame of lags, or a list of sequences."""
    if isinstance(X, Windows):
        if not len(X):
            raise ValueError("X has no rows.")
        return X
    if is_sequence_list(X):
        return _from_sequences(X)
    index = channels = None
    if isinstance(X, pd.DataFrame):
        index, channels = X.index, _lagged_channels(X.columns)
        X = numbers_of(X)
        X = X.reshape(len(X), X.shape[1] // len(channels), len(channels)) if channels else X
    array = check_array(
        X, dtype=np.float64, order="C", allow_nd=True, ensure_all_finite="allow-nan", input_name="X"
    )
    if array.ndim > 3 or 0 in array.shape:
        raise ValueError(
            f"X must have shape (samples, steps) or (samples, steps, channels); got {array.shape}."
        )
    n, size = array.shape[:2]
    ends = np.arange(1, n + 1) * size - 1
    return Windows(array.reshape(n * size, -1), ends, np.full(n, size), size, index, channels)


def _lagged_channels(columns: pd.Index) -> list | None:
    """The channels of a frame that `Windows.flat` made; None for any other frame."""
    names = [found[1] for c in columns if (found := re.fullmatch(r"(.*)_lag0", str(c), re.S))]
    whole = names and list(columns) == lag_names(names, len(columns) // len(names))
    return names if whole else None


def _from_sequences(X: Any) -> Windows:
    sequences = [np.asarray(x, dtype=np.float64) for x in X]
    lengths = np.array([len(x) for x in sequences])
    shapes = {x.shape[1:] or (1,) for x in sequences}
    if len(shapes) > 1 or len(min(shapes)) > 1 or not lengths.all():
        raise ValueError(
            "Each sequence must have shape (steps,) or (steps, channels), with at least one step "
            f"and the same channels; got {sorted({x.shape for x in sequences})[:5]}."
        )
    values = np.concatenate([x.reshape(len(x), -1) for x in sequences])
    check_array(values, ensure_all_finite="allow-nan", input_name="X")
    size = int(lengths.max())
    return Windows(values, np.cumsum(lengths) - 1, lengths, size).resized(size)
