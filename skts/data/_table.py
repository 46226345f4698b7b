"""Reading a user's table: which columns are ids and time, and what their cells hold."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._columns import as_names, find_columns
from ._parse import BadValue, plain
from ._parse_numbers import parse_channel
from ._parse_times import looks_like_dates, order_times, parse_times, times_from_parts
from ._rows import consecutive, has_time_index, is_time, own_frequency, series_name, spans

Keys = list[pd.Series]


class Table(NamedTuple):
    """Values under an index of ids and time, in the rows' order, and that time's own frequency."""

    frame: pd.DataFrame
    freq: Any


def read_table(
    data: Any,
    series: Any = None,
    time: Any = None,
    time_format: str | None = None,
    in_order: bool = False,
) -> Table:
    """Read a table. With `in_order`, time becomes each row's rank within its series."""
    frame, ids, parts, freq = _split_keys(_as_frame(data), as_names(series), as_names(time))
    frame, ids, parts = _drop_empty(frame, ids, parts)

    def of_series(row: int) -> str:
        label = tuple(column.iloc[row] for column in ids)
        return f" of series '{series_name(label)}'" if ids else ""

    def time_at(row: int) -> str:
        return " ".join(str(part.iloc[row]) for part in parts)

    try:
        codes, level = _read_times(parts, time_format, in_order)
    except BadValue as bad:
        names = ", ".join(repr(part.name) for part in parts)
        raise ValueError(
            f"In column {names}, the value '{time_at(bad.position)}'{of_series(bad.position)} "
            f"{bad.reason}."
        ) from None
    channels = {
        name: parse_channel(column, lambda row: f"time {time_at(row)}{of_series(row)}")
        for name, column in frame.items()
    }
    channels = {name: values for name, values in channels.items() if not pd.isna(values).all()}
    if not channels:
        raise ValueError("The data has no column with values, besides series and time.")
    level = level.rename(parts[0].name if len(parts) == 1 else "time")
    index = _index(ids, codes, level, in_order)
    return Table(pd.DataFrame(channels, index=index), None if in_order else freq)


def _as_frame(data: Any) -> pd.DataFrame:
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # A polars LazyFrame.
        data = data.collect()
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        return data.to_frame("value" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame | dict):
        return pd.DataFrame(data)
    values = np.asarray(data)
    if values.ndim not in (1, 2):
        raise ValueError(
            "data must be a DataFrame, a Series, or an array of shape (steps,) or "
            f"(steps, channels); got a {type(data).__name__} of shape {values.shape}. "
            "Read a file with pandas first."
        )
    names = ["value"] if values.ndim == 1 else [f"x{i}" for i in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def _split_keys(frame: pd.DataFrame, series: list, time: list) -> tuple[Any, Keys, Keys, Any]:
    """The values, the ids, the parts of the time, and the frequency that the time came with.

    Ids and time may be columns or levels of the index.
    """
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is repeated.")
    index, asked = frame.index, [*series, *time]
    known = [*frame.columns, *(name for name in index.names if name not in (None, *frame.columns))]
    series, time = find_columns(series, known, "series"), find_columns(time, known, "time")
    named = [*series, *time]
    if len(set(named)) < len(named):
        raise ValueError(f"series and time must name different columns; got {series} and {time}.")

    def level(place: int, default: str) -> pd.Series:
        values = index.get_level_values(place)
        return pd.Series(values.array, name=default if values.name is None else values.name)

    def key(name: Hashable) -> pd.Series:
        values = frame[name] if name in frame.columns else index.get_level_values(name)
        return pd.Series(values.array, name=name if name in asked else str(name).strip())

    def frequency(place: int) -> Any:
        return own_frequency(index.levels[place] if index.nlevels > 1 else index)

    values = frame.drop(columns=[name for name in named if name in frame.columns])
    spare = [place for place, name in enumerate(index.names) if name is None or name not in named]
    parts, freq = [key(name) for name in time], None
    timed_by_index = bool(time) and time[0] not in frame.columns
    if timed_by_index and len(time) == 1:
        freq = frequency(list(index.names).index(time[0]))
    elif not time and spare and has_time_index(frame):
        place, timed_by_index = spare.pop(), True
        parts, freq = [level(place, "time")], frequency(place)
    ids = [key(name) for name in series]
    if not series and timed_by_index:
        ids = [level(place, "series" if len(spare) == 1 else f"series_{place}") for place in spare]
    return values, ids, parts or [_row_numbers(values, ids)], freq


def _row_numbers(values: pd.DataFrame, ids: Keys) -> pd.Series:
    """The steps of a table that has no time. If one of its columns could be, it is refused."""
    for name, column in values.items():
        if column.dtype.kind == "M" or looks_like_dates(column):
            raise ValueError(
                f"Name the column that holds the time, such as time={name!r}, and any that tell "
                "series apart in `series`."
            )
    if not ids:
        return pd.Series(consecutive(values.index), name="step")
    stripped = [pd.Series(_encode_ids(column)[0]) for column in ids]
    return stripped[0].groupby(stripped).cumcount().rename("step")


def _blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    codes, distinct = pd.factorize(column)
    return np.append(distinct.astype(str).str.strip() == "", True)[codes]


def _drop_empty(frame: pd.DataFrame, ids: Keys, parts: Keys) -> tuple[pd.DataFrame, Keys, Keys]:
    """Drop wholly empty rows, and refuse rows that have values but no series or time."""
    keys = [*ids, *parts]
    unplaced = np.logical_or.reduce([_blank(key) for key in keys])
    if unplaced.any():
        suspects = [column[unplaced] for column in (*keys, *(c for _, c in frame.items()))]
        filled = ~np.logical_and.reduce([_blank(column) for column in suspects])
        if filled.any():
            first = filled.argmax()
            cells = ", ".join(f"{column.name}={column.iloc[first]}" for column in suspects[:8])
            lacking = next(c.name for c in suspects if _blank(c.iloc[[first]])[0])
            raise ValueError(
                f"Row {np.flatnonzero(unplaced)[first]} has no value in column {lacking!r}: "
                f"{cells}. If it is a footer or a note, remove it."
            )
        frame = frame[~unplaced]
        ids, parts = ([key[~unplaced] for key in group] for group in (ids, parts))
    if not len(frame):
        raise ValueError("The data has no rows.")
    return frame, ids, parts


def _sorted_codes(codes: np.ndarray, values: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Recode so that the values are distinct and sorted."""
    if _rises(values):
        return codes, values
    rank, distinct = values.factorize(sort=True)
    return rank[codes], distinct


def _rises(values: Any) -> bool:
    """Whether integers or datetimes rise throughout, so that no table of them is needed."""
    if values.dtype.kind not in "iM" or not isinstance(values.dtype, np.dtype | pd.DatetimeTZDtype):
        return False
    numbers = values.array.asi8 if values.dtype.kind == "M" else values.to_numpy()
    return bool((numbers[1:] > numbers[:-1]).all())


def _read_times(
    parts: Keys, time_format: str | None, in_order: bool
) -> tuple[np.ndarray, pd.Index]:
    """A code for each row, and the sorted times that the codes point into."""
    times = parts[0]
    if len(parts) > 1:
        times = times_from_parts(pd.concat(parts, axis=1, ignore_index=False), time_format)
        time_format = None
    codes, distinct = (
        (np.arange(len(times)), pd.Index(times)) if _rises(times) else times.factorize()
    )
    try:
        level = (order_times if in_order else parse_times)(distinct, time_format)
        if not in_order and not is_time(level):
            fractional = distinct.dtype.kind == "f" and np.argmax(distinct % 1 != 0)
            raise BadValue(fractional, "is not a date, a period or an integer step; see freq=None")
    except BadValue as bad:
        raise BadValue(np.argmax(codes == bad.position), bad.reason) from None
    return _sorted_codes(codes, level)


def _encode_ids(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    distinct = plain(distinct)
    if distinct.inferred_type == "string":
        distinct = distinct.str.strip()
    elif distinct.dtype == object:
        distinct = distinct.map(lambda label: label.strip() if isinstance(label, str) else label)
    return _sorted_codes(codes, distinct)


def _index(ids: Keys, time: np.ndarray, level: pd.Index, in_order: bool) -> pd.Index:
    encoded = [_encode_ids(column) for column in ids]
    id_codes, id_levels = [codes for codes, _ in encoded], [labels for _, labels in encoded]
    if in_order:
        order = np.lexsort([time, *id_codes[::-1]])
        starts_series = np.zeros(len(time) - 1, bool)
        for codes in id_codes:
            starts_series |= np.diff(codes[order]) != 0
        lengths = np.diff(np.flatnonzero(starts_series), prepend=-1, append=len(time) - 1)
        time = np.empty_like(time)
        time[order] = spans(np.zeros_like(lengths), lengths)
        level = pd.RangeIndex(lengths.max(), name=level.name)
    if not ids:
        in_place = len(time) == len(level) and _rises(pd.Index(time, copy=False))
        return level if in_place else level.take(time)
    names = [*(column.name for column in ids), level.name]
    return pd.MultiIndex(
        [*id_levels, level], [*id_codes, time], names=names, verify_integrity=False
    )
