"""How long and how fast a network is trained."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import keras
import numpy as np

WARM_UP_SHARE = 0.1
"""Adam's first steps are erratic, so the rate rises over this share of training."""


class DivergenceError(ValueError):
    """The loss or the weights grew without bound."""


@dataclass
class Plan:
    """One spell of training. With `patience`, the best epoch's weights are kept.

    `chunk_size` gives the rows to predict at a time, for an input's shape. The stages of one fit
    share a progress `bar`, on which each starts at its `first_step`.
    """

    steps: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    decay: bool
    patience: int | None
    seed: int
    chunk_size: Callable[[tuple[int, ...]], int]
    first_epoch: int = 0
    first_step: int = 0
    bar: keras.utils.Progbar | None = None
    callbacks: list = field(default_factory=list)

    def rates(self, start: int, n: int) -> np.ndarray:
        """The learning rate of `n` steps: a linear rise, then a linear fall."""
        step = np.arange(start, start + n)
        rise = int(np.ceil(WARM_UP_SHARE * self.steps))
        share = np.minimum((step + 1) / rise, (self.steps - step) / max(self.steps - rise, 1))
        return np.float32(self.learning_rate) * share.astype(np.float32)

    def diverged(self, sign: str) -> DivergenceError:
        """The error for training that has shown this `sign` of diverging."""
        return DivergenceError(
            f"Training diverged: {sign}. Lower learning_rate (it was {self.learning_rate:g}), or "
            "scale the data if normalize=None."
        )
