"""How much of each member's correction to apply, judged on held-out rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

# Shares are tried in sixths, which include halves and thirds.
_GRID_STEPS = 6
# One stretch of time may mislead however many series share it, so it counts as at most this many
# independent errors.
_MOST_EFFECTIVE_ERRORS = 200
# The prior log-odds against a full correction are this, over the root of the number of
# independent windows. They are about even at 600 such windows.
_PRIOR_PENALTY = 25


def effective_errors(n_held: int, horizon: int) -> float:
    """How many independent errors some held-out windows are worth, whose horizons overlap."""
    return float(1 / (np.sqrt(horizon) / max(n_held, 1) + 1 / _MOST_EFFECTIVE_ERRORS))


def posterior_shares(
    loss_of: Callable[[np.ndarray], float], n_members: int, n_held: int, n_all: int, horizon: int
) -> np.ndarray:
    """The posterior mean of the members' shares, which sum to at most 1.

    Parameters
    ----------
    loss_of : callable
        The held-out loss of the members' corrections, combined in the given shares.
    n_held, n_all : int
        The number of windows held out, and in all. Their horizons overlap.

    Notes
    -----
    Bayesian model averaging over a grid of shares `s` (Hoeting and others, 1999, "Bayesian model
    averaging: a tutorial"). With `n` effective errors, the Laplace likelihood at its best scale is
    `loss(s) ** -n`. The prior is `exp(-penalty * sum(s))`, so that with little data the result is
    almost no correction.
    """
    grid = np.array(list(np.ndindex((_GRID_STEPS + 1,) * n_members)), np.float32)
    grid = grid[grid.sum(axis=1) <= _GRID_STEPS] / _GRID_STEPS
    losses = np.array([loss_of(shares) for shares in grid], float)
    excess = (losses - losses.min()) / (abs(losses.min()) + 1e-12)
    n_effective = effective_errors(n_held, horizon)
    penalty = _PRIOR_PENALTY * np.sqrt(horizon / n_all)
    log_posterior = -n_effective * np.log1p(excess) - penalty * grid.sum(axis=1)
    return np.average(grid, axis=0, weights=np.exp(log_posterior - log_posterior.max()))
