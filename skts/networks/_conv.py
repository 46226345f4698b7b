"""Learned convolutions, each of which halves the length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras import layers, ops

from .._saving import Saved
from ._filter_bank import FilterBankSettings
from ._patches import Patches, in_order, masked_mean, split_padding


@dataclass(frozen=True)
class ConvSettings(Saved, saved_as="convolution settings"):
    """The tuned constants of the convolutional networks. A fitted model keeps its own."""

    first_width: int = 32
    """The first filters are wide, so that they can tell frequencies apart."""
    width: int = 10
    """Later filters span five strides, so that four layers see over 150 steps."""
    stride: int = 2
    bank: FilterBankSettings | None = None
    """Only a classifier from a file of format 1 has a filter bank inside its network."""


def conv_body(x: Any, units: Sequence[int], dropout: float, settings: ConvSettings) -> Any:
    """A causal ReLU convolution with each number of filters in `units`, averaged over time.

    With a fixed length, the last layer's steps and the input's are also kept, in order.
    """
    x, mask = split_padding(x)
    hidden = x
    for depth, filters in enumerate(units):
        patches = Patches(settings.width if depth else settings.first_width, settings.stride)(
            hidden
        )
        mask = Patches(1, settings.stride)(mask)
        hidden = layers.Dense(filters, "relu", kernel_initializer="he_normal", name=f"conv{depth}")(
            patches
        )
        hidden *= mask
        if dropout:  # Of whole filters: a draw for every step makes training several times slower.
            hidden = layers.Dropout(dropout, noise_shape=(None, 1, None))(hidden)
    return ops.concatenate([masked_mean(hidden, mask), *in_order(hidden, x)], axis=-1)
