"""A ridge regression on a filter bank's features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._saving import Saved
from ..data._windows import Windows
from ..stats._calibration import Calibration
from ..stats._filter_bank import FilterBank
from ..stats._ridge import Fold, solve_ridge
from ._encoders import Encoded, Encoder
from ._labels import Labelled
from ._scaling import InputScaler

Reader = Callable[[np.ndarray], np.ndarray]
"""Gives the scaled sequences of some rows, as `(rows, steps, channels)`."""

RIDGE_ROWS = 10_000
"""The most rows that are used, since a solution costs their cube."""
# Sliding windows are near copies of their neighbours, so they are left out in this many folds.
_SLIDING_FOLDS = 10
# Shapelets and thresholds come from a sample of this many steps, but of at least this many rows.
_SAMPLE_STEPS, _FEWEST_SAMPLED = 1 << 16, 32
# Features are made for this many input values at a time, but for at most this many rows.
_CHUNK_VALUES, _MOST_CHUNK_ROWS = 1 << 20, 1024


def in_chunks(function: Reader, read: Reader, rows: np.ndarray) -> np.ndarray:
    """`function(read(rows))`, without holding all of its input or its workings at once."""
    step = int(np.clip(_CHUNK_VALUES // read(rows[:1]).size, 1, _MOST_CHUNK_ROWS))
    for start in range(0, len(rows), step):
        part = function(read(rows[start : start + step]))
        if not start:
            out = np.empty((len(rows), *part.shape[1:]), part.dtype)
        out[start : start + step] = part
    return out


def sample(read: Reader, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """A few random rows, from which to choose features."""
    rows = rng.permutation(n_rows)
    return read(rows[: max(_SAMPLE_STEPS // read(rows[:1]).shape[1], _FEWEST_SAMPLED)])


@dataclass(frozen=True)
class BankRidge(Saved, saved_as="filter bank ridge"):
    """A linear model of a filter bank's features."""

    bank: FilterBank
    kernel: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(
        cls, bank: FilterBank, read: Reader, data: Labelled, rng: np.random.Generator
    ) -> tuple[BankRidge, np.ndarray]:
        """The model, and each row's prediction when it was left out, or NaN."""
        _, overlaps, y, targets, weights, judged = data
        rows = np.sort(overlaps.thinned(RIDGE_ROWS, rng))

        def folds_of(some: np.ndarray) -> list[Fold]:
            return overlaps[rows[some]].folds(_SLIDING_FOLDS, y[rows[some]], rng)

        left_out = np.full(targets.shape, np.nan)
        labelled = targets[rows], weights[rows], judged[rows]
        kernel, bias, left_out[rows] = solve_ridge(
            in_chunks(bank, read, rows), *labelled, folds_of if overlaps.sliding else None
        )
        return cls(bank, kernel, bias), left_out

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # In float32, rounding would depend on the other rows.
        return self.bank(x).astype(np.float64) @ self.kernel + self.bias


@dataclass
class FixedBranchEncoder(Encoder, saved_as="fixed branch encoder"):
    """Lets a ridge classifier on a filter bank vote with a network."""

    ridge: BankRidge = field(kw_only=True)
    calibration: Calibration = field(kw_only=True)
    learned_share: float = field(default=0.0, kw_only=True)
    """The network's share of the vote."""

    @classmethod
    def fit(
        cls, inputs: InputScaler, data: Labelled, n_features: int, rng: np.random.Generator
    ) -> FixedBranchEncoder:
        """Solve and calibrate the ridge classifier, which so far has all of the vote."""
        read = reader(inputs, data.windows)
        bank = FilterBank.draw(sample(read, len(data.y), rng), n_features, rng)
        ridge, scores = BankRidge.fit(bank, read, data, rng)
        calibration = Calibration.fit(scores, data.targets, data.weights)
        return cls(inputs, ridge=ridge, calibration=calibration)

    def fixed(self, x: np.ndarray) -> np.ndarray:
        """The ridge classifier's probabilities."""
        return self.calibration(self.ridge(x))

    def vote(self, learned: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """The probabilities of both branches together."""
        learned = learned / learned.sum(axis=1, keepdims=True, dtype=np.float64)
        return self.learned_share * learned + (1 - self.learned_share) * fixed

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        return self.vote(output, self.fixed(encoded.x))


def reader(inputs: InputScaler, windows: Windows) -> Reader:
    """What reads rows of `windows` through the scaler `inputs`."""
    return lambda rows: inputs(windows, rows).x
