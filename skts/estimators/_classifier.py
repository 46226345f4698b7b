"""The base of the neural classifiers."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._fitting import atomic, require
from ..data._rows import spans
from ..data._windows import Windows
from ..encoding._reading import require_aligned, require_target
from ..encoding._scaling import InputScaler
from ..networks._patches import Jitter
from ..training import Batch
from ._base import NeuralEstimator, Task
from ._bridge import ClassifierBridge
from ._parameters import parameters


@parameters
class NeuralClassifier(NeuralEstimator, ClassifierBridge):
    """Adds a softmax head, and the coding of labels."""

    _parameter_doc = """\
class_weight : dict, "balanced" or None
        Multiplies the loss of each class."""
    _least_validation_rows = 50
    _declared_classes = None

    loss: Any = "categorical_crossentropy"
    normalize: str | None = "global"
    class_weight: Any = None

    @atomic
    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train for one more pass. Name all `classes` in the first call, if it lacks some."""
        if classes is not None:
            classes = np.unique(_labels(classes))
            if self.initialized_ and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes were {self.classes_} in the first call; got {classes}.")
        self._declared_classes = classes
        super().partial_fit(X, y, sample_weight)
        del self._declared_classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        proba = np.concatenate([output for output, _ in self._predict_raw(X)]).astype(np.float64)
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that are classified correctly."""
        return float(accuracy_score(_labels(y), self.predict(X), sample_weight=sample_weight))

    def _jittered(self, x: Any, limit: int) -> Any:
        """Shift sequences in training. Sliding windows come in every shift, and need their end."""
        return x if self._sliding else Jitter(limit)(x)

    def _head(self, features: Any) -> Any:
        return keras.layers.Dense(len(self.classes_), activation="softmax")(features)

    def _task(self, windows: Windows, y: Any, reset: bool) -> Task:
        require_target(self, y)
        labels = _labels(y)
        require_aligned(windows, y, len(labels))
        if reset:
            self._sliding, declared = bool(windows.stamps), self._declared_classes
            self.classes_ = np.unique(labels) if declared is None else declared
            self.n_classes_ = len(self.classes_)
            if self.n_classes_ < 2:
                raise ValueError(f"y has one class only, {self.classes_[0]}; it needs two or more.")
            self._inputs = InputScaler.fit(
                windows, self.normalize, slice(None), self._masks_padding, on_mean=True
            )
        codes = pd.Index(self.classes_).get_indexer(labels)
        if codes.min() < 0:
            raise ValueError(
                f"y has the label {labels[codes.argmin()]}, which is not among {self.classes_}. "
                "Name all classes in the first call of partial_fit."
            )
        inputs, weights = self._inputs, self._class_weights(codes)
        name = getattr(self.loss, "name", None) or getattr(self.loss, "__name__", self.loss)
        classes = np.arange(self.n_classes_)

        def prepare(rows: np.ndarray) -> Batch:
            code = codes[rows, None]
            target = code if "sparse" in str(name).lower() else code == classes
            return inputs(windows, rows).x, target.astype(np.float32), weights[codes[rows]]

        return Task(prepare, np.arange(len(codes)), partial(self._stratified_rows, codes))

    def _class_weights(self, codes: np.ndarray) -> np.ndarray:
        given = self.class_weight
        if isinstance(given, str) and given == "balanced":
            counts = np.bincount(codes, minlength=self.n_classes_)
            return len(codes) / (np.count_nonzero(counts) * np.maximum(counts, 1))
        require(isinstance(given, dict | None), "class_weight", "a dict, 'balanced' or None", given)
        given, classes = given or {}, self.classes_.tolist()
        # A fold may lack a class, so a key is a mistake only if some class has no weight.
        known = set(given) <= set(classes) or set(classes) <= set(given)
        weights = np.array([given.get(label, 1.0) for label in classes], dtype=float)
        ok = known and np.isfinite(weights).all() and weights.min() >= 0
        require(ok, "class_weight", f"a weight of 0 or more for labels among {classes}", given)
        return weights

    def _stratified_rows(
        self, codes: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hold out the same share of each class, leaving each at least one row to train on."""
        rows = np.random.default_rng(self._seed).permutation(rows)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        counts = np.bincount(codes[rows])
        held = np.clip(np.ceil(self.validation_fraction * counts), 0, np.maximum(counts - 1, 0))
        places = spans(np.cumsum(counts) - counts, held.astype(int))
        return np.sort(np.delete(rows, places)), np.sort(rows[places])


def _labels(y: Any) -> np.ndarray:
    """Labels as a 1-D NumPy array. Missing labels and continuous values are refused."""
    labels = np.asarray(y)
    if pd.isna(labels).any():
        raise ValueError("Input y contains NaN: every sample needs a label.")
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and len(labels) and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return labels
