"""Transformers that keep one output row for each input row."""

from ._calendar import CalendarFeatures
from ._log import LogTransformer
from ._rolling import ChangeFeatures, RollingFeatures
from ._scalers import MinMaxScaler, StandardScaler
from ._windower import Windower

__all__ = [
    "CalendarFeatures",
    "ChangeFeatures",
    "LogTransformer",
    "MinMaxScaler",
    "RollingFeatures",
    "StandardScaler",
    "Windower",
]
