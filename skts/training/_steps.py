"""The compiled training step: many batches in one call, reused by later fits."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ._adam import apply_gradients
from ._batches import Chunk
from ._compiled import Compiled, Mode
from ._network import Network
from ._sharing import LRUCache, forward_key, update_key

# Each compiled step holds several megabytes, and a search seldom has more shapes than this.
_CACHE = LRUCache(capacity=16)


class Steps:
    """Trains one network on chunks of batches. Leaving it as a context hands on what it compiled.

    The data, its length, the seed and the learning rate are all arguments or variables, so any fit
    of an equal network on batches of the same shape needs no compiling.
    """

    def __init__(self, network: Network, mode: Mode):
        self._network, self._mode = network, mode
        self._variables, self._has_metrics = network.variables(), network.has_metrics
        self._taken: dict[tuple, tuple[Any, Compiled]] = {}

    def __enter__(self) -> Steps:
        return self

    def __exit__(self, *error: Any) -> None:
        for key, compiled in self._taken.values():
            if key and compiled.portable:
                _CACHE.put(key, compiled)

    def run(self, chunk: Chunk, rates: np.ndarray) -> list[np.ndarray]:
        """Train on a chunk. Gives each batch's loss and, if there are metrics, its predictions."""
        n, length = len(chunk.counts), len(chunk.x)
        settings = np.zeros((length, 2), np.float32)
        settings[:n, 0], settings[:n, 1] = rates, chunk.counts
        arrays = chunk.x, chunk.y, chunk.weights, settings, np.int32(n)
        shapes = chunk.x.shape, chunk.y.shape
        if shapes not in self._taken:
            self._taken[shapes] = self._compile(shapes, arrays)
        return [result[:n] for result in self._taken[shapes][1](arrays, self._variables)]

    def _compile(self, shapes: tuple, arrays: tuple) -> tuple[Any, Compiled]:
        model, head = self._network.model, self._network.head
        keys = forward_key(model), update_key(model)
        described = all(keys) and head.reduces_loss and type(head).__module__.startswith("skts.")
        key = described and (*keys, repr(head), shapes, self._mode, self._has_metrics)
        specs = [tf.TensorSpec(array.shape, array.dtype) for array in arrays]
        compiled = _CACHE.take(key) or Compiled(self._train, specs, self._mode, self._variables)
        return key, compiled

    def _train(self, x: Any, y: Any, weights: Any, settings: Any, n: Any) -> list:
        network, length = self._network, x.shape[0]
        optimizer, trainable = network.model.optimizer, network.model.trainable_variables

        def step(i: Any, results: list) -> tuple[Any, list]:
            rate, n_rows = tf.unstack(tf.gather(settings, i))
            if isinstance(optimizer.learning_rate, keras.Variable):
                optimizer.learning_rate.assign(rate)
            batch, target, weight = (tf.gather(part, i) for part in (x, y, weights))
            with tf.GradientTape() as tape:
                loss, prediction = network.loss(batch, target, weight, n_rows, training=True)
                scaled = optimizer.scale_loss(loss)
            gradients = tape.gradient(scaled, [v.value for v in trainable])
            apply_gradients(optimizer, gradients, trainable)
            losses = tf.where(tf.range(length) == i, loss, results[0])
            return i + 1, [losses, *(kept.write(i, prediction) for kept in results[1:])]

        predictions = [tf.TensorArray(tf.float32, length) for _ in range(self._has_metrics)]
        start = tf.constant(0), [tf.zeros(length), *predictions]
        _, (losses, *kept) = tf.while_loop(lambda i, _: i < n, step, start, parallel_iterations=1)
        return [losses, *(array.stack() for array in kept)]
