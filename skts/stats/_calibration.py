"""Turning a classifier's scores into probabilities, by those of rows that it did not see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from .._saving import Saved

# The range of the factor on scores. Above zero, even a useless model's scores keep their order.
_SHARPNESS = 0.01, 50
# With no row to judge by, scores from 0 to 1 are taken times this, and the log of the classes.
_UNJUDGED_SHARPNESS = 3
# The range of the power by which the members of a vote are sharpened.
_POWERS = 1, 2
_TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Calibration(Saved, saved_as="calibration"):
    """The logits of the classes are `sharpness * scores + offsets`.

    Notes
    -----
    This is temperature scaling (Guo and others, 2017, "On calibration of modern neural networks").
    The offsets are a fitted share of the log of each class's frequency, so that scores which tell
    nothing give those frequencies.
    """

    sharpness: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Calibration:
        """Minimise the log loss on one-hot `targets`. Rows whose `scores` are NaN do not count."""
        n_classes, seen = targets.shape[1], ~np.isnan(scores[:, 0])
        frequencies = np.average(targets, axis=0, weights=weights)
        # A class that no row has must never be predicted.
        absent = np.where(frequencies > 0, 0, np.log(_TINY))
        if not seen.any():
            return cls(_UNJUDGED_SHARPNESS * np.log(n_classes), absent)
        present = frequencies > 0
        log_prior = np.log(np.where(present, frequencies, 1))
        soft = _softened(targets[seen], weights[seen])
        shares = weights[seen, None] / weights[seen].sum()
        terms = np.stack(np.broadcast_arrays(scores[seen], log_prior), axis=2)

        def loss_and_slope(factors: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(terms @ factors + absent, axis=1)
            slope = np.einsum("rc,rcf->f", shares * (np.exp(logs) - soft), terms)
            return -np.sum(shares * soft * logs), slope

        sharpness, share = minimize(loss_and_slope, [1, 0], jac=True, bounds=[_SHARPNESS, (0, 1)]).x
        return cls(float(sharpness), share * log_prior + absent)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * scores + self.offsets, axis=1)

    def times(self, factor: float) -> Calibration:
        """This calibration with its logits multiplied by `factor`."""
        return Calibration(factor * self.sharpness, factor * self.offsets)


def sharpened(probabilities: np.ndarray, power: float) -> np.ndarray:
    """The probabilities along the second axis, with their logits multiplied by `power`."""
    raised = probabilities**power
    return raised / raised.sum(axis=1, keepdims=True)


def power_for_vote(
    members: np.ndarray, shares: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> float:
    """By what power to sharpen each of the `members`, `(rows, classes, members)`, of a vote.

    A mean of calibrated probabilities is too timid (Ranjan and Gneiting, 2010, "Combining
    probability forecasts").
    """
    soft = weights[:, None] * _softened(targets, weights)

    def loss(power: float) -> float:
        return -np.sum(soft * np.log(sharpened(members, power) @ shares + _TINY))

    return float(minimize_scalar(loss, bounds=_POWERS).x)


def _softened(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One-hot targets that allow that about one more row could have been wrong."""
    doubt = 1 / (len(targets) + 2)
    return (1 - doubt) * targets + doubt * np.average(targets, axis=0, weights=weights)
