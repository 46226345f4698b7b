"""The base of the neural classifiers."""

from __future__ import annotations

from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags, Tags

from .._fitting import atomic
from ..data._windows import Windows
from ..encoding._encoders import Batch, Encoder
from ..encoding._labels import Labelled, find_classes, weigh_classes
from ..encoding._overlap import Overlaps
from ..encoding._predicting import PredictsClasses
from ..encoding._reading import read_labels, require_aligned, require_target
from ..encoding._sampling import Split, stratified_rows
from ..encoding._scaling import InputScaler
from ..networks._heads import ClassHead, Head, OwnHead
from ..networks._losses import loss_name
from ..networks._patches import Jitter
from ._bridge import KerasClassifier
from ._estimator import NeuralEstimator, Task
from ._parameters import parameters


@parameters
class NeuralClassifier(NeuralEstimator, PredictsClasses, KerasClassifier):
    """The base of a classifier: it adds a softmax head, and the coding of labels.

    Parameters
    ----------
    {shared}
    """

    _parameter_doc = """\
class_weight : dict, "balanced" or None
        Multiplies the loss of each class. "balanced" gives each class the same total weight,
        counting `sample_weight`."""
    _least_validation_rows = 50
    _declared_classes = None

    loss: Any = "categorical_crossentropy"
    normalize: str | None = "global"
    class_weight: Any = None

    @atomic
    def partial_fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        validation_data: Any = None,
    ) -> Self:
        """Train for one more pass. Name all `classes` in the first call, if it lacks some."""
        if classes is not None:
            classes = np.unique(read_labels(classes))
            if self.initialized_ and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes were {self.classes_} in the first call; got {classes}.")
        self._declared_classes = classes
        super().partial_fit(X, y, sample_weight, validation_data)
        del self._declared_classes
        return self

    def _jittered(self, x: Any, limit: int) -> Any:
        """Shift sequences in training. Sliding windows come in every shift, and need their end."""
        return x if self._sliding else Jitter(limit)(x)

    def _head(self) -> Head:
        return ClassHead(self.n_classes_)

    def _read_target(self, windows: Windows, y: Any, reset: bool) -> np.ndarray:
        """The number of each row's class."""
        require_target(self, y)
        labels = read_labels(y)
        require_aligned(windows, y, len(labels))
        if reset:
            declared = self._declared_classes
            self.classes_ = find_classes(labels if declared is None else declared)
            self.n_classes_ = len(self.classes_)
        codes = pd.Index(self.classes_).get_indexer(labels)
        if codes.min() < 0:
            raise ValueError(
                f"y has the label {labels[codes.argmin()]}, which is not among {self.classes_}. "
                "Name all classes in the first call of partial_fit."
            )
        return codes

    def _fit_encoder(self, windows: Windows, target: np.ndarray, reset: bool) -> None:
        if reset:
            self._sliding = bool(windows.stamps)
            self._encoder = Encoder(
                InputScaler.fit(
                    windows, self.normalize, slice(None), self._masks_padding, on_mean=True
                )
            )

    def _task(self, windows: Windows, target: np.ndarray) -> Task:
        codes, encoder, classes = target, self._encoder, np.arange(self.n_classes_)
        # A sparse loss, or one output for two classes, takes the number of the class.
        by_number = "sparse" in loss_name(self.model_.loss).lower() or self._has_one_output

        def prepare(rows: np.ndarray) -> Batch:
            code = codes[rows, None]
            targets = (code if by_number else code == classes).astype(np.float32)
            return self._for_model(encoder.encode(windows, rows).x), targets, np.ones(len(rows))

        def hold_out(rows: np.ndarray) -> Split:
            overlaps, options = Overlaps.of(windows), (self.validation_fraction, self._seed, rows)
            if not overlaps.sliding:
                return stratified_rows(codes, *options)
            kept, held = overlaps.hold_out(*options)
            # A class that lies only in the held-out stretches must still be learned.
            lost = rows[~np.isin(codes[rows], codes[kept])]
            return np.union1d(kept, lost), np.setdiff1d(held, overlaps.touching(lost))

        rows, sliding = np.arange(len(codes)), bool(windows.stamps)
        return Task(prepare, rows, hold_out, source=(windows, codes), is_outcome=sliding)

    def _labelled(self, task: Task) -> Labelled:
        """The task's rows, as what is solved or calibrated outside the training loop takes them."""
        windows, codes = task.source
        weights = np.ones(len(codes)) if task.weights is None else task.weights
        return Labelled.of(windows, codes, weights, self.n_classes_)

    def _row_weights(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weigh_classes(self.class_weight, self.classes_, target, weights)

    def _own_head(self) -> Head:
        return OwnHead(masks_nan=False)

    def _get_metadata(self) -> dict[str, Any]:
        kind = "binary" if self.n_classes_ == 2 else "multiclass"
        return super()._get_metadata() | {"n_outputs_": 1, "target_type_": kind}

    def _check_whole_model(self) -> None:
        name = loss_name(self.model_.loss)
        binary = self.n_classes_ == 2 and self._has_one_output and "categorical" not in name
        if not binary and self._output_shape != (self.n_classes_,):
            raise ValueError(
                f"model must give one output for each of the {self.n_classes_} classes or, for two "
                f'classes under loss="binary_crossentropy", one. It gives {self._output_shape} '
                f"under {name}."
            )

    @property
    def _gives_logits(self) -> bool:
        loss = self.model_.loss
        return isinstance(loss, keras.losses.Loss) and bool(loss.get_config().get("from_logits"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
