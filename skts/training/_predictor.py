"""Compiled prediction, shared by all models that compute the same."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ._compiled import Compiled, Mode
from ._sharing import LRUCache, forward_key
from ._state import forward_variables

# A chunk of this many input values, and its activations, stay within a processor's cache.
_PREDICTED_VALUES = 1 << 19
_SMALL_CHUNK, _LARGEST_CHUNK = 32, 2048
# Matrix products take rows in tiles of 4, 6 or 8, and round those left over in another way.
_TILE_ROWS = 24
_CACHE = LRUCache(capacity=32)


def default_chunk_size(shape: tuple[int, ...]) -> int:
    """How many rows to predict at a time. There are few sizes, since XLA compiles each."""
    largest = int(np.clip(_PREDICTED_VALUES // np.prod(shape[1:]), 1, _LARGEST_CHUNK))
    return largest if 4 * shape[0] > largest else min(_SMALL_CHUNK, largest)


class Predictor:
    """Runs a model's graph on weights that are passed in, so that any thread may call it."""

    def __init__(self, model: keras.Model, mode: Mode, tile_rows: int = _TILE_ROWS):
        self._model, self._mode, self._variables = model, mode, forward_variables(model)
        self._tile_rows = tile_rows
        self._functions: dict[tuple, Compiled] = {}

    def bind(self) -> Callable[[np.ndarray, int], np.ndarray]:
        """The model with its present weights, as a function of rows and the size of a chunk."""
        return partial(self._run, [variable.value.value().numpy() for variable in self._variables])

    def _run(self, values: list[np.ndarray], x: np.ndarray, chunk: int) -> np.ndarray:
        function = self._functions.get(x.shape[1:]) or self._compile(x.shape[1:])
        outputs = []
        for start in range(0, len(x), chunk):
            part = x[start : start + chunk]
            n = len(part)
            if padding := chunk - n if self._mode == "xla" else -n % self._tile_rows:
                part = np.concatenate([part, np.zeros((padding, *x.shape[1:]), x.dtype)])
            outputs.append(function([part, *values])[0][:n])
        return np.concatenate(outputs)

    def _compile(self, shape: tuple[int, ...]) -> Compiled:
        model, variables = self._model, self._variables

        def forward(x: Any, *values: Any) -> list:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return [tf.cast(model(x, training=False), tf.float32)]

        described = self._mode != "eager" and forward_key(model)
        key = described, shape, self._mode
        specs = [tf.TensorSpec(tuple(v.shape), v.value.dtype) for v in variables]
        function = _CACHE.take(key) or Compiled(
            forward, (tf.TensorSpec((None, *shape)), *specs), self._mode
        )
        if described and function.portable:
            _CACHE.put(key, function)
        self._functions[shape] = function
        return function
