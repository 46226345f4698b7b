"""Every use of a private part of Keras or TensorFlow, but for that in `networks/_gradients.py`.

These are why both libraries have upper bounds in `pyproject.toml`. Before raising one, check this
file against the new version. Tests also watch what is only assumed elsewhere: how an optimizer
names its slots, which keys of a config hold names, and the arguments of a recurrent layer's loop.
"""

from __future__ import annotations

import gc
import itertools
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.random import seed_generator
from tensorflow import raw_ops as raw
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context
from tensorflow.python.ops.resource_variable_ops import variable_accessed

KERAS_LOCK = threading.RLock()
"""Held while building or tracing a model, both of which use state shared by the process."""

# Each model leaves about a megabyte in the cache of eager kernels, and refilling it is quick.
_MODELS_BETWEEN_CLEARINGS = 32
_MODELS = itertools.count(1)
_DECAY_EXCLUSIONS = "_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern"


class _OwnRandom:
    """Stands in for the `random` module: a private generator for one thread, else the module."""

    def __init__(self, seed: int):
        self._generator, self._thread = random.Random(seed), threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator if threading.get_ident() == self._thread else random, name)


@contextmanager
def making_graphs() -> Iterator[None]:
    """Hold `KERAS_LOCK`, and put off collecting garbage until the code inside has ended.

    That code makes so many objects that Python would stop to search all those of the process. With
    TensorFlow loaded, the search takes longer than tracing a small network does.
    """
    with KERAS_LOCK:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


@contextmanager
def building(seed: int) -> Iterator[None]:
    """Build a model in float32 inside, with seeded layers and no global generator read or changed.

    Keras draws layers' seeds from the `random` module. Seeding that is not enough, since other
    threads draw from it too, as a Dask worker's do. So Keras is lent a generator of our own.
    """
    with making_graphs():
        if next(_MODELS) % _MODELS_BETWEEN_CLEARINGS == 0:
            context.context().clear_kernel_cache()
            gc.collect()  # Having been put off so often, it would seldom reach the old models.
        shared, seed_generator.python_random = seed_generator.python_random, _OwnRandom(seed)
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32")
        try:
            yield
        finally:
            keras.config.set_dtype_policy(policy)
            seed_generator.python_random = shared


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """A layer or model, and every layer within it."""
    return list(layer._flatten_layers())


def use_faster_loops(model: keras.Model) -> None:
    """Have each recurrent layer that offers a `faster_loop` run it in place of Keras's own."""
    for layer in all_layers(model):
        if hasattr(layer, "faster_loop"):
            layer.inner_loop = layer.faster_loop


def with_logits(probabilities: np.ndarray) -> Any:
    """Probabilities as a softmax layer gives them, so that cross-entropy does not clip them."""
    tensor = tf.constant(probabilities)
    tensor._keras_logits = tf.math.log(tf.maximum(tensor, np.finfo(np.float32).tiny))
    return tensor


def take_resumed_epoch(model: keras.Model) -> int | None:
    """The epoch at which `BackupAndRestore` asks training to go on. The request is then cleared."""
    epoch, model._initial_epoch = model._initial_epoch, None
    return epoch


def profiles_batches(callback: keras.callbacks.TensorBoard) -> bool:
    """Whether TensorBoard was asked to profile some batches."""
    return bool(getattr(callback, "_should_trace", True))


def decay_exclusions(optimizer: Any) -> tuple:
    """What `exclude_from_weight_decay` was given: the ids of variables, and a pattern of names."""
    return tuple(getattr(optimizer, name, None) for name in _DECAY_EXCLUSIONS)


def set_decay_exclusions(optimizer: Any, ids: Any, pattern: Any) -> None:
    """The inverse of `decay_exclusions`. Neither a config nor a copy of an optimizer has them."""
    if ids or pattern:
        vars(optimizer).update(zip(_DECAY_EXCLUSIONS, (set(ids or ()), pattern), strict=True))


def inner_optimizer(optimizer: Any) -> Any:
    """The optimizer that makes the updates, which a `LossScaleOptimizer` wraps."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def optimized_variables(optimizer: Any) -> list:
    """The variables that an optimizer was built for."""
    return list(inner_optimizer(optimizer)._trainable_variables)


def adam_handles(optimizer: Any, variable: keras.Variable) -> list:
    """The handles of a weight, and of Adam's running means of its gradient and of the square.

    A function that is being traced is told that it uses them, as a handle alone would not tell it.
    """
    place = optimizer._get_variable_index(variable)
    used = [v.value for v in (variable, optimizer._momentums[place], optimizer._velocities[place])]
    for part in used:
        variable_accessed(part)
    return [part.handle for part in used]


@contextmanager
def updating_with(optimizer: Any, update: Callable[[Sequence, Sequence, Any], None]) -> Iterator:
    """Inside, `update(gradients, variables, rate)` replaces an optimizer's rule, and no more."""
    vars(optimizer)["_backend_update_step"] = update
    try:
        yield
    finally:
        del vars(optimizer)["_backend_update_step"]


def decays(optimizer: Any, variable: Any) -> bool:
    """Whether an optimizer's weight decay applies to a variable that it was built for."""
    return bool(inner_optimizer(optimizer)._use_weight_decay(variable))


def compile_arguments(model: keras.Model) -> dict[str, Any]:
    """The objects that a model was compiled with. Its compile config would only describe them."""
    metrics = model._compile_metrics
    return {
        "optimizer": model.optimizer,
        "loss": model.loss,
        "loss_weights": getattr(model._compile_loss, "_user_loss_weights", None),
        "metrics": getattr(metrics, "_user_metrics", None),
        "weighted_metrics": getattr(metrics, "_user_weighted_metrics", None),
        "run_eagerly": model.run_eagerly,
    }


def captured_variables(concrete: Any) -> list | None:
    """The variables that a traced function uses; None if it also uses another kind of resource."""
    variables = list(concrete.variables)
    resources = [part for part in concrete.captured_inputs if part.dtype == tf.resource]
    return variables if len(resources) == len(variables) else None


def on_other_variables(concrete: Any) -> Callable[[Sequence, Sequence], list]:
    """A traced function as one of its arguments, and of variables in place of those it captured."""
    places = {id(variable.handle): place for place, variable in enumerate(concrete.variables)}
    captured = [places.get(id(part), part) for part in concrete.captured_inputs]

    def call(arrays: Sequence, variables: Sequence) -> list:
        inputs = [variables[part].handle if isinstance(part, int) else part for part in captured]
        return concrete._call_flat(list(map(tf.constant, arrays)), inputs)

    return call


def in_session(concrete: Any, specs: Sequence[tf.TensorSpec]) -> Any:
    """A traced function as a pure one, of its arguments and then its variables' values.

    It returns the function's results, and then the variables' new values. So it holds no model,
    and serves any model that computes the same. It runs in a session of its own, since eager
    TensorFlow never frees what XLA compiled, and a session's store goes when the function does.
    TensorFlow's own optimiser is off: XLA has its own, and a short fit would not repay it.
    """
    graph, feeds, fetches = _graph_of(concrete, specs)
    config = context.context().config
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    in_calling_thread = config_pb2.RunOptions(inter_op_thread_pool=-1)
    options = config_pb2.CallableOptions(
        feed=[tensor.name for tensor in feeds],
        fetch=[tensor.name for tensor in fetches],
        run_options=in_calling_thread,
    )
    return tf.compat.v1.Session(graph=graph, config=config)._make_callable_from_options(options)


def _graph_of(concrete: Any, specs: Sequence[tf.TensorSpec]) -> tuple[tf.Graph, list, list]:
    """A graph from the arguments and the variables' values, to the results and their new values."""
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
            results = concrete(*inputs)
        with tf.control_dependencies(results):
            updated = [raw.ReadVariableOp(resource=c, dtype=v.dtype) for c, v in pairs]
    return graph, [*inputs, *values], [*results, *updated]
