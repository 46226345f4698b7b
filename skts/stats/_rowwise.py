"""Sums and means along each row of a float32 array, as columns that broadcast against it."""

from __future__ import annotations

import numpy as np

TINY = np.float32(1e-12)
"""Added to a divisor that may be zero. Windows are scaled to about 1, so it changes no other."""


def row_sum(x: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """The sum of each row of `x`, or of `x * y`. For short rows, `einsum` is the fastest way."""
    return (np.einsum("ij->i", x) if y is None else np.einsum("ij,ij->i", x, y))[:, None]


def row_mean(x: np.ndarray, least: int = 0) -> np.ndarray:
    """The mean of each row's observed values, or NaN unless there are more than `least`."""
    seen = ~np.isnan(x)
    count = seen.sum(axis=1, keepdims=True, dtype=np.float32)
    return row_sum(np.where(seen, x, 0)) / np.where(count > least, count, np.nan)


def mean_of(x: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the observed values along any axis, or NaN without a warning if there is none."""
    seen = ~np.isnan(x)
    count = seen.sum(axis, dtype=np.float32)
    return np.where(seen, x, 0).sum(axis) / np.where(count > 0, count, np.nan)


def fold(x: np.ndarray, period: int) -> np.ndarray:
    """`x` as `(rows, periods, period)`, ending with its last step and with NaN before its first."""
    out = np.full((len(x), max(1, -(-x.shape[1] // period)) * period), np.nan, np.float32)
    out[:, out.shape[1] - x.shape[1] :] = x
    return out.reshape(len(x), -1, period)


def at_leads(pattern: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The values, `leads` steps ahead, of a pattern that repeats from the next step on."""
    places = (leads - 1) % pattern.shape[1]
    return pattern[:, places] if places.ndim == 1 else np.take_along_axis(pattern, places, axis=1)
