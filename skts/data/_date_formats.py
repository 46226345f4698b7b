"""Choosing the one `strptime` format that reads a whole column of dates."""

from __future__ import annotations

import re
from typing import TypeAlias

import numpy as np
import pandas as pd

from ._parse import BadValue, refuse

Readings: TypeAlias = dict[str, pd.DatetimeIndex]

MONTHS = [name.lower() for name in pd.date_range("2000", periods=12, freq="MS").month_name()]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_FILLERS = {"st", "nd", "rd", "th", "of", "at", "m", "年", "月", "日"}
_SYNONYMS = {name[:n]: name[:3] for name in MONTHS + _WEEKDAYS for n in range(3, 10)}
_SYNONYMS |= {"week": "w", "wk": "w", "quarter": "q", "qtr": "q"}
_DAY_NUMBERS = {name[:3]: number for number, name in enumerate(_WEEKDAYS)}

# Formats of text as `tidy` leaves it. %q is the quarter, as in `pandas.Period.strftime`.
FORMATS = [
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y%m%d",
    "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y",
    "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%y %b",
    "%Y q %q", "q %q %Y", "%q q %Y", "q %q %y", "%q q %y", "%y q %q",
    "%G w %V", "w %V %G", "%G w %V %u",
]  # fmt: skip
# These fit too much other text to be taken on trust, so a refusal only suggests them.
_SUGGESTED = [
    "%y %m %d", "%y %b %d", "%b %d", "%d %b", "%m %y", "%y %m", "%d %m", "%m %d",
    "%G %V", "%Y %W", "%Y w %W", "fy %Y q %q", "fy %y q %q", "q %q fy %Y", "q %q fy %y",
]  # fmt: skip
# The same two kinds for integers.
_COMPACT = ["%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
_COMPACT_SUGGESTED = [
    "%Y%q", "%G%V", "%Y%W", "%Y%j", "%d%m%Y", "%m%d%Y", "%m%Y",
    "%y%m%d", "%d%m%y", "%m%d%y", "%y%m", "%y%m%d%H", "%y%m%d%H%M",
]  # fmt: skip
_DIGITS = {"%Y": 4, "%G": 4, "%j": 3, "%q": 1, "%u": 1, "%w": 1}  # Other fields have two.
YEARS = (1800, 2200)  # A number outside these years is more likely a count or a code.
_SAMPLE = 100  # Enough values to rule out a format before it is tried on the whole column.


def sample(values: pd.Index) -> pd.Index:
    """A few of the values, evenly spread."""
    return values[:: 1 + len(values) // _SAMPLE]


def tidy(text: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """Reduce dates to numbers and short words between spaces. Also give the weekday, or -1."""
    dates, weekdays = [], []
    for value in text:
        words = re.findall(r"(?:%[A-Za-z])+|\d+|[^\W\d_]+|[^-\s/.,_'()]", value)
        words = [word if "%" in word else word.lower() for word in words]
        words = [_SYNONYMS.get(word, word) for word in words if word not in _FILLERS]
        weekdays.append(max((_DAY_NUMBERS.get(word, -1) for word in words), default=-1))
        date = " ".join(word for word in words if word not in _DAY_NUMBERS)
        # A half year (or semester) is its first month.
        dates.append(re.sub(r"\b[hs] ([12])\b", lambda m: "jan" if m[1] == "1" else "jul", date))
    return pd.Index(dates, dtype=object), np.array(weekdays)


def read(text: pd.Index, form: str) -> pd.DatetimeIndex:
    """Read text in one format, with NaT where it does not fit. A period gives its first day."""
    if re.fullmatch(r"(%[YGyjqmdVWUuwHMS]){2,}", form):
        # Without separators only the width tells the fields apart. Integers lose a leading 0.
        if form[1] not in "YG":
            text = text.str.zfill(_width(form))
        if form.count("%") > 2:
            text = text.where(text.str.len() == _width(form), "")
    if "%V" in form:
        form = form.replace("%Y", "%G")
    if re.search("%[VWU]", form) and not re.search("%[uwaAd]", form):
        # Read the week's last day, since the first day of week 0 is in the year before.
        last = " 6" if "%U" in form else " 0"
        return read(text + last, form + " %w") - pd.Timedelta(days=6)
    if "%d" in form and not re.search("%[YyG]", form):
        text, form = text + " 2000", form + " %Y"  # A leap year, so that 29 February is a day.
    zoned = "%z" in form.lower()
    dates = pd.to_datetime(text, format=form.replace("%q", "%m"), errors="coerce", utc=zoned)
    dates = dates.where(~text.isin(["now", "today"]))  # pandas reads these in any format.
    if "%j" in form:  # pandas takes day 366 of a common year for the next New Year's Day.
        dates = dates.where(~((dates.day_of_year == 1) & text.str.contains(r"366(?:\D|$)")))
    if "%V" in form:  # Likewise, pandas 2 takes a week 53 that the year lacks for the next week 1.
        years = dates.isocalendar()["year"].map(str)
        dates = dates.where([year[:4] in value for year, value in zip(years, text, strict=True)])
    if "%q" in form:
        months = (dates.year * 100 + dates.month * 3 - 2).where(dates.month <= 4, 0)
        dates = pd.to_datetime(months.astype(int).astype(str), format="%Y%m", errors="coerce")
        dates = dates.where(months > 0)
    return dates


def finish(dates: pd.DatetimeIndex, form: str, stated: bool) -> pd.Index:
    """Check the century of two-digit years, and turn quarters into periods."""
    # strptime puts 50 to 68 after 2000, but such data is more often from the last century.
    if "%y" in form and (not stated or dates.year.min() < 2000):
        refuse(dates.year >= 2050, "could be in either century; write years in four digits")
    return dates.to_period("Q") if "%q" in form else dates


def read_text(text: pd.Index, stated: str | None, in_order: bool) -> pd.Index:
    """Read dates that have no time of day. With `in_order`, only their order need be certain."""
    dates, weekdays = tidy(text)
    last = YEARS[1] if stated is None else np.inf

    def readings(forms: list[str]) -> Readings:
        found = {
            form: read(dates, form) for form in forms if read(sample(dates), form).notna().any()
        }
        return {
            form: days.where(
                ((weekdays < 0) | (days.day_of_week == weekdays)) & (days.year <= last)
            )
            for form, days in found.items()
        }

    forms = FORMATS if stated is None else list(tidy(pd.Index([stated]))[0])
    partial = readings(forms)
    whole = _whole(partial)
    if stated is None and (not whole or "%y" in next(iter(whole))):
        best = min(partial.values(), key=lambda days: days.isna().sum(), default=None)
        by_day = ["%Y %j"] if dates.str.fullmatch(r"\d{4} \d{3}").all() else []
        for form, days in _whole(readings(_SUGGESTED + by_day)).items():
            # The usual format has a rival if it hardly fits, or gives less orderly dates.
            # The year may always be first if only the month changes, or if the rest is unclear.
            one_day = days.year.nunique() == days.day.nunique() == 1
            doubt = form == "%y %m %d" and (one_day or len(whole) > 1)
            if (
                best is None
                or best.isna().mean() > 0.5
                or doubt
                or _disorder(days) < _disorder(best)
            ):
                whole[form] = days
    if not whole:
        raise _misfit(partial, forms, dates, stated)
    if stated is None and dates.str.fullmatch(r"\d{4} [1-4]").all() and len(dates) > 4:
        whole |= readings(["%Y %q"])  # Year after year of months 1 to 4 may well be quarters.
    form, days = next(iter(whole.items()))
    differs = np.any([other != days for other in whole.values()], axis=0)
    ranks = [other.factorize(sort=True)[0] for other in whole.values()]
    # Without a year, or as two short numbers, the text may not be these dates at all.
    dated = re.search("%[YyG]", "".join(whole)) and not re.fullmatch(r"\d\d? \d\d?", dates[0])
    if in_order and dated and np.ptp(ranks, axis=0).max() == 0:
        return days
    if differs.any() or form not in forms:
        place = int(differs.argmax())
        reason = "is not in a format that can be taken on trust"
        if sum(bool(re.match("%[dm] %[dm]", form)) for form in whole) > 1:
            reason = "reads both day-first and month-first, as do the other dates"
        elif any(form.startswith("%y") for form in whole):
            reason = "may have its year first"
        elif len(whole) > 1:
            reason = "can be read in several ways"
        shown = {_as_typed(form, text[place]): days for form, days in whole.items()}
        raise BadValue(place, f"{reason}; {_choices(shown, place)}")
    return finish(days, form, stated is not None)


def read_integers(numbers: pd.Index, in_order: bool) -> pd.Index:
    """Read integers such as 20240131 as dates. Those that spell no dates stay steps."""
    few = sample(numbers).astype(str)
    digits = np.median(few.str.len())
    found: Readings = {}
    for form in _COMPACT + _COMPACT_SUGGESTED:
        # A date has at least four digits, and may have lost a leading zero.
        wide_enough = max(4, _width(form) - 1) <= digits <= _width(form)
        if wide_enough and _compact(few, form).notna().mean() >= 0.5:
            found[form] = days = _compact(numbers.astype(str), form)
            if form in _COMPACT and not days.hasnans:
                return days
    found = {form: days for form, days in found.items() if _spells_dates(numbers, days, form)}
    if not found or (in_order and any(form[1] in "YG" for form in found)):
        return numbers
    whole, (form, days) = _whole(found), next(iter(found.items()))
    place = int(days.isna().argmax())
    if not whole:
        raise BadValue(place, f"is not a valid date, though the others spell {form}; correct it")
    kind = "a year and a week" if {"%G%V", "%Y%W"} & whole.keys() else "a date"
    kind += " (or a mistyped month)" if "%Y%m" in found else ""
    raise BadValue(
        place,
        f"looks like {kind}; {_choices(whole, place)}. If the times are steps, count them from 0",
    )


def _width(form: str) -> int:
    return sum(_DIGITS.get(field, 2) for field in re.findall("%.", form))


def _compact(text: pd.Index, form: str) -> pd.DatetimeIndex:
    days = read(text.str.zfill(_width(form)), form)
    return days.where((days.year >= YEARS[0]) & (days.year <= YEARS[1]))


def _spells_dates(numbers: pd.Index, days: pd.DatetimeIndex, form: str) -> bool:
    """Whether a format fits these integers too well for them to be a counter."""
    valid = numbers[days.notna()]
    # A tenth may be mistyped, or one of a few if they are too long to fit by chance.
    if len(numbers) - len(valid) > max(len(numbers) // 10, numbers.max() >= 100_000):
        return False
    if form.startswith("%Y%m%d"):
        return True
    # A counter runs on evenly, where dates jump each time that their last field starts again.
    gaps = np.diff(np.sort(numbers))
    counter = len(valid) < 3 or gaps.min() == gaps.max() < 100
    return not counter and (valid // 10 ** _DIGITS.get(form[-2:], 2)).nunique() > 1


def _whole(readings: Readings) -> Readings:
    return {form: days for form, days in readings.items() if not days.hasnans}


def _disorder(days: pd.DatetimeIndex) -> tuple[bool, float]:
    """A key that puts evenly spaced dates first, and then those that lie closer together."""
    gaps = np.diff(days.dropna().unique().sort_values()) / np.timedelta64(1, "D")
    if not len(gaps):
        return False, 0
    # Months differ in length by up to a tenth, and a tenth of the steps may be absent.
    ratios = gaps / np.median(gaps)
    return bool(ratios.mean() > 1.1 or ratios.min() < 0.9), gaps.sum()


def _misfit(partial: Readings, forms: list[str], dates: pd.Index, stated: str | None) -> BadValue:
    """Blame the first value that the best format leaves unread."""
    reason = "is not a date, a period or an integer step; see time_format and freq=None"
    if not partial:
        return BadValue(0, reason)
    form = min(partial, key=lambda form: partial[form].isna().sum())
    place = int(partial[form].isna().argmax())
    fitting = [other for other in forms if read(dates[[place]], other).notna().all()]
    if form in fitting:
        reason = "has a weekday that its date does not fall on; correct it"
    elif form[:5] in ("%d %m", "%m %d") and f"{form[3:5]} {form[:2]}{form[5:]}" in fitting:
        reason = "has day and month in another order than the other dates; correct it"
    elif stated is None:
        reason = "is not a valid date in the format of the others; correct it"
    return BadValue(place, reason)


def _as_typed(form: str, example: str) -> str:
    """A tidy format with the separator that the example uses."""
    separator = re.search(r"\d([-/.])", example)
    form = re.sub(r"\b(?<!%)(q|w|fy) ", lambda m: m[1].upper(), form)
    return form.replace(" ", separator[1] if separator else " ")


def _choices(readings: Readings, place: int) -> str:
    return "give " + ", or ".join(
        f"time_format={form!r} if it is {days[place].date()}" for form, days in readings.items()
    )
