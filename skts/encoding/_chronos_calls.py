"""How Chronos-2 is called: on batches of like length, and in rounds for a long horizon."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._saving import Saved

# Matrix products reach their full speed at about this many tokens. More only take more memory.
_BATCH_TOKENS = 1024
# Each call reads all the weights from memory, which takes as long as this many tokens do.
_CALL_TOKENS = 40

Forward = Callable[[np.ndarray, int], np.ndarray]
"""The network, as a function of rows and of how many to take at a time."""


@dataclass(frozen=True)
class ChronosLayout(Saved, saved_as="chronos layout"):
    """The steps in a `patch`, and the most that a checkpoint was trained to read and forecast."""

    patch: int
    levels: tuple
    context: int
    reach: int
    time_scale: float

    def whole(self, n_steps: int) -> int:
        """This many steps, rounded up to whole patches."""
        return -(-n_steps // self.patch) * self.patch

    def run(self, forward: Forward, x: np.ndarray, now: int, n_ahead: int) -> np.ndarray:
        """Quantiles of the targets' steps from `now` on, in rounds of `n_ahead` steps.

        Notes
        -----
        A later round takes the medians before it for observations, and so knows nothing of their
        errors. Each of its quantiles' distances from the median is therefore added in squares to
        that distance's mean in the round before, as for independent errors.
        """
        middle, rounds = self.levels.index(0.5), list[np.ndarray]()
        for start in range(now, x.shape[2], n_ahead):
            part = x[:, :, max(start - self.whole(self.context), 0) : start + n_ahead]
            output = np.sort(self._in_batches(forward, part, n_ahead))
            if rounds:
                earlier, later = (np.sinh(v) for v in (rounds[-1], output))
                carried = np.abs(earlier - earlier[..., [middle]]).mean(axis=2, keepdims=True)
                median, sides = later[..., [middle]], np.sign(np.array(self.levels) - 0.5)
                output = np.arcsinh(median + sides * np.hypot(later - median, carried))
            rounds.append(output)
            x[:, : output.shape[1], start : start + n_ahead] = output[..., middle]
        return np.concatenate(rounds, axis=2)

    def _in_batches(self, forward: Forward, x: np.ndarray, n_ahead: int) -> np.ndarray:
        """Longest rows first, each without its empty start. A batch ends where padding costs."""
        seen = ~np.isnan(x).all(axis=1)
        seen[:, -n_ahead - 1] = True
        starts = seen.argmax(axis=1) // self.patch * self.patch
        n_tokens = x.shape[1] * ((x.shape[2] - starts) // self.patch + 1)
        order, parts = np.argsort(starts, kind="stable"), []
        left = order
        while len(left):
            sizes = n_tokens[left[: max(1, _BATCH_TOKENS // n_tokens[left[0]])]]
            count = int(np.count_nonzero(np.cumsum(sizes[0] - sizes) <= _CALL_TOKENS))
            parts.append(forward(x[left[:count], :, starts[left[0]] :], count))
            left = left[count:]
        return np.concatenate(parts)[np.argsort(order)]
