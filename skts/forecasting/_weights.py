"""From a weight for each row of a panel to a weight for each training example."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._fitting import check_weights
from ..data._rows import index_of, require_same_order
from ..data._xy import ahead, steps_left
from ..stats._rowwise import mean_of
from ._history import History


def read_weights(sample_weight: Any, X: Any, history: History) -> pd.Series | None:
    """The weights of the rows of `X`, on the calendar of `history`."""
    if sample_weight is None:
        return None
    require_same_order(X, sample_weight)
    frame = pd.DataFrame({"weight": check_weights(sample_weight, len(X))}, index_of(X))
    return history.on_same_calendar(frame).panel["weight"]


def row_weights(weights: pd.Series, history: History) -> np.ndarray:
    """A weight for each row. One that has none takes that of the row before, or else the mean."""
    own = pd.Series(weights.reindex(history.panel.index).to_numpy())
    return own.groupby(history.rows.series).ffill().fillna(weights.mean()).to_numpy()


def weigh(y: Any, weights: np.ndarray, history: History, reach: int) -> tuple[Any, Any]:
    """Blank the targets of no weight, and give each example the mean weight of its other targets.

    The examples' weights are None if they are all one, since not every regressor takes weights.
    """
    later = ahead(weights[:, None], slice(None), steps_left(history.rows), reach)[:, 0]
    ignored = np.tile(later == 0, y.size // later.size).reshape(y.shape)
    y = y.mask(ignored).__finalize__(y)
    if np.isin(weights, (0, 1)).all():
        return y, None
    return y, np.nan_to_num(mean_of(np.where(later > 0, later, np.nan)))
