"""Clocks: the ways to count time in integer ticks, so that a regular step is a fixed number."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..._saving import Saved
from .._rows import Rows
from ._zones import (
    DAY,
    HOUR,
    SECOND,
    clock_changes,
    from_instants,
    from_wall_time,
    instants,
    wall_time,
    zone_name,
)

MONTH = 32 * DAY
"""The ticks in a month. Any length serves that has room for the longest month."""
OFF = np.iinfo(np.int64).min
"""The tick of a time that a clock never shows."""

# Clocks change before four in the morning. Steps shorter than an hour run on through a change, so
# the wall clock has at most four steps by then, which the first few thousand times show.
_LATEST_CHANGE, _MOST_NIGHT_TIMES, _SAMPLE = 4 * HOUR, 4, 5000


@dataclass(frozen=True)
class Clock(Saved, saved_as="step clock"):
    """Counts integer steps and periods as they are; subclasses count datetimes."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        """The tick of each time, or `OFF` for a time that this clock never shows."""
        return times.asi8 if isinstance(times, pd.PeriodIndex) else times.to_numpy(np.int64)

    def nearest_ticks(self, times: pd.Index) -> np.ndarray:
        """Like `ticks`, but a time that the clock never shows gets the tick of one nearby."""
        return self.ticks(times)

    def row_ticks(self, rows: Rows) -> np.ndarray:
        """The tick of each sorted row."""
        return rows.per_row(self.ticks(rows.times))

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        """The times of `ticks`, with the type and zone of `like`."""
        if isinstance(like, pd.PeriodIndex):
            return pd.PeriodIndex.from_ordinals(ticks, freq=like.freq)
        return pd.Index(ticks)

    def skipped(self, ticks: np.ndarray) -> np.ndarray:
        """How many ticks of the weekly pattern holidays and clock changes have skipped so far."""
        return np.zeros_like(ticks)


@dataclass(frozen=True)
class Elapsed(Clock, saved_as="elapsed clock"):
    """Elapsed microseconds, which run on through a clock change in `zone`."""

    zone: str | None = None

    def ticks(self, times: pd.Index) -> np.ndarray:
        return instants(times)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        return from_instants(ticks, like)

    def skipped(self, ticks: np.ndarray) -> np.ndarray:
        if self.zone is None:
            return super().skipped(ticks)
        changes, offsets = clock_changes(self.zone)
        return offsets[np.searchsorted(changes, ticks, side="right")]


@dataclass(frozen=True)
class Wall(Clock, saved_as="wall clock"):
    """Local time in `zone`, in which every day is equally long.

    `night_times` are the times of day, in the small hours, at which steps usually fall. On the day
    that a clock change skips one of them, its row comes just after the change.
    """

    zone: str | None = None
    night_times: tuple = field(default=(), kw_only=True)

    @classmethod
    def of(cls, times: pd.Index) -> Wall:
        """The wall clock of these sorted times."""
        zone = zone_name(times)
        if zone is None:
            return Wall()
        of_day, counts = np.unique(wall_time(times[:_SAMPLE], zone) % DAY, return_counts=True)
        usual = of_day[(of_day < _LATEST_CHANGE) & (2 * counts > counts.max())]
        return Wall(
            zone, night_times=tuple(usual.tolist()) if len(usual) <= _MOST_NIGHT_TIMES else ()
        )

    def ticks(self, times: pd.Index) -> np.ndarray:
        ticks = wall_time(times, self.zone)
        if self.zone is None:
            return ticks
        # Where a clock change skips midnight, that day starts at one o'clock.
        second_before = wall_time(times - pd.Timedelta(1, "s"), self.zone)
        starts_day = second_before // DAY < ticks // DAY
        ticks = np.where(starts_day & (ticks - second_before > SECOND), ticks - ticks % DAY, ticks)
        return self._unskipped(times, ticks) if self.night_times else ticks

    def _unskipped(self, times: pd.Index, ticks: np.ndarray) -> np.ndarray:
        """`ticks`, with those that stand in for a skipped one of `night_times` moved back to it."""
        changes, offsets = clock_changes(self.zone)
        odd = np.flatnonzero(
            (ticks % DAY <= _LATEST_CHANGE) & ~np.isin(ticks % DAY, self.night_times)
        )
        if not len(changes) or not len(odd):
            return ticks
        last = np.searchsorted(changes, instants(times)[odd], side="right") - 1
        start, end = changes[last] + offsets[last], changes[last] + offsets[last + 1]
        for time in self.night_times:
            usual = ticks[odd] // DAY * DAY + time
            moved = (start <= usual) & (usual < end) & (ticks[odd] - end <= usual - start)
            ticks[odd[moved]] = usual[moved]
        return ticks

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        return from_wall_time(ticks, self.zone, like)


@dataclass(frozen=True)
class Months(Wall, saved_as="month clock"):
    """Local time in which every month is equally long.

    Days are counted from the first of the month or, with `from_end`, back from its last.
    """

    from_end: bool = False

    def ticks(self, times: pd.Index) -> np.ndarray:
        micros = super().ticks(times)
        month = micros.view("M8[us]").astype("M8[M]").view(np.int64)
        anchor = _last_day(month) if self.from_end else _first_day(month)
        return month * MONTH + micros - anchor

    def row_ticks(self, rows: Rows) -> np.ndarray:
        """A series on the 30th falls on the last of February, which then counts as its 30th."""
        ticks = super().row_ticks(rows)
        month, day = ticks // MONTH, ticks % MONTH // DAY
        if self.from_end or day.max() < 28:
            return ticks
        usual_day = rows.spread(np.maximum.reduceat(day, rows.starts))
        at_end = _first_day(month) + day * DAY == _last_day(month)
        return ticks + at_end * (usual_day - day) * DAY

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        if self.from_end:
            month = (ticks + MONTH - DAY) // MONTH
            return super().times(_last_day(month) + ticks - month * MONTH, like)
        month, rest = np.divmod(ticks, MONTH)
        micros = np.minimum(_first_day(month) + rest, _last_day(month) + rest % DAY)
        return super().times(micros, like)


def _first_day(month: np.ndarray) -> np.ndarray:
    return month.view("M8[M]").astype("M8[us]").view(np.int64)


def _last_day(month: np.ndarray) -> np.ndarray:
    return _first_day(month + 1) - DAY


@dataclass(frozen=True)
class OffsetDates(Wall, saved_as="offset clock"):
    """The dates of any pandas offset, numbered from the local time `origin`.

    Each date has a day's worth of ticks, which keep the time of day.
    """

    offset: Any = None
    origin: int = 0

    def ticks(self, times: pd.Index) -> np.ndarray:
        micros = super().ticks(times)
        dates, first_number = self._dates_around(micros)
        place = np.searchsorted(dates, micros, side="right") - 1
        rest = micros - dates[place]
        return np.where(rest < DAY, (first_number + place) * DAY + rest, OFF)

    def nearest_ticks(self, times: pd.Index) -> np.ndarray:
        micros = super().ticks(times)
        dates, first_number = self._dates_around(micros)
        place = np.searchsorted(dates[:-1] + np.diff(dates) // 2, micros)
        return (first_number + place) * DAY + (micros - dates[place]) % DAY

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        number, rest = np.divmod(ticks, DAY)
        low, high = min(int(number.min()), -1), max(int(number.max()), 1)
        earlier = pd.date_range(self._start, periods=1 - low, freq=-self.offset)
        later = pd.date_range(self._start, periods=1 + high, freq=self.offset)
        dates = np.concatenate([instants(earlier)[:0:-1], instants(later)])
        return super().times(dates[number - low] + rest, like)

    @property
    def _start(self) -> pd.Timestamp:
        return self.offset.rollforward(pd.Timestamp(self.origin, unit="us"))

    def _dates_around(self, micros: np.ndarray) -> tuple[np.ndarray, int]:
        """The dates from before `micros` to after them, and the number of the first one."""
        low, high = (pd.Timestamp(edge, unit="us") for edge in (micros.min(), micros.max()))
        start, offset = self._start, self.offset
        earlier = instants(pd.date_range(start, low - offset - offset, freq=-offset))[:0:-1]
        later = instants(pd.date_range(start, max(high, start) + offset, freq=offset))
        return np.concatenate([earlier, later]), -len(earlier)
