"""Giving a computation a gradient of our own. This uses a private part of TensorFlow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorflow.python.eager import record


def with_own_gradient(function: Callable[..., tuple[Any, Callable]], *inputs: Any) -> Any:
    """The result of `function(*inputs)`, which also returns a function for the inputs' gradients.

    `tf.custom_gradient` does the same, but enters each use in a registry that lasts as long as the
    process. Every traced network would then stay in memory.
    """
    with record.stop_recording():
        result, gradients = function(*inputs)
    record.record_operation("OwnGradient", [result], list(inputs), gradients)
    return result
