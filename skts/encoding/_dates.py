"""Describing the date of each step that is forecast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._saving import Saved
from ..data._calendar import Calendar
from ..data._calendar._zones import DAY, wall_time, zone_name
from ..data._holidays import holiday_dates
from ..data._windows import Windows

YEAR = 365.2425
"""The mean number of days in a year."""
# A pattern is described once the history has about two years, six months or two weeks of it.
_LEAST_DAYS = {"year": 700, "month": 180, "week": 14}
# The first of January 1970, from which days are counted, was a Thursday.
_FIRST_WEEKDAY = 3


def days_per_step(calendar: Calendar, times: pd.Index) -> float | None:
    """The mean length of a step after these times; None if the steps have no dates."""
    if not (calendar.stride and isinstance(times, pd.DatetimeIndex | pd.PeriodIndex)):
        return None
    start, days = calendar.clock.nearest_ticks(times[-1:]), 0.0
    for n_steps in (1, 20, 1000, 20_000):  # Until closed nights and weekends have averaged out.
        ends = _local_times(calendar, start + np.array([0, n_steps * calendar.stride]), times)
        days = float(ends[1] - ends[0]) / DAY
        if days > YEAR:
            break
    return days / n_steps


def _local_times(calendar: Calendar, ticks: np.ndarray, like: pd.Index) -> np.ndarray:
    codes, distinct = pd.factorize(ticks.ravel(), sort=True)
    times = calendar.clock.times(distinct, like)
    return wall_time(times, zone_name(times))[codes].reshape(ticks.shape)


@dataclass
class Dates(Saved, saved_as="date features"):
    """The `patterns` of the calendar that the training rows could show, and their holidays."""

    patterns: tuple
    holidays: str | None

    @classmethod
    def fit(cls, windows: Windows, holidays: str | None, periodic: bool) -> Dates | None:
        """None if there is nothing to describe.

        Data that is not `periodic` gets no time of year. That would only let a network learn by
        heart what all series did together in each week of the few years that it sees.
        """
        calendar, stamps = windows.calendar, windows.stamps
        step = days_per_step(calendar, stamps[0].times) if calendar and stamps else None
        if step is None:
            if holidays:
                raise ValueError("holidays= needs lazy windows whose steps have dates.")
            return None
        assert calendar is not None
        ticks = windows.layout.ticks[windows.ends]
        ends = _local_times(calendar, np.array([ticks.min(), ticks.max()]), stamps[0].times)
        # Daily steps with closed weekends are under two days long on average.
        fine = {
            "day": step < 1,
            "week": step < 6,
            "month": 1 <= step < 2,
            "year": periodic and step < 300,
        }
        days = (ends[1] - ends[0]) / DAY
        patterns = tuple(p for p in fine if fine[p] and days >= _LEAST_DAYS.get(p, 0))
        return cls(patterns, holidays) if patterns or holidays else None

    def check(self, windows: Windows) -> None:
        """Refuse windows that have lost their dates."""
        if not (windows.calendar and windows.stamps):
            raise ValueError(
                "The model reads the dates of its windows, and these have none. Pass the "
                "Windower's own output, not an array made from it."
            )

    def features(self, windows: Windows, rows: np.ndarray, leads: np.ndarray) -> list[np.ndarray]:
        """Features of the steps `leads` after the rows, each of the shape of `leads`."""
        micros = _times_after(windows, rows, leads)
        days, features = micros // DAY, []
        if "day" in self.patterns:
            features += _harmonics(micros % DAY / DAY, 3)
        if "week" in self.patterns:
            weekday = (days + _FIRST_WEEKDAY) % 7
            features += [np.float32(1.5) * (weekday == day) for day in range(7)]
        if "month" in self.patterns:
            first, following = _month_edges(days)
            features += _harmonics((days - first) / (following - first), 2)
        if "year" in self.patterns:
            features += _harmonics(days / YEAR, 2)
        return features

    @property
    def has_special_days(self) -> bool:
        """Whether `special_days` has any flags."""
        return bool(self.holidays) or "month" in self.patterns

    def special_days(self, windows: Windows, rows: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Flags for consecutive `leads`, as `(rows, flags, leads)`.

        With holidays, the first three say whether the step before has one, the step itself, and the
        step after. Steps shorter than a day count by their day. With the pattern of the month,
        three more mark the usual paydays: its first day, its 15th and its last.
        """
        days = _times_after(windows, rows, np.arange(leads[0] - 1, leads[-1] + 3)) // DAY
        day, flags = days[:, 1:-2], []
        if self.holidays:
            span = np.array([days.min() - 1, days.max() + 1], "M8[D]")
            years = span.astype("M8[Y]").view(np.int64) + 1970
            holidays = holiday_dates(self.holidays, *years).view(np.int64)
            end = np.maximum(days[:, 2:-1], day + 1)
            edges = np.minimum(days[:, :-3], day - 1), day, end, np.maximum(days[:, 3:], end + 1)
            flags += list(np.diff(np.searchsorted(holidays, np.stack(edges)), axis=0) > 0)
        if "month" in self.patterns:
            first, following = _month_edges(day)
            flags += [days[:, :-3] < first, day == first + 14, days[:, 2:-1] >= following]
        return np.stack(flags, axis=1)


def _month_edges(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each day's month, and of the next."""
    month = np.arange(days.min(), days.max() + 1).view("M8[D]").astype("M8[M]")
    first, following = ((month + n).astype("M8[D]").view(np.int64) for n in (0, 1))
    return first[days - days.min()], following[days - days.min()]


def _times_after(windows: Windows, rows: np.ndarray, leads: np.ndarray) -> np.ndarray:
    layout = windows.layout
    ticks = layout.ticks[windows.ends[rows], None] + leads * layout.calendar.stride
    return _local_times(layout.calendar, ticks, windows.stamps[0].times)


def _harmonics(phase: np.ndarray, count: int) -> list[np.ndarray]:
    angle = (2 * np.pi * (phase % 1)).astype(np.float32)
    return [wave(k * angle) for k in range(1, count + 1) for wave in (np.sin, np.cos)]
