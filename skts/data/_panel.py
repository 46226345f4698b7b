"""From a user's table to a panel: sorted, regular, and indexed by series and time."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ._clocks import Calendar
from ._columns import require_columns
from ._grid import Grid
from ._parse import BadValue, plain
from ._parse_numbers import parse_channel
from ._parse_times import parse_times
from ._rows import CALENDAR, Rows, consecutive, has_time_index, is_time, spans

MAX_ADDED_ROWS = 1_000_000
MAX_GROWTH = 20


def to_panel(
    data: Any,
    *,
    series: Hashable | None = None,
    time: Hashable | None = None,
    freq: Any = "infer",
    time_format: str | None = None,
) -> pd.DataFrame:
    """Put a table of one or many series on a regular grid.

    Parameters
    ----------
    data : pandas or polars DataFrame, Series or array
        One row for each observation, in any order. It is not altered.
    series : column name, optional
        Tells the series apart. Leave it out for one series.
    time : column name, optional
        Datetimes, periods, integer steps, or text that spells them. By default, the index.
    freq : "infer", None, int or pandas offset
        The step of the grid. With None, rows are consecutive steps whatever their times.
    time_format : str, optional
        The `strptime` format of times given as text.

    Returns
    -------
    DataFrame
        Sorted and indexed by `(series, time)`, or by time alone. Each series runs from its own
        first time to its own last, and an absent step is a row of NaN.

    Examples
    --------
    >>> import pandas as pd, skts
    >>> table = pd.DataFrame({"day": ["2024-03-04", "2024-03-01", "2024-03-02"], "n": [7, 5, 6]})
    >>> skts.to_panel(table, time="day")["n"].tolist()
    [5.0, 6.0, nan, 7.0]
    """
    frame, labels, times = _split_keys(_as_frame(data), series, time)
    frame, labels, times = _drop_empty(frame, labels, times)

    def describe(row: int) -> str:
        where = f"time {times.iloc[row]}"
        return where if labels is None else f"{where} of series '{labels.iloc[row]}'"

    index = _index(labels, times, time_format, in_order=freq is None)
    channels = {name: parse_channel(column, describe) for name, column in frame.items()}
    channels = {name: values for name, values in channels.items() if not pd.isna(values).all()}
    if not channels:
        raise ValueError("The data has no column with values, besides series and time.")
    rows = Rows.of(index)
    panel = pd.DataFrame(channels, index=index)
    if freq is None or (len(rows) == len(rows.starts) and freq == "infer"):
        return panel.iloc[rows.order]
    grid = Grid.infer(rows, freq)
    return _carry_calendar(regular(panel, rows, grid), rows, grid)


def regular(panel: pd.DataFrame, rows: Rows, grid: Grid) -> pd.DataFrame:
    """Sort a panel, and give it a row of NaN for each absent step."""
    ticks, holidays = grid.ticks(rows), grid.holidays(rows)
    steps = grid.count(ticks, holidays)
    lengths = steps[rows.lasts] - steps[rows.starts] + 1
    total = lengths.sum(dtype=float)
    panel = panel.iloc[rows.order]
    if total == len(rows):
        return panel
    if total - len(rows) > MAX_ADDED_ROWS and total > MAX_GROWTH * len(rows):
        row = int(np.argmax(np.diff(steps) * rows.continues))
        raise ValueError(
            f"At the frequency {grid.name}, {len(rows):,} rows would become {total:,.0f}, nearly "
            f"all empty. The widest gap runs from {rows.describe(row)} to "
            f"{rows.times[rows.time[row + 1]]}. Is one of these times mistyped?"
        )
    since_start = spans(np.zeros_like(lengths), lengths)
    new_ticks = grid.advance(np.repeat(ticks[rows.starts], lengths), since_start, holidays)
    index = grid.index(rows, np.repeat(rows.series[rows.starts], lengths), new_ticks)
    places = steps + rows.spread(np.cumsum(lengths) - lengths - steps[rows.starts])
    return panel.set_axis(places).reindex(pd.RangeIndex(len(index))).set_axis(index)


def _carry_calendar(panel: pd.DataFrame, rows: Rows, grid: Grid) -> pd.DataFrame:
    """Leave a calendar that the times alone do not tell where later steps find it."""
    if calendar := grid.calendar(rows):
        panel.attrs[CALENDAR] = calendar
    if not isinstance(grid.clock, Calendar):
        return panel
    index = panel.index
    times = index.get_level_values(-1)
    dates = pd.date_range(times.min(), times.max(), freq=grid.freq, name=times.name)
    dates = dates.as_unit(times.unit)
    if index.nlevels == 1:
        return panel.set_axis(dates) if len(dates) == len(index) else panel
    codes = [index.codes[0], dates.get_indexer(times)]
    return panel.set_axis(pd.MultiIndex([index.levels[0], dates], codes, names=index.names))


def _as_frame(data: Any) -> pd.DataFrame:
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


def _split_keys(
    frame: pd.DataFrame, series: Hashable | None, time: Hashable | None
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series]:
    """Separate the series and time, which may be columns or index levels, from the values."""
    if isinstance(series, list | tuple) or isinstance(time, list | tuple):
        raise ValueError(
            f"series and time each name one column; got {series!r} and {time!r}. "
            "Join several columns into one first."
        )
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is repeated.")
    index = frame.index
    known = [*frame.columns, *(name for name in index.names if name is not None)]

    def key(name: Hashable, role: str) -> pd.Series:
        require_columns([name], known, role)
        values = frame[name] if name in frame.columns else index.get_level_values(name)
        return pd.Series(values.array, name=name)

    def level(place: int, name: str) -> pd.Series:
        values = index.get_level_values(place)
        return pd.Series(values, name=name if values.name is None else values.name)

    if index.nlevels > 2 and (series is None or time is None):
        raise ValueError(f"Name the series and the time among the levels {list(index.names)}.")
    time_level = 0 if index.nlevels == 2 and series is not None and index.names[1] == series else -1
    if series is not None:
        labels = key(series, "series")
    elif index.nlevels == 2 and (time is None or time in index.names):
        labels = level(1 if time is not None and index.names[0] == time else 0, "series")
    else:
        labels = None
    values = frame.drop(columns=[name for name in (series, time) if name in frame.columns])
    if time is not None:
        return values, labels, key(time, "time")
    if has_time_index(frame) and (series is None or index.names != [series]):
        return values, labels, level(time_level, "time")
    dated = [name for name, column in values.items() if column.dtype.kind == "M"]
    if dated:
        raise ValueError(f"Name the column that holds the time, such as time={dated[0]!r}.")
    if labels is None:
        return values, None, pd.Series(consecutive(index), name="step")
    return values, labels, labels.groupby(labels, dropna=False).cumcount().rename("step")


def _blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    codes, distinct = pd.factorize(column)
    return np.append(distinct.astype(str).str.strip() == "", True)[codes]


def _drop_empty(
    frame: pd.DataFrame, labels: pd.Series | None, times: pd.Series
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series]:
    """Drop wholly empty rows, and refuse rows that have values but no series or time."""
    keys = [times] if labels is None else [labels, times]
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
        frame, times = frame[~unplaced], times[~unplaced]
        labels = None if labels is None else labels[~unplaced]
    if not len(frame):
        raise ValueError("The data has no rows.")
    return frame, labels, times


def _encode(codes: np.ndarray, values: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Recode so that the values are distinct and sorted."""
    rank, distinct = values.factorize(sort=True)
    return rank[codes], distinct


def _index(
    labels: pd.Series | None, times: pd.Series, time_format: str | None, in_order: bool
) -> pd.Index:
    codes, distinct = pd.factorize(times)
    try:
        time, level = _encode(codes, parse_times(distinct, time_format))
        if not in_order and not is_time(level):
            fractional = distinct.dtype.kind == "f" and np.argmax(distinct % 1 != 0)
            raise BadValue(fractional, "is not a date, a period or an integer step; see freq=None")
    except BadValue as bad:
        row = int(np.argmax(codes == bad.position))
        where = "" if labels is None else f" of series '{labels.iloc[row]}'"
        raise ValueError(
            f"In column {times.name!r}, the value '{times.iloc[row]}'{where} {bad.reason}."
        ) from None

    series, names = np.zeros(len(time), int), None
    if labels is not None:
        codes, distinct = pd.factorize(labels)
        series, names = _encode(codes, plain(distinct))
    if in_order:
        lengths = np.bincount(series)
        order = np.lexsort([time, series])
        time[order] = spans(np.zeros_like(lengths), lengths)
        level = pd.RangeIndex(lengths.max())
    if labels is None:
        index = level.take(time).rename(times.name)
        # A custom calendar on the user's own index is worth keeping.
        kept = not in_order and getattr(times.array, "freq", None) and times.dtype.kind == "M"
        return pd.DatetimeIndex(times.array, name=times.name) if kept else index
    return pd.MultiIndex(
        [names, level], [series, time], names=[labels.name, times.name], verify_integrity=False
    )
