"""The compiled training step: many batches in one call, reused by later fits."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ._compiled import compile_function

MEMBERS = "members"
"""A layer of this name outputs `(batch, members, outputs)`; each member gets its own loss."""


def read_state(model: keras.Model) -> dict[str, list[np.ndarray]]:
    """All that training changes: the weights, the dropout seeds and the optimizer."""
    return {part: [v.numpy() for v in variables] for part, variables in _state(model).items()}


def write_state(model: keras.Model, state: dict[str, list[np.ndarray]]) -> None:
    """The inverse of `read_state`."""
    for part, variables in _state(model).items():
        # How many seeds a layer has differs between Keras versions, and any seed will do.
        for variable, value in zip(variables, state[part], strict=part != "seeds"):
            variable.value.assign(value, read_value=False)


def _state(model: keras.Model) -> dict[str, list[Any]]:
    weights = {id(v): v for v in model.weights}
    seeds = {id(v): v for layer in model.layers for v in layer.variables if id(v) not in weights}
    return {
        "weights": list(weights.values()),
        "seeds": list(seeds.values()),
        "optimizer": model.optimizer.variables,
    }


def weighted_loss(loss: Any, y: Any, output: Any, weights: Any) -> Any:
    """The sum over rows of `weights` times `loss`. Targets that are NaN do not count."""
    if len(output.shape) == len(y.shape) + 1:
        y = tf.repeat(y[:, None], output.shape[1], axis=1)
    if y.shape[1:] == output.shape[1:]:
        missing = tf.math.is_nan(y)
        y, output = tf.where(missing, 0.0, y), tf.where(missing, 0.0, output)
    losses = (loss.call if isinstance(loss, keras.losses.Loss) else loss)(y, output)
    return tf.reduce_sum(tf.reduce_mean(losses, axis=list(range(1, len(losses.shape)))) * weights)


class Engine:
    """A private, compiled twin of a model, which one fit at a time loads its state into.

    The data, its length, the seed and the learning rate are all arguments or state, so any fit
    of the same network on batches of the same shape can use it without compiling again.
    """

    def __init__(self, model: keras.Model, chunk_shapes: tuple[tuple[int, ...], ...], jit: bool):
        self.model = model
        self._loss = keras.losses.get(model.loss)
        self._trainable = model.trainable_variables
        members = [layer.output for layer in model.layers if layer.name == MEMBERS]
        self._network = keras.Model(model.input, members[0]) if members else model
        x, y = (tf.TensorSpec(shape) for shape in chunk_shapes)
        specs = x, y, tf.TensorSpec(x.shape[:2]), tf.TensorSpec(x.shape[:1])
        self._run = compile_function(self._steps, (*specs, tf.TensorSpec((), tf.int32)), jit)

    def run(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, factors: np.ndarray, n: int
    ) -> np.ndarray:
        """Train on the first `n` batches, each at its factor of the rate; returns their losses."""
        return self._run(x, y, weights, factors, np.int32(n))[:n]

    def _steps(self, x: Any, y: Any, weights: Any, factors: Any, n: Any) -> Any:
        optimizer = self.model.optimizer
        rate = tf.identity(optimizer.learning_rate.value)

        def step(i: Any, losses: Any) -> tuple[Any, Any]:
            optimizer.learning_rate.assign(rate * tf.gather(factors, i))
            batch, target, weight = (tf.gather(part, i) for part in (x, y, weights))
            with tf.GradientTape() as tape:
                output = self._network(batch, training=True)
                loss = weighted_loss(self._loss, target, output, weight)
                loss += sum(tf.reduce_sum(penalty) for penalty in self._network.losses)
            gradients = tape.gradient(loss, [variable.value for variable in self._trainable])
            optimizer.apply(gradients, self._trainable)
            return i + 1, tf.where(tf.range(factors.shape[0]) == i, loss, losses)

        start = tf.constant(0), tf.zeros_like(factors)
        _, losses = tf.while_loop(lambda i, _: i < n, step, start, parallel_iterations=1)
        optimizer.learning_rate.assign(rate)
        return losses
