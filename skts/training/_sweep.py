"""The callback behind a learning-rate sweep."""

from __future__ import annotations

from typing import Any, Self

import keras
import numpy as np

_GIVE_UP = 100


class LossRecorder(keras.callbacks.Callback):
    """Records each batch's loss. Given `rates`, it sets one a batch, until the loss explodes."""

    def __init__(self, rates: np.ndarray | None = None):
        super().__init__()
        self.rates = rates
        self.losses: list[float] = []

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # The record must outlive the fit, even one that diverges.

    def on_train_begin(self, logs: Any = None) -> None:
        self.losses = []

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.rates is not None:
            self.model.optimizer.learning_rate = self.rates[len(self.losses)]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.losses.append(logs["batch_loss"])
        if min(self.losses[-8:]) > _GIVE_UP * max(self.losses[:8]):
            self.model.stop_training = True
