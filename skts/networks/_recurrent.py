"""Stacked recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from keras import layers, ops

from ._dense import with_dropout
from ._patches import split_padding

# cuDNN takes neither XLA nor padding at the start.
CELLS: dict[str, Any] = {
    "rnn": layers.SimpleRNN,
    "lstm": partial(layers.LSTM, use_cudnn=False),
    "gru": partial(layers.GRU, use_cudnn=False),
}


def recurrent_body(
    x: Any, cell: str, units: Sequence[int], dropout: float, return_sequences: bool = False
) -> Any:
    """A recurrent layer of each size in `units`. Steps that are wholly NaN are masked."""
    x, present = split_padding(x)
    mask = ops.cast(present[:, :, 0], "bool")
    for depth, size in enumerate(units, 1):
        layer = CELLS[cell](size, return_sequences=return_sequences or depth < len(units))
        layer.supports_masking = True  # Keras 3.16 applies the mask, but warns without this.
        x = with_dropout(layer(x, mask=mask), dropout)
    return x
