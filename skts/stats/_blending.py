"""Combining several forecasts of the same values in fixed weights."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

# The weights change little after this many rounds.
_ROUNDS = 6
# Errors smaller than this, in units of an ordinary one, are weighted as in least squares.
_SMALL_ERROR = 0.2
# The prior that no forecast has any weight counts as this many independent errors.
_PRIOR_ERRORS = 5
# Two forecasts may each correct a different fault in full, but more is a fit to a few wild errors.
_MOST_WEIGHT = 2


def blend_weights(
    departures: np.ndarray, errors: np.ndarray, n_effective: float, squared: bool = False
) -> np.ndarray:
    """The weights, none negative, in which other forecasts best correct a first one.

    `errors` are those of the first forecast, and are worth `n_effective` independent ones.
    `departures` has each other forecast's distance from it, along the last axis.

    Notes
    -----
    This is stacking with weights that are not negative (Breiman, 1996, "Stacked regressions"),
    with a ridge penalty. Unless errors are `squared`, their absolute size is minimised by
    iteratively reweighted least squares.
    """
    seen = ~np.isnan(errors)
    x, y = departures[seen].astype(np.float64), errors[seen]
    weights = np.zeros(x.shape[1])
    for _ in range(1 if squared else _ROUNDS):
        weighted = x if squared else x / np.maximum(np.abs(y - x @ weights), _SMALL_ERROR)[:, None]
        gram = weighted.T @ x
        gram += np.diag(_PRIOR_ERRORS * len(y) / n_effective + 1e-6 * np.diag(gram))
        root = np.linalg.cholesky(gram)
        weights = nnls(root.T, np.linalg.solve(root, weighted.T @ y))[0]
    return weights / max(1, weights.sum() / _MOST_WEIGHT)
