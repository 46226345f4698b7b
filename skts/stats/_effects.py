"""The linear effect of channels known in advance, read from the changes within windows."""

from __future__ import annotations

import numpy as np

from ._smoothing import changes


def fit_effects(
    x: np.ndarray, spread: np.ndarray, known: np.ndarray, season: int, n_rows: int
) -> np.ndarray:
    """Each known channel's effect in the target's units: a ridge regression on surprises."""
    usable = spread > 0
    if not usable.any():
        return np.zeros(known.shape[2])
    x, known, spread = x[usable], known[usable], spread[usable, None]
    typical = np.median(spread)
    gaps = 0 * (x + known.sum(axis=2))
    # Windows of a larger spread than usual count for less, and those of a smaller one no more.
    weights = typical / np.maximum(spread, typical)
    y = (_surprises(x + gaps, season) * weights * spread / typical).ravel()
    causes = np.column_stack(
        [(_surprises(c + gaps, season) * weights).ravel() for c in known.transpose(2, 0, 1)]
    )
    # Windows overlap, so each observation appears `repeats` times.
    count = int(np.count_nonzero(y)) or 1
    repeats = max(count / n_rows, 1)
    gram, moment = causes.T @ causes, causes.T @ y
    inverse = np.linalg.inv(gram + (4 * repeats * (y @ y) / count + 1e-6) * np.eye(len(gram)))
    effects = inverse @ moment
    noise = repeats * np.square(y - causes @ effects).sum() / count
    variance = noise * np.diag(inverse @ gram @ inverse)
    return typical * effects * np.maximum(1 - 4 * variance / (effects**2 + 1e-18), 0)


def without_effects(
    own: np.ndarray, scale: np.ndarray, effect: np.ndarray, season: int
) -> tuple[np.ndarray, np.ndarray]:
    """The windows less an `effect` that runs on past them, and that effect on the steps ahead.

    Each window rescales the effect to its own series, as far as it has the evidence.
    """
    size = own.shape[1]
    effect = effect.reshape(len(own), -1) / np.where(scale > 0, scale, np.inf)
    effect = effect.astype(np.float32)
    cause = _surprises(effect[:, :size] + 0 * own, season)
    rest = _surprises(own, season) - cause
    square, shared = (np.sum(cause * part, axis=1, keepdims=True) for part in (cause, rest))
    noise = np.sum(np.square(rest - cause * shared / (square + 1e-12)), axis=1, keepdims=True)
    free = np.maximum((~np.isnan(own)).sum(axis=1, keepdims=True) - season - 2, 1)
    effect *= 1 + shared / (square + 8 * noise / free + 1e-3)
    return own - effect[:, :size], effect[:, size:]


def _surprises(x: np.ndarray, season: int) -> np.ndarray:
    """One-step changes less their usual value at that place in the season; 0 if unobserved."""
    steps, seen, mean = changes(x, season)
    return ((steps - mean[:, None]) * seen).reshape(len(x), -1)
