"""A predictive distribution from held-out errors, by normalised split conformal prediction.

The quantile at level p for step h is `forecast + scale * spread[h] * Q(p)`, where Q is the quantile
function of the held-out errors, each divided by its own `scale * spread[h]`. The scale may be any
function of the past. See Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-free
predictive inference for regression", on locally weighted conformal inference.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.special import expit, logit

# Errors are capped at this quantile of their sizes wherever a mean is taken of them, so that one
# launch or spike does not decide it. The quantile function itself sees them whole.
_CAP_QUANTILE = 0.99
# Each step's spread starts from a random walk's growth, which counts as this many errors.
_PRIOR_ERRORS = 2
# With this many independent errors, half of their bias and skew is believed.
_HALF_TRUSTED = 20
# The quantile function is kept at this many levels, which is finer than its sampling error.
_N_KNOTS = 101
# The weights that are tried for each local factor. They are multiplied by a little under one, so
# that no scale is zero where a factor is.
_WEIGHTS, _MOST_WEIGHT = (0, 0.25, 0.5, 0.75, 0.9, 1), 0.99


def blend(factors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shrink the factors on the last axis towards one: `1 + sum(weight * (factor - 1))`."""
    return 1 + ((factors - 1) * weights).sum(axis=-1)


def fit_weights(errors: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The weights for `blend` under which `(origins, steps)` errors are likeliest.

    Errors are taken to be Laplace, with the scale `b[h] * blend(factors, weights)`. With each
    step's `b[h]` at its best, the log-likelihood is `-sum(log(blend)) - sum(n[h] * log(b[h]))`.
    """
    sizes, seen = _capped_sizes(errors), ~np.isnan(errors)
    counts = seen.sum(axis=0)

    def cost(weights: np.ndarray) -> float:
        local = blend(factors, weights)
        means = (sizes / local).sum(axis=0, where=seen) / np.maximum(counts, 1)
        return np.log(local).sum(where=seen) + counts @ np.log(np.where(means > 0, means, 1))

    grid = (w for w in product(_WEIGHTS, repeat=factors.shape[-1]) if sum(w) <= 1)
    return min((_MOST_WEIGHT * np.array(weights) for weights in grid), key=cost)


def fit_spread(errors: np.ndarray) -> np.ndarray:
    """The mean size of `(origins, steps)` errors at each step, shrunk to a random walk's growth."""
    totals, counts = np.nansum(_capped_sizes(errors), axis=0), (~np.isnan(errors)).sum(axis=0)
    spread, expected = np.empty(len(totals)), 1.0
    for step, (total, count) in enumerate(zip(totals, counts, strict=True), start=1):
        spread[step - 1] = (total + _PRIOR_ERRORS * expected) / (count + _PRIOR_ERRORS)
        expected = spread[step - 1] * np.sqrt((step + 1) / step)
    return np.maximum(spread, np.finfo(np.float32).tiny)


def fit_quantile_function(
    errors: np.ndarray, n_values: int, n_independent: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of some levels, and the quantiles of `errors` there.

    Errors of `n_values` distinct observations support the levels from `1 / (n + 1)` to
    `n / (n + 1)`. A few errors lean to one side by chance, so the quantiles are shrunk towards
    those of the errors pooled with their negatives.
    """
    errors = errors[~np.isnan(errors)]
    if not len(errors):
        return np.zeros(_N_KNOTS), np.zeros(_N_KNOTS)
    knots = np.linspace(-1, 1, _N_KNOTS) * np.log(max(n_values, 1))
    signed, symmetric = (
        np.quantile(sample, expit(knots), method="weibull")
        for sample in (errors, np.concatenate([errors, -errors]))
    )
    trust = n_independent / (n_independent + _HALF_TRUSTED)
    return knots, trust * signed + (1 - trust) * symmetric


def read_quantiles(
    knots: np.ndarray, values: np.ndarray, levels: np.ndarray, tail_scale: float
) -> np.ndarray:
    """Interpolate a quantile function. Past its knots it has the tails of a logistic law."""
    odds = logit(levels)
    return np.interp(odds, knots, values) + tail_scale * (odds - odds.clip(knots[0], knots[-1]))


def widen(offsets: np.ndarray, n_steps: int, season: int) -> np.ndarray:
    """Continue the distances of quantiles from a forecast, whose second axis is the step.

    Variances add, as in a random walk. With H steps given, step h has
    `d[h]**2 = d[k]**2 + d[H]**2 * (h - k) / H`, where k is the last given step at the same place in
    the season, or H if no whole season is given. Squares keep their signs, and so their order.
    """
    given = offsets.shape[1]
    if n_steps <= given:
        return offsets[:, :n_steps]
    steps, period = np.arange(given + 1, n_steps + 1), season if season <= given else 1
    like = given - (given - steps) % period
    squares = offsets * np.abs(offsets)
    growth = ((steps - like) / given).reshape(-1, *[1] * (offsets.ndim - 2))
    later = squares[:, like - 1] + squares[:, -1:] * growth
    return np.concatenate([offsets, np.sign(later) * np.sqrt(np.abs(later))], axis=1)


def _capped_sizes(errors: np.ndarray) -> np.ndarray:
    sizes = np.abs(errors)
    positive = sizes[sizes > 0]
    return np.minimum(sizes, np.quantile(positive, _CAP_QUANTILE)) if len(positive) else sizes
