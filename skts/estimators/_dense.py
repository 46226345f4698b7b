"""Dense networks."""

from __future__ import annotations

from typing import Any

from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..data._windows import Windows
from ..networks._dense import dense_body

# Below this many rows the default layers overfit, and this much dropout holds them back.
_SMALL_DATA_ROWS, _SMALL_DATA_DROPOUT = 10_000, 0.2


@parameters
class _Dense(NeuralEstimator):
    units: Any = (64, 64)
    dropout: Any = "auto"

    def _fit_encoder(self, windows: Windows, target: Any, reset: bool) -> None:
        if reset:
            left_alone = self.normalize and not (self.epochs or self.max_steps)
            self._regularised = bool(left_alone and len(windows) < _SMALL_DATA_ROWS)
        super()._fit_encoder(windows, target, reset)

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
