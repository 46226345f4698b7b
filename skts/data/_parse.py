"""Turning columns as people type and save them into times and numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_NUMERIC_DATE = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?:[ T,]+(.*))?$"
_UTC_OFFSET = r"(:\d\d(?:\.\d+)?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_SPELLED_DATE = r"\d{4}|^\d{1,2}[- ][A-Za-z]{3,}[- ]\d\d\b"
_UNCLEAR_CENTURY = r"^\d{1,2}[/. -]\w+[/. -](?:5\d|6[0-8])\b"
_FORMATTED_NUMBER = r"[-+$€£ ]*(?:\d+|\d{1,3}(?:[.,' ]\d{3})+)(?:[.,]\d+)?[%$€£ ]*"
_COMPACT_DATES = {"%Y%m%d": (18000101, 22001231), "%Y%m": (180001, 220012)}


class BadValue(Exception):
    """A value that cannot be read: its position, and why."""

    def __init__(self, position: Any, reason: str):
        self.position, self.reason = int(position), reason


def plain(values: pd.Index) -> pd.Index:
    """Distinct values in NumPy-backed form, whatever dtype held them; whole floats become ints."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.categories.take(values.codes)
    if isinstance(values.dtype, pd.ArrowDtype) or values.dtype == object:
        values = pd.Index(values.tolist(), tupleize_cols=False)
    if types.is_numeric_dtype(values.dtype) and not types.is_bool_dtype(values.dtype):
        numbers = values.to_numpy()
        whole = np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()
        values = pd.Index(numbers.astype(np.int64) if whole else numbers)
    return values


def parse_times(values: pd.Index, time_format: str | None) -> pd.Index:
    """Read distinct times as datetimes, periods or numbers."""
    values = plain(values)
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return values
    if time_format is None and values.dtype.kind in "iuf":
        return _compact_dates(values)
    text = pd.Series(values.map(str)).str.strip()
    if time_format is not None:
        zoned = "%z" in time_format.lower()
        times = pd.to_datetime(text, format=time_format, errors="coerce", utc=zoned)
        return _all_read(times, f"does not match time_format={time_format!r}")
    if text.str.fullmatch(r"-?\d+").mean() > 0.5:
        steps = _all_read(pd.to_numeric(text, errors="coerce"), "is not an integer step")
        return _compact_dates(plain(steps))
    if text.str.fullmatch(r"\d{4}[- ]?Q[1-4]").all():
        return pd.PeriodIndex(text.str.replace(r"[- ]", "", regex=True), freq="Q")
    return _parse_dates(text)


def _all_read(times: pd.Series, reason: str) -> pd.Index:
    if times.hasnans:
        raise BadValue(times.isna().argmax(), reason)
    return pd.Index(times)


def _compact_dates(numbers: pd.Index) -> pd.Index:
    """Read 20240131 and 202401 as dates; other numbers stay numbers."""
    for layout, (low, high) in _COMPACT_DATES.items():
        if numbers.dtype.kind == "i" and low <= numbers.min() and numbers.max() <= high:
            dates = pd.to_datetime(numbers.astype(str), format=layout, errors="coerce")
            if not dates.hasnans:
                return dates
            part = numbers % 100
            if layout == "%Y%m" and part.min() >= 1 and part.max() <= 53 < np.ptp(numbers):
                raise BadValue(part.argmax(), "looks like a year and a week; convert it to a date")
    return numbers


def _year_first(text: pd.Series) -> pd.Series:
    """Rewrite day-first or month-first dates, deciding between the two on the whole column."""
    parts = text.str.extract(_NUMERIC_DATE).dropna(subset=0)
    if parts.empty:
        return text
    first, second = parts[0].astype(int), parts[1].astype(int)
    day_first, month_first = first > 12, second > 12
    if day_first.any() and month_first.any():
        odd = min(month_first, day_first, key=np.count_nonzero)
        raise BadValue(odd.idxmax(), "has day and month in another order than the other dates")
    if not (day_first.any() or month_first.any() or (first == second).all()):
        raise BadValue(
            (first != second).idxmax(),
            "reads both day-first and month-first, as do the other dates; give time_format, "
            "such as '%d/%m/%Y' or '%m/%d/%Y'",
        )
    day, month = (parts[0], parts[1]) if day_first.any() else (parts[1], parts[0])
    year = parts[2].astype(int)
    # In 24-01-05 the year may come first. That is likelier if it puts the dates closer together.
    if year.between(1, 31).all() and second.max() <= 12 and first.nunique() < year.nunique():
        raise BadValue(parts.index[0], "may also have its year first; give time_format")
    year += np.select([year >= 100, year >= 69], [0, 1900], 2000)
    date = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    clock = (
        parts[3].fillna("").astype(str).str.replace(r"^(\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    )
    return (date + " " + clock).str.strip().reindex(text.index).fillna(text)


def _parse_dates(text: pd.Series) -> pd.Index:
    unclear = text.str.contains(_UNCLEAR_CENTURY)
    if unclear.any():
        raise BadValue(unclear.argmax(), "could be in either century; write years in four digits")
    text = _year_first(text)
    offset = text.str.extract(_UTC_OFFSET)[1]
    zoned = offset.notna()
    if zoned.any() and not zoned.all():
        odd = min(zoned, ~zoned, key=np.count_nonzero)
        raise BadValue(
            odd.argmax(), "is unlike the other times: all or none must have a UTC offset"
        )
    if offset.nunique() > 1:
        # Midnights with summer and winter offsets are whole days apart only in local time.
        local = _to_datetime(text.str.replace(_UTC_OFFSET, r"\1", regex=True), utc=False)
        if (local - local.normalize()).nunique() == 1:
            return local
    return _to_datetime(text, utc=offset.nunique() > 1)


def _to_datetime(text: pd.Series, utc: bool) -> pd.Index:
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=utc)
    if times.hasnans:
        spelled = text.where(text.str.contains(_SPELLED_DATE))
        times = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=utc)
    return _all_read(times, "is not a date, a period or an integer step; see time_format")


def parse_channel(column: pd.Series, describe: Callable[[int], str]) -> Any:
    """Read a column as floats if it holds numbers; true text is returned as it is."""
    if types.is_numeric_dtype(column.dtype):
        dtype = np.float32 if column.dtype == np.float32 else np.float64
        numbers = column.to_numpy(dtype, na_value=np.nan)
    elif column.dtype.kind in "mM":
        return column.array
    else:
        codes, distinct = pd.factorize(column)
        text = pd.Series(distinct.astype(object)).astype(str).str.strip()
        text = text.replace({"True": "1", "False": "0"})
        blank = text.str.lower().isin(["", "nan"]).to_numpy()
        stray = pd.to_numeric(text, errors="coerce").isna().to_numpy() & ~blank
        if stray.any():
            words = stray & ~text.str.fullmatch(_FORMATTED_NUMBER).to_numpy()
            counts = np.bincount(codes[codes >= 0])
            if 2 * counts[words].sum() > counts[~blank].sum() and 2 * words.sum() > (~blank).sum():
                return column.array
            row = int(np.argmax(codes == stray.argmax()))
            raise ValueError(
                f"Column {column.name!r} holds numbers, but also the text {column.iloc[row]!r} "
                f"at {describe(row)}. Correct it, or see na_values, decimal and thousands "
                "in read_csv."
            )
        # astype reads every digit; to_numeric may be off in the last one.
        numbers = np.append(text.mask(blank, "nan").to_numpy(object).astype(float), np.nan)[codes]
    infinite = np.isinf(numbers)
    if infinite.any():
        row = int(infinite.argmax())
        raise ValueError(
            f"Column {column.name!r} has the infinite value {numbers[row]} at {describe(row)}. "
            "Use NaN for a missing value."
        )
    return numbers
