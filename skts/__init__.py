"""Neural time-series forecasting and classification as ordinary scikit-learn estimators."""

from importlib import import_module
from typing import Any

from . import datasets, estimators, metrics, plotting
from .anomaly import AnomalyDetector
from .data import make_xy, to_panel, to_sequences
from .forecasting import (
    BlendRegressor,
    Forecaster,
    HierarchicalForecaster,
    NaiveRegressor,
    RelativeRegressor,
)
from .model_selection import (
    RollingOriginSplit,
    SeriesKFold,
    SeriesShuffleSplit,
    SeriesTimeSplit,
    backtest,
    compare,
    find_learning_rate,
)
from .preprocessing import (
    CalendarFeatures,
    ChangeFeatures,
    LogTransformer,
    MinMaxScaler,
    RollingFeatures,
    StandardScaler,
    Windower,
)
from .sequences import (
    FilterBankFeatures,
    IntervalFeatures,
    NetworkEmbedder,
    SequenceClassifier,
    SequenceRegressor,
)
from .serving import to_onnx

__version__ = "0.2.0"

__all__ = [
    "AnomalyDetector",
    "BlendRegressor",
    "CalendarFeatures",
    "ChangeFeatures",
    "FilterBankFeatures",
    "Forecaster",
    "HierarchicalForecaster",
    "IntervalFeatures",
    "LogTransformer",
    "MinMaxScaler",
    "NaiveRegressor",
    "NetworkEmbedder",
    "RelativeRegressor",
    "RollingFeatures",
    "RollingOriginSplit",
    "SequenceClassifier",
    "SequenceRegressor",
    "SeriesKFold",
    "SeriesShuffleSplit",
    "SeriesTimeSplit",
    "StandardScaler",
    "Windower",
    "backtest",
    "compare",
    "datasets",
    "find_learning_rate",
    "make_xy",
    "metrics",
    "plotting",
    "to_onnx",
    "to_panel",
    "to_sequences",
]
__all__ += estimators.__all__


def __getattr__(name: str) -> Any:
    if name == "base":
        return import_module(".base", __name__)
    if name not in estimators.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(estimators, name)


def __dir__() -> list[str]:
    return list(__all__)
