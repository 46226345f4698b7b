"""The default pipeline of `Forecaster`: one recipe for all data."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from .. import estimators
from ..data._columns import numbers_of
from ..data._windows import Windows
from ..estimators._baseline import LONG_SEASONS
from ..preprocessing import LogTransformer, Windower
from ._history import History

_RARE_SHARE, _SPARSE_SHARE = 0.01, 0.25
_MOST_SERIES = 2000
_CLEAR_GAIN = 0.02
_MOST_CATEGORIES = 16


def default_pipeline(
    history: History, targets: list, known: list, horizon: int, reach: int, season: int
) -> Pipeline:
    """An unfitted pipeline that predicts `reach` steps, for forecasts of `horizon` steps."""
    values, rows = numbers_of(history.panel[targets]), history.rows
    seasons = LONG_SEASONS if np.median(rows.lengths) >= 24 * season else 8
    size = min(max(seasons * season, 6 * horizon, 32), int(rows.lengths.max()))
    zeros = (values == 0).sum(axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    positive = ~(values < 0).any(axis=0) & (zeros <= _RARE_SHARE)
    lasts, lengths = (part[:: -(-len(part) // _MOST_SERIES)] for part in (rows.lasts, rows.lengths))
    ends = Windows(values, lasts, lengths, size).resized(size).gather(slice(None))
    logged = [
        name
        for place, name in enumerate(targets)
        if positive[place] and not _is_additive(ends[:, :, place], season)
    ]
    # Absolute error aims at the median, which is zero for sparse counts; squared error at the mean.
    loss = "mse" if zeros.mean() > _SPARSE_SHARE else "mae"
    log = [LogTransformer(columns=logged)] if logged else []
    regressor = estimators.ResidualRegressor(season=season, loss=loss)
    encode = [_text_encoder()] if _text_columns(history.panel) else []
    return make_pipeline(*encode, *log, Windower(size), regressor)


def _text_columns(X: pd.DataFrame) -> list:
    return [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]


def _text_encoder() -> ColumnTransformer:
    """A channel for each of the commonest values of each text covariate."""
    encoder = OneHotEncoder(
        max_categories=_MOST_CATEGORIES, handle_unknown="ignore", sparse_output=False
    )
    return make_column_transformer(
        (encoder, _text_columns), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")


def _is_additive(x: np.ndarray, season: int) -> bool:
    """Whether these `(series, steps)` are clearly more regular as they are than as logarithms.

    This compares Laplace likelihoods of what remains after a seasonal and a plain difference.
    """
    logs = np.log1p(x)
    plain, logged = (np.abs(np.diff(v[:, season:] - v[:, :-season])) for v in (x, logs))
    usable = np.nansum(logged, axis=1) > 0
    if not usable.any():
        return False
    ratio = np.nansum(plain[usable], axis=1) / np.nansum(logged[usable], axis=1)
    gain = np.nanmean(logs[usable], axis=1) - np.log(np.maximum(ratio, 1e-3))
    return bool(gain.mean() > _CLEAR_GAIN)
