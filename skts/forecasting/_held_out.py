"""Holding out the end of each series, to judge regressors that are fitted on the rest."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data._roles import steps_of
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..encoding._sampling import by_recency, latest_rows

# The held-out ends cover about this many horizons in all, and at least one of each series.
_HELD_HORIZONS = 32
# With fewer values of any column to learn from, a fit says nothing of one on all the rows.
_LEAST_TAUGHT = 4
# Of rows that are not steps of series, this share is held out, as for early stopping.
_HELD_SHARE = 0.2
# The windows to forecast hold about this many values, or ten seconds' work for Chronos-2, and
# their number stays within these limits.
_MOST_VALUES, _N_WINDOWS = 160_000, (8, 400)


class HeldOut(NamedTuple):
    """The rows to fit on with their `y`, and the `rows` to forecast.

    `leads` has the steps ahead of each column of `y`. In each series, the rows to forecast cover
    `n_stretches` horizons that do not overlap.
    """

    training: np.ndarray
    y: Any
    rows: np.ndarray
    leads: np.ndarray
    n_stretches: float


def hold_out(windows: Windows, y: Any, values: np.ndarray, weights: np.ndarray) -> HeldOut | None:
    """Cut off the ends. `values` are `y` as `(rows, columns)`. None if there is too little data."""
    timeline, seen = Timeline.of(windows, y), ~np.isnan(values)
    leads = steps_of(y)
    # Where `y` does not say how far its columns reach, each may reach as far as their number.
    leads = np.full(values.shape[1], values.shape[1]) if leads is None else leads
    horizon, usable = int(leads.max()), seen.any(axis=1)
    if timeline.ordered:
        margins = by_recency(timeline, np.flatnonzero(usable), horizon, 1, _HELD_HORIZONS).margins
    else:
        margins = np.full(len(values), horizon)
        margins[latest_rows(timeline, 0, _HELD_SHARE, 0, np.arange(len(values)))[1]] = 0
    usable &= weights > 0
    # A window near a series' end shows only the first steps ahead, which would count too much.
    whole = seen[:, leads == horizon].any(axis=1)
    held = np.flatnonzero(usable & ((margins == 0) | ((margins < 0) & whole)))
    training = np.flatnonzero(margins >= (0 if timeline.ordered else 1))
    hidden = leads > margins[training, None]
    n_taught = (seen[training] & ~hidden)[usable[training]].sum(axis=0)
    if not len(held) or (n_taught[seen.any(axis=0)] < _LEAST_TAUGHT).any():
        return None
    n_channels = windows.shape[2] - len(windows.leads)
    window_values = np.minimum(windows.depths[held], windows.size).mean() * n_channels
    count = min(len(held), int(np.clip(_MOST_VALUES / window_values, *_N_WINDOWS)))
    rows = held[np.linspace(0, len(held) - 1, count).round().astype(int)]

    n_series = len(timeline.lengths) if timeline.ordered else 1
    n_horizons = min(count, n_series + (len(held) - n_series) / horizon)
    return HeldOut(training, _hide(y, training, hidden), rows, leads, max(n_horizons / n_series, 1))


def _hide(y: Any, rows: np.ndarray, hidden: np.ndarray) -> Any:
    """These rows of `y`, with its labels, and with NaN where `hidden`."""
    if isinstance(y, pd.Series | pd.DataFrame):
        return y.iloc[rows].mask(hidden.reshape(-1, *y.shape[1:]))
    part = np.asarray(y, float)[rows]
    return np.where(hidden.reshape(part.shape), np.nan, part)
