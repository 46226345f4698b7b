"""The members of the default ensembles. Each also predicts its training rows out of sample."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import check_weights
from ..data._windows import Windows
from ..encoding._bank_ridge import BankRidge, reader
from ..encoding._labels import Labelled
from ..encoding._seeds import seed_from
from ..stats._calibration import Calibration, sharpened
from ._base import SequenceEstimator

# A network is scored on one of this many folds.
_NETWORK_FOLDS = 10


class Member(SequenceEstimator):
    """A classifier if it `classifies`, and otherwise a regressor.

    `left_out_` has, for each training row, the prediction of a model that saw no step of it, or
    NaN. For a classifier those are probabilities, which they also calibrate.
    """

    classifies: bool
    random_state: Any

    def _fit(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        """Learn, and give the scores of left-out rows."""
        raise NotImplementedError

    def _scores(self, windows: Windows) -> np.ndarray:
        """A column for each column of the targets."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from sequences, and score them out of sample."""
        windows, y = self._read(X, reset=True), np.asarray(y)
        weights = check_weights(sample_weight, len(windows))
        if self.classifies:
            self.classes_, y = np.unique(y, return_inverse=True)
        else:
            # Trees take a tiny variance for none, and the ridge works in float32.
            self._level, self._unit = y[weights > 0].mean(), y[weights > 0].std() or 1.0
            y = (y - self._level) / self._unit
        data = Labelled.of(windows, y, weights, len(self.classes_) if self.classifies else None)
        self._width = data.targets.shape[1]
        scores = self._fit(data, np.random.default_rng(seed_from(self.random_state)))
        scores[~data.judged] = np.nan
        if self.classifies:
            self._calibration = Calibration.fit(scores, data.targets, data.weights)
        self.left_out_ = np.full((len(y), self._width), np.nan)
        self.left_out_[weights > 0] = self._decode(scores)
        return self

    def _decode(self, scores: np.ndarray) -> np.ndarray:
        return self._calibration(scores) if self.classifies else self._level + self._unit * scores

    def _sharpen(self, power: float) -> None:
        """Raise the probabilities to this power, and scale them back to a sum of 1."""
        self._calibration = self._calibration.times(power)
        self.left_out_ = sharpened(self.left_out_, power)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class."""
        check_is_fitted(self)
        return self._decode(self._scores(self._read(X, reset=False)))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or the number."""
        check_is_fitted(self)
        if self.classifies:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._decode(self._scores(self._read(X, reset=False)))[:, 0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classifies:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class RidgeMember(Member, saved_as="ridge member"):
    """A ridge regression on `features`, a `FilterBankFeatures`."""

    def __init__(self, features: Any, classifies: bool, random_state: Any = None):
        self.features = features
        self.classifies = classifies
        self.random_state = random_state

    def _fit(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        self.features_ = features = clone(self.features).fit(data.windows)
        read = reader(features._inputs, features._read(data.windows, reset=False))
        self._ridge, scores = BankRidge.fit(features._features, read, data, rng)
        # One wild value in a sequence would carry a linear model anywhere. So a number may leave
        # the range of those in training only by that range again.
        room = np.inf if self.classifies else np.ptp(data.y)
        self._limits = data.y.min() - room, data.y.max() + room
        return scores.clip(*self._limits)

    def _scores(self, windows: Windows) -> np.ndarray:
        return self.features_._apply(self._ridge, windows).clip(*self._limits)


class NetworkMember(Member, saved_as="network member"):
    """A `network` that is trained on all but one fold, and scored on that."""

    def __init__(self, network: Any, classifies: bool, random_state: Any = None):
        self.network = network
        self.classifies = classifies
        self.random_state = random_state

    def _fit(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        scored, omitted = data.overlaps.folds(_NETWORK_FOLDS, data.y, rng)[0]
        weights = data.weights / data.weights.mean()
        weights[omitted] = 0
        self.network_ = clone(self.network).fit(data.windows, data.y, sample_weight=weights)
        scores = np.full(data.targets.shape, np.nan)
        scores[scored] = self._scores(data.windows[scored])
        return scores

    def _scores(self, windows: Windows) -> np.ndarray:
        if not self.classifies:
            return self.network_.predict(windows)[:, None]
        scores = np.zeros((len(windows), self._width))
        scores[:, self.network_.classes_] = self.network_.predict_proba(windows)
        return np.log(np.maximum(scores, np.finfo(np.float32).eps))
