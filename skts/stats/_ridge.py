"""Ridge regression for many more features than samples, with predictions for left-out rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

# The penalties tried. Features are scaled so that a row has a length of about 1.
_PENALTIES = np.logspace(-3, 1, 9)
# The penalty is chosen on this many rows, since the best one changes little with their number.
_CHOOSING_ROWS = 2048
# The penalty is at least this share of the Gram matrix's trace, well above float32's rounding.
_LEAST_PENALTY = 1e-6
# This middling penalty serves where no row can be left out to choose one.
_USUAL_PENALTY = 0.1
# Features are of order 1, and one that varies less than this only shows rounding.
_LEAST_SPREAD = 1e-4


class Fold(NamedTuple):
    """Rows that are scored together, and the rows, these among them, that their model omits."""

    scored: np.ndarray
    omitted: np.ndarray


class Ridge(NamedTuple):
    """A linear model, and each row's prediction when it was left out; NaN if it never was."""

    kernel: np.ndarray
    bias: np.ndarray
    left_out: np.ndarray


def solve_ridge(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    judged: np.ndarray,
    folds_of: Callable[[np.ndarray], list[Fold]] | None = None,
) -> Ridge:
    """Regress the columns of `targets` on `features`, which are standardised and overwritten.

    Rows are left out one by one, or in the folds that `folds_of` makes of some rows. The errors of
    those that are `judged` choose the penalty.

    Notes
    -----
    The regression is solved in its dual form, `c = A y` with `A = (X X' + penalty * I)^-1`. The
    errors of a left-out set of rows `S` are then `A[S, S]^-1 c[S]` (Rifkin and Lippert, 2007,
    "Notes on regularized least squares").
    """
    weights = np.maximum(weights, 1e-12 * (weights.max() or 1), dtype=np.float64)
    weights /= weights.mean()
    root = np.sqrt(weights).astype(features.dtype)[:, None]
    prior = np.average(targets, axis=0, weights=weights)
    mean = weights.astype(features.dtype) @ features / len(features)
    features -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    varies = spread > _LEAST_SPREAD
    scale = varies / np.where(varies, spread, 1) / float(np.sqrt(max(varies.sum(), 1)))
    features *= scale
    features *= root

    gram, centred = features @ features.T, (root * (targets - prior)).astype(features.dtype)
    # This term stands for the intercept, which leaving a row out must change too.
    for row, factor in zip(gram, root, strict=True):
        row += factor * root[:, 0]

    rows = np.arange(len(gram))
    few = np.linspace(0, len(rows) - 1, min(len(rows), _CHOOSING_ROWS)).astype(int)
    part, folds = gram[np.ix_(few, few)], folds_of(few) if folds_of else None
    tried = np.array([_solve(part.copy(), centred[few], p, folds)[1] for p in _PENALTIES])
    squares = np.square(tried[:, judged[few]])
    best = _PENALTIES[np.nansum(squares, axis=(1, 2)).argmin()]
    penalty = _USUAL_PENALTY if np.isnan(squares).all() else best

    duals, errors = _solve(gram, centred, penalty, folds_of(rows) if folds_of else None)
    errors[~judged] = np.nan
    kernel = scale[:, None] * (features.T @ duals)
    return Ridge(kernel, prior - mean.astype(np.float64) @ kernel, targets - errors / root)


def _solve(
    gram: np.ndarray, targets: np.ndarray, penalty: float, folds: list[Fold] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients, and the errors of left-out rows. `gram` is overwritten."""
    gram[np.diag_indices(len(gram))] += max(penalty, _LEAST_PENALTY * gram.trace())
    # LAPACK works in place on the transpose. The inverse of the Cholesky factor is a root of A.
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), (gram,))
    factor, failed = factorise(gram.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The features' Gram matrix is not positive definite.")
    root = invert(factor, overwrite_c=True)[0]
    duals = root @ (root.T @ targets)
    if folds is None:
        return duals, duals / np.einsum("ij,ij->i", root, root)[:, None]
    errors = np.full_like(duals, np.nan)
    for scored, omitted in folds:
        part = root[omitted]
        errors[scored] = np.linalg.solve(part @ part.T, duals[omitted])[np.isin(omitted, scored)]
    return duals, errors
