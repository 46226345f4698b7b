"""Dense networks."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

import numpy as np

from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..base._estimator import Task
from ..base._planning import choose_validation, make_plan
from ..data._windows import Windows
from ..networks._dense import dense_body
from ..stats._calibration import Calibration
from ..training import Examples
from ..training._left_out import left_out_outputs

# Below this many rows the default layers overfit, and this much dropout holds them back.
_SMALL_DATA_ROWS, _SMALL_DATA_DROPOUT = 10_000, 0.2
# A classifier with too few rows to hold any out is calibrated on this many folds.
_CALIBRATION_FOLDS = 5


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

    Sequences are aligned at their ends, and cropped to the longest seen in `fit`. With too few
    samples for early stopping, and no length of training given, its probabilities are calibrated by
    cross-validation.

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

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        """Trained to the end on a few rows, the network is sure of all that it says."""
        left_alone = self._regularised and self._is_unplanned and not (validation or one_pass)
        if not left_alone or choose_validation(self, task, None, one_pass)[1]:
            return super()._train(task, validation, one_pass)
        data, plan = self._labelled(task), make_plan(self, len(task.rows), False, one_pass)
        folds = data.overlaps.folds(_CALIBRATION_FOLDS, data.y, np.random.default_rng(self._seed))
        outputs = left_out_outputs(self._network, plan, Examples(task.prepare, task.rows), folds)
        logits = np.log(np.maximum(outputs, np.finfo(np.float32).tiny))
        logits[~data.judged] = np.nan
        super()._train(task, validation, one_pass)
        if not np.isnan(logits).all():
            sharpness, offsets = astuple(Calibration.fit(logits, data.targets, data.weights))
            head = self.model_.get_layer("skts_head")
            kernel, bias = head.get_weights()
            head.set_weights([sharpness * kernel, sharpness * bias + offsets])
