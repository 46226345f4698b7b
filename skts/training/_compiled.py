"""Compiling functions so that their memory can be freed again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context

from ._seeding import KERAS_LOCK

_MODELS_BETWEEN_CLEARINGS = 32
_MODELS = itertools.count(1)


def count_model() -> None:
    """Now and then, empty the cache of eager kernels, where each model leaves a megabyte."""
    if next(_MODELS) % _MODELS_BETWEEN_CLEARINGS == 0:
        with KERAS_LOCK:
            context.context().clear_kernel_cache()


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
        graph, feeds, fetches = _graph_of(concrete, specs)
        config = context.context().config
        # XLA optimises the function itself, so TensorFlow's own rewriting would only cost time.
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in feeds],
            fetch=[tensor.name for tensor in fetches],
            run_options=config_pb2.RunOptions(inter_op_thread_pool=-1),  # In the calling thread.
        )
        session = tf.compat.v1.Session(graph=graph, config=config)
        self._call = session._make_callable_from_options(options)

    def __call__(self, *arrays: Any) -> np.ndarray:
        given = (*arrays, *(variable.value().numpy() for variable in self._variables))
        result, *values = self._call(*map(np.asarray, given))
        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value, read_value=False)
        return result


def _graph_of(concrete: Any, specs: Sequence[tf.TensorSpec]) -> tuple[tf.Graph, list, list]:
    """A graph from the arguments and the variables' values, to the result and their new values."""
    variables = concrete.variables
    constants = {id(c): c.numpy() for c in concrete.captured_inputs if c.dtype != tf.resource}
    device = tf.zeros(()).device
    with tf.Graph().as_default() as graph, tf.device(device):
        inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        values = [tf.compat.v1.placeholder(v.dtype, v.shape) for v in variables]
        copies = [
            raw.VarHandleOp(dtype=v.dtype, shape=v.shape, shared_name=v.op.name) for v in values
        ]
        handles = {id(v.handle): c for v, c in zip(variables, copies, strict=True)}
        handles |= {key: tf.constant(value) for key, value in constants.items()}
        concrete.set_external_captures([handles[id(c)] for c in concrete.captured_inputs])
        pairs = list(zip(copies, values, strict=True))
        with tf.control_dependencies([raw.AssignVariableOp(resource=c, value=v) for c, v in pairs]):
            result = concrete(*inputs)
        with tf.control_dependencies([result]):
            updated = [raw.ReadVariableOp(resource=c, dtype=v.dtype) for c, v in pairs]
    return graph, [*inputs, *values], [result, *updated]
