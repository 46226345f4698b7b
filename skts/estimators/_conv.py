"""Convolutional networks."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

from .._fitting import check_count
from ..networks._conv import conv_body
from ..networks._filter_bank import FilterBank
from ..networks._vote import set_shares, vote
from ..stats._ridge import calibrated_ridge
from ..training import MEMBERS, Examples, Predictor, fingerprint
from ._base import NeuralEstimator, Task
from ._classifier import NeuralClassifier
from ._parameters import layer_sizes, parameters
from ._regressor import NeuralRegressor

_RIDGE_ROWS, _MOST_RIDGES = 4096, 4
_SLIDING_FOLDS = 16
_THRESHOLD_ROWS = 64
_ROWS_FOR_EQUAL_VOTE = 3000


@parameters
class _Conv(NeuralEstimator):
    _masks_padding = True
    _chunk_steps = 16384

    units: Any = (32, 32, 48, 48)

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        return int(np.clip(self._chunk_steps // shape[1], 1, self._chunk_steps // 64))

    def _body(self, x: Any) -> Any:
        return conv_body(x, layer_sizes("units", self.units, least=1), float(self.dropout))


@parameters
class ConvRegressor(_Conv, NeuralRegressor):
    """Strided causal convolutions beside a linear path, for regression.

    `units` is the number of filters in each layer; each layer halves the length. Sequences are
    aligned at their ends, and cropped to the longest seen in `fit`.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = skts.make_xy(skts.to_panel(np.sin(np.arange(400) / 3)))
    >>> pipe = make_pipeline(skts.Windower(12), skts.ConvRegressor(random_state=0))
    >>> pipe.fit(X, y).score(X, y) > 0.99
    True
    """

    units: Any = (32, 32, 32)

    def _default_batch_size(self, n_rows: int) -> int:
        return min(super()._default_batch_size(n_rows), 64)


@parameters
class ConvClassifier(_Conv, NeuralClassifier):
    """Fixed and learned convolutions in one model: the first classifier to try.

    One branch is a bank of fixed dilated filters under a ridge classifier, which `fit` solves
    in closed form on up to 16,384 samples. The other is a stack of learned convolutions, with
    `units` filters in each layer, to which the training parameters apply. Their probabilities are
    averaged, with the learned branch's share growing with the samples, up to a half at 3,000.

    Each `fit` solves the fixed branch anew, even with `warm_start`. `partial_fit` trains the
    learned branch alone, and a model that `fit` never saw has no other.

    Parameters
    ----------
    fixed_features : int
        About how many features the fixed filters give. 0 leaves only the learned branch.
    {shared}

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(90, 32, random_state=0)
    >>> skts.ConvClassifier(random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    _any_length = True
    _chunk_steps = 4096

    fixed_features: int = 16000
    early_stopping: bool | str = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("fixed_features", self.fixed_features, also=[0])

    def _default_batch_size(self, n_rows: int) -> int:
        return int(np.clip(2 ** round(np.log2(16384 / self._size)), 8, 64 if n_rows > 2048 else 32))

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        return int(np.clip(30 * n_rows / batch_size, 100 if self.fixed_features else 500, 4000))

    def _keras_build_fn(self) -> keras.Model:
        inputs, n = keras.Input((None, self._n_channels)), self.n_classes_
        learned = self._head(self._body(self._jittered(inputs, min(1 + self._size // 32, 16))))
        if not self.fixed_features:
            return keras.Model(inputs, learned)
        features = FilterBank(int(self.fixed_features), name="filter_bank")(inputs)
        ridge = keras.layers.Dense(
            n, "softmax", kernel_initializer="zeros", trainable=False, name="ridge"
        )
        # Training stops at the layer of this name, so it never runs the filter bank.
        learned = keras.layers.Reshape((1, n), name=MEMBERS)(learned)
        both = keras.ops.stack([learned[:, 0], ridge(features)], axis=1)
        return keras.Model(inputs, vote(both, [1.0, 0.0]))

    def _train(self, task: Task, one_pass: bool) -> None:
        before = self.model_.get_weights()
        try:
            super()._train(task, one_pass)
        except BaseException:
            self.model_.set_weights(before)  # `_adapt` changed them before training failed.
            raise

    def _adapt(self, training: Examples) -> None:
        if not self.fixed_features:
            return
        rng = np.random.default_rng(self._seed)
        bank = self.model_.get_layer("filter_bank")
        bank.adapt(training.prepare(rng.permutation(training.rows)[:_THRESHOLD_ROWS])[0], rng)
        model = keras.Model(self.model_.input, bank.output)
        forward = Predictor.shared(fingerprint(model), model, jit=True).bind(model)

        def solve(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            features, labels, weights = np.empty((len(rows), model.output_shape[1]), "f4"), [], []
            chunk = self._chunk_size((len(rows), self._size))
            for start in range(0, len(rows), chunk):
                x, label, weight = training.prepare(rows[start : start + chunk])
                features[start : start + chunk] = forward(x, chunk)
                labels.append(label)
                weights.append(weight)
            targets = np.concatenate(labels)
            if targets.shape[1] == 1:
                targets = targets == np.arange(self.n_classes_)
            n_folds = _SLIDING_FOLDS if self._sliding else None  # Neighbours are near copies.
            return calibrated_ridge(features, targets, np.concatenate(weights), n_folds)

        # A solution costs the cube of its rows, so those of a few random blocks are averaged.
        rows = rng.permutation(training.rows)[: _MOST_RIDGES * _RIDGE_ROWS]
        blocks = np.array_split(rows, -(-len(rows) // _RIDGE_ROWS))
        solutions = zip(*(solve(np.sort(block)) for block in blocks), strict=True)
        self.model_.get_layer("ridge").set_weights([np.mean(part, axis=0) for part in solutions])
        share = min(len(training) / _ROWS_FOR_EQUAL_VOTE, 1) / 2
        set_shares(self.model_, [share, 1 - share])
