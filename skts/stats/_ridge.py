"""A linear classifier for many more features than samples, solved in closed form."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# The penalties tried. Features are scaled so that a row has a length of about 1.
_PENALTIES = np.logspace(-4, 1, 11)
# The range of the inverse temperature, which turns scores of about 0 to 1 into logits.
_SHARPNESS = 1, 50
# With one sample a class nothing can be left out, so these middling values are used instead.
_ONE_SHOT_PENALTY, _ONE_SHOT_SHARPNESS = 0.1, 3
# Features are shares from 0 to 1, and one that varies less than this only shows rounding.
_LEAST_SPREAD = 1e-4


def calibrated_ridge(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_folds: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of a softmax layer, from a ridge regression on one-hot `targets`.

    Scores of left-out rows choose the penalty, and the factor that turns scores into logits. Rows
    are left out one by one, or in `n_folds` runs. If most rows are alone in their class, both are
    fixed. `features` are overwritten.

    Notes
    -----
    The regression is solved in its dual form, `c = (K + penalty * I)^-1 y` with `K = X X'`. One
    eigendecomposition of `K` serves every penalty, and row `i`'s leave-one-out error is
    `c[i] / (K + penalty * I)^-1[i, i]` (Rifkin and Lippert, 2007, "Notes on regularized least
    squares"). The factor is that of temperature scaling (Guo and others, 2017, "On calibration of
    modern neural networks").
    """
    weights = np.maximum(weights, 1e-12 * (weights.max() or 1), dtype=np.float64)
    weights /= weights.mean()
    root = np.sqrt(weights)[:, None]
    prior = np.average(targets, axis=0, weights=weights)
    mean = weights.astype(features.dtype) @ features / len(features)
    features -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    varies = spread > _LEAST_SPREAD
    scale = varies / np.where(varies, spread, 1) / np.sqrt(max(varies.sum(), 1))
    features *= scale
    features *= root

    # The added term stands for the intercept, which leaving a row out must change too.
    values, vectors = eigh(features @ features.T + root * root.T, overwrite_a=True, driver="evd")
    inverse = 1 / (np.maximum(values, 0) + _PENALTIES[:, None])
    duals = vectors @ (inverse[:, :, None] * (vectors.T @ (root * (targets - prior))))
    if n_folds is None:
        errors = duals / (inverse @ np.square(vectors, out=vectors).T)[:, :, None]
    else:
        errors = np.empty_like(duals)
        for fold in np.array_split(np.arange(len(targets)), min(n_folds, len(targets))):
            blocks = np.stack([(vectors[fold] * row) @ vectors[fold].T for row in inverse])
            errors[:, fold] = np.linalg.solve(blocks, duals[:, fold])

    # The only row of a class is always wrong when left out, so it says nothing about either choice.
    labels = targets.argmax(axis=1)
    fair = np.bincount(labels)[labels] > 1
    if fair.mean() >= 0.5:
        best = np.square(errors[:, fair]).sum(axis=(1, 2)).argmin()
        factor = _sharpness((targets - errors[best] / root)[fair], targets[fair], weights[fair])
    else:
        best = np.abs(_PENALTIES - _ONE_SHOT_PENALTY).argmin()
        factor = _ONE_SHOT_SHARPNESS * np.log(targets.shape[1])
    kernel = scale[:, None] * (features.T @ duals[best].astype(features.dtype))
    return factor * kernel, factor * (prior - mean @ kernel)


def _sharpness(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The factor of least log loss, allowing that about one more row could have been wrong."""
    smoothing = 1 / (len(targets) + 2)
    softened = weights[:, None] * ((1 - smoothing) * targets + smoothing / targets.shape[1])
    result = minimize_scalar(
        lambda factor: -np.sum(softened * log_softmax(factor * scores, axis=1)), bounds=_SHARPNESS
    )
    return float(result.x)
