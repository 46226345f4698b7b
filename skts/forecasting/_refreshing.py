"""A short spell of further training for a fitted pipeline, on the end of the history."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from ..data._xy import steps_left
from ._history import History
from ._pipeline import ColumnwiseRegressor, chosen, complete_rows, steps_of
from ._rollout import Rollout

# Training on a few new rows alone would make a network forget, so about this many earlier rows are
# kept to go with them, and at least this many horizons of each series.
_REPLAYED_ROWS, _REPLAYED_HORIZONS = 2000, 2


def can_refresh(estimator: Any) -> bool:
    """Whether the last step of a pipeline can go on from what it has learned."""
    last = chosen(steps_of(chosen(estimator))[-1])
    last = last.regressor if isinstance(last, ColumnwiseRegressor) else last
    return hasattr(last, "_refresh") or hasattr(last, "partial_fit")


def replayed_rows(estimator: Any, history: History, horizon: int) -> int:
    """How many rows of each series to keep for further training, besides their windows."""
    each = max(_REPLAYED_ROWS // len(history.rows.starts), _REPLAYED_HORIZONS * horizon)
    return each if can_refresh(estimator) else 0


def refresh(rollout: Rollout, history: History, n_replayed: int, weights: pd.Series | None) -> None:
    """Train the last step a little, in place. The transformers keep their scales."""
    *transformers, last = steps_of(chosen(rollout.estimator))
    X, y, own = rollout.examples(history, weights)
    # The first rows only fill the windows of later ones, unless the series is short.
    used = np.maximum(history.rows.lengths - rollout.context, n_replayed)
    rows = steps_left(history.rows) < history.rows.spread(used)
    X = make_pipeline(*transformers).transform(X)
    _train(chosen(last), X[rows], y[rows], None if own is None else own[rows])


def _train(regressor: Any, X: Any, y: Any, weights: np.ndarray | None) -> None:
    if hasattr(regressor, "_refresh"):
        regressor._refresh(X, y, weights)
    elif isinstance(regressor, ColumnwiseRegressor):
        for clone, (_, column) in zip(regressor.estimators_, y.items(), strict=True):
            _train(clone, X, column, weights)
    elif (rows := complete_rows(y)).any():
        options = {} if weights is None else {"sample_weight": weights[rows]}
        regressor.partial_fit(X[rows], y[rows], **options)
