"""Fixed dilated filters, pooled by how often each passes a threshold.

The ideas are those of ROCKET (random filters), MiniRocket (thresholds from quantiles) and
MultiRocket (differences), by Dempster, Tan, Webb and their co-authors.
"""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from ._patches import split_padding

_TAPS = np.arange(-4, 5, dtype=np.int32)
_N_TAPS, _N_FILTERS = len(_TAPS), 64
_UNCENTRED = 8
_N_POOLS = 3
_MOST_CHANNELS = 8
_LOCAL_WIDTH = 0.15
_SOFTNESS = 0.01


@keras.saving.register_keras_serializable(package="skts")
class FilterBank(layers.Layer):
    """At least `n_features` shares of steps at which a filter is above its threshold.

    Filters come in groups, each with one dilation and a few channels, or their differences.
    Each filter is pooled over the whole sequence, over the steps where it fits inside, and
    around one place. Nothing here is trained: `adapt` sets the weights.
    """

    def __init__(self, n_features: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.n_features = n_features
        self.n_groups = -(-n_features // (_N_POOLS * _N_FILTERS))

    def build(self, shape: tuple) -> None:
        def fixed(*shape: int) -> Any:
            return self.add_weight((self.n_groups, *shape), "zeros", trainable=False)

        width = min(shape[2], _MOST_CHANNELS)
        self.dilations, self.places, self.channels = fixed(), fixed(), fixed(width)
        self.kernels = fixed(_N_TAPS * width, _N_FILTERS)
        self.thresholds = fixed(_N_POOLS, _N_FILTERS)

    def adapt(self, x: np.ndarray, rng: np.random.Generator) -> None:
        """Spread the dilations over the length of `x`, and draw thresholds from its responses."""
        (groups, width), (_, steps, n_channels) = self.channels.shape, x.shape
        dilations = np.geomspace(1, max(1, (steps - 1) / (_N_TAPS - 1)), groups).astype(int)
        channels = rng.random((groups, n_channels)).argsort(axis=1)[:, :width]
        channels[1::2] += n_channels
        # A filter sums some of its group's channels, more often few than many.
        counts = ((width + 1) ** rng.random((groups, 1, 1, _N_FILTERS))).astype(int)
        summed = rng.random((groups, 1, width, _N_FILTERS)).argsort(axis=2) < counts
        kernels = rng.normal(size=(groups, _N_TAPS, width, _N_FILTERS)) * summed
        # Most filters sum to zero, and so see shape alone. The rest also see the level.
        kernels[..., _UNCENTRED:] -= kernels[..., _UNCENTRED:].mean(axis=1, keepdims=True)
        kernels = kernels.reshape(self.kernels.shape)

        signals, mask = (part.numpy() for part in _signals(tf.constant(x)))
        points = np.argwhere(mask[:, :, 0] >= mask.max())
        rows, times = rng.choice(points, (_N_FILTERS * _N_POOLS, groups)).T[..., None, None]
        times = np.clip(times + 1 + (dilations[:, None] * _TAPS)[:, None, :, None], 0, steps + 1)
        patches = signals[rows, times, channels[:, None, None]]
        responses = patches.reshape(groups, -1, _N_TAPS * width) @ kernels
        # A response at a random point is a random quantile. Each filter takes its own points.
        drawn = np.einsum("gpff->gpf", responses.reshape(groups, _N_POOLS, -1, _N_FILTERS))
        spread = responses.std(axis=1, keepdims=True)
        ramp = _SOFTNESS * np.where(spread > 1e-6 * np.abs(signals).max(), spread, np.inf)
        places = np.arange(groups) // 2 * (np.sqrt(5) - 1) / 2 % 1
        self.set_weights([dilations, places, channels, kernels / ramp, drawn / ramp - 0.5])

    def call(self, x: Any) -> Any:
        signals, mask = _signals(x)
        batch, steps, _ = ops.shape(x)
        length, age = tf.reduce_sum(mask, axis=1, keepdims=True), tf.cumsum(mask, axis=1) - 0.5

        def group(weights: tuple) -> Any:
            dilation, place, channels, kernels, thresholds = weights
            chosen = tf.gather(signals, tf.cast(channels, tf.int32), axis=2)
            times = tf.range(steps)[:, None] + 1 + tf.cast(dilation, tf.int32) * _TAPS
            patches = tf.gather(chosen, tf.clip_by_value(times, 0, steps + 1), axis=1)
            responses = tf.reshape(patches, (-1, kernels.shape[0])) @ kernels
            responses = tf.reshape(responses, (batch, steps, _N_FILTERS))
            inside = tf.cast(tf.minimum(age, length - age) > _TAPS[-1] * dilation, mask.dtype)
            near = tf.exp(-0.5 * tf.square((age / tf.maximum(length, 1) - place) / _LOCAL_WIDTH))
            shares = []
            for threshold, pool in zip(tf.unstack(thresholds), (1, inside, near), strict=True):
                # A steep ramp, unlike a step, cannot turn rounding into a different prediction.
                above = tf.clip_by_value(responses - threshold, 0, 1)
                total = tf.maximum(tf.reduce_sum(mask * pool, axis=1), 1e-6)
                shares.append(tf.reduce_sum(above * (mask * pool), axis=1) / total)
            return tf.concat(shares, axis=1)

        # One group at a time keeps the responses in the cache, and the compiled graph small.
        weights = tuple(map(tf.convert_to_tensor, self.weights))
        shares = tf.map_fn(group, weights, fn_output_signature=x.dtype, parallel_iterations=1)
        return tf.reshape(tf.transpose(shares, (1, 0, 2)), (batch, self._width))

    @property
    def _width(self) -> int:
        return self.n_groups * _N_POOLS * _N_FILTERS

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], self._width

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_features": self.n_features}


def _signals(x: Any) -> tuple[Any, Any]:
    """The channels and then their differences, with a zero step at each end; and the mask."""
    before = tf.concat([x[:, :1], x[:, :-1]], axis=1)
    signals, mask = split_padding(tf.concat([x, x - before], axis=2))
    return tf.pad(signals, [[0, 0], [1, 1], [0, 0]]), mask
