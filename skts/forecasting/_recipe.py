"""The default pipeline of `Forecaster`: one recipe for all data."""

from __future__ import annotations

from sklearn.pipeline import Pipeline, make_pipeline

from .. import estimators
from ..preprocessing import Windower
from ._history import History


def default_pipeline(
    history: History, targets: list, known: list, horizon: int, reach: int, season: int
) -> Pipeline:
    """An unfitted pipeline that predicts `reach` steps, for forecasts of `horizon` steps."""
    size = min(max(3 * horizon, 4 * season, 8), int(history.rows.lengths.max()) // 2)
    size = max(size, reach if known else 2)
    return make_pipeline(Windower(size), estimators.DenseRegressor(units=(128, 128)))
