"""The filter bank that a `ConvClassifier` of format 1 has inside its network.

It only runs the weights of such a file. New fits use `stats/_filter_bank.py`.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from .._saving import Saved
from ._patches import split_padding

# A filter is pooled over the whole sequence, over the steps where it fits, and around one place.
_N_POOLS = 3


@dataclass(frozen=True)
class FilterBankSettings(Saved, saved_as="filter bank settings"):
    """The tuned constants of `FilterBank`. A fitted model keeps its own."""

    n_taps: int = 9
    """The length of a filter, as in MiniRocket."""
    n_filters: int = 64
    """The filters in a group, which share one product of matrices."""
    most_channels: int = 8
    """A group mixes at most this many channels, which bounds its cost."""
    local_width: float = 0.15
    """The deviation of the Gaussian pool round one place, as a share of the length."""


@keras.saving.register_keras_serializable(package="skts")
class FilterBank(layers.Layer):
    """At least `n_features` shares of steps at which a filter is above its threshold.

    Filters come in groups, each with one dilation and a few channels, or their differences.
    Each filter is pooled over the whole sequence, over the steps where it fits inside, and
    around one place. Nothing here is trained.
    """

    def __init__(self, n_features: int, settings: dict | None = None, **kwargs: Any):
        super().__init__(**kwargs)
        self.n_features, self.settings = n_features, FilterBankSettings(**settings or {})
        self.n_filters, self.n_taps = self.settings.n_filters, self.settings.n_taps
        self.taps = np.arange(self.n_taps, dtype=np.int32) - self.n_taps // 2
        self.n_groups = -(-n_features // (_N_POOLS * self.n_filters))

    def build(self, shape: tuple) -> None:
        def fixed(name: str, *shape: int) -> Any:
            return self.add_weight((self.n_groups, *shape), "zeros", trainable=False, name=name)

        width = min(shape[2], self.settings.most_channels)
        self.dilations, self.places = fixed("dilations"), fixed("places")
        self.channels = fixed("channels", width)
        self.kernels = fixed("kernels", self.n_taps * width, self.n_filters)
        self.thresholds = fixed("thresholds", _N_POOLS, self.n_filters)

    def call(self, x: Any) -> Any:
        signals, mask = _signals(x)
        batch, steps, _ = ops.shape(x)
        length, age = tf.reduce_sum(mask, axis=1, keepdims=True), tf.cumsum(mask, axis=1) - 0.5

        def group(weights: tuple) -> Any:
            dilation, place, channels, kernels, thresholds = weights
            chosen = tf.gather(signals, tf.cast(channels, tf.int32), axis=2)
            times = tf.range(steps)[:, None] + 1 + tf.cast(dilation, tf.int32) * self.taps
            patches = tf.gather(chosen, tf.clip_by_value(times, 0, steps + 1), axis=1)
            responses = tf.reshape(patches, (-1, kernels.shape[0])) @ kernels
            responses = tf.reshape(responses, (batch, steps, self.n_filters))
            inside = tf.cast(tf.minimum(age, length - age) > self.taps[-1] * dilation, mask.dtype)
            distance = (age / tf.maximum(length, 1) - place) / self.settings.local_width
            near = tf.exp(-0.5 * tf.square(distance))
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
        return self.n_groups * _N_POOLS * self.n_filters

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], self._width

    def get_config(self) -> dict[str, Any]:
        own = {"n_features": self.n_features, "settings": asdict(self.settings)}
        return super().get_config() | own


def _signals(x: Any) -> tuple[Any, Any]:
    """The channels and then their differences, with a zero step at each end; and the mask."""
    before = tf.concat([x[:, :1], x[:, :-1]], axis=1)
    signals, mask = split_padding(tf.concat([x, x - before], axis=2))
    return tf.pad(signals, [[0, 0], [1, 1], [0, 0]]), mask
