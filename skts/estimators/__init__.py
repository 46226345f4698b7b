"""The neural estimators. Each module is imported when first used, since it loads TensorFlow."""

from importlib import import_module
from typing import Any

_MODULES = {
    "BranchedRegressor": "_branched",
    "ChronosRegressor": "_chronos",
    "ConvClassifier": "_conv",
    "ConvRegressor": "_conv",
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
    "ResidualRegressor": "_residual",
    "StepRegressor": "_step",
    "TransformerClassifier": "_transformer",
    "TransformerRegressor": "_transformer",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module("..base", __name__)  # It checks Keras's backend before Keras is used.
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
