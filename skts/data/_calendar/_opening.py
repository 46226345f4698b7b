"""A clock that stands still while a shop or market is closed."""

from __future__ import annotations

import calendar
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ._clocks import MONTH, OFF, Clock, Months, Wall
from ._zones import DAY, MINUTE, WEEK, clock_changes, from_instants, instants, wall_time

MONDAY = 4 * DAY
"""The first Monday of 1970, from which weeks are counted."""


class _Stretches:
    """Sorted stretches of a line that do not overlap, and a count that skips them."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray):
        # An empty stretch comes first, so that every point has one before it.
        self.starts, self.lengths = np.append(OFF // 2, starts), np.append(0, ends - starts)
        self.through = np.cumsum(self.lengths)

    def remove(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point less the stretches before it, and whether it lies within one."""
        last = np.searchsorted(self.starts, points, side="right") - 1
        still_ahead = np.maximum(self.starts[last] + self.lengths[last] - points, 0)
        return points - self.through[last] + still_ahead, still_ahead > 0

    def removed_before(self, counts: np.ndarray) -> np.ndarray:
        """What `remove` took from the points outside the stretches that gave `counts`."""
        counted_starts = self.starts - (self.through - self.lengths)
        return self.through[np.searchsorted(counted_starts, counts, side="right") - 1]


@dataclass(frozen=True)
class OpeningHours(Clock, saved_as="opening clock"):
    """The ticks of `base` that pass during opening hours.

    Attributes
    ----------
    base : Wall or Months
        The local time. With `Months` the closed times repeat each year, and otherwise each week.
    closed : tuple of (start, end)
        The closed stretches of a week from Monday, or of a year, in ticks of `base`.
    holidays : tuple of int
        The local time at which each closed day starts.
    elapsed : bool
        Count an hour that a clock change repeats twice, and one that it skips not at all.
    """

    base: Wall
    closed: tuple
    holidays: tuple = ()
    elapsed: bool = False

    @property
    def zone(self) -> str | None:
        """The zone whose local time the opening hours follow."""
        return self.base.zone

    @property
    def weekly(self) -> bool:
        """Whether the closed times repeat each week, as opposed to each year."""
        return not isinstance(self.base, Months)

    @property
    def open_ticks(self) -> int:
        """The ticks in one week or year that has no holiday."""
        return self._period - int(self._closed.through[-1])

    def daily_ticks(self) -> np.ndarray:
        """The ticks on each day of the week, from Monday."""
        return np.diff(self._closed.remove(np.arange(8) * DAY)[0])

    def ticks(self, times: pd.Index) -> np.ndarray:
        ticks, closed = self._count(times)
        return np.where(closed, OFF, ticks)

    def nearest_ticks(self, times: pd.Index) -> np.ndarray:
        return self._count(times)[0]

    def times(self, ticks: np.ndarray, like: pd.Index) -> pd.Index:
        periods, rest = np.divmod(ticks + self.skipped(ticks), self.open_ticks)
        local = self._origin + periods * self._period + rest + self._closed.removed_before(rest)
        if not self.elapsed:
            return self.base.times(local, like)
        offsets = clock_changes(self.zone)[1]
        return from_instants(local - offsets[self._changes_before(ticks)], like)

    def skipped(self, ticks: np.ndarray) -> np.ndarray:
        shift = self._shifts[1][self._changes_before(ticks)] if self.elapsed else 0
        return shift + self._holidays.removed_before(ticks + shift)

    def describe(self) -> str:
        """When it is closed, in words."""
        parts = [self._in_words(start, end) for start, end in self._joined_round()]
        holidays = f" and on {len(self.holidays):,} holiday(s)" if self.holidays else ""
        return f"closed {', '.join(parts) or 'at no regular time'}{holidays}"

    @property
    def _period(self) -> int:
        return WEEK if self.weekly else 12 * MONTH

    @property
    def _origin(self) -> int:
        return MONDAY if self.weekly else 0

    @cached_property
    def _closed(self) -> _Stretches:
        return _Stretches(*np.array(self.closed, np.int64).reshape(-1, 2).T)

    @cached_property
    def _holidays(self) -> _Stretches:
        starts = np.array(self.holidays, np.int64)
        return _Stretches(self._in_pattern(starts)[0], self._in_pattern(starts + DAY)[0])

    def _in_pattern(self, local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The open ticks before each local time if there were no holidays, and if it is closed."""
        periods, rest = np.divmod(local - self._origin, self._period)
        within, closed = self._closed.remove(rest)
        return periods * self.open_ticks + within, closed

    def _open_before(self, local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The open ticks before each local time, and whether it is closed."""
        in_pattern, closed = self._in_pattern(local)
        ticks, holiday = self._holidays.remove(in_pattern)
        return ticks, closed | holiday

    def _count(self, times: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        if not self.elapsed:
            return self._open_before(self.base.ticks(times))
        ticks, closed = self._open_before(wall_time(times, self.zone))
        passed = np.searchsorted(clock_changes(self.zone)[0], instants(times), side="right")
        return ticks - self._shifts[1][passed], closed

    @cached_property
    def _shifts(self) -> tuple[np.ndarray, np.ndarray]:
        """The tick of each clock change, and the open time that the changes skip in total."""
        changes, offsets = clock_changes(self.zone)
        before, after = (self._open_before(changes + o)[0] for o in (offsets[:-1], offsets[1:]))
        total = np.cumsum(after - before)
        return after - total, np.append(0, total)

    def _changes_before(self, ticks: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._shifts[0], ticks, side="right")

    def _joined_round(self) -> list:
        """The closed stretches, with one that runs on into the next week or year as one."""
        parts = list(self.closed)
        if len(parts) > 1 and parts[0][0] == 0 and parts[-1][1] == self._period:
            return [*parts[1:-1], (parts[-1][0], parts[0][1] + self._period)]
        return parts

    def _in_words(self, start: int, end: int) -> str:
        if not self.weekly:
            first, last = (calendar.month_abbr[t // MONTH % 12 + 1] for t in (start, end - 1))
        elif start % DAY == end % DAY == 0:
            first, last = (calendar.day_abbr[t // DAY % 7] for t in (start, end - 1))
        else:
            first, last = (
                f"{calendar.day_abbr[t // DAY % 7]} {minute // 60:02}:{minute % 60:02}"
                for t, minute in ((start, start % DAY // MINUTE), (end, end % DAY // MINUTE))
            )
        return first if first == last else f"{first} to {last}"


def closed_stretches(closed: np.ndarray, slot: int) -> tuple:
    """The runs of True in a mask over slots of `slot` ticks, as `OpeningHours.closed`."""
    edges = np.flatnonzero(np.diff(closed, prepend=False, append=False)) * slot
    return tuple(map(tuple, edges.reshape(-1, 2).tolist()))
