"""Pairing each row of a panel with what comes after it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from .._fitting import MAX_STEPS, check_count
from ._calendar import carry, settle
from ._columns import as_names, find_columns, numbers_of
from ._padding import pad
from ._roles import Roles, declare
from ._roles import steps_of as steps_of
from ._rows import Rows, rows_of

MAX_LOST_SHARE = 0.1


def make_xy(
    panel: pd.DataFrame,
    target: Hashable | Iterable | None = None,
    horizon: int = 1,
    *,
    known_future: Hashable | Iterable = (),
    dropna: bool = True,
) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame]:
    """Pair each row of a panel with the target's next values.

    Parameters
    ----------
    panel : DataFrame
        As made by `to_panel`.
    target : column name or list of names, optional
        What to forecast. By default, every column that is not known in advance.
    horizon : int
        The number of steps ahead. The last `horizon` rows of each series are dropped.
    known_future : column name or list of names
        Columns known in advance. Each gets a twin, `<name>_lead+<horizon>`, that leads it.
        If the panel has a column of that name, underscores are added to the twin's.
    dropna : bool
        Drop rows with an unobserved target, which stock scorers cannot score. If that would
        cost over a tenth of the observed rows, an error is raised instead.

    Returns
    -------
    X : DataFrame
        The panel's row at each time `t`.
    y : Series or DataFrame
        The target at `t + 1 ... t + horizon`, on the same index. A Series for one target and
        one step, else a frame with the columns `(target, step)`. Its `attrs` tell the later
        steps of a pipeline which columns are targets and twins.

    Examples
    --------
    >>> import skts
    >>> X, y = skts.make_xy(skts.to_panel([1.0, 2.0, 4.0]))
    >>> X["value"].tolist(), y.tolist()
    ([1.0, 2.0], [2.0, 4.0])
    """
    check_count("horizon", horizon, most=MAX_STEPS)
    rows = rows_of(panel)
    panel = pd.DataFrame(panel)
    targets, known = choose_columns(panel, target, known_future)
    calendar = None
    if rows.lengths.max() > 1:
        calendar, ticks = settle(rows)
        panel = pad(panel, rows, calendar, ticks)
        rows = Rows.of(panel.index)
    keep = steps_left(rows) >= horizon
    if not keep.any():
        raise ValueError(
            f"horizon={horizon} leaves no rows: the longest series has {rows.lengths.max()} steps."
        )
    X, y = shift_pair(panel, rows, targets, known, horizon)
    if dropna:
        complete = ~np.isnan(y.to_numpy().reshape(len(y), -1)).any(axis=1)
        observed = keep & panel[targets].notna().any(axis=1).to_numpy()
        lost = np.count_nonzero(observed & ~complete)
        if lost > MAX_LOST_SHARE * observed.sum() or not (keep & complete).any():
            raise ValueError(
                f"Dropping rows with an unobserved target would cost {lost:,} of the "
                f"{observed.sum():,} observed rows, which are lost as history too. Pass "
                "dropna=False, and score with the NaN-aware scorers in skts.metrics."
            )
        keep &= complete
    X, y = X[keep], y[keep]
    if calendar is None:
        return X, y
    return carry(X, calendar, has_gaps=True), carry(y, calendar, has_gaps=True)


def choose_columns(panel: pd.DataFrame, target: Any, known_future: Any) -> tuple[list, list]:
    """The names of the targets and of the columns known in advance, checked."""
    known = find_columns(as_names(known_future), panel.columns, "known_future")
    targets = [c for c in panel.columns if c not in known] if target is None else as_names(target)
    targets = find_columns(targets, panel.columns, "target")
    both = [name for name in targets if name in known]
    if both or not targets or len(set(targets)) < len(targets):
        raise ValueError(
            "target must name one or more distinct columns that are not in known_future; got "
            f"target={targets} and known_future={known}."
        )
    return targets, known


def steps_left(rows: Rows) -> np.ndarray:
    """For each sorted row, how many rows of its series come after it."""
    return rows.spread(rows.lasts) - np.arange(len(rows))


def ahead(values: np.ndarray, at: Any, left: np.ndarray, horizon: int) -> np.ndarray:
    """The next values after rows `at`, as `(rows, columns, horizon)`; NaN past `left` steps."""
    padded = np.concatenate([values[1:], np.full((horizon, values.shape[1]), np.nan)])
    future = np.ascontiguousarray(sliding_window_view(padded, horizon, axis=0)[at])
    short = np.flatnonzero(left < horizon)
    beyond = np.arange(horizon) >= left[short, None, None]
    future = future if future.flags.writeable else future.copy()
    future[short] = np.where(beyond, np.nan, future[short])
    return future


def shift_pair(
    panel: pd.DataFrame, rows: Rows, targets: list, known: list, horizon: int
) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame]:
    """`X` and `y` for every row of a regular panel; what lies past a series' end is NaN."""
    left = steps_left(rows)
    values = numbers_of(panel[targets])
    future = ahead(values, slice(None), left, horizon).reshape(len(panel), -1)
    X = with_leads(panel, left, known, horizon).copy(deep=False)
    y: pd.Series | pd.DataFrame
    if future.shape[1] == 1:
        y = pd.Series(future[:, 0], index=panel.index, name=targets[0], copy=False)
    else:
        steps = range(1, horizon + 1)
        columns = pd.MultiIndex.from_product([targets, steps], names=["target", "step"])
        y = pd.DataFrame(future, index=panel.index, columns=columns, copy=False)
    names = _twin_names(panel, known, horizon)
    twins = {twin: (str(source), int(horizon)) for twin, source in names.items()}
    ranges = zip(np.fmin.reduce(values).tolist(), np.fmax.reduce(values).tolist(), strict=True)
    by_target = dict(zip(map(str, targets), ranges, strict=True))
    declare(X, y, Roles(list(map(str, X.columns)), twins, by_target))
    return X, y


def with_leads(panel: pd.DataFrame, left: np.ndarray, known: list, lead: int) -> pd.DataFrame:
    """Add the leading twin of each column that is known in advance."""
    names = _twin_names(panel, known, lead)
    twins = {twin: panel[name].shift(-lead).where(left >= lead) for twin, name in names.items()}
    return panel.assign(**twins) if twins else panel


def _twin_names(panel: pd.DataFrame, known: list, lead: int) -> dict[str, Hashable]:
    """From a name for each twin, which no other column has, to the column that it leads."""
    names: dict[str, Hashable] = {}
    for source in known:
        twin = f"{source}_lead+{lead}"
        while twin in panel.columns or twin in names:
            twin += "_"
        names[twin] = source
    return names
