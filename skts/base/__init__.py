"""The bases of the neural estimators: the public way to add a network.

Subclass `NeuralRegressor` or `NeuralClassifier`, write `_body`, and decorate the class with
`parameters`. `check_network` then runs on it the checks that every skts network passes.
"""

from ._start import start_tensorflow

start_tensorflow()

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
