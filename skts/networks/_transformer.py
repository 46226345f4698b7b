"""A Transformer encoder over overlapping patches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from .._saving import Saved
from ._dense import dense_body, with_dropout
from ._patches import Patches, in_order, masked_mean, split_padding


@dataclass(frozen=True)
class TransformerSettings(Saved, saved_as="transformer settings"):
    """The tuned constants of the Transformer. A fitted model keeps its own."""

    most_patches: int = 64
    """With `patch_size="auto"`; attention costs the square of the number of patches."""
    overlap: int = 4
    """The number of patches that each step lies in, so that a shape is whole in one of them."""
    position_size: float = 0.2
    """The size of the position waves: enough to tell places apart, but below the signal's."""
    slowest_wave: float = 1000
    """The slowest position wave turns by one radian in about this many patches."""
    slopes: tuple = (0.5, 0.25)
    """How steeply the first head's scores fall with distance, and the factor to each next head."""

    def stride(self, patch_size: int) -> int:
        """The number of steps from one patch to the next."""
        return -(-patch_size // self.overlap)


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
    settings: TransformerSettings,
) -> Any:
    """Embed patches, add positions, apply pre-norm blocks, and average over time.

    With a fixed length, the encoded patches and the input's steps are also kept, in order.
    """
    x, mask = split_padding(x)
    stride = settings.stride(patch_size)
    tokens, mask = Patches(patch_size, stride)(x), Patches(1, stride)(mask)
    for depth, size in enumerate(units):
        tokens = layers.Dense(size, "relu", name=f"patch{depth}")(tokens)
    tokens = layers.Dense(embed_dim, name="embedding")(tokens)
    tokens = AddPositions(settings.position_size, settings.slowest_wave)(tokens)
    for block in (f"block{number}" for number in range(n_blocks)):
        project = layers.Dense(3 * n_heads * head_size, name=f"{block}_projection")
        attended = Attention(n_heads, settings.slopes)(project(_normalized(tokens)), mask)
        tokens += with_dropout(layers.Dense(embed_dim, name=f"{block}_mixing")(attended), dropout)
        hidden = layers.Dense(ff_dim, "relu", name=f"{block}_hidden")(_normalized(tokens))
        tokens += with_dropout(layers.Dense(embed_dim, name=f"{block}_output")(hidden), dropout)
    tokens = _normalized(tokens) * mask
    pooled = dense_body(masked_mean(tokens, mask), mlp_units, mlp_dropout)
    return ops.concatenate([pooled, *in_order(tokens, x)], axis=-1)


def _normalized(tokens: Any) -> Any:
    """With no weights of its own, which the dense layer after it would only repeat."""
    return layers.LayerNormalization(center=False, scale=False)(tokens)


@keras.saving.register_keras_serializable(package="skts")
class AddPositions(layers.Layer):
    """Adds waves that tell how far each token is from the end, for any length.

    These are the sinusoidal positions of Vaswani and others (2017), "Attention is all you need".
    """

    def __init__(self, size: float = 0.2, slowest_wave: float = 1000, **kwargs: Any):
        super().__init__(**kwargs)
        self.size, self.slowest_wave = size, slowest_wave

    def call(self, tokens: Any) -> Any:
        _, count, width = ops.shape(tokens)
        index = np.arange(width, dtype=np.float32)
        rates, phases = self.slowest_wave ** -(index // 2 * 2 / width), index % 2 * (np.pi / 2)
        distance = tf.cast(count - 1 - tf.range(count), tokens.dtype)
        return tokens + self.size * tf.sin(distance[:, None] * rates + phases)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "slowest_wave": self.slowest_wave}


@keras.saving.register_keras_serializable(package="skts")
class Attention(layers.Layer):
    """Self-attention over queries, keys and values that lie side by side in the last axis.

    Scores fall with distance, steeply for the first head and ever less for the later ones
    (Press, Smith and Lewis, 2022). Tokens whose `present` is 0 get no attention.
    """

    def __init__(self, n_heads: int, slopes: Sequence = (0.5, 0.25), **kwargs: Any):
        super().__init__(**kwargs)
        self.n_heads, self.slopes = n_heads, tuple(slopes)

    def call(self, projected: Any, present: Any) -> Any:
        batch, count, width = ops.shape(projected)
        size = width // (3 * self.n_heads)
        parts = tf.reshape(projected, (batch, count, 3, self.n_heads, size))
        queries, keys, values = tf.unstack(tf.transpose(parts, (2, 0, 3, 1, 4)))
        place = tf.cast(tf.range(count), projected.dtype)
        slopes = self.slopes[0] * self.slopes[1] ** np.arange(self.n_heads, dtype=np.float32)
        scores = tf.matmul(queries * size**-0.5, keys, transpose_b=True)
        scores -= slopes[:, None, None] * tf.abs(place[:, None] - place)
        scores -= 1e9 * (1 - present[:, None, None, :, 0])
        mixed = tf.transpose(tf.nn.softmax(scores) @ values, (0, 2, 1, 3))
        return tf.reshape(mixed, (batch, count, width // 3))

    def compute_output_shape(self, projected_shape: tuple, present_shape: tuple) -> tuple:
        return *projected_shape[:2], projected_shape[2] // 3

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_heads": self.n_heads, "slopes": self.slopes}
