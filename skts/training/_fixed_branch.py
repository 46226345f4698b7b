"""Setting a classifier's untrained branch: a filter bank under a ridge regression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from ..stats._ridge import calibrated_ridge
from ._batches import Examples
from ._network import Network
from ._predictor import Predictor

# A solution costs the cube of its rows, so those of a few random blocks are averaged.
_RIDGE_ROWS, _MOST_RIDGES = 4096, 4
# Sliding windows are near copies of their neighbours, so they are left out in this many runs.
_SLIDING_FOLDS = 16
# The filters' thresholds are drawn from the responses of this many samples.
_THRESHOLD_ROWS = 64
# The learned branch's share of the vote grows with the samples, to a half at this many.
_ROWS_FOR_EQUAL_VOTE = 3000
# With fewer steps than this in all, the filters run in less time than XLA takes to compile them.
_FEWEST_XLA_STEPS = 2000


def solve_fixed_branch(
    network: Network, examples: Examples, seed: int, sliding: bool, chunk_size: Callable
) -> None:
    """Set the filters, the ridge layer and the vote of a network with a `RidgeVoteHead`."""
    head: Any = network.head
    rng = np.random.default_rng(seed)
    sample = examples.prepare(rng.permutation(examples.rows)[:_THRESHOLD_ROWS])[0]
    head.bank.adapt(sample, rng)
    model, size = keras.Model(network.model.input, head.bank.output), sample.shape[1]
    small = len(examples) * size < _FEWEST_XLA_STEPS
    forward = Predictor(model, "plain graph" if small else "xla").bind()

    def solve(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, labels, weights = np.empty((len(rows), model.output_shape[1]), "f4"), [], []
        chunk = chunk_size((len(rows), size))
        for start in range(0, len(rows), chunk):
            x, label, weight = examples.prepare(rows[start : start + chunk])
            features[start : start + chunk] = forward(x, chunk)
            labels.append(label)
            weights.append(weight)
        targets = np.concatenate(labels)
        if targets.shape[1] == 1:  # A sparse loss takes the number of the class.
            targets = targets == np.arange(head.n_classes)
        n_folds = _SLIDING_FOLDS if sliding else None
        return calibrated_ridge(features, targets, np.concatenate(weights), n_folds)

    rows = rng.permutation(examples.rows)[: _MOST_RIDGES * _RIDGE_ROWS]
    blocks = np.array_split(rows, -(-len(rows) // _RIDGE_ROWS))
    solutions = zip(*(solve(np.sort(block)) for block in blocks), strict=True)
    head.ridge.set_weights([np.mean(part, axis=0) for part in solutions])
    share = min(len(examples) / _ROWS_FOR_EQUAL_VOTE, 1) / 2
    head.vote.set_shares([share, 1 - share])
