"""The callback behind a learning-rate sweep."""

from __future__ import annotations

from typing import Any, Self

import keras
import numpy as np

# A loss this many times the first has diverged, and higher rates need not be tried.
_GIVE_UP = 100


class LossRecorder(keras.callbacks.Callback):
    """Records the mean loss of every `epoch_steps` updates, until it explodes.

    Given `rates`, it sets the next of them for each such epoch.
    """

    def __init__(self, epoch_steps: int, rates: np.ndarray | None = None):
        super().__init__()
        self.epoch_steps, self.rates = epoch_steps, rates
        self.losses: list[float] = []

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # The record must outlive the fit, even one that diverges.

    def on_train_begin(self, logs: Any = None) -> None:
        self.losses = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.rates is not None:
            self.model.optimizer.learning_rate = self.rates[epoch]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.losses.append(logs["loss"])
        self.model.stop_training = self.losses[-1] > _GIVE_UP * self.losses[0]
