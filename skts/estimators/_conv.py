"""Convolutional networks."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .._fitting import MAX_UNITS, check_count
from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..base._estimator import Task
from ..encoding._bank_ridge import FixedBranchEncoder
from ..networks._conv import ConvSettings, conv_body
from ..networks._filter_bank import FilterBank
from ..networks._heads import Head, RidgeVoteHead, TwoBranches
from ..training import Examples

# In training, a sequence is shifted by up to a thirty-second of its length, and at most 16 steps.
_STEPS_PER_SHIFT, _LONGEST_SHIFT = 32, 16
# The learned branch's share of the vote grows with the samples, to a half at this many.
_ROWS_FOR_EQUAL_VOTE = 3000
# Below this many samples its share would decide little but ties, so it is not worth training.
_FEWEST_ROWS_TO_LEARN = 1000


@parameters
class _Conv(NeuralEstimator):
    _masks_padding = True
    _settings = ConvSettings()
    _chunk_steps = 16384
    """Rows are predicted in chunks of this many steps, whose activations fit in the cache."""

    units: Any = (32, 32, 48, 48)

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        return int(np.clip(self._chunk_steps // shape[1], 1, self._chunk_steps // 64))

    def _body(self, x: Any) -> Any:
        units = layer_sizes("units", self.units, least=1)
        return conv_body(x, units, float(self.dropout), self._settings)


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
    """Fixed and learned convolutions, which vote.

    One branch is a ridge classifier on the filters of `FilterBankFeatures`, which `fit` solves in
    closed form on up to 10,000 samples. The other, `model_`, is a stack of learned convolutions
    with `units` filters in each layer, to which the training parameters apply. Its share of the
    vote grows with the samples, up to a half at 3,000. Below 1,000 it is not trained and has no
    share, unless `epochs`, `max_steps`, `callbacks`, early stopping or validation data ask for it.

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
    _encoder_parameters = ("normalize", "fixed_features")

    fixed_features: int = 16000
    early_stopping: bool | str = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("fixed_features", self.fixed_features, also=[0], most=MAX_UNITS)

    def _default_batch_size(self, n_rows: int) -> int:
        """About 16,384 steps in all, so that an update costs the same for any length."""
        return int(np.clip(2 ** round(np.log2(16384 / self._size)), 8, 64 if n_rows > 2048 else 32))

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        return int(np.clip(30 * n_rows / batch_size, 100 if self.fixed_features else 500, 4000))

    def _body(self, x: Any) -> Any:
        shift = min(1 + self._size // _STEPS_PER_SHIFT, _LONGEST_SHIFT)
        learned = super()._body(self._jittered(x, shift))
        if not self._has_bank_inside:
            return learned
        assert self._settings.bank is not None
        bank = FilterBank(int(self.fixed_features), asdict(self._settings.bank), name="filter_bank")
        return TwoBranches(learned, bank(x), bank)

    def _head(self) -> Head:
        return RidgeVoteHead(self.n_classes_) if self._has_bank_inside else super()._head()

    @property
    def _has_bank_inside(self) -> bool:
        return bool(self.fixed_features and self._settings.bank)

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        if self.fixed_features and not one_pass:
            rng, inputs = np.random.default_rng(self._seed), self._encoder.inputs
            data, n_features = self._labelled(task), int(self.fixed_features)
            self._encoder = FixedBranchEncoder.fit(inputs, data, n_features, rng)
            if isinstance(head := self._network.head, RidgeVoteHead):
                head.vote.set_shares([1, 0])  # The new fixed branch takes the old one's place.
            if self._is_unplanned and not validation and len(task.rows) < _FEWEST_ROWS_TO_LEARN:
                return
        super()._train(task, validation, one_pass)
        if isinstance(self._encoder, FixedBranchEncoder) and not self._encoder.learned_share:
            share = min(len(task.rows) / _ROWS_FOR_EQUAL_VOTE, 1) / 2
            self._encoder = replace(self._encoder, learned_share=share)
