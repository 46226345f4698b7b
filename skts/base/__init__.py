"""The bases of the neural estimators: the public way to add a network.

Subclass `NeuralRegressor` or `NeuralClassifier`, write `_body`, and decorate the class with
`parameters`. `check_network` then runs on it the checks that every skts network passes.
"""

from importlib import import_module


def _require_tensorflow_backend() -> None:
    advice = "Set KERAS_BACKEND=tensorflow before Keras is imported."
    try:
        backend = import_module("keras").backend.backend()
    except ModuleNotFoundError as error:  # Keras is set to a backend that is not installed.
        raise ImportError(f"skts needs Keras's TensorFlow backend ({error}). {advice}") from error
    if backend != "tensorflow":
        raise ImportError(f"skts needs Keras's TensorFlow backend, not {backend!r}. {advice}")


_require_tensorflow_backend()

from ._checks import check_network  # noqa: E402
from ._classifier import NeuralClassifier  # noqa: E402
from ._estimator import NeuralEstimator  # noqa: E402
from ._parameters import layer_sizes, parameters  # noqa: E402
from ._regressor import NeuralRegressor  # noqa: E402

__all__ = [
    "NeuralClassifier",
    "NeuralEstimator",
    "NeuralRegressor",
    "check_network",
    "layer_sizes",
    "parameters",
]
