"""Compiled functions that hold no model's variables, so that equal models can share them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from ._private import captured_variables, in_session, making_graphs, on_other_variables

Mode = Literal["xla", "graph", "plain graph", "eager"]
"""How a function runs. A plain graph skips TensorFlow's optimiser, and so is soonest ready."""


class Compiled:
    """A function of tensors that gives a list of them, as a function of NumPy arrays.

    It is traced on one model, whose `variables` it may read and change. It can then be called with
    the same variables of any model that computes the same, unless it is not `portable`.
    """

    def __init__(
        self, function: Callable[..., list], specs: Sequence, mode: Mode, variables: Sequence = ()
    ):
        self.portable, self._mode = False, mode
        self._call: Any = function
        if mode == "eager":
            return
        with making_graphs():
            traced = tf.function(function, jit_compile=mode == "xla", autograph=False)
            self._call = concrete = traced.get_concrete_function(*specs)
            used = captured_variables(concrete)
            places = {id(variable): place for place, variable in enumerate(variables)}
            self.portable = used is not None and all(id(variable) in places for variable in used)
            if self.portable:
                self._places = [places[id(variable)] for variable in used or ()]
                self._call = (
                    on_other_variables(concrete) if mode == "graph" else in_session(concrete, specs)
                )

    def __call__(self, arrays: Sequence, variables: Sequence = ()) -> list[np.ndarray]:
        if not self.portable:
            return [np.asarray(result) for result in self._call(*map(tf.constant, arrays))]
        used = [variables[place] for place in self._places]
        if self._mode == "graph":
            return [result.numpy() for result in self._call(arrays, used)]
        results = self._call(*map(np.asarray, arrays), *(v.value().numpy() for v in used))
        n_results = len(results) - len(used)
        for variable, value in zip(used, results[n_results:], strict=True):
            variable.assign(value, read_value=False)
        return results[:n_results]
