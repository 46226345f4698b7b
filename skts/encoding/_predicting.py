"""Predicting with an encoder and a network, whichever library runs that network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._fitting import check_quantiles
from ..data._windows import Windows
from ._bank_ridge import FixedBranchEncoder, in_chunks, reader
from ._chronos import ChronosEncoder
from ._encoders import Encoded, Encoder, RegressionEncoder
from ._reading import ReadsWindows, ScoresObserved, read_labels

Forward = Callable[[np.ndarray, int], np.ndarray]
"""Runs a network on some rows, in batches of the given size."""


class Predicts(ReadsWindows):
    """Encodes `X` a chunk at a time, and runs a network on it."""

    _flat_input = False
    """Whether a user's whole model takes each row as one vector."""
    _output_shape: Any = None
    """The shape of one row's output, for a user's whole model."""
    _encoder: Encoder

    def _forward(self, embedding: bool = False) -> Forward:
        """The network or, for an `embedding`, its part before the output layers."""
        raise NotImplementedError

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        """How many rows of an input of this shape to predict at a time."""
        raise NotImplementedError

    def embed(self, X: Any) -> np.ndarray:
        """The features that the output layer reads, as an array of shape `(samples, features)`.

        `X` is given, and normalised, as for `predict`.
        """
        windows, parts = self._windows(X), []
        forward = self._forward(embedding=True)
        for encoded, n_rows, size in self._chunks(windows):
            features = forward(self._for_model(encoded.x), size).reshape(n_rows, -1)
            if isinstance(self._encoder, FixedBranchEncoder):
                features = np.hstack([features, self._encoder.ridge.bank(encoded.x)])
            parts.append(features)
        return np.concatenate(parts)

    def _windows(self, X: Any) -> Windows:
        check_is_fitted(self)
        windows = self._read(X, reset=False)
        self._encoder.check(windows)
        return windows

    def _chunks(self, windows: Windows) -> Iterator[tuple[Encoded, int, int]]:
        """Encoded chunks, each with its number of rows and the batch size to run it in."""
        chunk = self._chunk_size(windows.shape)
        for start in range(0, len(windows), chunk):
            encoded = self._encoder.encode(windows, slice(start, start + chunk))
            yield encoded, min(chunk, len(windows) - start), max(chunk, len(encoded.x))

    def _outputs(self, windows: Windows) -> Iterator[tuple[np.ndarray, Encoded]]:
        """The network's output and what decodes it, a chunk of rows at a time."""
        forward = self._forward()
        if isinstance(self._encoder, ChronosEncoder):  # It makes batches of like length itself.
            yield from self._encoder.outputs(windows, forward)
            return
        for encoded, _, size in self._chunks(windows):
            output = forward(self._for_model(encoded.x), size)
            yield output if self._output_shape is None else self._from_model(output), encoded

    def _for_model(self, x: np.ndarray) -> np.ndarray:
        """A user's whole model may take each row's steps and channels as one vector."""
        return x.reshape(len(x), -1) if self._flat_input else x

    def _from_model(self, output: np.ndarray) -> np.ndarray:
        """The output of a user's whole model, as the encoder takes it."""
        return output.reshape(len(output), -1)


class PredictsNumbers(ScoresObserved, Predicts):
    """The predictions of a regressor."""

    _encoder: RegressionEncoder
    _y_shape: tuple[int, ...]

    @property
    def _stated_quantiles(self) -> Any:
        """The `quantiles` that the model was built with."""
        raise NotImplementedError

    @property
    def quantiles_(self) -> tuple | None:
        """The levels that the network has learned; None if it gives only a point."""
        quantiles = self._encoder.quantiles
        return quantiles.levels if quantiles else None

    def predict(self, X: Any) -> np.ndarray:
        """Predict, in the units and shape of the `y` given to `fit`."""
        chunks = self._outputs(self._windows(X))
        return self._shaped([self._encoder.decode(*chunk) for chunk in chunks])

    def predict_quantiles(self, X: Any, quantiles: Any = None) -> np.ndarray:
        """Predict quantiles, in `y`'s units.

        Parameters
        ----------
        X : windows, array or list of arrays
        quantiles : tuple of float, optional
            By default the levels given to the constructor. Others are interpolated.

        Returns
        -------
        ndarray
            Of `predict`'s shape, with one more axis for the levels in rising order. The quantiles
            never cross.
        """
        return self._predict_with_quantiles(X, quantiles)[1]

    def _predict_with_quantiles(self, X: Any, quantiles: Any) -> tuple[np.ndarray, np.ndarray]:
        """The results of `predict` and of `predict_quantiles`, from one pass."""
        check_is_fitted(self)
        if self.quantiles_ is None:
            raise ValueError(f"{type(self).__name__} learned no quantiles. Fit it with quantiles=.")
        given = self._stated_quantiles if quantiles is None else quantiles
        levels = np.array(self.quantiles_ if given is None else check_quantiles(given))
        points, spreads = [], []
        for chunk in self._outputs(self._windows(X)):
            points.append(self._encoder.decode(*chunk))
            spreads.append(self._encoder.decode_quantiles(*chunk, levels))
        point = self._shaped(points)
        return point, np.concatenate(spreads).reshape(*point.shape, -1)

    def _shaped(self, parts: list[np.ndarray]) -> np.ndarray:
        y = np.concatenate(parts)
        return y.reshape(-1, *self._y_shape) if y.ndim == 2 else y


class PredictsClasses(Predicts):
    """The predictions of a classifier."""

    _whole_sequences = True
    classes_: np.ndarray

    @property
    def _gives_logits(self) -> bool:
        """Whether a user's whole model leaves its last activation to the loss."""
        raise NotImplementedError

    @property
    def _has_one_output(self) -> bool:
        return self._output_shape == (1,)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        windows, encoder = self._windows(X), self._encoder
        if not isinstance(encoder, FixedBranchEncoder):
            proba = np.concatenate([encoder.decode(*chunk) for chunk in self._outputs(windows)])
            return proba / proba.sum(axis=1, keepdims=True)
        fixed = in_chunks(encoder.fixed, reader(encoder.inputs, windows), np.arange(len(windows)))
        if not encoder.learned_share:
            return fixed
        return encoder.vote(np.concatenate([out for out, _ in self._outputs(windows)]), fixed)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that are classified correctly."""
        return float(accuracy_score(read_labels(y), self.predict(X), sample_weight=sample_weight))

    def _from_model(self, output: np.ndarray) -> np.ndarray:
        if self._gives_logits:
            output = expit(output) if self._has_one_output else softmax(output, axis=1)
        return np.hstack([1 - output, output]) if self._has_one_output else output
