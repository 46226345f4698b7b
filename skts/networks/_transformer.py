"""A Transformer encoder over overlapping patches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from ._dense import dense_body, with_dropout
from ._patches import Patches, in_order, masked_mean, split_padding

OVERLAP = 4
"""The number of patches that each step lies in."""
_POSITION_SIZE = 0.2


def patch_stride(patch_size: int) -> int:
    """The number of steps from one patch to the next."""
    return -(-patch_size // OVERLAP)


def transformer_body(
    x: Any,
    *,
    patch_size: int,
    units: Sequence[int],
    embed_dim: int,
    n_blocks: int,
    n_heads: int,
    head_size: int,
    ff_dim: int,
    dropout: float,
    mlp_units: Sequence[int],
    mlp_dropout: float,
) -> Any:
    """Embed patches, add positions, apply pre-norm blocks, and average over time.

    With a fixed length, the encoded patches and the input's steps are also kept, in order.
    """
    x, mask = split_padding(x)
    stride = patch_stride(patch_size)
    tokens, mask = Patches(patch_size, stride)(x), Patches(1, stride)(mask)
    for size in units:
        tokens = layers.Dense(size, "relu")(tokens)
    tokens = AddPositions()(layers.Dense(embed_dim)(tokens))
    for _ in range(n_blocks):
        projected = layers.Dense(3 * n_heads * head_size)(_normalized(tokens))
        attended = Attention(n_heads)(projected, mask)
        tokens += with_dropout(layers.Dense(embed_dim)(attended), dropout)
        hidden = layers.Dense(ff_dim, "relu")(_normalized(tokens))
        tokens += with_dropout(layers.Dense(embed_dim)(hidden), dropout)
    tokens = _normalized(tokens) * mask
    pooled = dense_body(masked_mean(tokens, mask), mlp_units, mlp_dropout)
    return ops.concatenate([pooled, *in_order(tokens, x)], axis=-1)


def _normalized(tokens: Any) -> Any:
    """With no weights of its own, which the dense layer after it would only repeat."""
    return layers.LayerNormalization(center=False, scale=False)(tokens)


@keras.saving.register_keras_serializable(package="skts")
class AddPositions(layers.Layer):
    """Adds waves that tell how far each token is from the end, for any length."""

    def call(self, tokens: Any) -> Any:
        _, count, width = ops.shape(tokens)
        index = np.arange(width, dtype=np.float32)
        rates, phases = 1000 ** -(index // 2 * 2 / width), index % 2 * (np.pi / 2)
        distance = tf.cast(count - 1 - tf.range(count), tokens.dtype)
        return tokens + _POSITION_SIZE * tf.sin(distance[:, None] * rates + phases)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


@keras.saving.register_keras_serializable(package="skts")
class Attention(layers.Layer):
    """Self-attention over queries, keys and values that lie side by side in the last axis.

    Scores fall with distance, steeply for the first head and ever less for the later ones
    (Press, Smith and Lewis, 2022). Tokens whose `present` is 0 get no attention.
    """

    def __init__(self, n_heads: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.n_heads = n_heads

    def call(self, projected: Any, present: Any) -> Any:
        batch, count, width = ops.shape(projected)
        size = width // (3 * self.n_heads)
        parts = tf.reshape(projected, (batch, count, 3, self.n_heads, size))
        queries, keys, values = tf.unstack(tf.transpose(parts, (2, 0, 3, 1, 4)))
        place = tf.cast(tf.range(count), projected.dtype)
        slopes = 0.5 * 0.25 ** np.arange(self.n_heads, dtype=np.float32)
        scores = tf.matmul(queries * size**-0.5, keys, transpose_b=True)
        scores -= slopes[:, None, None] * tf.abs(place[:, None] - place)
        scores -= 1e9 * (1 - present[:, None, None, :, 0])
        mixed = tf.transpose(tf.nn.softmax(scores) @ values, (0, 2, 1, 3))
        return tf.reshape(mixed, (batch, count, width // 3))

    def compute_output_shape(self, projected_shape: tuple, present_shape: tuple) -> tuple:
        return *projected_shape[:2], projected_shape[2] // 3

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_heads": self.n_heads}
