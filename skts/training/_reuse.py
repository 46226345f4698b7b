"""Telling when two models can share compiled code, and keeping a bounded stock of it."""

from __future__ import annotations

import json
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import keras

_TRUSTED_MODULES = ("keras", "skts")
_NAMING_KEYS = ("name", "keras_history", "input_layers", "output_layers")


class _Opaque(Exception):
    """Part of a model is the user's own code, which a config does not fully describe."""


def fingerprint(*parts: Any) -> Hashable:
    """A key that is equal for Keras objects that compute the same, whatever their weights.

    With a user's own layer or function among them, the key equals no other.
    """
    try:
        return json.dumps(_canonical([_config(part) for part in parts], {}))
    except (_Opaque, NotImplementedError, TypeError):
        return object()


def _config(part: Any) -> Any:
    if isinstance(part, keras.Model):
        layers = [layer for layer in part.layers if not _is_trusted(type(layer).__module__)]
        if layers or any(isinstance(layer, keras.layers.Lambda) for layer in part.layers):
            raise _Opaque
        return part.get_config()
    if callable(part) and not _is_trusted(getattr(part, "__module__", None)):
        raise _Opaque
    config = keras.saving.serialize_keras_object(part)
    if isinstance(part, keras.optimizers.Optimizer):
        del config["config"]["learning_rate"]
    return config


def _is_trusted(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _TRUSTED_MODULES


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
        raise _Opaque
    return {
        key: _canonical(value, names, key in _NAMING_KEYS)
        for key, value in config.items()
        if key != "shared_object_id"
    }


class Stock:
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
