"""Inferring the clock and the step of a panel from its times alone."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.tseries import offsets

from .._rows import Rows
from ._calendar import first_off_grid
from ._clocks import MONTH, OFF, Clock, Elapsed, Months, OffsetDates, Wall
from ._closures import find_opening_hours
from ._opening import OpeningHours
from ._zones import DAY, HOUR, MINUTE, SECOND, wall_time, zone_name

_SHORTEST_MONTH, _MEAN_MONTH, _SHORTEST_HALF_MONTH = 27 * DAY, 30.44 * DAY, 13 * DAY
# Uneven gaps are a timetable, such as Monday, Wednesday and Friday, if this share of rows then
# follow one another with no step between.
_LEAST_FULL_TIMETABLE = 0.8
_PERIOD_LENGTHS = {"M": MONTH, "D": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}


def search(rows: Rows) -> tuple[Clock, int, np.ndarray]:
    """The clock and stride of the likeliest grid that all rows are on, and the rows' ticks."""
    first_wrong = []
    for clock, stride, ticks in _candidates(rows):
        wrong = first_off_grid(rows, ticks, stride)
        if wrong is None:
            opening = find_closures(rows, clock, stride, ticks)
            return opening or (clock, stride, ticks)
        first_wrong.append(wrong)
    if uneven := _uneven_grid(rows):
        return uneven
    row = max(first_wrong)
    zoned = " If the times are regular in another zone, call tz_convert first."
    raise ValueError(
        f"The times have no regular step: {rows.describe(row)} is off the grid of the others "
        f"(it follows {rows.times[rows.time[row - 1]]}). Resample the data, state `freq`, or "
        "pass freq=None to skts.to_panel to take the rows as consecutive steps."
        + (zoned if zone_name(rows.times) else "")
    )


def find_closures(
    rows: Rows, clock: Clock, stride: int, ticks: np.ndarray
) -> tuple[OpeningHours, int, np.ndarray] | None:
    """The same grid without the times that are regularly closed, if it has any."""
    if not (rows.continues & (np.diff(ticks) != stride)).any():
        return None
    if isinstance(rows.times, pd.PeriodIndex) and type(clock) is Clock and stride == 1:
        stride = _PERIOD_LENGTHS.get(rows.times.freqstr, 0)
        base: Wall = Months() if stride == MONTH else Wall()
    elif isinstance(clock, Elapsed | Wall) and not isinstance(clock, OffsetDates):
        base = clock if isinstance(clock, Wall) else Wall.of(rows.times)
    else:
        return None
    opening = find_opening_hours(rows, base, stride)
    if opening is None:
        return None
    ticks = opening.row_ticks(rows)
    return (opening, stride, ticks) if first_off_grid(rows, ticks, stride) is None else None


def _usual_gap(rows: Rows, ticks: np.ndarray) -> int:
    """The commonest gap, or the smallest if that is nearly as common."""
    gaps = np.diff(ticks)[rows.continues]
    smallest = int(gaps.min())
    n_smallest = np.count_nonzero(gaps == smallest)
    if 2 * n_smallest >= len(gaps):
        return max(smallest, 1)
    values, counts = np.unique(gaps, return_counts=True)
    return max(smallest if 2 * n_smallest >= counts.max() else int(values[counts.argmax()]), 1)


def _candidates(rows: Rows) -> Iterator[tuple[Clock, int, np.ndarray]]:
    """The grids that the rows may be on, the likeliest first, each with the rows' ticks."""

    def measured(clock: Clock) -> tuple[Clock, int, np.ndarray]:
        ticks = clock.row_ticks(rows)
        return clock, _usual_gap(rows, ticks) if rows.continues.any() else 1, ticks

    if not isinstance(rows.times, pd.DatetimeIndex):
        yield measured(Clock())
        return
    if not rows.continues.any():
        raise ValueError("No series has two rows, so the frequency is unknown. Give `freq`.")
    zone = zone_name(rows.times)
    elapsed = measured(Elapsed(zone))
    wall = measured(Wall.of(rows.times)) if zone else (Wall(), *elapsed[1:])
    gap = wall[1]
    if gap >= _SHORTEST_MONTH:
        stride = max(round(gap / _MEAN_MONTH), 1) * MONTH
        for clock in _month_clocks(rows):
            yield clock, stride, clock.row_ticks(rows)
    yield from (wall, elapsed) if gap % DAY == 0 else (elapsed, wall)
    if gap >= _SHORTEST_HALF_MONTH:
        origin = int(wall_time(rows.times[:1], zone)[0]) // DAY * DAY
        for offset in _anchored_offsets(rows.used_times()):
            candidate = measured(OffsetDates(zone, offset, origin))
            if candidate[2].min() > OFF:
                yield candidate


def _month_clocks(rows: Rows) -> list[Months]:
    zone = zone_name(rows.times)
    return [Months(zone, True)] if rows.used_times().is_month_end.all() else [Months(zone)]


def _anchored_offsets(times: pd.DatetimeIndex) -> list:
    """Monthly and half-monthly calendars, anchored as the first few `times` suggest."""
    first, middle = times[0], next((day for day in times[:24].day if 1 < day < 28), 15)
    return [
        offsets.BusinessMonthEnd(),
        offsets.BusinessMonthBegin(),
        offsets.SemiMonthEnd(day_of_month=int(middle)),
        offsets.SemiMonthBegin(day_of_month=int(middle)),
        offsets.LastWeekOfMonth(weekday=first.day_of_week),
        offsets.WeekOfMonth(week=min((first.day - 1) // 7, 3), weekday=first.day_of_week),
    ]


def _uneven_grid(rows: Rows) -> tuple[Clock, int, np.ndarray] | None:
    """The grid of the gaps' common divisor, if the rows are a timetable or sparse events on it.

    Rows that only wobble round a longer step are neither.
    """
    dated = isinstance(rows.times, pd.DatetimeIndex)
    clocks: list[Clock] = [*_month_clocks(rows), Wall.of(rows.times)] if dated else [Clock()]
    for clock in clocks:
        ticks = clock.row_ticks(rows)
        gaps = np.diff(ticks)[rows.continues]
        stride = int(np.gcd.reduce(gaps))
        if gaps.min() <= 0 or (isinstance(clock, Months) and stride % MONTH):
            continue
        opening = find_closures(rows, clock, stride, ticks)
        if opening:
            adjacent = np.diff(opening[2])[rows.continues] == opening[1]
            if adjacent.mean() >= _LEAST_FULL_TIMETABLE:
                return opening
        # Events at any minute or second have no grid; only the user can say how to sum them.
        if _are_scattered(gaps) and not (dated and stride % HOUR):
            return opening or (clock, stride, ticks)
    return None


def _are_scattered(gaps: np.ndarray) -> bool:
    """Whether no length is typical of `gaps`: fewer than half lie within a fifth of the median."""
    middle = np.median(gaps)
    return bool(len(gaps) > 2 and np.mean(np.abs(gaps - middle) <= middle / 5) < 0.5)
