"""A linear classifier for many more features than samples, solved in closed form."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

_PENALTIES = np.logspace(-4, 1, 11)
_SHARPNESS = 1, 50
_ONE_SHOT_PENALTY, _ONE_SHOT_SHARPNESS = 0.1, 3


def calibrated_ridge(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_folds: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of a softmax layer, from a ridge regression on one-hot `targets`.

    Scores of left-out rows choose the penalty, and the factor that turns scores into logits. Rows
    are left out one by one, or in `n_folds` runs. If most rows are alone in their class, both are
    fixed. `features` are overwritten.
    """
    weights = np.maximum(weights, 1e-12 * (weights.max() or 1), dtype=np.float64)
    weights /= weights.mean()
    root = np.sqrt(weights)[:, None]
    prior = np.average(targets, axis=0, weights=weights)
    mean = weights.astype(features.dtype) @ features / len(features)
    features -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    varies = spread > 1e-4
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
    doubt = 1 / (len(targets) + 2)
    softened = weights[:, None] * ((1 - doubt) * targets + doubt / targets.shape[1])
    result = minimize_scalar(
        lambda factor: -np.sum(softened * log_softmax(factor * scores, axis=1)), bounds=_SHARPNESS
    )
    return float(result.x)
