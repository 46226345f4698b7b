"""The linear effect of covariates that are known in advance, read from changes within windows.

Both routines work on innovations: one-step changes less their usual value at that place in the
season. A shared trend or season then cannot pass for an effect.
"""

from __future__ import annotations

import numpy as np

from ._seasonal import seasonal_changes

# The prior deviation of an effect is half the target's spread for one deviation of the covariate.
_PRIOR_PRECISION = 4
# An effect within two standard errors of zero is dropped.
_SQUARED_T_THRESHOLD = 4
# A special day makes two changes, one up and one down, so this asks for more than three such days.
_LEAST_CHANGES = 6


def fit_effects(
    x: np.ndarray,
    spread: np.ndarray,
    known: np.ndarray,
    season: int,
    n_rows: int,
    n_days: int = 0,
) -> np.ndarray:
    """Each known covariate's effect in the target's units, pooled over windows.

    Parameters
    ----------
    x : ndarray of shape (windows, steps)
        The target, in units of each window's `spread`.
    known : ndarray of shape (windows, steps, covariates)
        Standardised covariates.
    n_rows : int
        The number of observations that the windows were cut from.
    n_days : int
        This many last covariates flag special days. An effect of theirs must recur, since a single
        jump falls on such a day by chance.

    Notes
    -----
    A ridge regression, `b = (X'X + penalty * I)^-1 X'y`, after which each coefficient is multiplied
    by `max(0, 1 - threshold / t²)`, with `t` its t-statistic. That is the non-negative garrote
    (Breiman, 1995, "Better subset regression using the nonnegative garrote").
    """
    usable = spread > 0
    if not usable.any():
        return np.zeros(known.shape[2])
    x, known, spread = x[usable], known[usable], spread[usable, None]
    typical = np.median(spread)
    gaps = 0 * (x + known.sum(axis=2))
    # Windows of a larger spread than usual count for less, and those of a smaller one no more.
    weights = typical / np.maximum(spread, typical)
    y = (_innovations(x + gaps, season) * weights * spread / typical).ravel()
    causes = np.column_stack(
        [(_innovations(c + gaps, season) * weights).ravel() for c in known.transpose(2, 0, 1)]
    )
    # Windows overlap, so each observation appears `repeats` times.
    count = int(np.count_nonzero(y)) or 1
    repeats = max(count / n_rows, 1)
    gram, moment = causes.T @ causes, causes.T @ y
    penalty = _PRIOR_PRECISION * repeats * (y @ y) / count + 1e-6
    inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
    effects = inverse @ moment
    noise = repeats * np.square(y - causes @ effects).sum() / count
    variance = noise * np.diag(inverse @ gram @ inverse)
    kept = np.maximum(1 - _SQUARED_T_THRESHOLD * variance / (effects**2 + 1e-18), 0)
    if n_days:
        # The score test with White's (1980) variance: each change adds at most 1 to the statistic.
        scores = causes[:, -n_days:] * y[:, None]
        repeats = max(np.count_nonzero(gaps == 0) / n_rows, 1)
        least = _LEAST_CHANGES * repeats * np.square(scores).sum(axis=0)
        kept[-n_days:] *= np.square(scores.sum(axis=0)) > least
    return typical * effects * kept


def remove_effects(
    x: np.ndarray,
    scale: np.ndarray,
    effect: np.ndarray,
    season: int,
    prior_precision: float,
    prior_steps: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The windows less a pooled `effect` that runs on past them, and its part ahead.

    Notes
    -----
    Each window multiplies the effect by its own factor `1 + g`, as far as it has the evidence.
    `g` is the ridge regression of what the effect leaves unexplained on the effect itself, with
    the penalty `prior_precision * residual variance`. That variance counts `prior_steps` more steps
    that `g` does not explain, since in a short window it explains them all.
    """
    size = x.shape[1]
    effect = effect.reshape(len(x), -1) / np.where(scale > 0, scale, np.inf)
    effect = effect.astype(np.float32)
    cause = _innovations(effect[:, :size] + 0 * x, season)
    rest = _innovations(x, season) - cause
    square, shared = (np.sum(cause * part, axis=1, keepdims=True) for part in (cause, rest))
    noise = np.sum(np.square(rest - cause * shared / (square + 1e-12)), axis=1, keepdims=True)
    noise += prior_steps * np.sum(np.square(rest), axis=1, keepdims=True) / _count(rest)
    freedom = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True) - season - 2, 1)
    effect *= 1 + shared / (square + prior_precision * noise / freedom + 1e-3)
    return x - effect[:, :size], effect[:, size:]


def _count(x: np.ndarray) -> np.ndarray:
    return np.maximum(np.count_nonzero(x, axis=1, keepdims=True), 1).astype(np.float32)


def _innovations(x: np.ndarray, season: int) -> np.ndarray:
    return seasonal_changes(x, season).innovations()
