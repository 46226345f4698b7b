"""Private copies of the Keras objects that a user passes in, so that no two models share one."""

from __future__ import annotations

from typing import Any

import keras

from ._private import all_layers, compile_arguments, decay_exclusions, set_decay_exclusions
from ._state import refresh_constants

_PACKED = "class of a Keras object"
_PACKED_KINDS = keras.losses.Loss, keras.metrics.Metric, keras.optimizers.Optimizer


def copy_optimizer(optimizer: keras.optimizers.Optimizer, **changes: Any) -> Any:
    """An unbuilt optimizer with the same settings, but for `changes`."""
    made = type(optimizer).from_config(optimizer.get_config() | changes)
    set_decay_exclusions(made, *decay_exclusions(optimizer))
    return made


def copy_metrics(metrics: Any) -> Any:
    """`metrics` with a new object for each one that keeps a running total."""
    if isinstance(metrics, list | tuple):
        return [copy_metrics(metric) for metric in metrics]
    if isinstance(metrics, keras.metrics.Metric):
        return type(metrics).from_config(metrics.get_config())
    return metrics


def packed(value: Any) -> Any:
    """`value`, with each loss, metric or optimizer of a user's own class as a class and its fields.

    Keras pickles these by name, and can then load them only if the class was registered with it.
    """
    if type(value) in (list, tuple):
        return type(value)(map(packed, value))
    if type(value).__module__.startswith("keras.") or not isinstance(value, _PACKED_KINDS):
        return value
    # A loss holds no variables, so its own fields serve even if it has no get_config.
    fields = vars(value) if isinstance(value, keras.losses.Loss) else value.get_config()
    return {_PACKED: type(value), "fields": fields}


def unpacked(value: Any) -> Any:
    """The inverse of `packed`."""
    if type(value) in (list, tuple):
        return type(value)(map(unpacked, value))
    if not (isinstance(value, dict) and _PACKED in value):
        return value
    if not issubclass(kind := value[_PACKED], keras.losses.Loss):
        return kind.from_config(value["fields"])
    made = object.__new__(kind)
    vars(made).update(value["fields"])
    return made


def without_shared_layers(model: keras.Model, second: keras.Model) -> keras.Model:
    """`model`, with its own copy of each layer that a `second` build of it has too.

    Such a layer, a pretrained backbone for instance, was made outside the function that builds the
    model. Training it in place would change every other model that was built from it.
    """
    shared = {id(layer) for layer in all_layers(second) if layer.variables or not layer.built}
    layers = all_layers(model)
    if not any(id(layer) in shared for layer in layers):
        return model

    def copy(layer: Any) -> Any:
        if not any(id(inner) in shared for inner in all_layers(layer)):
            return layer
        if isinstance(layer, keras.Sequential | keras.Function):
            return keras.models.clone_model(layer, clone_function=copy)
        return type(layer).from_config(layer.get_config())

    try:
        with keras.saving.custom_object_scope({type(x).__name__: type(x) for x in layers}):
            made = copy(model)
        if model.built and not made.built:
            made.build_from_config(model.get_build_config())
        for new, old in zip(made.weights, model.weights, strict=True):
            new.assign(old)
            new.trainable = old.trainable
    except (NotImplementedError, TypeError, ValueError) as error:
        raise ValueError(
            "The network has layers that were made outside its function, and they cannot be copied "
            f"for this fit ({error}). Give them a get_config, or make them inside the function."
        ) from error
    refresh_constants(made)
    if model.compiled:
        _compile_like(made, model)
    return made


def _compile_like(made: keras.Model, model: keras.Model) -> None:
    arguments = compile_arguments(model)
    optimizer = arguments["optimizer"] = copy_optimizer(model.optimizer)
    ids, pattern = decay_exclusions(optimizer)
    pairs = zip(made.weights, model.weights, strict=True)
    set_decay_exclusions(
        optimizer, {id(new) for new, old in pairs if id(old) in (ids or ())}, pattern
    )
    metrics = {name: copy_metrics(arguments[name]) for name in ("metrics", "weighted_metrics")}
    made.compile(**arguments | metrics)
