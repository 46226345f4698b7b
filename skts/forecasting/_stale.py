"""Series whose target has not been observed lately.

A stale series has no observed target in its window. Its last observed stretch is laid into the
window, moved by whole seasons, so that it keeps its own level and season.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..data._columns import numbers_of
from ._history import History


def moved_rows(
    history: History, origins: np.ndarray, observed: np.ndarray, size: int, season: int
) -> np.ndarray:
    """The rows that stand in for the `size` rows up to each origin; -1 where there is none.

    `observed` is each origin's last observed row, or -1. If it is the origin, nothing moves.
    """
    gap = origins - observed
    if history.calendar.shifts_pattern(season):
        skipped = [history.calendar.skipped_steps(history.ticks[at]) for at in (origins, observed)]
        gap = gap + skipped[0] - skipped[1]
    rows = (observed + gap % season)[:, None] + np.arange(1 - size, 1)
    rows -= season * (rows > observed[:, None])
    starts = history.rows.starts[history.series_of(origins)]
    return np.where((rows >= starts[:, None]) & (observed >= 0)[:, None], rows, -1)


def latest_values(
    history: History,
    values: np.ndarray,
    origins: np.ndarray,
    observed: np.ndarray,
    size: int,
    season: int,
) -> np.ndarray:
    """The last observed stretch of `values` before each origin, as `(origins, size)`."""
    rows = moved_rows(history, origins, observed, size, season)
    return np.where(rows >= 0, values[rows], np.nan)


def recent_values(
    history: History, name: object, origins: np.ndarray, size: int, season: int
) -> np.ndarray:
    """Like `latest_values`, for a column of the history."""
    values, observed = numbers_of(history.panel[[name]])[:, 0], history.last_observed(name, origins)
    return latest_values(history, values, origins, observed, size, season)


def revive(
    frame: pd.DataFrame,
    history: History,
    origins: np.ndarray,
    run: np.ndarray,
    offsets: np.ndarray,
    targets: list,
    window: int,
    season: int,
) -> pd.DataFrame:
    """Fill the windows of stale targets, and of covariates that went missing with them.

    Row `i` of `frame` is the row of `history` that lies `offsets[i] <= 0` after `origins[run[i]]`.
    """
    covariates = [name for name in frame.columns if name not in targets]
    for target in targets:
        observed = history.last_observed(target, origins)
        stale = (observed >= 0) & (origins - observed >= window)
        if not stale.any():
            continue
        size = max(1 - int(offsets.min()), window)
        rows = moved_rows(history, origins[stale], observed[stale], size, season)
        # A window shorter than the season may miss the few values that there are.
        seen = (rows >= 0) & history.panel[target].notna().to_numpy()[rows]
        rows[:, -1] = np.where(seen[:, -window:].any(axis=1), rows[:, -1], observed[stale])
        source = rows[(np.cumsum(stale) - 1)[run], offsets - 1]
        frame = frame.copy(deep=False)
        for name in (target, *covariates):
            empty = stale & (origins - history.last_observed(name, origins) >= window)
            if empty.any():
                moved = history.panel[name].array.take(source, allow_fill=True)
                frame[name] = frame[name].mask(empty[run], pd.Series(moved).to_numpy())
    return frame
