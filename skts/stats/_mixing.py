"""The weights of a mean of forecasts, judged on held-out windows."""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np

from ._quantiles import pinball

# Weights are tried in tenths.
_GRID_STEPS = 10
# One stretch of time counts as this many independent errors, however many series share it. On
# holdouts, which member was better in one stretch said little of the next.
_ERRORS_PER_STRETCH = 30
# Stretches of time that follow each other are alike, so they count as no more than this many.
_MOST_STRETCHES = 10
# Before any data, each weight is known to within about this deviation.
_PRIOR_DEVIATION = 0.22


def posterior_weights(
    errors: np.ndarray,
    levels: tuple,
    leads: np.ndarray,
    row_weights: np.ndarray,
    prior: np.ndarray,
    n_stretches: float,
) -> np.ndarray:
    """The posterior mean of the members' weights, which sum to 1.

    Parameters
    ----------
    errors : array of shape (members, rows, columns, levels)
        The actual values less each member's quantiles; NaN where they are not observed.
    leads : array of shape (columns,)
        The steps ahead, which rise within each target.
    n_stretches : float
        How many horizons that do not overlap the rows of one series cover.

    Notes
    -----
    The mean of quantiles is that of Lichtendahl and others (2013), "Is it better to average
    probabilities or quantiles?". As in `posterior_shares`, weights `w` have the likelihood
    `loss(w) ** -n`, here of the pinball loss, and the prior is normal round `prior`. The loss of
    each row and target is relative to its mean over all `w`, so that units do not count.
    """
    choices = combinations_with_replacement(range(len(prior)), _GRID_STEPS)
    grid = np.array([np.bincount(c, minlength=len(prior)) for c in choices]) / _GRID_STEPS
    errors = np.where(np.isfinite(errors).all(axis=0), errors, 0)
    firsts = np.flatnonzero(np.diff(leads, prepend=leads[0]) <= 0)
    by_column = (pinball(np.tensordot(w, errors, 1), np.array(levels)).sum(axis=-1) for w in grid)
    losses = np.stack([np.add.reduceat(part, firsts, axis=1) for part in by_column])
    usual = losses.mean(axis=0)
    if not usual.any():
        return prior
    losses = (losses * row_weights[:, None] / np.where(usual > 0, usual, 1)).sum(axis=(1, 2))
    n_effective = _ERRORS_PER_STRETCH / (1 / n_stretches + 1 / _MOST_STRETCHES)
    log_posterior = -n_effective * np.log(losses / losses.max() + 1e-12)
    log_posterior -= np.square((grid - prior) / _PRIOR_DEVIATION).sum(axis=1) / 2
    return np.average(grid, axis=0, weights=np.exp(log_posterior - log_posterior.max()))
