"""Splitters for panels, backtests, and the learning-rate sweep."""

from ._backtest import backtest
from ._compare import compare
from ._learning_rate import find_learning_rate
from ._series_split import SeriesKFold, SeriesShuffleSplit
from ._time_split import RollingOriginSplit, SeriesTimeSplit

__all__ = [
    "RollingOriginSplit",
    "SeriesKFold",
    "SeriesShuffleSplit",
    "SeriesTimeSplit",
    "backtest",
    "compare",
    "find_learning_rate",
]
