"""Windows laid out by weekday and local time, for models that repeat a season.

A holiday is no step, and a clock change adds or removes one, so across either "five steps ago"
is not "the same weekday last week". Here each lag is a fixed distance in the weekly pattern.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._calendar import Calendar

if TYPE_CHECKING:
    from ._windows import Windows


@dataclass
class WallLayout:
    """`ticks` and `skipped` have the tick, and the pattern's steps skipped, of each stored row."""

    calendar: Calendar
    ticks: np.ndarray
    skipped: np.ndarray

    @classmethod
    def of(cls, windows: Windows, calendar: Calendar) -> WallLayout:
        """Date the store of `windows`."""
        ticks, dated = np.zeros(len(windows.values), np.int64), np.zeros(len(windows.values), int)
        skipped = np.zeros_like(ticks)
        for times, codes, places in windows.stamps:
            distinct = calendar.clock.nearest_ticks(times)
            ticks[places], dated[places] = distinct[codes], places
            skipped[places] = calendar.skipped_steps(distinct)[codes]
        # The empty rows of a gap have no date, and stay next to the row before them.
        return cls(calendar, ticks, skipped[np.maximum.accumulate(dated)])

    def gather(self, windows: Windows, rows: Any) -> np.ndarray:
        """Like `Windows.gather`, with NaN for a holiday or a skipped hour.

        Of an hour that occurs twice, the later value within the window is kept.
        """
        channels = np.arange(windows.shape[2])
        return self.gather_channels(windows, rows, channels, windows.size).transpose(0, 2, 1)

    def gather_channels(
        self, windows: Windows, rows: Any, channels: np.ndarray, size: int
    ) -> np.ndarray:
        """Like `Windows.gather_channels`, laid out as in `gather`."""
        out = windows.gather_channels(rows, channels, size)
        lags = np.arange(size + self.calendar.repeated_steps)[::-1]
        ends, depths = windows.ends[rows, None], windows.depths[rows, None]
        places = ends - np.minimum(lags, depths - 1)
        shift = self.skipped[ends] - self.skipped[places]
        moved = np.flatnonzero(shift.any(axis=1))
        wall_lags = lags + shift[moved]
        row, step = np.nonzero((lags < depths[moved]) & (wall_lags >= 0) & (wall_lags < size))
        out[moved] = np.nan
        sources = (
            places[moved[row], step, None],
            np.broadcast_to(channels, out.shape[:2])[moved[row]],
        )
        out[moved[row], :, -1 - wall_lags[row, step]] = windows.values[sources]
        return out

    def leads(self, windows: Windows, rows: Any, leads: np.ndarray) -> np.ndarray:
        """How far ahead in the pattern the steps `leads` after each row are: `(rows, leads)`."""
        ends = windows.ends[rows, None]
        later = self.ticks[ends] + leads * self.calendar.stride
        return leads + self.calendar.skipped_steps(later) - self.skipped[ends]
