"""Finding the times at which a panel is regularly closed: nights, weekdays or months.

A slot, such as Sunday or 03:00, is closed if no series ever has a row in it, and if rows that are
absent at random could hardly explain that.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._rows import Rows
from ._clocks import MONTH, Months, Wall
from ._opening import MONDAY, OpeningHours, closed_stretches
from ._zones import DAY, HOUR, SECOND, wall_time

SIGNIFICANCE = 0.01
"""The chance of taking a slot for closed, in a panel whose rows are only absent at random."""

# One weekend without rows is enough evidence, if at most this share of weekdays is absent too.
_MOST_ABSENT_WEEKDAYS = 1 / 3
_WEEKEND = np.arange(7) >= 5


def find_opening_hours(rows: Rows, base: Wall, stride: int) -> OpeningHours | None:
    """The opening hours of rows that are `stride` ticks of `base` apart; None if always open."""
    monthly = isinstance(base, Months)
    if not (stride == MONTH if monthly else stride >= SECOND and DAY % stride == 0):
        return None
    times = rows.used_times()
    if monthly:
        closed = _closed_slots(_distinct(base.ticks(times) // MONTH), 12)
    else:
        closed = _closed_in_week(wall_time(times, base.zone) - MONDAY, stride)
    if not closed.any():
        return None
    # Steps that fit into a clock change's hour run on through it. Longer ones follow the wall.
    elapsed = base.zone is not None and stride <= HOUR
    return OpeningHours(base, closed_stretches(closed, stride), elapsed=elapsed)


def _closed_in_week(local: np.ndarray, stride: int) -> np.ndarray:
    """For each step of a week, whether it is closed."""
    slots, per_day = _distinct(local // stride), DAY // stride
    days = _distinct(slots // per_day)
    closed_days = _closed_slots(days, 7, in_runs=True)
    seen, expected = _attendance(days, 7)
    crosses_weekend = (expected[_WEEKEND] > 0).all() and not seen[_WEEKEND].any()
    usual = seen > 0
    if crosses_weekend and 1 - seen.sum() / expected[usual].sum() <= _MOST_ABSENT_WEEKDAYS:
        # Thursday, Friday and Monday are weekdays, but two Wednesdays are not.
        closed_days |= _WEEKEND & (np.diff(days).min() == 1)
    if per_day == 1:
        return closed_days
    closed = (closed_days[:, None] | _closed_slots(slots, per_day, in_runs=True)).ravel()
    return closed | _closed_slots(slots, 7 * per_day, n_tested=int((~closed).sum()))


def _distinct(slots: np.ndarray) -> np.ndarray:
    """The distinct values, sorted. They come nearly sorted, so sorting is seldom needed."""
    if (slots[1:] < slots[:-1]).any():
        slots = np.sort(pd.unique(slots))
    return slots[np.append(True, slots[1:] > slots[:-1])]


def _attendance(slots: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """For each place in a cycle, in how many cycles it has a row, and in how many it could."""
    cycles, places = np.divmod(slots, period)
    every = np.arange(period)
    expected = np.count_nonzero(np.diff(cycles)) + 1 - (every < places[0]) - (every > places[-1])
    return np.bincount(places, minlength=period), expected


def _closed_slots(
    slots: np.ndarray, period: int, in_runs: bool = False, n_tested: int | None = None
) -> np.ndarray:
    """For each place in a cycle, whether its absence from `slots` is significant.

    If a share q of the other rows is absent, a place is absent from k cycles with the chance q^k.
    That is multiplied by the number of places tested (Bonferroni's correction). With `in_runs`, an
    absent neighbour counts as evidence too; further ones do not, since outages last a while.
    """
    seen, expected = _attendance(slots, period)
    unseen = seen == 0
    possible = expected[~unseen].sum()
    absent_share = (possible - seen.sum() + 1) / (possible + 2)  # Laplace's rule of succession.
    absences = np.where(unseen, expected, 0)
    if in_runs:
        absences = absences + np.maximum(np.roll(absences, 1), np.roll(absences, -1))
    chance = (n_tested or period) * absent_share ** absences.astype(float)
    return unseen & (expected >= 2) & (chance < SIGNIFICANCE)
