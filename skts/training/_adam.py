"""Adam's update as one operation for each weight."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from ._private import adam_handles, updating_with


def apply_gradients(optimizer: Any, gradients: Sequence, variables: Sequence) -> None:
    """`optimizer.apply`, but sooner traced and run if the optimizer is a stock Adam or AdamW.

    Keras writes the update out in some forty operations for each weight, and TensorFlow has one
    that does the same. Clipping, weight decay, averaging and constraints are still left to Keras.
    """
    is_adam = type(optimizer) in (keras.optimizers.Adam, keras.optimizers.AdamW)
    if is_adam and not optimizer.amsgrad and all(v.dtype == "float32" for v in variables):
        with updating_with(optimizer, partial(_update, optimizer)):
            optimizer.apply(gradients, variables)
    else:
        optimizer.apply(gradients, variables)


def _update(optimizer: Any, gradients: Sequence, variables: Sequence, rate: Any) -> None:
    beta_1, beta_2, epsilon, rate, step = (
        keras.ops.cast(value, "float32")
        for value in (
            optimizer.beta_1,
            optimizer.beta_2,
            optimizer.epsilon,
            rate,
            optimizer.iterations + 1,
        )
    )
    shared = {"beta1": beta_1, "beta2": beta_2, "epsilon": epsilon, "lr": rate}
    shared |= {"beta1_power": beta_1**step, "beta2_power": beta_2**step}
    for gradient, variable in zip(gradients, variables, strict=True):
        weight, mean, square = adam_handles(optimizer, variable)
        gradient = tf.convert_to_tensor(gradient)  # That of an embedding is sparse.
        tf.raw_ops.ResourceApplyAdam(var=weight, m=mean, v=square, grad=gradient, **shared)
