"""Settling a panel's calendar: as stated, as the panel already carries it, or from its times."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from ..._fitting import is_count, require
from .._rows import Rows
from ._calendar import Calendar, first_off_grid, kind_of
from ._carrying import carried_by
from ._clocks import Clock, Elapsed
from ._offsets import clocks_for, offset_of
from ._opening import OpeningHours
from ._search import find_closures, search
from ._zones import zone_name


def settle(rows: Rows, freq: Any = "infer", holidays: bool = True) -> tuple[Calendar, np.ndarray]:
    """The calendar of `rows`, and the tick of each sorted row.

    A stated `freq` comes first. Next are the index's own frequency and the calendar that the panel
    carries, if the rows still fit them. Last, the calendar is inferred from the times. Without
    `holidays`, absent days are never taken for holidays.
    """
    kind = kind_of(rows.times)
    carried, has_gaps = carried_by(rows)
    if freq is None:
        calendar = Calendar(Elapsed() if "datetime" in kind else Clock(), 0, kind)
        return calendar, calendar.ticks(rows)
    if not (isinstance(freq, str) and freq == "infer"):
        calendar = _stated(rows, freq, holidays).with_holidays_of(rows, carried)
        return calendar, calendar.ticks(rows)

    hints = [] if carried is None else [carried]
    if rows.freq is not None and (carried is None or rows.freq != carried.freq):
        hints.insert(0, replace(_stated(rows, rows.freq, holidays), snaps=False))
    for hint in hints:
        calendar = _in_zone_of(rows, hint).with_holidays_of(rows, carried)
        ticks = _fitting_ticks(rows, calendar, has_gaps)
        if ticks is not None:
            return calendar, ticks

    clock, stride, ticks = search(rows)
    freq = offset_of(clock, stride, rows.times[rows.time[:1]])
    if not (holidays and isinstance(clock, OpeningHours) and clock.weekly):
        return Calendar(clock, stride, kind, freq), ticks
    calendar = Calendar(clock, stride, kind, freq, known_days=()).with_holidays_of(rows, carried)
    return calendar, ticks if calendar.clock is clock else calendar.ticks(rows)


def extend(calendar: Calendar, rows: Rows, only_if_overlapping: bool = False) -> Calendar:
    """A fitted calendar, with the holidays of later `rows`.

    With `only_if_overlapping`, rows tell holidays only if they remember days that the calendar
    knows, and so were split from the same panel.
    """
    if not calendar.known_days:
        return calendar
    carried = carried_by(rows)[0]
    if only_if_overlapping:
        own = replace(calendar, known_days=()).with_holidays_of(rows, carried).known_days
        if not own or own[0] > calendar.known_days[1]:
            return calendar
    return calendar.with_holidays_of(rows, carried)


def _stated(rows: Rows, freq: Any, holidays: bool) -> Calendar:
    """The calendar of a frequency that the user named."""
    times, kind = rows.times, kind_of(rows.times)
    if isinstance(times, pd.PeriodIndex):
        step = pd.period_range(times[0], periods=1, freq=freq).freq
        if step.base != times.freq.base:
            raise ValueError(f"freq={freq!r} does not match time in {kind}.")
        return Calendar(Clock(), step.n, kind, step)
    if not isinstance(times, pd.DatetimeIndex):
        require(is_count(freq), "With integer time, freq", "'infer', None or a positive int", freq)
        return Calendar(Clock(), int(freq), kind, int(freq))
    require(not is_count(freq), "With dates, freq", "a pandas frequency, such as '7D'", freq)
    offset = to_offset(freq)
    options = clocks_for(offset, times)
    require(options[0][1] > 0, "freq", "a step forward of at least a microsecond", freq)
    fitting = (
        (clock, stride)
        for clock, stride in options
        if len(options) == 1 or first_off_grid(rows, clock.row_ticks(rows), stride) is None
    )
    clock, stride = next(fitting, options[0])
    # Plain business days name no holidays, so those are read from the data.
    known_days = () if holidays and offset == offsets.BusinessDay() else None
    return Calendar(clock, stride, kind, offset, snaps=True, known_days=known_days)


def _in_zone_of(rows: Rows, calendar: Calendar) -> Calendar:
    """Elapsed time is the same in any zone, so its daily pattern follows that of the rows."""
    if isinstance(calendar.clock, Elapsed):
        return replace(calendar, clock=Elapsed(zone_name(rows.times)))
    return calendar


def _fitting_ticks(rows: Rows, calendar: Calendar, has_gaps: bool) -> np.ndarray | None:
    """The rows' ticks, unless they were resampled or filtered to another calendar."""
    if calendar.kind != kind_of(rows.times) or not calendar.stride:
        return None
    ticks = calendar.clock.row_ticks(rows)
    gaps = np.diff(ticks)[rows.continues]
    if (gaps == calendar.stride).all() and first_off_grid(rows, ticks, calendar.stride) is None:
        return ticks
    if first_off_grid(rows, ticks, calendar.stride) is not None or gaps.min() > calendar.stride:
        return None
    if has_gaps:
        return ticks
    clock = calendar.clock
    if not isinstance(clock, OpeningHours):
        return None if find_closures(rows, clock, calendar.stride, ticks) else ticks
    found = find_closures(rows, clock.base, calendar.stride, ticks)
    return None if found and found[0].open_ticks < clock.open_ticks else ticks
