"""Forecaster, its intervals and default recipe, and the naive baseline."""

from ._forecaster import Forecaster
from ._hierarchy import HierarchicalForecaster
from ._naive import NaiveRegressor

__all__ = ["Forecaster", "HierarchicalForecaster", "NaiveRegressor"]
