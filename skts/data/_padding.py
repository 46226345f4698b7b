"""Giving a panel a row for every step of its calendar."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ._calendar import Calendar
from ._rows import Rows, spans

# A grid that adds over a million rows, and is over twenty times the data, has a mistyped time.
MAX_ADDED_ROWS, MAX_GROWTH = 1_000_000, 20
MAX_FILLED_ROWS = 200_000_000
"""The largest panel that `fill` makes. One column of it, with its index, takes several GB."""


def pad(
    panel: pd.DataFrame, rows: Rows, calendar: Calendar, ticks: np.ndarray, fill: dict | None = None
) -> pd.DataFrame:
    """Sort a panel, and give it a row of NaN for each absent step.

    With `fill`, the new rows have those values instead, and every series runs on to the last time.
    """
    steps, stride = calendar.steps(ticks), calendar.stride
    firsts = ticks[rows.starts]
    lengths = steps[rows.lasts] - steps[rows.starts] + 1
    if fill is not None:
        lengths = np.maximum(lengths, (ticks.max() - firsts) // stride + 1)
    total = lengths.sum(dtype=float)
    if not isinstance(rows.order, slice):
        panel = panel.take(rows.order)
    moved = calendar.snaps and not np.array_equal(ticks, calendar.clock.row_ticks(rows))
    if total == len(rows) and not moved:
        return panel
    _require_plausible(rows, calendar, steps, total, filled=fill is not None)
    new_ticks = np.repeat(firsts, lengths) + spans(np.zeros_like(lengths), lengths) * stride
    index = calendar.index(rows, np.repeat(rows.series[rows.starts], lengths), new_ticks)
    places = steps + rows.spread(np.cumsum(lengths) - lengths - steps[rows.starts])
    source = np.full(len(index), -1)
    source[places] = np.arange(len(rows))
    padded = panel.reset_index(drop=True).reindex(source).set_axis(index)
    if fill is None:
        return padded
    return _filled(padded, source < 0, fill, np.repeat(np.arange(len(lengths)), lengths))


def _filled(
    panel: pd.DataFrame, absent: np.ndarray, fill: dict, series: np.ndarray
) -> pd.DataFrame:
    """Fill the absent rows. Text that describes a series, such as its category, is carried on."""
    for name, column in panel.items():
        if name in fill:
            column = column if column.dtype.kind == "f" else column.astype(object)
            panel[name] = column.mask(absent, fill[name])
        elif column.dtype.kind == "O" and column.groupby(series).nunique().max() == 1:
            panel[name] = column.mask(absent, column.groupby(series).transform("first"))
    return panel


def _require_plausible(
    rows: Rows, calendar: Calendar, steps: np.ndarray, total: float, filled: bool
) -> None:
    """Refuse a grid that is nearly all empty, before any memory is spent on it."""
    # With `fill` each series may be sparse, so it is the panel's times that must be dense.
    have, need = (len(rows.used_times()), np.ptp(steps) + 1) if filled else (len(rows), total)
    if total - len(rows) > MAX_ADDED_ROWS and need > MAX_GROWTH * have:
        order = np.argsort(steps) if filled else np.arange(len(rows))
        widest = int(np.argmax(np.diff(steps[order]) * (filled | rows.continues)))
        raise ValueError(
            f"At the frequency {calendar.name}, {len(rows):,} rows would become {total:,.0f}, "
            f"nearly all empty. The widest gap runs from {rows.describe(order[widest])} to "
            f"{rows.times[rows.time[order[widest + 1]]]}. Is one of these times mistyped?"
        )
    if filled and total > MAX_FILLED_ROWS:
        raise ValueError(
            f"With fill, {len(rows):,} rows would become {total:,.0f}, and the limit is "
            f"{MAX_FILLED_ROWS:,}. Sum the rows to a coarser frequency, or take fewer series."
        )
