"""Learned convolutions, each of which halves the length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from keras import layers, ops

from ._patches import Patches, in_order, masked_mean, split_padding

_FIRST_WIDTH, _WIDTH, _STRIDE = 32, 10, 2


def conv_body(x: Any, units: Sequence[int], dropout: float) -> Any:
    """A causal ReLU convolution with each number of filters in `units`, averaged over time.

    With a fixed length, the last layer's steps and the input's are also kept, in order.
    """
    x, mask = split_padding(x)
    hidden = x
    for depth, filters in enumerate(units):
        patches = Patches(_WIDTH if depth else _FIRST_WIDTH, _STRIDE)(hidden)
        mask = Patches(1, _STRIDE)(mask)
        hidden = layers.Dense(filters, "relu", kernel_initializer="he_normal")(patches)
        hidden *= mask
        if dropout:  # Of whole filters: a draw for every step makes training several times slower.
            hidden = layers.Dropout(dropout, noise_shape=(None, 1, None))(hidden)
    return ops.concatenate([masked_mean(hidden, mask), *in_order(hidden, x)], axis=-1)
