"""From a panel to one sequence for each of its series."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from ._calendar import settle
from ._columns import numbers_of
from ._padding import pad
from ._rows import CALENDAR, has_time_index, rows_of, series_name
from ._windows import Windows


def to_sequences(
    panel: pd.DataFrame | pd.Series, target: Any = None
) -> tuple[list[np.ndarray], Any]:
    """One sequence for each series of a panel, and their labels.

    Parameters
    ----------
    panel : DataFrame or Series
        As from `to_panel`. A step without a row becomes a gap of NaN.
    target : column name, optional
        The column that holds each series' outcome. It is left out of the sequences. It must have
        one value in a series, which may be given on only some rows.

    Returns
    -------
    sequences : list of arrays of shape (steps, channels)
    labels : Index or Series
        The name of each series, in the order of `sequences`, so that `outcomes.loc[labels]` is
        their `y`. With `target`, its value for each series, under those names.

    Examples
    --------
    >>> import pandas as pd, skts
    >>> table = pd.DataFrame({"pump": list("aaabb"), "step": [0, 1, 2, 0, 1], "flow": 1.0})
    >>> sequences, labels = skts.to_sequences(skts.to_panel(table, series="pump", time="step"))
    >>> [x.shape for x in sequences], list(labels)
    ([(3, 1), (2, 1)], ['a', 'b'])
    """
    rows = rows_of(panel)
    frame = panel.to_frame() if isinstance(panel, pd.Series) else panel
    frame = pad(frame, rows, *settle(rows))
    rows = rows_of(frame)
    labels = rows.names
    if target is not None:
        if target not in frame.columns:
            raise ValueError(f"target must be one of {list(frame.columns)}; got {target!r}.")
        by_series = frame[target].groupby(rows.spread(np.arange(len(labels))))
        counts = by_series.nunique().to_numpy()
        if counts.max() > 1:
            raise ValueError(
                f"Series '{series_name(labels[counts.argmax()])}' has {counts.max()} values of "
                f"{target!r}, and a sequence has one outcome. For one on each row, use a Windower."
            )
        labels, frame = by_series.first().set_axis(labels), frame.drop(columns=target)
    return np.split(np.array(numbers_of(frame)), rows.starts[1:]), labels


def refuse_panel(estimator: Any, X: Any, windows: Windows) -> None:
    """Refuse a panel as sequences, since its columns would be read as steps."""
    if not isinstance(X, pd.DataFrame) or windows.channels or not has_time_index(X):
        return
    # A panel made by hand has no calendar. Its columns are words, where steps are numbered.
    dated = X.index.nlevels > 1 or isinstance(X.index, pd.DatetimeIndex | pd.PeriodIndex)
    numbered = X.shape[1] > 1 and all(re.search(r"\d", str(name)) for name in X.columns)
    if CALENDAR in X.attrs or (dated and not numbered):
        raise ValueError(
            f"{type(estimator).__name__} takes one sequence a row, but X is a panel, whose rows "
            "are steps. For an outcome on each row, put a Windower before it in a pipeline. For "
            "one outcome a series, use skts.to_sequences. If each row is a sequence, pass "
            "X.to_numpy()."
        )
