"""Fully connected layers over the whole window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from keras import layers


def dense_body(x: Any, units: Sequence[int], dropout: float) -> Any:
    """Flatten `x`, then apply a ReLU layer of each size in `units`."""
    if len(x.shape) > 2:
        x = layers.Flatten()(x)
    for depth, size in enumerate(units):
        x = with_dropout(layers.Dense(size, "relu", name=f"skts_hidden{depth}")(x), dropout)
    return x


def with_dropout(x: Any, rate: float) -> Any:
    """Add a dropout layer, unless the rate is zero."""
    return layers.Dropout(rate)(x) if rate else x
