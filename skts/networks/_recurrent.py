"""Stacked recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import tensorflow as tf
from keras import layers, ops

from ._dense import with_dropout
from ._patches import split_padding
from ._through_time import outputs_in_training

# cuDNN takes neither XLA nor padding at the start.
CELLS: dict[str, Any] = {
    "rnn": layers.SimpleRNN,
    "lstm": partial(layers.LSTM, use_cudnn=False),
    "gru": partial(layers.GRU, use_cudnn=False),
}


def recurrent_body(
    x: Any,
    cell: str,
    units: Sequence[int],
    dropout: float,
    return_sequences: bool = False,
    prefix: str = "",
) -> Any:
    """A recurrent layer of each size in `units`. Steps of NaN before a sequence are masked."""
    x, present = split_padding(x)
    mask = ops.cast(present[:, :, 0], "bool")
    for depth, size in enumerate(units, 1):
        layer = CELLS[cell](
            size,
            return_sequences=return_sequences or depth < len(units),
            name=f"{prefix}recurrent{depth}",
        )
        layer.supports_masking = True  # Keras 3.16 applies the mask, but warns without this.
        # Training swaps this in for Keras's loop. An exported model has stock layers, with the
        # same results.
        layer.faster_loop = partial(_loop, cell, layer.cell, layer.return_sequences)
        x = with_dropout(layer(x, mask=mask), dropout)
    return x


def _loop(
    kind: str,
    cell: Any,
    each_step: bool,
    sequences: Any,
    initial_state: list,
    mask: Any,
    training: Any,
) -> tuple[Any, Any, list]:
    """Keras's loop over steps, for padding that comes first: it holds the states at zero.

    Under XLA that product is cheaper than Keras's choice between the old and the new states.
    Training has a loop with a faster gradient, and gives no final states, which no body asks for.
    """
    x, count = tf.transpose(sequences, (1, 0, 2)), ops.shape(sequences)[1]
    present = tf.transpose(tf.cast(mask, x.dtype))[:, :, None]
    if training:
        outputs = outputs_in_training(kind, cell, x, present, initial_state, each_step)
        return outputs[-1], tf.transpose(outputs, (1, 0, 2)), []

    def step(t: Any, states: list, kept: list) -> tuple[Any, list, list]:
        _, states = cell(tf.gather(x, t), states, training=training)
        keep = tf.gather(present, t)
        states = [state * keep for state in states]
        return t + 1, states, [outputs.write(t, states[0]) for outputs in kept]

    kept = [tf.TensorArray(x.dtype, count, element_shape=initial_state[0].shape)] * each_step
    _, states, kept = tf.while_loop(
        lambda t, *_: t < count, step, (0, initial_state, kept), maximum_iterations=count
    )
    outputs = kept[0].stack() if each_step else states[0][None]
    return states[0], tf.transpose(outputs, (1, 0, 2)), states
