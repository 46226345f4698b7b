"""Telling when two models provably compute the same, and caching what was compiled for them.

A Keras config does not describe every layer fully: an adapted `Normalization` holds constants, and
a `Lambda` holds the user's code. So a model has a key only if it is made of layers that are known
to be described by their config and their variables.
"""

from __future__ import annotations

import json
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any

import keras

from ._private import all_layers, decays, optimized_variables

# These compute each row of a batch from that row alone.
_ROW_WISE_LAYERS = frozenset(
    {"InputLayer", "Functional", "Sequential", "Identity", "Flatten", "Reshape", "Permute"}
    | {"Dense", "Conv1D", "SeparableConv1D", "Cropping1D", "ZeroPadding1D", "LayerNormalization"}
    | {"Activation", "ELU", "LeakyReLU", "PReLU", "ReLU", "Add", "Concatenate", "Multiply"}
    | {"AveragePooling1D", "MaxPooling1D", "GlobalAveragePooling1D", "GlobalMaxPooling1D"}
    | {"SimpleRNN", "SimpleRNNCell", "LSTM", "LSTMCell", "GRU", "GRUCell", "Bidirectional"}
    | {"Dropout", "SpatialDropout1D", "GaussianNoise"}
)
_DESCRIBED_LAYERS = _ROW_WISE_LAYERS | {"BatchNormalization"}
_NAMING_KEYS = ("name", "keras_history", "input_layers", "output_layers")


class _NotDescribed(Exception):
    """Part of a model is not fully described by its config."""


def forward_key(model: keras.Model) -> str | None:
    """A key that only models which compute the same from the same variables share, or None."""
    layers = all_layers(model)
    if not all(_is_one_of(layer, _DESCRIBED_LAYERS) for layer in layers):
        return None
    return _key(model.get_config, ["faster_loop" in vars(layer) for layer in layers])


def update_key(model: keras.Model) -> str | None:
    """Like `forward_key`, for what only training uses: the loss, optimizer and penalties."""
    optimizer, weights = model.optimizer, model.weights
    if not is_stock(optimizer) or not is_stock(keras.losses.get(model.loss)):
        return None
    known = {id(variable): place for place, variable in enumerate(optimized_variables(optimizer))}
    roles = [
        (weight.trainable, known.get(id(weight)), id(weight) in known and decays(optimizer, weight))
        for weight in weights
    ]
    penalties: list = [(weight.regularizer, weight.constraint) for weight in weights]
    penalties += [(layer.activity_regularizer,) for layer in all_layers(model)]
    if not all(is_stock(part) for parts in penalties for part in parts if part is not None):
        return None

    def config() -> list:
        described = keras.saving.serialize_keras_object([optimizer, model.loss, penalties])
        if isinstance(optimizer.learning_rate, keras.Variable):  # Then it is state, not a constant.
            described[0]["config"].pop("learning_rate", None)
        return described

    return _key(config, roles, [layer.trainable for layer in all_layers(model)])


def treats_rows_apart(model: keras.Model, ours: bool) -> bool:
    """Whether no row of a batch affects another's output or penalty, so that fillers do no harm.

    In a network that is `ours`, the operations between the layers are known to be harmless.
    """
    layers = all_layers(model)
    if any(
        x.activity_regularizer or isinstance(x, keras.layers.BatchNormalization) for x in layers
    ):
        return False
    operations = [part for layer in layers for part in getattr(layer, "operations", ())]
    return ours or all(_is_one_of(part, _ROW_WISE_LAYERS) for part in [*layers, *operations])


def is_stock(part: Any) -> bool:
    """Whether an object or function is Keras's or skts's, and holds no function of the user's."""
    if isinstance(part, FunctionType):
        return _is_trusted(part.__module__)
    held = [
        v
        for v in getattr(part, "__dict__", {}).values()
        if isinstance(v, FunctionType | MethodType)
    ]
    return _is_trusted(type(part).__module__) and all(_is_trusted(f.__module__) for f in held)


def _is_one_of(layer: Any, names: frozenset) -> bool:
    ours = type(layer).__module__.startswith("skts.")
    return (ours or type(layer).__name__ in names) and is_stock(layer)


def _is_trusted(module: str | None) -> bool:
    return (module or "").partition(".")[0] in ("keras", "skts")


def _key(config: Any, *facts: Any) -> str | None:
    try:
        return json.dumps([_canonical(config(), {}), *facts])
    except (_NotDescribed, NotImplementedError, TypeError):
        return None


def _canonical(config: Any, names: dict[str, str], naming: bool = False) -> Any:
    """`config` with names numbered in order of appearance, not across the process as in Keras."""
    if isinstance(config, str) and naming:
        return names.setdefault(config, re.sub(r"_\d+$", "", config) + f"#{len(names)}")
    if isinstance(config, list | tuple):
        return [_canonical(item, names, naming) for item in config]
    if not isinstance(config, dict):
        return config
    foreign = "module" in config and not _is_trusted(config["module"])
    if foreign or config.get("class_name") == "__lambda__":
        raise _NotDescribed
    return {key: _canonical(value, names, key in _NAMING_KEYS) for key, value in config.items()}


class LRUCache:
    """Holds at most `capacity` things by key, forgetting the least recently used."""

    def __init__(self, capacity: int):
        self._capacity = capacity
        self._items: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> Any:
        """Remove and return the thing under `key`, or None. No other thread then gets it."""
        with self._lock:
            return self._items.pop(key, None)

    def put(self, key: Hashable, item: Any) -> None:
        """Keep `item` for a later `take`."""
        with self._lock:
            self._items[key] = item
            while len(self._items) > self._capacity:
                self._items.popitem(last=False)
