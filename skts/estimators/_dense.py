"""Dense networks."""

from __future__ import annotations

from typing import Any

from ..data._windows import Windows
from ..networks._dense import dense_body
from ._base import NeuralEstimator, Task
from ._classifier import NeuralClassifier
from ._parameters import layer_sizes, parameters
from ._regressor import NeuralRegressor

_SMALL_DATA_ROWS = 10_000
_SMALL_DATA_DROPOUT = 0.2


@parameters
class _Dense(NeuralEstimator):
    units: Any = (64, 64)
    dropout: Any = "auto"

    def _task(self, windows: Windows, y: Any, reset: bool) -> Task:
        if reset:
            left_alone = self.normalize and not (self.epochs or self.max_steps)
            self._regularised = bool(left_alone and len(windows) < _SMALL_DATA_ROWS)
        return super()._task(windows, y, reset)

    def _check_dropout(self) -> None:
        if self.dropout != "auto":
            super()._check_dropout()

    def _body(self, x: Any) -> Any:
        rate = _SMALL_DATA_DROPOUT * self._regularised if self.dropout == "auto" else self.dropout
        return dense_body(x, layer_sizes("units", self.units), float(rate))


@parameters
class DenseRegressor(_Dense, NeuralRegressor):
    """ReLU layers over the flattened window, for regression.

    `dropout="auto"` is 0.2 below 10,000 rows, and 0 if `epochs`, `max_steps` or `normalize=None`
    is given.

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

    _spread_by_steps = True


@parameters
class DenseClassifier(_Dense, NeuralClassifier):
    """ReLU layers over the flattened sequence, for classification.

    Sequences are aligned at their ends, and cropped to the longest seen in `fit`.

    `dropout="auto"` is 0.2 below 10,000 rows, and 0 if `epochs`, `max_steps` or `normalize=None`
    is given.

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
