"""Clocks: the ways to count time in integer ticks, so that a regular step is a fixed number."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

DAY = 86_400_000_000
MONTH = 32 * DAY
OFF = np.iinfo(np.int64).min


def _micros(times: pd.Index) -> np.ndarray:
    return (times if times.unit == "us" else times.as_unit("us")).asi8


def _wall(times: pd.Index) -> np.ndarray:
    """Microseconds on the clock on the wall, which jumps at a clock change."""
    return _micros(times if times.tz is None else times.tz_localize(None))


def _from_wall(micros: np.ndarray, like: pd.Index) -> pd.Index:
    times = pd.DatetimeIndex(micros.view("M8[us]").astype(f"M8[{like.unit}]"))
    if like.tz is None:
        return times
    summer = np.ones(len(times), bool)
    return times.tz_localize(like.tz, ambiguous=summer, nonexistent="shift_forward")


@dataclass(frozen=True)
class Clock:
    """Counts integer steps and periods as they are; subclasses count datetimes."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        """The tick of each time, or `OFF` for a time that this clock never shows."""
        return times.asi8 if isinstance(times, pd.PeriodIndex) else times.to_numpy(np.int64)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        """The times of `ticks`, with the type and zone of `like`."""
        if isinstance(like, pd.PeriodIndex):
            return pd.PeriodIndex.from_ordinals(ticks, freq=like.freq)
        return pd.Index(ticks)


class Elapsed(Clock):
    """Elapsed microseconds, which run on through a clock change."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        return _micros(times)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        times = pd.DatetimeIndex(ticks.view("M8[us]").astype(f"M8[{like.unit}]"))
        return times if like.tz is None else times.tz_localize("UTC").tz_convert(like.tz)


class Wall(Clock):
    """Local time, in which every day is equally long."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        ticks = _wall(times)
        if times.tz is None:
            return ticks
        # Where a clock change skips midnight, that day starts at one o'clock.
        skipped = ticks - _wall(times - pd.Timedelta(1, "s")) > 1_000_000
        mostly_midnight = np.mean(ticks % DAY == 0) >= 0.5
        return np.where(skipped & mostly_midnight, ticks - ticks % DAY, ticks)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        return _from_wall(ticks, like)


class Weekdays(Wall):
    """Local time without Saturdays and Sundays."""

    def ticks(self, times: pd.Index) -> np.ndarray:
        day, rest = np.divmod(super().ticks(times), DAY)
        week, weekday = np.divmod(day + 3, 7)
        return np.where(weekday < 5, (5 * week + weekday) * DAY + rest, OFF)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        day, rest = np.divmod(ticks, DAY)
        return _from_wall((7 * (day // 5) + day % 5 - 3) * DAY + rest, like)


@dataclass(frozen=True)
class Months(Wall):
    """Local time in which every month is equally long; days count from its start or its end."""

    from_end: bool = False

    def ticks(self, times: pd.Index) -> np.ndarray:
        micros = super().ticks(times)
        month = micros.view("M8[us]").astype("M8[M]").view(np.int64)
        edge = month + self.from_end
        return edge * MONTH + micros - self._start(edge)

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        month, rest = np.divmod(ticks, MONTH)
        last_day = self._start(month + 1) - DAY + rest % DAY
        if self.from_end:
            return _from_wall(self._start(month + 1) + rest - MONTH, like)
        return _from_wall(np.minimum(self._start(month) + rest, last_day), like)

    @staticmethod
    def _start(month: np.ndarray) -> np.ndarray:
        return month.view("M8[M]").astype("M8[us]").view(np.int64)


@dataclass(frozen=True)
class Calendar(Clock):
    """The dates of any pandas offset, numbered from `origin` (in wall-clock microseconds)."""

    offset: Any
    origin: int

    def ticks(self, times: pd.Index) -> np.ndarray:
        micros = _wall(times)
        start = self.offset.rollforward(pd.Timestamp(self.origin, unit="us"))
        low, high = (pd.Timestamp(edge, unit="us") for edge in (micros.min(), micros.max()))
        earlier = _wall(pd.date_range(start, low, freq=-self.offset))[:0:-1]
        dates = np.concatenate([earlier, _wall(pd.date_range(start, high, freq=self.offset))])
        found = pd.Index(dates).get_indexer(micros)
        return np.where(found < 0, OFF, found - len(earlier))

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        low = int(ticks.min())
        start = self.offset.rollforward(pd.Timestamp(self.origin, unit="us")) + low * self.offset
        dates = pd.date_range(start, periods=int(ticks.max()) - low + 1, freq=self.offset)
        return _from_wall(_wall(dates)[ticks - low], like)

    @classmethod
    def starting_at(cls, offset: Any, times: pd.Index) -> Calendar:
        """The calendar of `offset` that counts from the first of `times`."""
        return cls(offset, int(_wall(times[:1])[0]))
