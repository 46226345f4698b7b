"""Compiled prediction, shared by all models of one architecture."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ._compiled import compile_function
from ._reuse import Stock

_CHUNK_VALUES = 1 << 19
_SMALL_CHUNK, _LARGEST_CHUNK = 32, 2048
# Matrix products take rows in tiles of 4, 6 or 8, and round those left over in another way.
_TILE_ROWS = 24
_PREDICTORS = Stock(capacity=16)


class Predictor:
    """Runs a model's graph on weights that are passed in, so that any thread may call it."""

    def __init__(self, template: keras.Model, jit: bool):
        self._template, self._jit = template, jit
        self._functions: dict[tuple, Any] = {}

    @classmethod
    def shared(cls, key: Hashable, model: keras.Model, jit: bool) -> Predictor:
        """The predictor of all models with the fingerprint `key`."""
        predictor = _PREDICTORS.take((key, jit)) or cls(model, jit)
        _PREDICTORS.put((key, jit), predictor)
        return predictor

    @staticmethod
    def chunk_size(shape: tuple[int, ...]) -> int:
        """How many rows to predict at a time. There are few sizes, since XLA compiles each."""
        largest = int(np.clip(_CHUNK_VALUES // np.prod(shape[1:]), 1, _LARGEST_CHUNK))
        return largest if 4 * shape[0] > largest else min(_SMALL_CHUNK, largest)

    def bind(self, model: keras.Model) -> Callable[[np.ndarray, int], np.ndarray]:
        """`model` with its present weights, as a function of rows and the size of a chunk."""
        variables = (*model.trainable_variables, *model.non_trainable_variables)
        return partial(self._run, [variable.value.value().numpy() for variable in variables])

    def _run(self, weights: list[np.ndarray], x: np.ndarray, chunk: int) -> np.ndarray:
        function = self._functions.get(x.shape[1:]) or self._trace(x.shape[1:])
        outputs = []
        for start in range(0, len(x), chunk):
            part = x[start : start + chunk]
            n = len(part)
            if padding := chunk - n if self._jit else -n % _TILE_ROWS:
                part = np.concatenate([part, np.zeros((padding, *x.shape[1:]), x.dtype)])
            outputs.append(function(part, *weights)[:n])
        return np.concatenate(outputs)

    def _trace(self, shape: tuple[int, ...]) -> Any:
        model = self._template
        n_trainable = len(model.trainable_variables)

        def forward(x: Any, *weights: Any) -> Any:
            trainable, others = weights[:n_trainable], weights[n_trainable:]
            return model.stateless_call(trainable, others, x, training=False)[0]

        variables = (*model.trainable_variables, *model.non_trainable_variables)
        specs = [tf.TensorSpec(tuple(v.shape), v.value.dtype) for v in variables]
        function = compile_function(forward, (tf.TensorSpec((None, *shape)), *specs), self._jit)
        self._functions[shape] = function
        return function
