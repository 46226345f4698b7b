"""The default pipeline of `Forecaster`: one recipe for all data."""

from __future__ import annotations

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from .. import estimators
from ..data._columns import numbers_of
from ..preprocessing import LogTransformer, Windower
from ._history import History

_SPARSE_SHARE = 0.25


def default_pipeline(
    history: History, targets: list, known: list, horizon: int, reach: int, season: int
) -> Pipeline:
    """An unfitted pipeline that predicts `reach` steps, for forecasts of `horizon` steps."""
    values = numbers_of(history.panel[targets])
    size = min(max(8 * season, 6 * horizon, 32), int(history.rows.lengths.max()))
    # Absolute error aims at the median, which is zero for sparse counts; squared error at the mean.
    sparse = np.count_nonzero(values == 0) > _SPARSE_SHARE * np.count_nonzero(~np.isnan(values))
    regressor = estimators.ResidualRegressor(season=season, loss="mse" if sparse else "mae")
    logged = [name for name, column in zip(targets, values.T, strict=True) if _suits_log(column)]
    log = [LogTransformer(columns=logged)] if logged else []
    return make_pipeline(*log, Windower(size), regressor)


def _suits_log(values: np.ndarray) -> bool:
    return bool(np.nanmin(values) > 0)
