"""The calendar of a panel: placing its rows on steps, and dating the steps that follow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._saving import Saved
from .._rows import Rows, spans
from ._clocks import MONTH, OFF, Clock, Elapsed, Months
from ._opening import OpeningHours
from ._snapping import snap
from ._zones import DAY, HOUR, MINUTE, WEEK, wall_time

LONGEST_HOLIDAY = 4
"""More open days than this in a row without data are an outage, since they fill a whole week."""


@dataclass(frozen=True)
class Calendar(Saved, saved_as="calendar"):
    """A clock, and the number of its ticks in one step.

    Each series keeps its own phase, so one may fall on Mondays and another on Fridays.

    Attributes
    ----------
    clock : Clock
    stride : int
        The ticks in one step. With 0, rows are consecutive steps whatever their times.
    kind : str
        The type of the times, as `kind_of` names it.
    freq : pandas offset, int or None
        The step, in pandas's terms.
    snaps : bool
        Whether times a little off the grid go to their nearest step.
    known_days : (first, last) or None
        Where holidays are read from the data, the span of days for which they are settled.
    """

    clock: Clock
    stride: int
    kind: str
    freq: Any = None
    snaps: bool = False
    known_days: tuple | None = None

    @property
    def name(self) -> str:
        """The frequency, for messages."""
        return repr(getattr(self.freq, "freqstr", self.freq))

    def describe(self) -> str:
        """The calendar in words, for the user."""
        parts = [f"steps of {self.name}" if self.stride else "consecutive rows"]
        if isinstance(self.clock, OpeningHours):
            parts.append(self.clock.describe())
        if zone := getattr(self.clock, "zone", None):
            parts.append(f"in the zone {zone}")
        return "; ".join(parts)

    def ticks(self, rows: Rows) -> np.ndarray:
        """The tick of each sorted row. Rows that are off the grid are refused."""
        if kind_of(rows.times) != self.kind:
            raise ValueError(
                f"Time was given as {self.kind} in fit, and is now {kind_of(rows.times)}: "
                "the frequency and type of time must stay the same."
            )
        ticks = self.clock.row_ticks(rows)
        wrong = first_off_grid(rows, ticks, self.stride) if self.stride else None
        if wrong is None:
            return ticks
        if self.snaps:
            return snap(rows, self.clock, self.stride, self.name)
        if ticks[wrong] == OFF and isinstance(self.clock, OpeningHours):
            raise ValueError(
                f"The times do not follow the frequency {self.name}: {rows.describe(wrong)} falls "
                f"when its calendar is {self.clock.describe()}. Drop that row, or give to_panel "
                "a `freq` that includes it, and fit again."
            )
        raise ValueError(
            f"The times do not follow the frequency {self.name}: {rows.describe(wrong)} is "
            "off that grid. Resample the data to that frequency."
        )

    def steps(self, ticks: np.ndarray) -> np.ndarray:
        """Number sorted ticks so that adjacent steps of a series differ by one."""
        return ticks // self.stride if self.stride else np.arange(len(ticks))

    def steps_between(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps from ticks `start` to ticks `end`, and whether that is a whole number."""
        whole = (end - start) % self.stride == 0
        steps = self.steps(end) - self.steps(start)
        if isinstance(self.clock, Months):  # The last of February may stand for a later day.
            late = np.minimum(start % MONTH, end % MONTH) >= 27 * DAY
            whole |= late & (end // MONTH - start // MONTH == steps * (self.stride // MONTH))
        return steps, whole

    def index(self, rows: Rows, series: np.ndarray, ticks: np.ndarray) -> pd.Index:
        """An index like that of `rows`, for the given series codes and ticks."""
        if rows.labels is None:
            return self.clock.times(ticks, rows.times).rename(rows.times.name)
        time, distinct = pd.factorize(ticks, sort=True)
        times = self.clock.times(distinct, rows.times)
        if not times.is_unique:  # The 30th and the 31st both become the end of February.
            merged, times = times.factorize()
            time = merged[time]
        return rows.index(series, times, time)

    def cycles(self) -> list[int]:
        """The steps in a day and in a week (or a year) of opening hours, where they are whole."""
        clock = self.clock
        if isinstance(clock, OpeningHours):
            days = set(clock.daily_ticks().tolist()) - {0} if clock.weekly else set()
            lengths = [*days, clock.open_ticks] if len(days) == 1 else [clock.open_ticks]
        else:
            lengths = [DAY, WEEK] if isinstance(clock, Elapsed) else []
        stride = self.stride
        return [ticks // stride for ticks in lengths if 0 < stride < ticks and not ticks % stride]

    def shifts_pattern(self, period: int) -> bool:
        """Whether a holiday or a clock change can move a pattern that repeats after `period`."""
        interrupted = self._meets_clock_changes or bool(getattr(self.clock, "holidays", ()))
        return interrupted and any(period % cycle == 0 for cycle in self.cycles())

    @property
    def repeated_steps(self) -> int:
        """The steps in the hour that occurs twice when the clocks go back."""
        return HOUR // self.stride if self._meets_clock_changes and self.stride >= MINUTE else 0

    @property
    def _meets_clock_changes(self) -> bool:
        runs_on = getattr(self.clock, "elapsed", isinstance(self.clock, Elapsed))
        return runs_on and getattr(self.clock, "zone", None) not in (None, "UTC")

    def skipped_steps(self, ticks: np.ndarray) -> np.ndarray:
        """How many steps of the weekly pattern holidays and clock changes have skipped so far."""
        return (ticks + self.clock.skipped(ticks)) // self.stride - ticks // self.stride

    def with_holidays_of(self, rows: Rows, carried: Calendar | None = None) -> Calendar:
        """This calendar, extended to the days of `rows` and of a calendar that they carry.

        Outside `known_days`, a short run of open days that every series lacks is a holiday. A day
        with data is never one.
        """
        clock = self.clock
        if self.known_days is None or kind_of(rows.times) != self.kind:
            return self
        assert isinstance(clock, OpeningHours)
        # The index of a panel remembers the times of rows that a split has taken away.
        days = pd.unique(wall_time(rows.times, clock.zone) // DAY)
        sources = [((int(days[0]), int(days[-1])), _short_absences(days, clock.daily_ticks() > 0))]
        if carried is not None and carried.known_days and isinstance(carried.clock, OpeningHours):
            sources.insert(0, (carried.known_days, np.array(carried.clock.holidays, int) // DAY))
        known, holidays = self.known_days, np.array(clock.holidays, np.int64) // DAY
        for (first, last), found in sources:
            if known:
                found = found[(found < known[0]) | (found > known[1])]
                first, last = min(first, known[0]), max(last, known[1])
            known, holidays = (first, last), np.union1d(holidays, found)
        starts = tuple((np.setdiff1d(holidays, days) * DAY).tolist())
        clock = clock if starts == clock.holidays else replace(clock, holidays=starts)
        return replace(self, clock=clock, known_days=known)


def _short_absences(days: np.ndarray, open_weekdays: np.ndarray) -> np.ndarray:
    """The open days that the sorted `days` lack, in runs of at most `LONGEST_HOLIDAY`."""
    week = np.busdaycalendar(open_weekdays.tolist())
    after = (days[:-1] + 1).view("M8[D]")
    absent = np.busday_count(after, days[1:].view("M8[D]"), busdaycal=week)
    short = (absent > 0) & (absent <= LONGEST_HOLIDAY)
    starts, counts = after[short].repeat(absent[short]), spans(0 * absent[short], absent[short])
    return np.busday_offset(starts, counts, roll="forward", busdaycal=week).view(np.int64)


def kind_of(times: pd.Index) -> str:
    """The type of `times`, in words."""
    if isinstance(times, pd.PeriodIndex):
        return f"periods of {times.freqstr}"
    if isinstance(times, pd.DatetimeIndex):
        return "datetimes without a zone" if times.tz is None else "datetimes with a zone"
    return "integer steps"


def first_off_grid(rows: Rows, ticks: np.ndarray, stride: int) -> int | None:
    """The first row that is closed, or no whole number of steps after the one before it."""
    if ticks.min() == OFF:
        return int(ticks.argmin())
    gaps = np.diff(ticks)
    uneven = np.flatnonzero(rows.continues & (gaps != stride))
    wrong = uneven[(gaps[uneven] % stride != 0) | (gaps[uneven] <= 0)]
    return int(wrong[0]) + 1 if len(wrong) else None
