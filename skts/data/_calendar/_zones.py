"""Converting between instants and the local time on the wall, both in microseconds."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

# Clock changes are looked for between these years. Outside them, a zone keeps its offset.
_FIRST_YEAR, _LAST_YEAR = "1950", "2150"
# Every modern zone changes its clocks on a quarter of an hour in UTC.
_CHANGE_PRECISION = 15 * MINUTE


def zone_name(times: pd.Index) -> str | None:
    """A name by which pandas finds the zone of `times` again; None if they have no zone."""
    zone = getattr(times, "tz", None)
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, pytz
        return name
    if (offset := zone.utcoffset(None)) is not None:
        hours, minutes = divmod(abs(int(offset.total_seconds())) // 60, 60)
        return f"UTC{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
    return f"dateutil/{zone._filename}" if hasattr(zone, "_filename") else "tzlocal()"


def instants(times: pd.Index) -> np.ndarray:
    """Microseconds since 1970 in UTC. Times without a zone count as UTC; periods by their start."""
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    return (times if times.unit == "us" else times.as_unit("us")).asi8


def wall_time(times: pd.Index, zone: str | None) -> np.ndarray:
    """Microseconds on the wall clock of `zone`, which jumps at a clock change."""
    return instants(times if zone is None else times.tz_convert(zone).tz_localize(None))


def from_instants(micros: np.ndarray, like: pd.Index) -> pd.Index:
    """The inverse of `instants`, with the type and zone of `like`."""
    times = _naive(micros, like)
    if isinstance(like, pd.PeriodIndex):
        return times.to_period(like.freq)
    return times if like.tz is None else times.tz_localize("UTC").tz_convert(like.tz)


def from_wall_time(micros: np.ndarray, zone: str | None, like: pd.Index) -> pd.Index:
    """The inverse of `wall_time`. An hour that occurs twice is taken at its first occurrence."""
    if zone is None:
        return from_instants(micros, like)
    first = np.ones(len(micros), bool)
    local = _naive(micros, like).tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return local.tz_convert(like.tz)


def _naive(micros: np.ndarray, like: Any) -> pd.DatetimeIndex:
    unit = getattr(like, "unit", "us")
    if unit in ("s", "ms") and (micros % SECOND).any():
        unit = "us"
    return pd.DatetimeIndex(micros.view("M8[us]").astype(f"M8[{unit}]"))


@lru_cache
def clock_changes(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The instants at which `zone` changes its clocks, and its UTC offsets around them.

    There is one more offset than there are changes: the first holds before any change.
    """

    def offsets_at(micros: np.ndarray) -> np.ndarray:
        times = pd.DatetimeIndex(micros.ravel().view("M8[us]"), tz="UTC")
        return wall_time(times, zone).reshape(micros.shape) - micros

    days = np.arange(_FIRST_YEAR, _LAST_YEAR, dtype="M8[D]").view(np.int64) * DAY
    daily = offsets_at(days)
    changed = np.flatnonzero(np.diff(daily))
    moments = days[changed, None] + np.arange(0, DAY + 1, _CHANGE_PRECISION)
    first_after = (offsets_at(moments) != daily[changed, None]).argmax(axis=1)
    return days[changed] + first_after * _CHANGE_PRECISION, daily[np.append(0, changed + 1)]
