"""The scale of each forecast: the error of the seasonal naive forecast in its series' history."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..data._calendar import settle
from ..data._columns import find_columns
from ..data._padding import pad
from ..data._rows import Rows, find_series, has_time_index, index_of, rows_of
from ..data._table import read_table
from ._align import PANDAS, as_floats, match_columns, refuse
from ._pairs import Pairs
from ._scale import changes, mean_change


def naive_errors(pairs: Pairs, y_train: Any, like: Any, season: int, power: int) -> np.ndarray:
    """For each value of `pairs`, the mean of `|change| ** power` over `season` steps.

    `like` has the labels of the targets' columns, if it is a pandas object.
    """
    if pairs.backtest is not None:
        return _up_to_each_origin(pairs, pairs.backtest, y_train, season, power)
    values, rows = _regular(match_columns(y_train, like, "y_train"))
    if values.shape[1] != pairs.actual.shape[1]:
        raise ValueError(
            f"y_train must have y_true's {pairs.actual.shape[1]} column(s); got {values.shape[1]}."
        )
    lengths = np.array([len(values)]) if rows is None else rows.lengths
    return mean_change(values, lengths, season, power=power)[_series_in(rows, pairs)]


def _up_to_each_origin(
    pairs: Pairs, backtest: pd.DataFrame, panel: Any, season: int, power: int
) -> np.ndarray:
    """The scales of a backtest, to which no value after a forecast's origin contributes."""
    index_of(panel, " With a backtest, y_train is the panel that it was run on.")
    targets, names = pairs.targets
    if isinstance(panel, pd.DataFrame) or len(names) > 1:
        panel = pd.DataFrame(panel)
        panel = panel[find_columns(names, panel.columns, "y_train")]
    values, rows = _regular(panel)
    assert rows is not None
    series = _series_in(rows, pairs)
    numbers = rows.spread(np.arange(len(rows.starts)))
    after = rows.times.searchsorted(pd.Index(backtest["origin"]), side="right")
    width = len(rows.times) + 1
    last = np.searchsorted(numbers * width + rows.time, series * width + after) - 1

    # Sum the changes between one origin and the next, and then accumulate within each series.
    opens = np.zeros(len(rows) + 1, bool)
    opens[last + 1] = opens[rows.starts] = True
    starts = np.flatnonzero(opens[:-1])
    change = changes(values, rows.lengths, season) ** power
    seen = ~np.isnan(change)
    total, count = (
        pd.DataFrame(np.add.reduceat(part, starts, dtype=float)).groupby(numbers[starts]).cumsum()
        for part in (np.where(seen, change, 0), seen)
    )
    scales = (total / count).to_numpy()[np.cumsum(opens)[last] - 1, targets]
    return np.where(last >= rows.starts[series], scales, np.nan)[:, None]


def _series_in(rows: Rows | None, pairs: Pairs) -> np.ndarray:
    """For each row of `pairs`, the number of its series among those of the history's `rows`."""
    codes, labels = pairs.series
    observed = ~np.isnan(pairs.actual).all(axis=1) & (codes >= 0)
    used = np.flatnonzero(np.bincount(codes[observed]))
    if labels is None or rows is None or rows.labels is None:
        n_known = 1 if rows is None else len(rows.starts)
        if len(used) > 1 or n_known > 1:
            raise ValueError(
                "For several series, both y_true and y_train must be indexed by (series, time); "
                f"got {len(used)} series in y_true and {n_known} in y_train."
            )
        return np.zeros(len(codes), int)
    if pairs.backtest is not None and isinstance(labels[0], tuple):
        labels = pd.MultiIndex.from_tuples(labels)
    found = find_series(rows.names, labels)
    absent = labels[used[found[used] < 0]].tolist()
    if absent:
        raise ValueError(f"y_train must hold every series of y_true; it lacks {absent[:5]}.")
    return np.maximum(found, 0)[codes]


def _regular(y_train: Any) -> tuple[np.ndarray, Rows | None]:
    """The history in order, with NaN for absent steps so that a lag cannot jump over them."""
    history = as_floats(y_train, "y_train")
    history = history.reshape(len(history), -1)
    refuse(np.isinf(history), None, "y_train must not be infinite")
    if not (isinstance(y_train, PANDAS) and has_time_index(y_train)):
        return history, None
    frame = pd.DataFrame(history, y_train.index)
    frame = read_table(frame).frame.reindex(columns=frame.columns)
    rows = rows_of(y_train, index=frame.index)
    panel = pad(frame, rows, *settle(rows)) if rows.continues.any() else frame.iloc[rows.order]
    return panel.to_numpy(), rows if len(panel) == len(frame) else rows_of(panel)
