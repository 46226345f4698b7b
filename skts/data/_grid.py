"""The regular grid of a panel: finding its step, and placing rows on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from ._clocks import DAY, MONTH, OFF, Calendar, Clock, Elapsed, Months, Wall, Weekdays
from ._rows import Rows, spans

LONGEST_HOLIDAY = 4
MAX_BREAK_SHARE = 0.1
_NO_DAYS = np.empty(0, np.int64)
_MONTHS_IN = {
    offsets.MonthBegin: (1, False),
    offsets.MonthEnd: (1, True),
    offsets.QuarterBegin: (3, False),
    offsets.QuarterEnd: (3, True),
    offsets.YearBegin: (12, False),
    offsets.YearEnd: (12, True),
}
_PLAIN_OFFSETS = (offsets.Tick, offsets.Day, offsets.Week, offsets.BusinessDay, *_MONTHS_IN)


@dataclass(frozen=True, eq=False)
class Grid:
    """A clock, and the number of its ticks in one step.

    Each series keeps its own phase, so one may fall on Mondays and another on Fridays.
    `open_days` are the weekdays seen so far, which tell holidays from gaps. With `stride` 0,
    rows are consecutive steps whatever their times.
    """

    clock: Clock
    stride: int
    kind: str
    freq: Any = None
    open_days: np.ndarray = field(default_factory=lambda: _NO_DAYS)

    @classmethod
    def infer(cls, rows: Rows, freq: Any = "infer") -> Grid:
        """Find the grid of `rows`, or check that they are on the grid of `freq`."""
        kind = _kind(rows.times)
        if freq is None:
            return cls(Elapsed() if "datetime" in kind else Clock(), 0, kind)
        if isinstance(freq, str) and freq == "infer":
            carried = rows.times.freq if "datetime" in kind else None
            if carried is None or (_is_plain(carried) and len(rows) > len(rows.starts)):
                return cls(*_search(rows), kind)._settled(rows, None)
            freq = carried
        return cls(*_stated(rows, freq), kind)._settled(rows, freq)

    def _settled(self, rows: Rows, freq: Any) -> Grid:
        """Check the rows, and add the calendar and the name of the frequency."""
        if self.kind == "integer steps":
            freq = self.stride
        elif freq is not None:
            freq = to_offset(freq) if "datetime" in self.kind else rows.times.freq * self.stride
        else:
            freq = self._offset(rows)
        grid = replace(self, freq=freq)
        grid.ticks(rows)
        return replace(grid, open_days=self.days(rows))

    def _offset(self, rows: Rows) -> Any:
        if isinstance(rows.times, pd.PeriodIndex):
            return rows.times.freq.base * self.stride
        if isinstance(self.clock, Calendar):
            return self.clock.offset
        if isinstance(self.clock, Weekdays):
            return offsets.BusinessDay()
        first = rows.times[rows.time[0]]
        if isinstance(self.clock, Months):
            months, side = self.stride // MONTH, "E" if self.clock.from_end else "S"
            if first.day > 1 and not self.clock.from_end:
                return pd.DateOffset(months=months)
            anchor = first.month_name()[:3].upper()
            if months % 12 == 0:
                return to_offset(f"{months // 12}Y{side}-{anchor}")
            return to_offset(f"Q{side}-{anchor}" if months == 3 else f"{months}M{side}")
        if self.stride % (7 * DAY) == 0:
            return offsets.Week(self.stride // (7 * DAY), weekday=first.day_of_week)
        if self.stride % DAY == 0:
            return offsets.Day(self.stride // DAY)
        return to_offset(pd.Timedelta(self.stride, "us"))

    def ticks(self, rows: Rows) -> np.ndarray:
        """The tick of each sorted row. Rows that are off the grid are refused."""
        if _kind(rows.times) != self.kind:
            raise ValueError(
                f"Time was given as {self.kind} in fit, and is now {_kind(rows.times)}: "
                "the frequency and type of time must stay the same."
            )
        ticks = self.clock.ticks(rows.times)[rows.time]
        wrong = _off_grid(rows, ticks, self.stride) if self.stride else None
        if wrong is not None:
            raise ValueError(
                f"The times do not follow the frequency {self.name}: {rows.describe(wrong)} is "
                "off that grid. Resample the data to that frequency."
            )
        return ticks

    @property
    def name(self) -> str:
        """The frequency, for messages."""
        return repr(getattr(self.freq, "freqstr", self.freq))

    def days(self, rows: Rows) -> np.ndarray:
        """The weekdays of a panel, with those that it remembers from before a split."""
        if not isinstance(self.clock, Weekdays):
            return _NO_DAYS
        ticks = self.clock.ticks(rows.times)
        days = np.unique(ticks[ticks != OFF] // DAY)
        if rows.calendar is None:
            return days
        first, last, *closed = map(int, rows.calendar.split())
        return np.union1d(days, np.setdiff1d(np.arange(first, last + 1), closed))

    def calendar(self, rows: Rows) -> str | None:
        """For `Rows.calendar`: the first and last weekday, and those in between that are shut."""
        days = self.days(rows)
        if rows.labels is not None or not len(days):
            return None
        return " ".join(map(str, [days[0], days[-1], *self.holidays(rows)]))

    def holidays(self, rows: Rows) -> np.ndarray:
        """The short runs of weekdays that every series lacks, here and in `open_days`."""
        if not isinstance(self.clock, Weekdays):
            return _NO_DAYS
        calendars = self.open_days, self.days(rows)
        closed = []
        for days in calendars:
            absent = np.diff(days) - 1
            short = (absent > 0) & (absent <= LONGEST_HOLIDAY)
            closed.append(spans(days[:-1][short] + 1, absent[short]))
        return np.setdiff1d(np.concatenate(closed), np.concatenate(calendars))

    def count(self, ticks: np.ndarray, holidays: np.ndarray) -> np.ndarray:
        """Number sorted ticks so that adjacent steps of a series differ by one."""
        if not self.stride:
            return np.arange(len(ticks))
        steps = ticks // self.stride
        return steps - np.searchsorted(holidays, steps) if len(holidays) else steps

    def steps(self, rows: Rows) -> np.ndarray:
        """The step of each sorted row."""
        return self.count(self.ticks(rows), self.holidays(rows))

    def unbroken_steps(
        self, rows: Rows, ticks: np.ndarray, holidays: np.ndarray, values: Any
    ) -> np.ndarray:
        """The step of each row. A coarser frequency, and rows sampled at random, are refused."""
        steps = self.count(ticks, holidays)
        apart = np.diff(self.count(ticks, _NO_DAYS) if len(holidays) else steps)
        gaps = apart[rows.continues]
        if len(gaps) > 1 and gaps.min() > 1 and (np.gcd.reduce(gaps) > 1 or gaps.min() > 3):
            raise ValueError(
                f"The frequency in fit was {self.name}, but these rows are at least {gaps.min()} "
                "such steps apart. Give data at the fitted frequency."
            )
        # With no calendar and no other series to compare, rows lost at random look like holidays.
        trusted = len(holidays) and (rows.labels is not None or rows.calendar)
        after = np.flatnonzero(rows.continues & ((np.diff(steps) if trusted else apart) > 1)) + 1
        breaks = len(after)
        if breaks > 2:
            # make_xy drops the rows before a missing value, which is no sign of sampling.
            missing = np.asarray(pd.isna(values))[rows.order]
            breaks -= int((missing[after] > missing[after - 1]).any(axis=1).sum())
        if breaks > max(MAX_BREAK_SHARE * len(rows), 2):
            raise ValueError(
                f"At the frequency {self.name}, the index has {breaks:,} breaks in {len(rows):,} "
                "rows. Rows sampled at random, as by a shuffled train_test_split or KFold, leak "
                "the future and leave holes in every window. Split with SeriesKFold, "
                "SeriesShuffleSplit, SeriesTimeSplit or RollingOriginSplit. If the gaps are real, "
                "keep them as rows of NaN: use to_panel, and make_xy(dropna=False)."
            )
        return steps

    def advance(self, ticks: np.ndarray, by: np.ndarray, holidays: np.ndarray) -> np.ndarray:
        """The ticks that lie `by` steps after `ticks`."""
        if not len(holidays):
            return ticks + by * self.stride
        steps = self.count(ticks, holidays) + by
        passed = np.searchsorted(holidays - np.arange(len(holidays)), steps, side="right")
        return (steps + passed) * self.stride + ticks % self.stride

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


def _kind(times: pd.Index) -> str:
    if isinstance(times, pd.PeriodIndex):
        return f"periods of {times.freqstr}"
    if isinstance(times, pd.DatetimeIndex):
        return "datetimes without a zone" if times.tz is None else "datetimes with a zone"
    return "integer steps"


def _is_plain(offset: Any) -> bool:
    """Whether the times alone tell this offset, as opposed to a custom calendar."""
    return isinstance(offset, _PLAIN_OFFSETS) and not isinstance(offset, offsets.CustomBusinessDay)


def _off_grid(rows: Rows, ticks: np.ndarray, stride: int) -> int | None:
    """The first row that is no whole number of steps after the one before it."""
    gaps = np.diff(ticks)
    uneven = np.flatnonzero(rows.continues & (gaps != stride))
    wrong = uneven[(gaps[uneven] % stride != 0) | (gaps[uneven] <= 0)] + 1
    wrong = np.concatenate([np.flatnonzero(ticks == OFF), wrong])
    return int(wrong[0]) if len(wrong) else None


def _stated(rows: Rows, freq: Any) -> tuple[Clock, int]:
    """The clock and stride of a frequency that the user named."""
    times = rows.times
    if isinstance(times, pd.PeriodIndex):
        if pd.period_range(times[0], periods=1, freq=freq).freq.base != times.freq.base:
            raise ValueError(f"freq={freq!r} does not match time in {_kind(times)}.")
        return Clock(), pd.period_range(times[0], periods=1, freq=freq).freq.n
    if not isinstance(times, pd.DatetimeIndex):
        if not isinstance(freq, int | np.integer) or freq < 1:
            raise ValueError(
                f"With integer time, freq must be 'infer', None or a positive int; got {freq!r}."
            )
        return Clock(), int(freq)
    offset = to_offset(freq)
    if type(offset) in _MONTHS_IN:
        months, from_end = _MONTHS_IN[type(offset)]
        return Months(from_end), offset.n * months * MONTH
    if isinstance(offset, offsets.Day | offsets.Week):
        return Wall(), offset.n * DAY * (7 if isinstance(offset, offsets.Week) else 1)
    if isinstance(offset, offsets.Tick):
        return Elapsed(), offset.nanos // 1000
    if offset == offsets.BusinessDay():
        return Weekdays(), DAY
    return Calendar.starting_at(offset, times), 1


def _usual_gap(gaps: np.ndarray) -> int:
    """The commonest gap, or the smallest if that is nearly as common."""
    smallest = int(gaps.min())
    n_smallest = np.count_nonzero(gaps == smallest)
    if 2 * n_smallest >= len(gaps):
        return max(smallest, 1)
    values, counts = np.unique(gaps, return_counts=True)
    return max(smallest if 2 * n_smallest >= counts.max() else int(values[counts.argmax()]), 1)


def _candidates(rows: Rows) -> Iterator[tuple[Clock, int]]:
    """The grids that the rows may be on, the likeliest first."""

    def usual(clock: Clock) -> int:
        return _usual_gap(np.diff(clock.ticks(rows.times)[rows.time])[rows.continues])

    if not isinstance(rows.times, pd.DatetimeIndex):
        yield Clock(), usual(Clock()) if rows.continues.any() else 1
        return
    if not rows.continues.any():
        raise ValueError("No series has two rows, so the frequency is unknown. Give `freq`.")
    elapsed = usual(Elapsed())
    wall = elapsed if rows.times.tz is None else usual(Wall())
    if wall >= 27 * DAY:
        months = max(round(wall / (30.44 * DAY)), 1)
        ends = bool(rows.times[rows.time[:1000]].is_month_end.all())
        yield Months(ends), months * MONTH
    if wall == DAY:
        ticks = Weekdays().ticks(rows.times)[rows.time]
        if (ticks != OFF).all() and np.diff(ticks // (5 * DAY))[rows.continues].any():
            yield Weekdays(), DAY
    both = [(Elapsed(), elapsed), (Wall(), wall)]
    yield from both[::-1] if wall % DAY == 0 else both
    if wall >= 13 * DAY:
        for name in ("BME", "BMS", "SME", "SMS"):
            calendar = Calendar.starting_at(to_offset(name), rows.times)
            yield calendar, usual(calendar)


def _search(rows: Rows) -> tuple[Clock, int]:
    first_wrong = []
    for clock, stride in _candidates(rows):
        wrong = _off_grid(rows, clock.ticks(rows.times)[rows.time], stride)
        if wrong is None:
            return clock, stride
        first_wrong.append(wrong)
    row = max(first_wrong)
    raise ValueError(
        f"The times have no regular step: {rows.describe(row)} is off the grid of the others "
        f"(it follows {rows.times[rows.time[row - 1]]}). Resample the data, state `freq`, or "
        "pass freq=None to skts.to_panel to take the rows as consecutive steps."
    )
