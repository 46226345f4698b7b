"""Joining a `y` that is given apart to its panel."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..data._columns import as_names, matches, numbers_of
from ..data._rows import require_same_order
from ..data._xy import steps_of

_SHIFTED = (
    "{what}. Forecaster takes the target at the same rows as X, and shifts it itself: make_xy's "
    "output would shift every forecast by a step. Call fit(panel), and name the target."
)


def join_target(panel: pd.DataFrame, y: Any, target: Any, known: Any) -> tuple[pd.DataFrame, list]:
    """The panel with `y` among its columns, and the names of those columns."""
    if steps_of(y) is not None:
        raise ValueError(_SHIFTED.format(what="y has (target, step) columns"))
    labelled = isinstance(y, pd.Series | pd.DataFrame)
    frame = pd.DataFrame(y if labelled else np.asarray(y))
    if len(frame) != len(panel):
        raise ValueError(f"X has {len(panel)} rows, but y has {len(frame)}.")
    require_same_order(panel, y)
    values = numbers_of(frame)

    def holds(name: Any, column: np.ndarray) -> bool:
        numeric = panel[name].dtype.kind in "biuf"
        return numeric and np.array_equal(numbers_of(panel[[name]])[:, 0], column, equal_nan=True)

    def precedes(name: Any, column: np.ndarray) -> bool:
        own = panel[name].to_numpy() if panel[name].dtype.kind == "f" else np.nan * column
        return len(own) > 1 and np.mean(own[1:] == column[:-1]) > np.mean(own == column) + 0.5

    named = isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None
    names = list(frame.columns) if named else None
    if target is not None:
        columns = [*panel.columns, *(names or ())]
        stated = [n if n in columns else (*matches(n, columns), n)[0] for n in as_names(target)]
        if len(stated) != values.shape[1] or (names or stated) != stated:
            raise ValueError(f"target={target!r} does not match y, with {list(frame.columns)}.")
        names = stated
    if names is None:
        spare = ["y"] if values.shape[1] == 1 else [f"y{i}" for i in frame.columns]
        free = [name for name in panel.columns if name not in as_names(known)]
        names = [
            next((name for name in free if holds(name, column) or precedes(name, column)), default)
            for default, column in zip(spare, values.T, strict=True)
        ]
    panel = panel.copy(deep=False)
    for name, column in zip(names, values.T, strict=True):
        if name not in panel.columns:
            panel[name] = column
        elif not holds(name, column):
            raise ValueError(_SHIFTED.format(what=f"y differs from X's column {name!r}"))
    return panel, names
