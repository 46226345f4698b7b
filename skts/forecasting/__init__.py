"""Forecaster, its intervals and default recipe, and the naive baseline."""

from ._blend import BlendRegressor
from ._forecaster import Forecaster
from ._hierarchy import HierarchicalForecaster
from ._naive import NaiveRegressor
from ._relative import RelativeRegressor

__all__ = [
    "BlendRegressor",
    "Forecaster",
    "HierarchicalForecaster",
    "NaiveRegressor",
    "RelativeRegressor",
]
