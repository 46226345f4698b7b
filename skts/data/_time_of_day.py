"""Taking the time of day and the UTC offset out of text, which leaves the date."""

from __future__ import annotations

import re
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from ._parse import refuse

_CLOCK = re.compile(
    r"""(?P<before>.*?) (?:^|[\sT_,]|(?<=\d{4}):)
    (?P<hour>\d\d?)
    (?: [:h] (?P<minute>\d\d?) (?: : (?P<second>\d\d?(?:[.,]\d+)?) )? | (?=\s?[ap]\.?m) )
    \s? (?: (?P<half>[ap])\.?m\.? )? (?P<after>$|[\s,].*)""",
    re.VERBOSE | re.IGNORECASE,
)
# 18.00.00, or an hour alone, is a time of day only when it follows a whole date.
_WHOLE_DATE = r"(\d+[-/.] ?\w+[-/.] ?\d+[ T,]+|[A-Za-z].* \d{4},? )"
_DOTTED_CLOCK = re.compile(_WHOLE_DATE + r"(\d\d?)(?:\.(\d\d))?(?:\.(\d\d))?(?=$|\.\d| ?[AaPp])")
_ZONE = re.compile(
    r"(.*?(?::\d\d|[T ]\d{6}|T\d{4}|T\d\d|\d ?[AaPp][Mm])(?:[.,]\d+)?) ?"
    r"(Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{3,5})(?: \(.*\)| [A-Z]{3,5}|( \d{4}))?$"
)
# Hours ahead of UTC, in winter and in summer.
_ZONES = {"Z": 0, "UTC": 0} | {
    name: hours + summer
    for pair, hours in {
        "GMT BST": 0, "WET WEST": 0, "CET CEST": 1, "EET EEST": 2, "AEST AEDT": 10,
        "NZST NZDT": 12, "EST EDT": -5, "CST CDT": -6, "MST MDT": -7, "PST PDT": -8,
    }.items()
    for summer, name in enumerate(pair.split())
}  # fmt: skip
# These also name zones in Asia, so they tell an offset only beside their other season.
_SHARED_NAMES = ("BST", "CST")
_WIDEST_OFFSET = 14 * 60  # In minutes. No place is further from UTC.


def split_clock(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The text without its time of day, and that time: zero if absent, and NaT if invalid."""
    text = text.astype(object).str.replace(
        _DOTTED_CLOCK, lambda m: f"{m[1]}{m[2]}:{m[3] or 0}:{m[4] or 0}", regex=True
    )
    parts = text.str.extract(_CLOCK).astype(object)
    timed = parts["hour"].notna()
    hour, minute, second = (
        parts[name].where(parts[name].notna(), "0").str.replace(",", ".").astype(float)
        for name in ("hour", "minute", "second")
    )
    twelve = parts["half"].notna()
    valid = (minute < 60) & (second < 60) & ~(twelve & (hour > 12))
    hour = hour.mask(twelve, hour % 12 + 12 * parts["half"].isin(["p", "P"]))
    seconds = 3600 * hour + 60 * minute + second
    # 24:00 is the midnight at the end of a day.
    clock = pd.to_timedelta((1e6 * seconds).round().where(valid & (seconds <= 86400)), unit="us")
    return text.mask(timed, parts["before"][timed] + " " + parts["after"][timed]), clock


def split_zone(text: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """The text without its zone, and the offsets in minutes if it tells them."""
    parts = text.str.extract(_ZONE).astype(object)
    zone, zoned = parts[1], parts[1].notna()
    if not zoned.any():
        return text, None
    odd = min(zoned, ~zoned, key=np.count_nonzero)
    refuse(odd, "is unlike the other times: all or none must have a UTC offset")
    text = parts[0] + parts[2].where(parts[2].notna(), "")
    names = zone.unique()
    if len(names) == 1 and names[0].isalpha() and names[0] not in _ZONES.keys() - _SHARED_NAMES:
        return text, None  # The clock never changes, so local times are in step.
    minutes = zone.map({name: _minutes(name) for name in names})
    refuse(
        ~(minutes.abs() <= _WIDEST_OFFSET),
        "has an unknown time zone; write it as an offset from UTC, such as +01:00",
    )
    return text, minutes


def _minutes(zone: str) -> float:
    if match := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(match[1] + "1") * (60 * int(match[2]) + int(match[3] or 0))
    return 60 * _ZONES.get(zone, np.nan)


def localize(local: pd.DatetimeIndex, minutes: pd.Series | None) -> pd.DatetimeIndex:
    """Give local times their offsets. Several offsets give UTC."""
    if minutes is None:
        return local
    if minutes.nunique() == 1:
        return local.tz_localize(timezone(timedelta(minutes=int(minutes.iloc[0]))))
    # Midnights with summer and winter offsets are whole days apart only in local time.
    if (local - local.normalize()).nunique() == 1:
        return local
    return (local - minutes.to_numpy(int).astype("m8[m]")).tz_localize("UTC")
