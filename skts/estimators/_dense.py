"""Dense networks."""

from __future__ import annotations

from typing import Any

from ..networks._dense import dense_body
from ._base import NeuralEstimator
from ._classifier import NeuralClassifier
from ._parameters import layer_sizes, parameters
from ._regressor import NeuralRegressor


class _Dense(NeuralEstimator):
    def _body(self, x: Any) -> Any:
        return dense_body(x, layer_sizes("units", self.units), float(self.dropout))


@parameters
class DenseRegressor(_Dense, NeuralRegressor):
    """ReLU layers over the flattened window, for regression.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = skts.make_xy(skts.to_panel(np.sin(np.arange(400) / 3)))
    >>> pipe = make_pipeline(skts.Windower(12), skts.DenseRegressor(random_state=0))
    >>> pipe.fit(X, y).score(X, y) > 0.99
    True
    """

    units: Any = (64, 64)


@parameters
class DenseClassifier(_Dense, NeuralClassifier):
    """ReLU layers over the flattened sequence, for classification.

    Sequences are aligned at their ends, and cropped to the longest seen in `fit`.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 16, random_state=0)
    >>> skts.DenseClassifier(epochs=2).fit(X, y).predict_proba(X).shape
    (30, 3)
    """

    units: Any = (64, 64)
