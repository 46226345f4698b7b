"""The neural estimators. Each module is imported when first used, since it loads TensorFlow."""

from importlib import import_module
from typing import Any

_MODULES = {
    "BranchedRegressor": "_branched",
    "DenseClassifier": "_dense",
    "DenseRegressor": "_dense",
    "GRUClassifier": "_recurrent",
    "GRURegressor": "_recurrent",
    "LSTMClassifier": "_recurrent",
    "LSTMRegressor": "_recurrent",
    "NetworkClassifier": "_custom",
    "NetworkRegressor": "_custom",
    "RNNClassifier": "_recurrent",
    "RNNRegressor": "_recurrent",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
