"""The public paths that scaling.py times.

Each entry takes the `Inputs`, does its untimed preparation, and returns the call to time.
"""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts
from _data import generate
from skts import datasets, metrics

WINDOW, HORIZON, STEPS = 12, 4, 50
KEYS = {"series": "unique_id", "time": "ds"}


class Inputs:
    """One hourly panel in its various forms, each made when first needed."""

    def __init__(self, n_series, n_steps):
        self.shape = n_series, n_steps

    @cached_property
    def table(self):
        table = generate(*self.shape)
        hours = pd.date_range("2000-01-01", periods=self.shape[1], freq="h")
        return table.assign(ds=hours[table["ds"]])

    @cached_property
    def panel(self):
        return skts.to_panel(self.table, **KEYS)

    @cached_property
    def xy(self):
        return skts.make_xy(self.panel)

    @cached_property
    def sequences(self):
        """As many values as the panel has rows, in sequences of 25 steps."""
        return datasets.make_waveforms(np.prod(self.shape) // 25, 25, random_state=0)


def network(name="DenseRegressor"):
    return getattr(skts, name)(max_steps=STEPS, batch_size=32, random_state=0)


def pipeline(last=None, window=WINDOW):
    steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(window)
    return make_pipeline(*steps, network() if last is None else last)


def forecaster(**settings):
    return skts.Forecaster(pipeline(), horizon=HORIZON, **settings)


def fit_and_predict(model, X, y):
    return lambda: model.fit(X, y).predict(X)


def transform(make):
    return lambda data: partial(make().fit_transform, data.panel)


def split(make):
    return lambda data: partial(lambda X, y: sum(1 for _ in make().split(X, y)), *data.xy)


def regressor(name):
    return lambda data: fit_and_predict(pipeline(network(name)), *data.xy)


def classifier(name):
    return lambda data: fit_and_predict(network(name), *data.sequences)


def forecast(**settings):
    return lambda data: partial(forecaster(**settings).fit(data.panel).forecast)


def search(data):
    grid, cv = {"windower__size": [6, WINDOW]}, skts.SeriesKFold(2)
    return partial(GridSearchCV(pipeline(), grid, cv=cv, error_score="raise").fit, *data.xy)


def ridge(data):
    return fit_and_predict(make_pipeline(skts.Windower(WINDOW, flatten=True), Ridge()), *data.xy)


PATHS = {
    "to_panel": lambda data: partial(skts.to_panel, data.table, **KEYS),
    "to_panel_shuffled_gaps": lambda data: partial(
        skts.to_panel, data.table.sample(frac=0.95, random_state=0), **KEYS
    ),
    "make_xy": lambda data: partial(skts.make_xy, data.panel, horizon=HORIZON),
    "LogTransformer": transform(lambda: skts.LogTransformer()),
    "MinMaxScaler": transform(lambda: skts.MinMaxScaler()),
    "StandardScaler": transform(lambda: skts.StandardScaler()),
    "CalendarFeatures": transform(lambda: skts.CalendarFeatures()),
    "Windower": transform(lambda: skts.Windower(WINDOW)),
    "Windower_flatten": transform(lambda: skts.Windower(WINDOW, flatten=True)),
    "SeriesKFold": split(lambda: skts.SeriesKFold(3)),
    "SeriesShuffleSplit": split(lambda: skts.SeriesShuffleSplit(3, random_state=0)),
    "SeriesTimeSplit": split(lambda: skts.SeriesTimeSplit(3)),
    "RollingOriginSplit": split(lambda: skts.RollingOriginSplit(3, HORIZON)),
    "smape": lambda data: partial(metrics.smape, data.panel, data.panel + 1),
    "mase": lambda data: partial(metrics.mase, data.panel, data.panel + 1, data.panel),
    "coverage": lambda data: partial(metrics.coverage, data.panel, data.panel - 1, data.panel + 1),
    "make_prices": lambda data: partial(datasets.make_prices, *data.shape, freq="h"),
    "NaiveRegressor": lambda data: fit_and_predict(pipeline(skts.NaiveRegressor()), *data.xy),
    "Ridge": ridge,
    "Pipeline_fit": lambda data: partial(pipeline().fit, *data.xy),
    "Pipeline_predict": lambda data: partial(pipeline().fit(*data.xy).predict, data.xy[0]),
    "GridSearchCV": search,
    "find_learning_rate": lambda data: partial(skts.find_learning_rate, pipeline(), *data.xy),
    "Forecaster_fit": lambda data: partial(forecaster().fit, data.panel),
    "Forecaster_fit_levels": lambda data: partial(forecaster(levels=(80, 95)).fit, data.panel),
    "forecast": forecast(),
    "forecast_recursive": forecast(strategy="recursive"),
    "backtest": lambda data: partial(
        skts.backtest, forecaster(), data.panel, cv=skts.RollingOriginSplit(2, HORIZON)
    ),
}
# Slow at full size, from a heavier network or a length of training that follows the data.
SLOW_PATHS = {
    **{
        f"{kind}Regressor": regressor(f"{kind}Regressor")
        for kind in ("RNN", "LSTM", "GRU", "Branched", "Transformer", "Conv", "Residual")
    },
    **{
        f"{kind}Classifier": classifier(f"{kind}Classifier")
        for kind in ("Dense", "RNN", "LSTM", "GRU", "Transformer", "Conv")
    },
    "Forecaster_default": lambda data: partial(
        skts.Forecaster(horizon=HORIZON, random_state=0).fit, data.panel
    ),
}
