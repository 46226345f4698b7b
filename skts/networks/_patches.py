"""Cutting padded sequences into patches, and summing them up again.

Sequences are aligned at their ends, so patches are counted from the end: padding before a
sequence then moves nothing.
"""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from ._gradients import with_own_gradient


def split_padding(x: Any) -> tuple[Any, Any]:
    """`x` with 0 for NaN, and a `(batch, steps, 1)` mask that is 0 where a step is wholly NaN."""
    missing = ops.isnan(x)
    present = ops.logical_not(ops.all(missing, axis=-1, keepdims=True))
    return ops.where(missing, 0.0, x), ops.cast(present, x.dtype)


def masked_mean(x: Any, mask: Any) -> Any:
    """The mean over the steps that are not padding; 0 if there are none."""
    return ops.sum(x * mask, axis=1) / ops.maximum(ops.sum(mask, axis=1), 1.0)


def in_order(*sequences: Any) -> list[Any]:
    """Every step of these sequences as features of its own, if their length is fixed."""
    return [layers.Flatten()(x) for x in sequences if x.shape[1] is not None]


def _runs(blocks: Any, count: Any, span: int) -> Any:
    """The `count` runs of `span` neighbours along axis 1, as `(batch, count, span, width)`.

    The gradient looks up a block's place in each run, and sums. TensorFlow's own would scatter,
    which is slow, and a slice for each place would be slow to compile.
    """
    places = tf.range(span)

    def gradient(d_runs: Any) -> list:
        batch, _, _, width = ops.shape(d_runs)
        padded = tf.pad(d_runs, [[0, 0], [span - 1, span - 1], [0, 0], [0, 0]])
        runs = tf.range(count + span - 1) + (span - 1 - places[:, None])
        found = tf.gather(
            tf.reshape(padded, (batch, -1, width)), runs * span + places[:, None], axis=1
        )
        return [tf.reduce_sum(found, axis=1)]

    def look_up(blocks: Any) -> tuple[Any, Any]:
        return tf.gather(blocks, tf.range(count)[:, None] + places, axis=1), gradient

    return with_own_gradient(look_up, blocks)


@keras.saving.register_keras_serializable(package="skts")
class Patches(layers.Layer):
    """Flattened runs of `size` steps, ending at the last step and every `stride` before it.

    A dense layer over these is a strided convolution. Under XLA on a CPU it trains many times
    faster than `Conv1D`, as it needs only reshapes, a look-up and one product of matrices.
    """

    def __init__(self, size: int, stride: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.size, self.stride = size, stride

    def call(self, x: Any) -> Any:
        batch, steps, channels = ops.shape(x)
        count, span = -(-steps // self.stride), -(-self.size // self.stride)
        strides = count + span - 1
        x = tf.pad(x, [[0, 0], [strides * self.stride - steps, 0], [0, 0]])
        x = tf.reshape(x, (batch, strides, self.stride * channels))
        if span > 1:
            x = tf.reshape(_runs(x, count, span), (batch, count, span * self.stride * channels))
        return x if self.size % self.stride == 0 else x[:, :, -self.size * channels :]

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], shape[1] and -(-shape[1] // self.stride), self.size * shape[2]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "stride": self.stride}


@keras.saving.register_keras_serializable(package="skts")
class Jitter(layers.Layer):
    """In training, drops fewer than `limit` steps from the end of each sequence, at random.

    Patches then fall differently on every pass, which keeps a classifier from memorising them.
    """

    def __init__(self, limit: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.limit = limit
        self.seeds = keras.random.SeedGenerator()

    def call(self, x: Any, training: bool = False) -> Any:
        if not training or self.limit == 1:
            return x
        batch, steps, _ = ops.shape(x)
        dropped = keras.random.randint((batch, 1), 0, self.limit, seed=self.seeds)
        padded = tf.pad(x, [[0, 0], [self.limit, 0], [0, 0]], constant_values=float("nan"))
        return tf.gather(padded, tf.range(steps) + self.limit - dropped, batch_dims=1)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "limit": self.limit}
