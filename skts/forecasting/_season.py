"""Inferring the number of steps in a season."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..data._calendar._opening import OpeningHours
from ..data._columns import numbers_of
from ..data._windows import Windows
from ..stats._periods import strongest_period
from ._history import History

# The autocorrelation is that of the last steps of the longest series, which bounds its cost.
_LONGEST, _MOST_SERIES = 2048, 256
_LEAST_STEPS = 8  # Two seasons of quarters.
_LONGEST_OPEN_CYCLE = 720  # Twelve hours of minutes; a longer season makes windows unwieldy.


def infer_season(history: History, targets: list) -> int:
    """A calendar cycle of dated data; for integer steps, the peak of autocorrelation."""
    if not isinstance(history.rows.times, pd.DatetimeIndex | pd.PeriodIndex):
        return _strongest_period(history, targets)
    times = history.index(np.zeros(25, int), np.arange(25)).get_level_values(-1)
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    days = (times[-1] - times[0]) / pd.Timedelta(days=24)
    if isinstance(history.calendar.clock, OpeningHours):
        cycles = history.calendar.cycles()
        if not cycles or cycles[0] <= _LONGEST_OPEN_CYCLE:
            return cycles[0] if cycles else 1
        days = (times[1:] - times[:-1]).min() / pd.Timedelta(days=1)
    # The daily cycle if it has a workable number of steps, else the nearest cycle that has.
    fitting = [
        cycle / days for cycle in (1, 7, 365.25, 1 / 24, 1 / 1440) if 1.9 < cycle / days < 361
    ]
    return round(fitting[0]) if fitting else 1


def _strongest_period(history: History, targets: list) -> int:
    """The period that the longest series show."""
    rows = history.rows
    chosen = np.argsort(-rows.lengths, kind="stable")[:_MOST_SERIES]
    size = int(min(np.median(rows.lengths[chosen]), _LONGEST))
    chosen = chosen[rows.lengths[chosen] >= size]
    if size < _LEAST_STEPS:
        return 1
    values = numbers_of(history.panel[targets])
    x = Windows(values, rows.lasts[chosen], rows.lengths[chosen], size).gather(slice(None))
    return strongest_period(x.transpose(1, 0, 2).reshape(size, -1))
