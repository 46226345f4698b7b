"""Moving times that are a little off a stated grid to their nearest step."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._rows import Rows
from ._clocks import MONTH, Clock
from ._zones import DAY, HOUR, MINUTE, SECOND, instants

FURTHEST_MOVE = 0.25
"""The share of a step by which a time may be moved. It is then clearly nearest to one step."""

# A series whose readings are typically this share of a step after a round time, or before it, is
# taken to aim at that time. Readings are late far more often than early.
_USUALLY_LATE, _USUALLY_EARLY = 0.1, 0.02
_ROUND_TIMES = (MONTH, DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 5 * MINUTE, MINUTE, SECOND, 1000)


def snap(rows: Rows, clock: Clock, stride: int, name: str) -> np.ndarray:
    """The tick of each sorted row's nearest step. Far moves and collisions are refused."""
    ticks = rows.per_row(clock.nearest_ticks(rows.times))
    phase = rows.spread(_phases(rows, ticks, stride))
    snapped = phase + (ticks - phase + stride // 2) // stride * stride

    codes, distinct = pd.factorize(snapped)
    moved_to, following = (instants(clock.times(distinct + n * stride, rows.times)) for n in (0, 1))
    distance = np.abs(moved_to[codes] - rows.per_row(instants(rows.times)))
    too_far = distance > FURTHEST_MOVE * np.median(following - moved_to)
    collides = np.append(False, rows.continues & (np.diff(snapped) <= 0))
    problems = {
        "would go to the same step as the row before it": collides,
        "is more than a quarter of a step off that grid": too_far,
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise ValueError(
                f"The times do not follow the frequency {name}: "
                f"{rows.describe(int(wrong.argmax()))} {problem}. Resample the data to that "
                "frequency, or pass freq=None to take the rows as consecutive steps."
            )
    return snapped


def _phases(rows: Rows, ticks: np.ndarray, stride: int) -> np.ndarray:
    """For each series, a tick of the grid that it aims at: the roundest one near its rows."""
    first = ticks[rows.starts]
    offsets = (ticks - rows.spread(first) + stride // 2) % stride - stride // 2
    series = rows.spread(np.arange(len(first)))
    middle = pd.Series(offsets).groupby(series).median().to_numpy().astype(np.int64)
    scatter = np.maximum.reduceat(np.abs(offsets - rows.spread(middle)), rows.starts)
    typical = first + middle
    phases = typical.copy()
    # A rounder time overwrites a less round one.
    for unit in [*(unit for unit in _ROUND_TIMES[::-1] if unit < stride), stride]:
        lateness = (typical + unit // 2) % unit - unit // 2
        allowed = np.where(lateness > 0, _USUALLY_LATE, _USUALLY_EARLY) * stride
        near = np.abs(lateness) <= np.maximum(np.minimum(scatter, stride // 8), allowed)
        phases[near] = (typical - lateness)[near]
    return phases
