"""Reading the future rows that a user asks about, and what is known of them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._fitting import MAX_STEPS
from ..data._calendar import Calendar, extend
from ..data._columns import find_columns, matches
from ..data._rows import Rows, find_series, has_time_index, in_level_order, rows_of, series_name
from ..data._table import read_table
from ._history import History, as_panel
from ._unobserved import name_series


class Ahead(NamedTuple):
    """The `n_steps` after the end of each series of `history`: their index and known columns."""

    history: History
    n_steps: int
    rows: pd.Index
    known: pd.DataFrame | None

    @property
    def times(self) -> pd.Index:
        """The times of the first series' steps."""
        return self.rows[: self.n_steps].get_level_values(-1)


def steps_ahead(history: History, X: Any) -> tuple[np.ndarray, np.ndarray, History]:
    """For each row of `X`, the number of its series and how far past its end it lies.

    The history comes back with the later holidays that `X` remembers, if it was split from the
    same panel. Its rows alone tell none, since they may be any few of the future ones.
    """
    rows = rows_of(X)
    found = find_series(history.rows.names, rows.names)
    if found.min() < 0:
        raise ValueError(
            f"Series '{series_name(rows.names[found.argmin()])}' was not seen in fit, so predict "
            "has no history for it. Use forecast(history=) for unseen series, and backtest to "
            "score them."
        )
    calendar = extend(history.calendar, rows, only_if_overlapping=True)
    if calendar.clock is not history.calendar.clock:
        history = replace(history, calendar=calendar)
    series, ticks = rows.spread(found), calendar.ticks(rows)
    ends = history.ticks[history.rows.lasts][series]
    steps, on_grid = calendar.steps_between(ends, ticks)
    problems = {
        "is within the fitted history. predict takes future rows only: use "
        "forecast(history=) or backtest to forecast from an earlier time": ticks <= ends,
        f"is off the series' grid, of frequency {calendar.name}": ~on_grid,
        f"is more than {MAX_STEPS:,} steps ahead": steps > MAX_STEPS,
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise ValueError(f"The row at {rows.describe(int(wrong.argmax()))} {problem}.")
    return rows.unsort(series), rows.unsort(steps), history


def known_on_the_way(
    history: History,
    X: Any,
    origins: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    names: list,
) -> pd.DataFrame | None:
    """The known columns up to the rows of `X`, which lie `steps` after `origins[series]`."""
    if not names:
        return None
    n_steps = int(steps.max())
    offsets = np.tile(np.arange(1, n_steps + 1), len(origins))
    index = history.index(np.repeat(origins, n_steps), offsets)
    furthest = np.zeros(len(origins), int)
    np.maximum.at(furthest, series, steps)
    # A splitter leaves out a gap and unobserved rows; those few steps count as missing.
    needed = series * n_steps + steps - 1
    if 2 * len(steps) < furthest.sum():
        needed = np.flatnonzero(offsets <= np.repeat(furthest, n_steps))
    return known_values(X, index, names, needed, history.calendar)


def known_values(
    future: Any,
    index: pd.Index,
    names: list,
    needed: Any,
    calendar: Calendar,
    fitted: pd.Index | None = None,
) -> pd.DataFrame | None:
    """The columns `names` of `future` on `index`. None may be missing in the rows `needed`.

    If `future` lacks some of the ids, or all, its values serve every series with the others.
    If it has them all, and the `fitted` series are given, any other series in it is refused.
    """
    if not names:
        return None
    if future is None:
        raise ValueError(f"The known_future columns {names} need future values: pass future=.")
    if not has_time_index(future):
        keys = [name for name in index.names if matches(name, getattr(future, "columns", ()))]
        if index.names[-1] in keys:
            future = read_table(future, keys[:-1], keys[-1]).frame.rename_axis(keys)
    future = as_panel(future, names, "known_future")
    rows, given = Rows.of(future.index), future.index
    if fitted is not None and given.nlevels == index.nlevels > 1:
        unseen = rows.names[find_series(fitted, rows.names) < 0]
        if len(unseen):
            raise ValueError(
                f"future has {name_series(unseen)}, with no history to forecast from. Add the "
                "history with update(), leave such series out of future, or choose the series to "
                "forecast with history=."
            )
    if calendar.snaps:
        with suppress(ValueError):  # Rows at other times do no harm: they are not looked up.
            given = calendar.index(
                rows, rows.unsort(rows.series), rows.unsort(calendar.ticks(rows))
            )
    wanted = index
    if given.nlevels < index.nlevels:
        ids = find_columns(given.names[:-1], index.names[:-1], "future's index")
        wanted = index.droplevel([i for i, name in enumerate(index.names[:-1]) if name not in ids])
    given = in_level_order(given, wanted.names)
    known = future.set_axis(given).reindex(wanted).set_axis(index)
    missing = known.iloc[needed].isna()
    for name, lacking in missing.items():
        if lacking.any():
            raise ValueError(
                f"The known_future column {name!r} has no value for {lacking.sum():,} of the steps "
                f"being forecast, the first at {lacking.idxmax()}. Those steps start after each "
                "series' last row, even if its target is NaN."
            )
    return known
