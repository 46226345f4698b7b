"""Reading a column of times in one way throughout, or refusing it."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from . import _date_formats as formats
from ._parse import BadValue, plain, refuse
from ._time_of_day import localize, split_clock, split_zone

_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d[\d:.]*)?|\d{8}[ T]\d\d[\d:.]*"
_DOTTED_DATE = r"\d{4}\.\d\d?|\d\d?\.\d{4}|\d\d\.\d\d"
_FISCAL_YEAR = r"(?i)^(FY[- ]?)?(\d{4}|\d\d)(?: ?[-/\u2013] ?(\d{4}|\d\d))?$"
# The lowest and highest value of each part of a date. Hour 24 ends a day.
_DATE_PARTS = {"year": (1000, 9999), "quarter": (1, 4), "month": (1, 12), "week": (1, 53)}
_DATE_PARTS |= {"day": (1, 31)}
_CLOCK_PARTS = {"hour": (0, 24), "minute": (0, 59), "second": (0, 60), "millisecond": (0, 999)}
_CLOCK_PARTS |= {"microsecond": (0, 999_999)}
_WHOLE_DATES = ["date", "year", "year month", "day month year", "quarter year", "week year"]


def parse_times(values: pd.Index, time_format: str | None) -> pd.Index:
    """Read distinct times as datetimes, periods or numbers."""
    return _parse(plain(values), time_format, in_order=False)


def order_times(values: pd.Index, time_format: str | None) -> pd.Index:
    """Values that sort as these distinct times do, even if they are neither dates nor steps."""
    ranked = isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered
    try:
        return _parse(plain(values), time_format, in_order=True)
    except BadValue as bad:
        if time_format is not None:
            raise
        if ranked:
            return pd.Index(values.codes)
        text = _text(values)
        rest, clock = split_clock(text)
        # A leading zero before a point, as in 01.02, is the sign of a date.
        numbers = pd.to_numeric(text.mask(text.str.match(r"0\d\.")), errors="coerce")
        labels = text.str.extract(r"^([^\W\d]+[ #-]?)(\d+)$")  # Such as d_1 or Week 2.
        spans = text.where(text.str.contains(r"\d ?[A-Za-z]|:\d\d:"))  # Such as 5min or 36:00:00.
        if "time_format=" not in bad.reason or (numbers % 1 > 0).any():
            for times in (
                numbers,
                clock.where(rest.str.strip() == ""),
                labels[1].astype(float).where(labels[0] == labels[0].iloc[0]),
                pd.to_timedelta(spans.astype(object), errors="coerce"),
            ):
                if not times.hasnans:
                    return pd.Index(times)
        bad.reason = bad.reason.removesuffix(" and freq=None")
        bad.reason += ". To state the order yourself, use an ordered pandas Categorical"
        raise


def looks_like_dates(column: pd.Series) -> bool:
    """Whether most of a column is dates or periods, as objects or as text with a year."""
    values = plain(formats.sample(pd.Index(column.dropna())).unique())
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
        return len(values) > 0
    text = _text(values)
    text = text[text != ""]
    if text.empty or pd.to_numeric(text, errors="coerce").notna().mean() > 0.5:
        return False
    # Whatever follows the minutes, such as a zone, has no bearing on the question.
    cut = text.str.replace(r"(:\d\d) ?(?:[A-Z]+|[+-]\d).*?( \d{4})?$", r"\1\2", regex=True)
    dates, _ = formats.tidy(pd.Index(split_clock(cut)[0].str.replace(r"T\d.*", "", regex=True)))
    # Codes such as 4711-03 would be dates in the far future.
    years = [formats.read(dates, form).year for form in [*formats.FORMATS, "%y %m %d"]]
    fits = [(year >= formats.YEARS[0]) & (year <= formats.YEARS[1]) for year in years]
    return bool(np.any(fits, axis=0).mean() > 0.5) or _fiscal_years(text) is not None


def times_from_parts(parts: pd.DataFrame, time_format: str | None = None) -> pd.Series:
    """Join columns such as year, month and day, or date and time, into one time for each row.

    `time_format` is that of a date column. Weeks are ISO weeks, and give their Monday.
    """
    names = [str(name).strip().lower() for name in parts.columns]
    names = [{"ms": "millisecond", "us": "microsecond"}.get(n, n.removesuffix("s")) for n in names]
    calendar = sorted(name for name in names if name not in (*_CLOCK_PARTS, "time"))
    whole = calendar in [sorted(date.split()) for date in _WHOLE_DATES]
    daily = "day" in names or "date" in names
    if not whole or len(set(names)) < len(names) or not (daily or len(calendar) == len(names)):
        raise ValueError(
            f"The columns {list(parts.columns)} do not make up a time. Name them year, month and "
            "day (which is optional); year and quarter; year and week; or date. To a day or a "
            "date you may add time (of day), or hour, minute and second."
        )
    read = {}
    for name, (label, column) in zip(names, parts.items(), strict=True):
        codes, distinct = pd.factorize(column)
        refuse(codes < 0, f"has no {name}")
        try:
            read[name] = _part(name, distinct, time_format).take(codes)
        except BadValue as bad:
            reason = f"has '{distinct[bad.position]}' as its {label!r}, which {bad.reason}"
            raise BadValue(np.argmax(codes == bad.position), reason) from None
    if "date" in read:
        times = read["date"]
    else:
        form = "%G%V" if "week" in read else "%Y%q" if "quarter" in read else "%Y%m%d"
        digits = read["year"]
        for name in {"%G%V": ["week"], "%Y%q": ["quarter"], "%Y%m%d": ["month", "day"]}[form]:
            digits = digits * (10 if name == "quarter" else 100) + read.get(name, 1)
        codes, distinct = digits.factorize()
        times = formats.read(distinct.astype(str), form).take(codes)
        refuse(times.isna(), "is not a date on the calendar")
        times = formats.finish(times, form, stated=True)
    for name in read.keys() - calendar:
        times = times + read[name]
    return pd.Series(times, index=parts.index, name="time")


def _part(name: str, values: pd.Index, time_format: str | None) -> pd.Index:
    """The distinct values of one part: dates, integers, or the time since midnight."""
    if name == "date":
        dates = parse_times(values, time_format)
        refuse(not isinstance(dates, pd.DatetimeIndex), "is not a date; see time_format")
        return dates
    text = _text(plain(values)).str.lower()
    if name == "time" or (name == "hour" and text.str.contains(":|m").all()):
        # A date in front lets 18.00.00, or an hour alone, be read as a time of day.
        rest, clock = split_clock("2000-01-01 " + text.str.removeprefix("0 days "))
        refuse(clock.isna() | (rest.str.strip() != "2000-01-01"), "is not a time such as 18:30")
        return pd.Index(clock)
    if name == "month":
        words = {m[:n]: str(i) for i, m in enumerate(formats.MONTHS, 1) for n in range(3, 10)}
        text = text.str.rstrip(".").replace(words)
    low, high = (_DATE_PARTS | _CLOCK_PARTS)[name]
    numbers = pd.to_numeric(text.str.removeprefix(name[0]), errors="coerce")  # Q1, M01 or W05.
    valid = numbers.between(low, high) & ((numbers % 1 == 0) | (name == "second"))
    refuse(~valid, f"is not a whole number from {low} to {high}")
    if name in _CLOCK_PARTS:
        return pd.Index(pd.to_timedelta(numbers, unit=name))
    return pd.Index(numbers.astype(np.int64))


def _text(values: pd.Index) -> pd.Series:
    return pd.Series(values).astype(str).str.strip()


def _parse(values: pd.Index, time_format: str | None, in_order: bool) -> pd.Index:
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return values
    if time_format is not None and values.inferred_type not in ("date", "datetime"):
        return _as_stated(_text(values), time_format)
    if values.dtype.kind in "iuf" or values.inferred_type == "integer":
        return formats.read_integers(values, in_order) if values.dtype.kind == "i" else values
    text = _text(values)
    if text.str.fullmatch(r"[-+]?\d+(?:\.0*)?").mean() > 0.5:
        numbers = pd.to_numeric(text, errors="coerce")
        refuse(numbers % 1 != 0, "is not an integer step, as the other times are")
        numbers = plain(pd.Index(numbers))
        return formats.read_integers(numbers, in_order) if numbers.dtype.kind == "i" else numbers
    # Decimals are numbers, unless they may be dates such as 2024.01, 1.2024 or 31.01.
    if text.str.fullmatch(r"-?\d+(?:\.\d+)?").all() and not text.str.fullmatch(_DOTTED_DATE).all():
        return pd.Index(text.astype(float))
    years = _fiscal_years(text)
    return _datetimes(text, None, in_order) if years is None else years


def _as_stated(text: pd.Series, time_format: str) -> pd.Index:
    """Read in the user's format, which may leave out the weekday and the time of day."""
    if "%" not in time_format and time_format != "ISO8601":
        raise ValueError(f"time_format must be a format such as '%d/%m/%Y'; got {time_format!r}.")
    if "." not in time_format:
        text = text.str.replace(r"^(\d+)\.0*$", r"\1", regex=True)  # Integers saved as floats.
    times = formats.read(pd.Index(text), time_format)
    if not times.hasnans:
        return formats.finish(times, time_format, stated=True)
    mismatch = BadValue(times.isna().argmax(), f"does not match time_format={time_format!r}")
    if text.str.isdigit().any():
        raise mismatch
    try:
        return _datetimes(text, re.sub(r"%[aA]|T?%[HI].*", "", time_format), in_order=False)
    except BadValue as bad:
        if "century" in bad.reason:
            raise
        mismatch.position = bad.position if times.isna().all() else mismatch.position
        raise mismatch from None


def _datetimes(text: pd.Series, date_format: str | None, in_order: bool) -> pd.Index:
    """Read the zone, the time of day and the date, each in one way for the whole column."""
    minutes, iso = None, text.str.fullmatch(_ISO).all()
    if not iso:
        text, minutes = split_zone(text)
        iso = minutes is not None and text.str.fullmatch(_ISO).all()
    if iso and date_format is None:  # By far the commonest text, and pandas is fastest on it.
        times = pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601", errors="coerce"))
        if not times.hasnans:
            return localize(times.rename(None), minutes)
    text, clock = split_clock(text)
    refuse(clock.isna(), "has a time of day that does not exist; correct it")
    codes, distinct = pd.factorize(text.str.strip())
    try:
        dates = formats.read_text(distinct, date_format, in_order).take(codes)
    except BadValue as bad:
        raise BadValue(np.argmax(codes == bad.position), bad.reason) from None
    if isinstance(dates, pd.PeriodIndex):
        return dates
    return localize(dates + clock.to_numpy("m8[us]"), minutes)


def _fiscal_years(text: pd.Series) -> pd.Index | None:
    """The first year named in each of 2019/20, 2019-2020 or FY2020, if all are such."""
    if not re.match(_FISCAL_YEAR, text.iloc[0]):
        return None
    parts = text.str.extract(_FISCAL_YEAR)
    marked, first, second = parts[0].notna(), parts[1].astype(float), parts[2].astype(float)
    spans = (second - first) % 100 == 1
    if not (spans & (marked | (first >= 1000))).all() and not (marked & second.isna()).all():
        return None
    if len(text) == 1 and not marked[0] and second[0] <= 12:
        return None  # 2000-01 alone is January.
    if first.min() >= 1000:
        return pd.Index(first.astype(np.int64))
    years = formats.read(pd.Index(parts[1].str[-2:]), "%y")
    return formats.finish(years, "%y", stated=False).year.astype(np.int64)
