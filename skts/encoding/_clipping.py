"""Noticing that a scaler has capped a channel at the range that it saw in training.

`MinMaxScaler(clip=True)` leaves no trace in the training data. Later it shows as a series that
stays exactly at an end of the range for longer than the training data makes plausible.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from ..data._timeline import Timeline
from ..data._windows import Windows
from ..preprocessing._log import signed_exp
from ._formula import Formula

Cap = tuple[float, int, int]
"""An end of the range, its side (-1 or 1), and the number of steps at it that show clipping."""

_CHANCE = 1e-2  # How rare a run of equal values must be in training to count as clipping.
_NEAR = 1e-6  # A scaler's arithmetic, in float32, misses the end of its range by less than this.
_FED_BACK = ContextVar("fed_back", default=False)


@contextmanager
def feeding_back(active: bool) -> Iterator[None]:
    """Suspend the check while forecasts are inputs, since a forecast may well repeat a value."""
    token = _FED_BACK.set(active)
    try:
        yield
    finally:
        _FED_BACK.reset(token)


def find_caps(
    windows: Windows, timeline: Timeline, channel: int, formula: Formula
) -> tuple[Cap, ...]:
    """The ends of a channel's range, if they look like the `feature_range` of a scaler."""
    if windows.unclipped or replace(formula, g="identity") == Formula() or windows.size < 2:
        return ()
    x = windows.values[:, channel][windows.ends]
    ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
    in_y = formula.to_y(ends)
    with np.errstate(over="ignore"):
        scaled = any(_is_range(v) and not np.allclose(v, in_y) for v in (ends, signed_exp(ends)))
    if not scaled:
        return ()
    x = x[timeline.order]
    repeats = np.mean(x[1:] == x[:-1])
    run = 2 + int(np.count_nonzero(repeats ** np.arange(1, windows.size - 1) > _CHANCE))
    # Zero is a floor of the data's own, at which a series may stay for any time.
    natural = np.abs(in_y) <= _NEAR * np.ptp(in_y)
    caps = [(float(ends[i]), side, run) for i, side in enumerate((-1, 1)) if not natural[i]]
    return tuple(cap for cap in caps if not _stays_at(windows, channel, cap))


def _is_range(ends: np.ndarray) -> bool:
    """Whether both ends are whole tenths from -1 to 1, as in the usual ranges of a scaler."""
    return bool((np.abs(ends - ends.clip(-1, 1).round(1)) < _NEAR).all())


def is_clipped(windows: Windows, channel: int, cap: Cap) -> bool:
    """Whether some window stays at `cap`, while no value passes it."""
    end, side, _ = cap
    if _FED_BACK.get() or not _stays_at(windows, channel, cap):
        return False
    return not (side * (windows.values[windows.ends, channel] - end) > _NEAR).any()


def _stays_at(windows: Windows, channel: int, cap: Cap) -> bool:
    end, _, run = cap
    ends = windows.ends[windows.depths >= run]
    slack = _NEAR * max(abs(end), _NEAR)
    for lag in range(run):
        ends = ends[np.abs(windows.values[ends - lag, channel] - end) <= slack]
        if not len(ends):
            return False
    return True
