"""Estimators around the user's own Keras layers, or whole model."""

from __future__ import annotations

from functools import partial
from types import FunctionType
from typing import Any

import keras

from .._fitting import check_choice, require
from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..networks._dense import dense_body, with_dropout
from ..training._private import all_layers


class _Custom(NeuralEstimator):
    _parameter_doc = """\
network : function
        Takes a Keras tensor of shape `(batch, steps, channels)`, which holds no NaN, makes new
        layers, and returns their output. skts flattens that, and adds `dropout`, any dense
        layers in `units`, and the head. To be saved, the function must be importable. Layers
        that were made outside it, such as a pretrained backbone, are copied for each fit.
    model : function or Keras model
        In place of `network`, a whole model with its own output layer, as scikeras takes it. A
        function gets the `model__` parameters and, if it asks, `meta` and `compile_kwargs`.
    jit_compile : bool or "auto"
        Compile with XLA. "auto" does so unless the body has a convolution, which XLA trains
        slowly on a CPU."""

    network: Any
    model: Any
    jit_compile: bool | str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("jit_compile", self.jit_compile, ("auto", True, False))
        if self.model is None:
            ok = callable(self.network) and not isinstance(self.network, keras.Layer)
            allowed = "a function that applies new layers to a tensor, unless `model` is given"
            require(ok, "network", allowed, self.network)
            require(not self._routed("model"), "model", "given with model__ parameters", None)
            return
        ok = isinstance(self.model, keras.Model | FunctionType | partial)
        require(ok, "model", "a Keras model, or a function that builds one", self.model)
        added = self.network or layer_sizes("units", self.units) or self.dropout
        require(not added, "With a whole model, network, units and dropout", "left out", added)

    def _is_ours(self) -> bool:
        return False

    def _body(self, x: Any) -> Any:
        features = self.network(x)
        ok = isinstance(features, keras.KerasTensor)
        require(ok, "The result of network(x)", "one Keras tensor", features)
        features = with_dropout(features, float(self.dropout))
        return dense_body(features, layer_sizes("units", self.units), float(self.dropout))

    def _suits_xla(self, model: keras.Model) -> bool:
        if self.jit_compile != "auto":
            return bool(self.jit_compile)
        layers = all_layers(model)
        return all(layer.supports_jit and "Conv" not in type(layer).__name__ for layer in layers)


@parameters
class NetworkRegressor(_Custom, NeuralRegressor):
    """Your own Keras layers, with skts's scaling, head and training, for regression.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import keras, skts
    >>> def body(x):
    ...     return keras.layers.Conv1D(4, 3, activation="relu")(x)
    >>> X, y = skts.datasets.make_waveforms(30, 8, random_state=0)
    >>> skts.NetworkRegressor(network=body, epochs=2).fit(X, y).predict(X).shape
    (30,)
    """

    network: Any = None
    model: Any = None
    jit_compile: bool | str = "auto"
    units: Any = ()


@parameters
class NetworkClassifier(_Custom, NeuralClassifier):
    """Your own Keras layers, with skts's scaling, head and training, for classification.

    Sequences are aligned at their ends, and cropped to the longest seen in `fit`.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import keras, skts
    >>> def body(x):
    ...     return keras.layers.Conv1D(4, 3, activation="relu")(x)
    >>> X, y = skts.datasets.make_waveforms(30, 8, random_state=0)
    >>> skts.NetworkClassifier(network=body, epochs=2).fit(X, y).predict_proba(X).shape
    (30, 3)
    """

    network: Any = None
    model: Any = None
    jit_compile: bool | str = "auto"
    units: Any = ()
