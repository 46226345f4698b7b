"""Combining the members of an ensemble in shares that training leaves alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from keras import Model, initializers, layers, ops


def vote(members: Any, shares: list[float]) -> Any:
    """From `(batch, members, outputs)` to `(batch, outputs)`, at first in these shares."""
    start = initializers.Constant([[share] for share in shares])
    weigh = layers.Dense(1, use_bias=False, kernel_initializer=start, trainable=False, name="vote")
    return weigh(ops.swapaxes(members, 1, 2))[:, :, 0]


def set_shares(model: Model, shares: Any) -> None:
    """Change the shares of a model's vote."""
    model.get_layer("vote").set_weights([np.reshape(shares, (-1, 1))])
