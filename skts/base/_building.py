"""Building an estimator's Keras model: from its body and head, or from the user's whole model."""

from __future__ import annotations

from inspect import signature
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from .._fitting import require
from ..training import Network
from ..training._copying import without_shared_layers
from ..training._private import building, decay_exclusions

if TYPE_CHECKING:
    from ._estimator import NeuralEstimator


def build_network(estimator: NeuralEstimator) -> Network:
    """A new, compiled network. `estimator` is a private copy, on which scikeras may write."""
    ours = estimator._is_ours()
    with building(estimator._seed):
        if estimator.model is None:
            head, trained = estimator._head(), []

            def body_and_head() -> keras.Model:
                inputs, features = _features(estimator, ours)
                outputs = head(features)
                trained.append(outputs.trained)
                return keras.Model(inputs, outputs.prediction)

            estimator._keras_build_fn = body_and_head
            model = estimator._build_keras_model()
        else:
            head, trained = estimator._own_head(), [None]
            model = _whole_model(estimator)
        estimator.model_, came_compiled = model, model.compiled
        routed = [*estimator._routed("optimizer"), *estimator._routed("loss")]
        if came_compiled and routed and not _takes_compile_kwargs(estimator.model):
            raise ValueError(
                f"model is already compiled, so the routed parameters {routed} would have no "
                "effect. Leave it uncompiled, or compile it with the compile_kwargs it is passed."
            )
        estimator._ensure_compiled_model()
        _refuse_unsupported(model)
        return Network(model, head, trained[0], estimator._suits_xla(model), ours, came_compiled)


def _takes_compile_kwargs(model: Any) -> bool:
    arguments = [] if isinstance(model, keras.Model) else signature(model).parameters.values()
    return any(a.name == "compile_kwargs" or a.kind is a.VAR_KEYWORD for a in arguments)


def require_float32() -> None:
    """Refuse a global precision other than float32, which would otherwise be ignored."""
    policy = keras.config.dtype_policy().name
    if policy != "float32" or keras.config.floatx() != "float32":
        raise ValueError(
            f"skts trains in float32, but Keras's global dtype policy is {policy!r} and its floatx "
            f"is {keras.config.floatx()!r}. Mixed precision is supported only in your own layers: "
            'give those dtype="mixed_bfloat16", and call keras.config.set_dtype_policy("float32").'
        )


def _features(estimator: NeuralEstimator, ours: bool) -> tuple[Any, Any]:
    """The input tensor and the body's output. A user's body gets its own copy of outside layers."""
    inputs = keras.Input(estimator._input_shape)
    features = estimator._body(inputs)
    if ours:
        return inputs, features
    ok = all(isinstance(part, keras.KerasTensor) for part in keras.tree.flatten(features))
    require(ok, "The network's result", "a Keras tensor", features)
    body, second = (keras.Model(inputs, out) for out in (features, estimator._body(inputs)))
    own = without_shared_layers(body, second)
    return (inputs, features) if own is body else (own.inputs[0], own.output)


def _whole_model(estimator: NeuralEstimator) -> keras.Model:
    """The model that `model=` gives or builds, made ready for the encoder's input."""
    first, second = estimator._build_keras_model(), estimator._build_keras_model()
    require(isinstance(first, keras.Model), "The result of model()", "a Keras model", first)
    model = without_shared_layers(first, second)
    inputs = getattr(model, "inputs", None) if model.built else None
    require(len(inputs or [0]) == 1, "model", "a Keras model with one input", inputs)
    estimator._flat_input = len(inputs[0].shape) == 2 if inputs else estimator._tabular
    output = model(np.zeros((2, *estimator._model_input_shape()), np.float32))
    require(hasattr(output, "shape"), "model", "a Keras model with one output", output)
    estimator._output_shape = tuple(output.shape[1:])
    return model


def _refuse_unsupported(model: keras.Model) -> None:
    """Refuse by name what the loop would otherwise ignore."""
    for method in ("train_step", "test_step"):
        if getattr(type(model), method) is not getattr(keras.Model, method):
            raise ValueError(
                f"model has its own {method}, which skts's loop would not call. Put the logic in "
                "compute_loss, or use scikeras's own wrapper."
            )
    reduction = getattr(model.loss, "reduction", "sum")
    require(reduction not in (None, "none"), "The loss's reduction", "a sum or a mean", reduction)
    if set(decay_exclusions(model.optimizer)[0] or ()) - {id(weight) for weight in model.weights}:
        raise ValueError(
            "exclude_from_weight_decay was given a var_list that is not this model's, since each "
            "fit builds new variables. Use its var_names."
        )
