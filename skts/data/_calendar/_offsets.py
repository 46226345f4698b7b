"""From a pandas offset to a clock and a stride, and back."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from ._clocks import MONTH, Clock, Elapsed, Months, OffsetDates, Wall
from ._opening import OpeningHours, closed_stretches
from ._zones import DAY, HOUR, MINUTE, WEEK, wall_time, zone_name

# The months in each of these offsets, and whether it is anchored at the end of a month.
_MONTHLY = {
    offsets.MonthBegin: (1, False),
    offsets.MonthEnd: (1, True),
    offsets.QuarterBegin: (3, False),
    offsets.QuarterEnd: (3, True),
    offsets.YearBegin: (12, False),
    offsets.YearEnd: (12, True),
}
_WEEKDAY_NAMES = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])


def clocks_for(offset: Any, times: pd.DatetimeIndex) -> list[tuple[Clock, int]]:
    """The clocks and strides that `offset` may mean, the most literal first."""
    zone = zone_name(times)
    if type(offset) in _MONTHLY:
        # People say "ME" for monthly data that is dated on the first, and "MS" for the reverse.
        months, from_end = _MONTHLY[type(offset)]
        from_end = from_end and bool(times[:9].day.max() > 15)
        stride = offset.n * months * MONTH
        return [(Months(zone, side), stride) for side in (from_end, not from_end)]
    if isinstance(offset, offsets.Day | offsets.Week):
        return [(Wall.of(times), offset.n * (WEEK if isinstance(offset, offsets.Week) else DAY))]
    if isinstance(offset, offsets.Tick):
        return [(clock, offset.nanos // 1000) for clock in (Elapsed(zone), Wall.of(times))]
    if isinstance(offset, offsets.BusinessDay) and not offset.offset:
        return [(_business_days(offset, zone), offset.n * DAY)]
    if isinstance(offset, offsets.BusinessHour):
        return [(_business_hours(offset, zone), offset.n * HOUR)]
    first = int(wall_time(times[:1], zone)[0])
    if type(offset) is not pd.DateOffset:
        return [(OffsetDates(zone, offset.base, first - first % DAY), offset.n * DAY)]
    listed = [(OffsetDates(zone, offset, first), DAY)]
    parts = offset.kwds
    if parts and set(parts) <= {"months", "years"}:
        months = offset.n * (12 * parts.get("years", 0) + parts.get("months", 0))
        return [(Months(zone), months * MONTH), *listed]
    if set(parts) <= {"days", "weeks"}:
        days = 7 * parts.get("weeks", 0) + parts.get("days", 0) if parts else 1
        return [(Wall.of(times), offset.n * days * DAY)]
    return list(listed)


def _open_weekdays(offset: Any) -> np.ndarray:
    custom = getattr(offset, "calendar", None)
    return np.arange(7) < 5 if custom is None else custom.weekmask


def _holidays(offset: Any, day_start: int = 0) -> tuple:
    custom = getattr(offset, "calendar", None)
    days = np.empty(0, np.int64) if custom is None else custom.holidays.view(np.int64)
    return tuple((days * DAY + day_start).tolist())


def _business_days(offset: Any, zone: str | None) -> OpeningHours:
    closed = closed_stretches(~_open_weekdays(offset), DAY)
    return OpeningHours(Wall(zone), closed, _holidays(offset))


def _business_hours(offset: Any, zone: str | None) -> OpeningHours:
    """A session that runs past midnight belongs to the day on which it opens, as in pandas."""
    minutes_a_day = DAY // MINUTE
    is_open = np.zeros(WEEK // MINUTE, bool)
    days = np.flatnonzero(_open_weekdays(offset))[:, None] * minutes_a_day
    opens, closes = ([60 * t.hour + t.minute for t in side] for side in (offset.start, offset.end))
    for start, end in zip(opens, closes, strict=True):
        session = start + np.arange((end - start) % minutes_a_day)
        is_open[(days + session) % len(is_open)] = True
    closed = closed_stretches(~is_open, MINUTE)
    return OpeningHours(Wall(zone), closed, _holidays(offset, opens[0] * MINUTE))


def offset_of(clock: Clock, stride: int, first: pd.Index) -> Any:
    """The pandas offset, or the integer, that names an inferred step from the time `first`."""
    if isinstance(first, pd.PeriodIndex):
        return first.freq.base * (stride if type(clock) is Clock else 1)
    if not isinstance(first, pd.DatetimeIndex):
        return stride
    if isinstance(clock, OpeningHours):
        if not (clock.weekly and stride == DAY):
            return offset_of(clock.base, stride, first)
        is_open = clock.daily_ticks() > 0
        if (is_open == _open_weekdays(None)).all():
            return offsets.BusinessDay()
        return offsets.CustomBusinessDay(weekmask=" ".join(_WEEKDAY_NAMES[is_open]))
    time = first[0]
    anchor = time.month_name()[:3].upper()
    if isinstance(clock, OffsetDates):
        count, name = stride // DAY, clock.offset.rule_code
        if name in ("BME", "BMS") and count in (3, 12):
            return to_offset(f"B{'Q' if count == 3 else 'Y'}{name[-1]}-{anchor}")
        return clock.offset * count
    if isinstance(clock, Months):
        months, side = stride // MONTH, "E" if clock.from_end else "S"
        if time.day > 1 and not clock.from_end:
            return pd.DateOffset(months=months)
        if months % 12 == 0:
            return to_offset(f"{months // 12}Y{side}-{anchor}")
        return to_offset(f"Q{side}-{anchor}" if months == 3 else f"{months}M{side}")
    if isinstance(clock, Wall) and stride % WEEK == 0:
        return offsets.Week(stride // WEEK, weekday=time.day_of_week)
    if stride % DAY == 0:
        return (
            offsets.Day(stride // DAY) if isinstance(clock, Wall) else offsets.Hour(stride // HOUR)
        )
    return to_offset(pd.Timedelta(stride, "us"))
