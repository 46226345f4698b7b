"""Drawing training rows, and laying them out as chunks of batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..data._windows import BLOCK_VALUES

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]

_CHUNK_VALUES = 1 << 20
_LONGEST_CHUNK = 128
KEPT_VALUES = 1 << 24
"""Rows of up to this many values in all are prepared once, not for each batch."""


@dataclass
class Examples:
    """Rows to learn from. `prepare(rows)` gives their inputs, targets and weights.

    Without `chances`, every pass visits each row once. With them, rows are drawn in proportion.
    """

    prepare: Callable[[np.ndarray], Batch]
    rows: np.ndarray
    chances: np.ndarray | None = None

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


class Batches:
    """An endless stream of shuffled batches, a chunk at a time.

    Every chunk has the same shape, so that one compiled function serves. A batch that ends a
    pass early is filled up with repeated rows of no weight.
    """

    def __init__(self, examples: Examples, batch_size: int, steps: int, rng: np.random.Generator):
        self._examples, self._rng = examples, rng
        self._size = min(batch_size, max(32, 1 << (len(examples) - 1).bit_length()))
        shapes = examples.shapes()
        row_values = sum(int(np.prod(shape)) for shape in shapes)
        self.length = int(np.clip(_CHUNK_VALUES // (row_values * self._size), 1, _LONGEST_CHUNK))
        self._chunk = [np.zeros((self.length, self._size, *shape), np.float32) for shape in shapes]
        self.shapes = self._chunk[0].shape, self._chunk[1].shape
        self._pass = min(steps * self._size, len(examples))
        revisited = self._pass == len(examples)
        small = len(examples) * row_values <= KEPT_VALUES
        self._kept = examples.load() if revisited and small else None
        self._cumulative = None if examples.chances is None else np.cumsum(examples.chances)
        self._pending = np.empty((0, self._size), np.int64)

    def take(self, n: int) -> tuple[list[np.ndarray], np.ndarray]:
        """A chunk whose first `n` batches are new, and the number of real rows in each."""
        places = self._draw(n)
        real = places >= 0
        counts = real.sum(axis=1)
        repeats = np.take_along_axis(places, np.arange(self._size) % counts[:, None], axis=1)
        flat = tuple(part[:n].reshape(-1, *part.shape[2:]) for part in self._chunk)
        if self._kept is None:
            self._examples.fill(repeats.ravel(), flat)
        else:
            for source, out in zip(self._kept, flat, strict=True):
                np.take(source, repeats.ravel(), axis=0, out=out, mode="clip")
        self._chunk[2][:n] *= real / counts[:, None]
        return self._chunk, counts

    def _draw(self, n: int) -> np.ndarray:
        if self._cumulative is not None:
            points = self._rng.random((n, self._size)) * self._cumulative[-1]
            return np.searchsorted(self._cumulative, points, side="right")
        while len(self._pending) < n:
            if self._pass == len(self._examples):
                order = self._rng.permutation(self._pass)
            else:  # Training ends within the first pass, so the other rows need no place in it.
                order = self._rng.choice(len(self._examples), self._pass, replace=False)
            order = np.append(order, np.full(-len(order) % self._size, -1))
            self._pending = np.concatenate([self._pending, order.reshape(-1, self._size)])
        places, self._pending = self._pending[:n], self._pending[n:]
        return places
