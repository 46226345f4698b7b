"""Compiling a function so that its machine code can be freed again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from ._seeding import KERAS_LOCK


def compile_function(
    function: Callable[..., Any], specs: Sequence[tf.TensorSpec], jit: bool
) -> Callable[..., np.ndarray]:
    """Trace a function of tensors with one result into a function of NumPy arrays."""
    with KERAS_LOCK:
        traced = tf.function(function, jit_compile=jit, autograph=False)
        concrete = traced.get_concrete_function(*specs)
        if jit:
            return _InSession(concrete, specs)
    return lambda *arrays: concrete(*map(tf.constant, arrays)).numpy()


class _InSession:
    """Runs an XLA function in a session of its own, copying its variables in and out.

    Eager TensorFlow never frees what XLA compiled, several megabytes for each shape. A session
    has its own store, which goes when this object does.
    """

    def __init__(self, concrete: Any, specs: Sequence[tf.TensorSpec]):
        self._variables = list(concrete.variables)
        constants = {id(c): c.numpy() for c in concrete.captured_inputs if c.dtype != tf.resource}
        device = tf.zeros(()).device
        with tf.Graph().as_default() as graph, tf.device(device):
            inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            values = [tf.compat.v1.placeholder(v.dtype, v.shape) for v in self._variables]
            copies = [tf.Variable(value, trainable=False) for value in values]
            handles = {id(v.handle): c.handle for v, c in zip(self._variables, copies, strict=True)}
            handles |= {key: tf.constant(value) for key, value in constants.items()}
            concrete.set_external_captures([handles[id(c)] for c in concrete.captured_inputs])
            with tf.control_dependencies([copy.initializer for copy in copies]):
                result = concrete(*inputs)
            with tf.control_dependencies([result]):
                results = [result, *(copy.read_value() for copy in copies)]
        options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in (*inputs, *values)],
            fetch=[tensor.name for tensor in results],
            run_options=config_pb2.RunOptions(inter_op_thread_pool=-1),  # In the calling thread.
        )
        self._call = tf.compat.v1.Session(graph=graph)._make_callable_from_options(options)

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        given = (*arrays, *(variable.value().numpy() for variable in self._variables))
        result, *values = self._call(*map(np.asarray, given))
        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value, read_value=False)
        return result
