"""The neural estimators. Each module is imported when first used, since it loads TensorFlow."""

from importlib import import_module
from typing import Any

_MODULES = {
    "BranchedRegressor": "_branched",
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
    "TransformerClassifier": "_transformer",
    "TransformerRegressor": "_transformer",
}

__all__ = list(_MODULES)


def _require_tensorflow_backend() -> None:
    advice = "Set KERAS_BACKEND=tensorflow before Keras is imported."
    try:
        backend = import_module("keras").backend.backend()
    except ModuleNotFoundError as error:  # Keras is set to a backend that is not installed.
        raise ImportError(f"skts needs Keras's TensorFlow backend ({error}). {advice}") from error
    if backend != "tensorflow":
        raise ImportError(f"skts needs Keras's TensorFlow backend, not {backend!r}. {advice}")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _require_tensorflow_backend()
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
