"""Reading the future rows that a user asks about, and what is known of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data._panel import to_panel
from ..data._rows import Rows, has_time_index, rows_of
from ._history import History, as_panel

MAX_STEPS_AHEAD = 100_000


def steps_ahead(history: History, X: Any) -> tuple[np.ndarray, np.ndarray, History]:
    """For each row of `X`, the number of its series and how far past its end it lies.

    The history comes back with the later holidays that `X` remembers, if it was split from the
    same panel. Its rows alone tell none, since they may be any few of the future ones.
    """
    rows, grid = rows_of(X), history.grid
    found = history.rows.names.get_indexer(rows.names)
    if found.min() < 0:
        raise ValueError(
            f"Series '{rows.names[found.argmin()]}' was not seen in fit, so predict has no history "
            "for it. Use forecast(history=) for unseen series, and backtest to score them."
        )
    series, ticks = rows.spread(found), grid.ticks(rows)
    holidays, days = history.holidays, grid.days(rows)
    if len(days) and days[0] <= grid.open_days[-1]:
        holidays = np.union1d(holidays, grid.holidays(rows))
    ends = history.ticks[history.rows.lasts][series]
    steps = grid.count(ticks, holidays) - grid.count(ends, holidays)
    problems = {
        "is within the fitted history. predict takes future rows only: use "
        "forecast(history=) or backtest to forecast from an earlier time": ticks <= ends,
        f"is off the series' grid, of frequency {grid.name}": (ticks - ends) % grid.stride != 0,
        f"is more than {MAX_STEPS_AHEAD:,} steps ahead": steps > MAX_STEPS_AHEAD,
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise ValueError(f"The row at {rows.describe(int(wrong.argmax()))} {problem}.")
    return rows.unsort(series), rows.unsort(steps), replace(history, holidays=holidays)


def known_values(future: Any, index: pd.Index, names: list, needed: Any) -> pd.DataFrame | None:
    """The columns `names` of `future` on `index`. None may be missing in the rows `needed`."""
    if not names:
        return None
    if future is None:
        raise ValueError(f"The known_future columns {names} need future values: pass future=.")
    if not has_time_index(future) and set(index.names) <= set(getattr(future, "columns", ())):
        series = index.names[0] if index.nlevels > 1 else None
        future = to_panel(future, series=series, time=index.names[-1])
    future = as_panel(future, names, "known_future")
    Rows.of(future.index)
    shared = future.index.nlevels < index.nlevels  # Indexed by time alone, it serves every series.
    known = future.reindex(index.get_level_values(-1) if shared else index).set_axis(index)
    missing = known.iloc[needed].isna()
    for name, lacking in missing.items():
        if lacking.any():
            raise ValueError(
                f"The known_future column {name!r} has no value for {lacking.sum():,} of the steps "
                f"being forecast, the first at {lacking.idxmax()}. Those steps start after each "
                "series' last row, even if its target is NaN."
            )
    return known
