"""Summing up the responses of filters along sequences."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

N_POOLS = 5
"""The features that `pool` gives for each filter."""

# This many responses at a time stay in a processor's cache.
_BLOCK_RESPONSES = 1 << 17
# The response in an empty slot, which no pool notices.
_NO_RESPONSE = -1e30


class Places(NamedTuple):
    """The steps at which filters are applied, as `(rows, slots, segments)`.

    Each sequence is cut into segments, whose `sizes` say how many of their slots are in use. With
    the segments side by side, a sum over the slots runs along long rows of memory, and is fast.
    """

    steps: np.ndarray
    sizes: np.ndarray

    @classmethod
    def between(cls, starts: np.ndarray, stops: np.ndarray, stride: int, n_segments: int) -> Places:
        """The steps `range(start, stop, stride)` of each row."""
        counts = -((starts - stops) // stride)
        edges = np.arange(n_segments + 1) * counts[:, None] // n_segments
        sizes = np.diff(edges)
        numbers = edges[:, None, :-1] + np.arange(sizes.max())[:, None]
        numbers = np.minimum(numbers, counts[:, None, None] - 1)
        return cls(starts[:, None, None] + stride * numbers, sizes)

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random step of each of the `rows`."""
        segments = rng.integers(self.sizes.shape[1], size=len(rows))
        return self.steps[rows, rng.integers(np.maximum(self.sizes[rows, segments], 1)), segments]


def pool(
    patches: np.ndarray,
    places: Places,
    kernels: np.ndarray,
    thresholds: np.ndarray,
    bells: np.ndarray,
) -> np.ndarray:
    """Five features for each row and filter, from the responses `patches @ kernels - thresholds`.

    They are the root of the share of responses above zero; that share near one place, with the
    segments weighted by `bells`; the mean of the responses above zero; the largest response; and
    the root of how often they rise through zero within a segment. The roots steady the variance of
    counts.
    """
    (n_rows, n_slots, n_segments), sizes = places.steps.shape, places.sizes.astype(np.float32)
    # Two more columns let one product of matrices subtract the thresholds and mask empty slots.
    extended = np.empty((n_rows, n_slots * n_segments, patches.shape[1] + 2), np.float32)
    extended[:, :, :-2] = patches.reshape(n_rows, -1, patches.shape[1])
    extended[:, :, -2] = (np.arange(n_slots)[:, None] >= sizes[:, None]).reshape(n_rows, -1)
    extended[:, :, -1] = 1
    weights = np.vstack([kernels, np.full_like(thresholds, _NO_RESPONSE), -thresholds])

    width, counter = n_segments * len(thresholds), np.min_scalar_type(n_slots)
    counts, rises = np.empty((2, n_rows, width), counter)
    highest, total = np.empty((2, n_rows, width), np.float32)
    step, zeros = max(1, _BLOCK_RESPONSES // (n_slots * width)), np.zeros(width, np.float32)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        responses = (extended[rows] @ weights).reshape(-1, n_slots, width)
        above = responses > 0
        np.add.reduce(above.view(np.uint8), 1, counter, counts[rows])
        np.add.reduce((above[:, 1:] > above[:, :-1]).view(np.uint8), 1, counter, rises[rows])
        np.maximum.reduce(responses, 1, out=highest[rows])
        np.add.reduce(np.maximum(responses, zeros, out=responses), 1, out=total[rows])

    counts, rises, highest, total = (
        part.reshape(n_rows, n_segments, -1).astype(np.float32, copy=False)
        for part in (counts, rises, highest, total)
    )
    n_above, n_places = counts.sum(axis=1), sizes.sum(axis=1, keepdims=True)
    features = [
        np.sqrt(n_above / n_places),
        np.einsum("rsf,sf->rf", counts, bells) / np.einsum("rs,sf->rf", sizes, bells),
        total.sum(axis=1) / np.maximum(n_above, 1),
        highest.max(axis=1),
        np.sqrt(rises.sum(axis=1) / n_places),
    ]
    return np.hstack(features)
