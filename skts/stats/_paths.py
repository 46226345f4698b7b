"""Quantile functions as tables, from which sample paths are read.

A *normal score* is the standard normal quantile of a probability. A path is a draw of correlated
normal scores, each of which is read off its own step's quantile function. So every step keeps its
forecast distribution, whatever the correlation.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

SCORES = np.linspace(-3, 3, 21)
"""The normal scores at which a quantile function is tabulated. One draw in 370 lies outside."""
LEVELS = ndtr(SCORES)
"""The levels of those scores."""
# The probability that belongs to each score, by the trapezoid rule.
_MASSES = np.exp(-np.square(SCORES) / 2) / np.exp(-np.square(SCORES) / 2).sum()


def moments(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of quantile functions, which lie along the last axis."""
    mean = quantiles @ _MASSES
    return mean, np.sqrt(np.square(quantiles - mean[..., None]) @ _MASSES)


def values_at(quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Read `(..., levels)` quantile functions at `(..., draws)` normal scores."""
    places = (np.clip(scores, SCORES[0], SCORES[-1]) - SCORES[0]) / (SCORES[1] - SCORES[0])
    left = np.minimum(places.astype(np.intp), len(SCORES) - 2)
    slopes = np.take_along_axis(np.diff(quantiles), left, axis=-1)
    return np.take_along_axis(quantiles, left, axis=-1) + (places - left) * slopes


def scores_of(quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The normal score of each actual value; NaN if it is missing or the forecast has no width.

    A value that several quantiles share, as zero does in sparse counts, gets their middle level.
    """
    below, reached = (
        (test(quantiles, actual[..., None])).sum(-1) for test in (np.less, np.less_equal)
    )
    left = np.clip(below - 1, 0, len(SCORES) - 2)[..., None]
    low, high = (np.take_along_axis(quantiles, left + k, axis=-1)[..., 0] for k in (0, 1))
    share = np.clip((actual - low) / np.where(high > low, high - low, np.inf), 0, 1)
    between = SCORES[left[..., 0]] + share * (SCORES[1] - SCORES[0])
    edges = np.concatenate([[0], ndtr((SCORES[1:] + SCORES[:-1]) / 2), [1]])
    scores = np.where(reached > below + 1, ndtri((edges[below] + edges[reached]) / 2), between)
    scores[below == len(SCORES)] = SCORES[-1]
    return np.where((quantiles[..., -1] > quantiles[..., 0]) & ~np.isnan(actual), scores, np.nan)
