"""Keeping a few wild values, such as a sensor's error code, from setting a channel's scale."""

from __future__ import annotations

import numpy as np

# The bulk of a channel is what lies between its 1st and 99th percentiles.
_TAIL_SHARE = 0.01
# A value is wild this many widths of the bulk outside it: about 50 deviations of a normal variable.
_FENCE_WIDTHS = 10
# With fewer values than this, the largest may well be one of the bulk.
_LEAST_VALUES = 20
# Percentiles are taken from an even sample of at most this many rows.
_MOST_ROWS = 100_000


def find_fences(values: np.ndarray) -> np.ndarray | None:
    """The limits, as `(2, columns)`, outside which a value is wild; None if no value is.

    A column with no wild value has infinite limits.

    Notes
    -----
    These are Tukey's fences, `low - k * (high - low)` and `high + k * (high - low)` (Tukey, 1977,
    "Exploratory data analysis"), on percentiles so far out that heavy tails stay within them.
    """
    sample = np.sort(values[:: -(-len(values) // _MOST_ROWS)], axis=0)  # NaN goes last.
    counts = (~np.isnan(sample)).sum(axis=0)
    tail = np.minimum(np.ceil(_TAIL_SHARE * counts).astype(int), len(sample) - 1)
    columns = np.arange(values.shape[1])
    low, high = sample[tail, columns], sample[np.maximum(counts - 1 - tail, 0), columns]
    fences = np.stack([low - _FENCE_WIDTHS * (high - low), high + _FENCE_WIDTHS * (high - low)])
    outside = (np.fmin.reduce(values) < fences[0]) | (np.fmax.reduce(values) > fences[1])
    has_wild = outside & (high > low) & (counts >= _LEAST_VALUES)
    return np.where(has_wild, fences, [[-np.inf], [np.inf]]) if has_wild.any() else None


def without_wild(values: np.ndarray, fences: np.ndarray | None) -> np.ndarray:
    """`values` with NaN for those outside the fences."""
    if fences is None:
        return values
    return np.where((values < fences[0]) | (values > fences[1]), np.nan, values)


def tame(values: np.ndarray, fences: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """`values`, growing only logarithmically outside the fences, so that they keep their order."""
    inside = np.clip(values, *fences)
    return inside + scale * np.arcsinh((values - inside) / scale)
