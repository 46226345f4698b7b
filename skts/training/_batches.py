"""Drawing training rows, and laying them out as chunks of batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data._windows import BLOCK_VALUES
from ..encoding._encoders import Batch

# A chunk of 4 MB, or of 128 batches, is enough to hide the cost of a call from Python.
_CHUNK_VALUES, _LONGEST_CHUNK = 1 << 20, 128
# The rows of a small set are filled up to a power of two, so that its folds share one shape.
_SMALLEST_BATCH = 32
KEPT_VALUES = 1 << 24
"""Rows of up to this many values in all are prepared once, not for each batch."""


@dataclass
class Examples:
    """Rows to learn from. `prepare(rows)` gives their inputs, targets and weights.

    Without `draw_weights`, every pass visits each row once. With them, rows are drawn in
    proportion. `in_memory` says that `prepare` only looks its rows up.
    """

    prepare: Callable[[np.ndarray], Batch]
    rows: np.ndarray
    draw_weights: np.ndarray | None = None
    in_memory: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """The shapes of one row's input, target and weight."""
        return tuple(part.shape[1:] for part in self.prepare(self.rows[:1]))

    def fill(self, places: np.ndarray, out: tuple[np.ndarray, ...]) -> None:
        """Prepare the rows at `places` into the start of `out`, in cache-sized blocks."""
        step = max(1, BLOCK_VALUES // (out[0][0].size + out[1][0].size))
        for start in range(0, len(places), step):
            parts = self.prepare(self.rows[places[start : start + step]])
            for array, part in zip(out, parts, strict=True):
                array[start : start + len(part)] = part

    def load(self) -> tuple[np.ndarray, ...]:
        """All the rows, prepared."""
        out = tuple(np.empty((len(self), *shape), np.float32) for shape in self.shapes())
        self.fill(np.arange(len(self)), out)
        return out


class Chunk(NamedTuple):
    """Batches along the first axis. `counts` has the real rows of each of those that are in use."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    counts: np.ndarray


class Batches:
    """An endless stream of shuffled batches, a chunk at a time.

    With `fillers`, every chunk has the same shape, so that one compiled function serves: a batch
    that ends a pass early is filled up with repeated rows of no weight. Otherwise such a batch is
    a chunk of its own, with its true size.
    """

    def __init__(
        self,
        examples: Examples,
        batch_size: int,
        steps: int,
        rng: np.random.Generator,
        fillers: bool,
    ):
        self._examples, self._rng, self._fillers = examples, rng, fillers
        rounded = max(_SMALLEST_BATCH, 1 << (len(examples) - 1).bit_length())
        self._size = min(batch_size, rounded if fillers else len(examples))
        shapes = examples.shapes()
        row_values = sum(int(np.prod(shape)) for shape in shapes)
        self._length = int(np.clip(_CHUNK_VALUES // (row_values * self._size), 1, _LONGEST_CHUNK))
        self._chunk = [np.zeros((self._length, self._size, *shape), np.float32) for shape in shapes]
        self._pass = min(steps * self._size, len(examples))
        revisited = self._pass == len(examples)
        small = len(examples) * row_values <= KEPT_VALUES
        self._kept = examples.load() if revisited and small and not examples.in_memory else None
        weights = examples.draw_weights
        self._cumulative = None if weights is None else np.cumsum(weights)
        self._pending = np.empty((0, self._size), np.int64)

    def skip(self, n: int) -> None:
        """Pass over `n` batches."""
        for start in range(0, n, self._length):
            self._draw(min(self._length, n - start))

    def take(self, most: int) -> Chunk:
        """A chunk of at least one new batch, and at most `most`."""
        n, chunk = min(most, self._length), self._chunk
        if not self._fillers and self._cumulative is None:
            self._shuffle(n)
            short = np.flatnonzero(self._pending[:n, -1] < 0)
            n = max(int(short[0]), 1) if len(short) else n
        places = self._draw(n)
        real = places >= 0
        counts = real.sum(axis=1)
        repeats = np.take_along_axis(places, np.arange(self._size) % counts[:, None], axis=1)
        flat = tuple(part[:n].reshape(-1, *part.shape[2:]) for part in chunk)
        if self._kept is None:
            self._examples.fill(repeats.ravel(), flat)
        else:
            for source, out in zip(self._kept, flat, strict=True):
                np.take(source, repeats.ravel(), axis=0, out=out, mode="clip")
        chunk[2][:n] *= real
        if not self._fillers and counts[0] < self._size:
            chunk = [part[:1, : counts[0]] for part in chunk]
        return Chunk(chunk[0], chunk[1], chunk[2], counts)

    def _draw(self, n: int) -> np.ndarray:
        if self._cumulative is not None:
            points = self._rng.random((n, self._size)) * self._cumulative[-1]
            return np.searchsorted(self._cumulative, points, side="right")
        self._shuffle(n)
        places, self._pending = self._pending[:n], self._pending[n:]
        return places

    def _shuffle(self, n: int) -> None:
        """Lay out further passes until `n` batches are pending. A filler's place is -1."""
        while len(self._pending) < n:
            if self._pass == len(self._examples):
                order = self._rng.permutation(self._pass)
            else:  # Training ends within the first pass, so the other rows need no place in it.
                order = self._rng.choice(len(self._examples), self._pass, replace=False)
            order = np.append(order, np.full(-len(order) % self._size, -1))
            self._pending = np.concatenate([self._pending, order.reshape(-1, self._size)])
