"""The Chronos-2 network as a Keras layer, with adapters for fine-tuning."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from ._checkpoint import Checkpoint
from ._chronos_weights import chronos_weights
from ._heads import Head, Outputs
from ._losses import pinball_loss, weighted_loss

# Added to the score of a patch with nothing observed, which then gets no attention.
_MASKED = -1e30


@keras.saving.register_keras_serializable("skts")
class Chronos(keras.layers.Layer):
    """From scaled `(batch, channels, steps)` to quantiles, `(batch, targets, future, levels)`.

    The targets are the first `n_targets` channels, and the future is the last `n_future` patches.
    NaN marks what is not known.

    The pretrained tensors are constants that all layers share. The layer's own weights are changes
    to the kernels, which start at zero: none if `rank` is 0, a product of two thin matrices for
    each kernel of attention and of the output, or a whole matrix for all if `rank` is None.

    Notes
    -----
    Ansari and others (2025), "Chronos-2: from univariate to universal forecasting", describe the
    network. The adapters are those of Hu and others (2022), "LoRA: low-rank adaptation of large
    language models": a kernel `W` becomes `W + A B`.
    """

    holds_large_constants = True

    def __init__(
        self,
        checkpoint: dict,
        n_targets: int,
        n_future: int,
        rank: int | None = 0,
        dropout: float = 0.0,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.checkpoint, self.n_targets, self.n_future = (
            Checkpoint(**checkpoint),
            n_targets,
            n_future,
        )
        self.rank, self.dropout = rank, keras.layers.Dropout(dropout)
        self.pretrained = chronos_weights(self.checkpoint)

    @contextmanager
    def inlining_constants(self) -> Iterator[None]:
        """Inside, a traced graph holds the pretrained tensors itself, as an export must."""
        shared = self.pretrained
        self.pretrained = replace(shared, tensors={k: v.numpy() for k, v in shared.tensors.items()})
        try:
            yield
        finally:
            self.pretrained = shared

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("n_targets", "n_future", "rank")}
        own |= {"checkpoint": asdict(self.checkpoint), "dropout": self.dropout.rate}
        return super().get_config() | own

    def build(self, shape: tuple) -> None:
        self.n_channels, self.changes = shape[1], {}
        for name, tensor in self.pretrained.tensors.items() if self.rank != 0 else ():
            unused = "/channels/" in name and name.endswith("alone") != (self.n_channels == 1)
            if unused or tensor.ndim == 1:
                continue
            add, stem = self.add_weight, name.replace("/", "-")
            if self.rank is None:
                self.changes[name] = [add(tensor.shape, "zeros", name=stem)]
            elif name.count("/") == 2 or name.startswith("output"):
                self.changes[name] = [
                    add((tensor.shape[0], self.rank), "lecun_uniform", name=f"{stem}-down"),
                    add((self.rank, tensor.shape[1]), "zeros", name=f"{stem}-up"),
                ]

    def compute_output_shape(self, shape: tuple) -> tuple:
        layout = self.pretrained.layout
        return shape[0], self.n_targets, self.n_future * layout.patch, len(layout.levels)

    def call(self, x: Any, training: bool = False) -> Any:
        """Tokens stay one matrix throughout, in order of batch, channel and time."""
        layout, dense = self.pretrained.layout, partial(self._dense, training=training)
        tokens, mask = self._embed(x, dense)
        rotate = self._rotation(ops.shape(mask)[2])
        for number in range(self.pretrained.n_blocks):
            block, last = f"block{number}", number == self.pretrained.n_blocks - 1
            keys = queries = self._norm(tokens)
            kept = mask
            if last:  # Only the future is read from here on.
                tokens, queries = (self._future(part, mask) for part in (tokens, keys))
                kept = mask[:, :, -self.n_future :]
            tokens += self._over_time(f"{block}/time", queries, keys, mask, rotate, dense)
            tokens += self._over_channels(f"{block}/channels", self._norm(tokens), kept, dense)
            if last:
                width = tokens.shape[1]
                tokens = tf.reshape(tokens, (-1, self.n_channels, self.n_future * width))
                tokens = tf.reshape(tokens[:, : self.n_targets], (-1, width))
            normed = self._norm(tokens)
            for part in range(self.pretrained.n_parts):
                hidden = tf.nn.relu(dense(f"{block}/hidden{part}", normed))
                tokens += dense(f"{block}/output{part}", hidden)
        output = self._residual("output", self._norm(tokens), dense)
        output = tf.transpose(tf.reshape(output, (-1, len(layout.levels), layout.patch)), (0, 2, 1))
        return tf.reshape(output, self.compute_output_shape((-1,)))

    def _dense(self, name: str, x: Any, training: bool) -> Any:
        tensors, change = self.pretrained.tensors, self.changes.get(name, ())
        output = tf.matmul(x, tensors[name] + change[0] if len(change) == 1 else tensors[name])
        if len(change) == 2:
            output += tf.matmul(tf.matmul(self.dropout(x, training=training), change[0]), change[1])
        bias = tensors.get(f"{name}/bias")
        return output if bias is None else tf.nn.bias_add(output, bias)

    def _residual(self, name: str, x: Any, dense: Any) -> Any:
        hidden = tf.nn.relu(dense(f"{name}/hidden", x))
        return dense(f"{name}/output", hidden) + dense(f"{name}/residual", x)

    def _norm(self, x: Any) -> Any:
        squares = tf.reduce_mean(tf.square(x), axis=1, keepdims=True)
        return x * tf.math.rsqrt(squares + self.pretrained.epsilon)

    def _embed(self, x: Any, dense: Any) -> tuple[Any, Any]:
        """The tokens, and what to add to the scores of each, as `(batch, channels, tokens)`."""
        layout, separator = self.pretrained.layout, self.pretrained.tensors["separator"]
        n_steps, n_ahead = ops.shape(x)[2], self.n_future * layout.patch
        times = tf.cast(tf.range(n_ahead - n_steps, n_ahead), x.dtype) / layout.time_scale
        missing = tf.math.is_nan(x)
        parts = times + tf.zeros_like(x), tf.where(missing, 0.0, x), tf.cast(~missing, x.dtype)
        patches = [tf.reshape(part, (-1, layout.patch)) for part in parts]
        n_patches, width = n_steps // layout.patch, separator.shape[0]
        tokens = self._residual("input", tf.concat(patches, axis=1), dense)
        tokens = tf.reshape(tokens, (-1, n_patches, width))
        past, future = tokens[:, : -self.n_future], tokens[:, -self.n_future :]
        tokens = tf.concat([past, tf.zeros_like(future[:, :1]) + separator, future], axis=1)
        seen = tf.reshape(tf.reduce_max(patches[2], axis=1), (-1, self.n_channels, n_patches))
        mask = (1 - seen[:, :, : -self.n_future]) * _MASKED
        return tf.reshape(tokens, (-1, width)), tf.pad(
            mask, ((0, 0), (0, 0), (0, self.n_future + 1))
        )

    def _future(self, tokens: Any, mask: Any) -> Any:
        by_channel = tf.reshape(tokens, (-1, ops.shape(mask)[2], tokens.shape[1]))
        return tf.reshape(by_channel[:, -self.n_future :], (-1, tokens.shape[1]))

    def _rotation(self, n_tokens: Any) -> Any:
        """Rotary positions, for the last tokens of `(series, heads, tokens, size)`."""
        size = self.pretrained.head_size
        rates = self.pretrained.rotary_base ** -(np.arange(0, size, 2) / size)
        angles = tf.range(n_tokens, dtype=tf.float32)[:, None] * np.tile(rates, 2).astype("f4")
        signs = np.repeat(np.array([-1, 1], np.float32), size // 2)
        tables = [tf.reshape(table, (1, -1)) for table in (tf.cos(angles), tf.sin(angles) * signs)]

        def rotate(x: Any) -> Any:
            shape = ops.shape(x)
            n_values = shape[2] * size
            swapped = tf.reverse(tf.reshape(x, (-1, 2, size // 2)), [1])
            # TensorFlow broadcasts far faster over two axes than over four.
            cos, sin = (
                tf.reshape(part, (-1, n_values)) * table[:, -n_values:]
                for part, table in zip((x, swapped), tables, strict=True)
            )
            return tf.reshape(cos + sin, shape)

        return rotate

    def _over_time(
        self, name: str, queries: Any, keys: Any, mask: Any, rotate: Any, dense: Any
    ) -> Any:
        n_heads, size = self.pretrained.n_heads, self.pretrained.head_size
        n_series = ops.shape(mask)[0] * self.n_channels
        q, k, v = (
            tf.transpose(
                tf.reshape(dense(f"{name}/{part}", x), (n_series, -1, n_heads, size)), (0, 2, 1, 3)
            )
            for part, x in zip("qkv", (queries, keys, keys), strict=True)
        )
        mixed = _attend(rotate(q), rotate(k), v, tf.reshape(mask, (n_series, 1, 1, -1)))
        mixed = tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, n_heads * size))
        return dense(f"{name}/o", mixed)

    def _over_channels(self, name: str, x: Any, mask: Any, dense: Any) -> Any:
        if self.n_channels == 1:
            return dense(f"{name}/alone", x)
        n_heads, size = self.pretrained.n_heads, self.pretrained.head_size
        shape = ops.shape(mask)[0], self.n_channels, -1, size
        q, k, v = (
            tf.transpose(tf.reshape(dense(f"{name}/{part}", x), shape), (0, 2, 1, 3))
            for part in "qkv"
        )
        mask = tf.repeat(tf.transpose(mask, (0, 2, 1)), n_heads, axis=1)[:, :, None]
        mixed = tf.transpose(_attend(q, k, v, mask), (0, 2, 1, 3))
        return dense(f"{name}/o", tf.reshape(mixed, (-1, n_heads * size)))


def _attend(q: Any, k: Any, v: Any, mask: Any) -> Any:
    """Chronos-2 was trained without the usual division of the scores by the root of the size."""
    return tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) + mask), v)


@dataclass
class ChronosHead(Head):
    """The pinball loss over the observed steps. The output layers are the checkpoint's own."""

    levels: tuple

    def __call__(self, features: Any) -> Outputs:
        return Outputs(features, features)

    def mask(self, y: Any, output: Any) -> tuple[Any, Any]:
        missing = tf.math.is_nan(y)[..., None]
        return tf.where(missing, 0.0, y[..., None]), tf.where(
            missing, 0.0, output[:, :, : y.shape[2]]
        )

    def loss(self, model: keras.Model, y: Any, prediction: Any, weights: Any, n_rows: Any) -> Any:
        loss = partial(pinball_loss, np.array(self.levels, np.float32))
        return weighted_loss(loss, *self.mask(y, prediction), weights, n_rows)

    def for_metrics(self, y: Any, prediction: Any) -> tuple[Any, Any]:
        y, prediction = self.mask(y, prediction)
        flat = len(y), np.prod(y.shape[1:])
        return tf.reshape(y, flat), tf.reshape(prediction[..., self.levels.index(0.5)], flat)
