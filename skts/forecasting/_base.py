"""What every forecaster is to scikit-learn: a regressor on future rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._saving import Saved
from ..data._columns import numbers_of
from ..metrics import skip_missing
from ._history import as_panel


class BaseForecaster(Saved, RegressorMixin, BaseEstimator):
    """A regressor that is fitted on a panel, and predicts its `targets_` at later rows."""

    targets_: list

    def predict(self, X: Any) -> np.ndarray:
        """One forecast for each future row of `X`, from its index and `known_future` columns."""
        raise NotImplementedError

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² of the forecasts for `X`'s rows, against `y` or else `X`'s own targets."""
        predicted = self.predict(X)
        actual = numbers_of(as_panel(X, self.targets_)).reshape(predicted.shape) if y is None else y
        return skip_missing(r2_score, actual, predicted, sample_weight=sample_weight)

    def _at(self, forecasts: np.ndarray, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Some of the `(series, steps, targets)` forecasts, in the shape of `y`."""
        return forecasts[series, steps - 1, 0 if len(self.targets_) == 1 else slice(None)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        tags.target_tags.required = False
        return tags
