"""The bridge to scikeras, and the only module that imports it.

scikeras gives the estimators their type, routes parameters such as `optimizer__momentum`, and
builds and compiles the model and its callbacks. What it gets wrong on today's scikit-learn is put
right here: the list of parameters, the tags, seeding and pickling.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import keras
from scikeras.wrappers import BaseWrapper, KerasClassifier, KerasRegressor
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._fitting import require
from .._saving import Saved
from ..training._callbacks import copy_callbacks
from ..training._copying import copy_metrics, copy_optimizer, packed, unpacked
from ..training._private import decay_exclusions, set_decay_exclusions
from ._parameters import check_routed, is_routed

__all__ = ["Bridge", "KerasClassifier", "KerasRegressor"]


class Bridge(Saved, BaseWrapper):
    """A scikeras wrapper whose parameters are those of its signature, and the routed ones."""

    # scikeras reads these when it builds. Its seeding is global, so it is given no seed.
    model = build_fn = _random_state = None

    _get_param_names = vars(BaseEstimator)["_get_param_names"]
    __repr__ = BaseEstimator.__repr__

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with any routed ones such as `optimizer__momentum`."""
        routed = {name: value for name, value in vars(self).items() if is_routed(name)}
        return BaseEstimator.get_params(self, deep) | routed

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, routed ones too. An unknown name is refused."""
        routed = {name: value for name, value in params.items() if is_routed(name)}
        check_routed(self, [name for name in params if name not in self.get_params()], ValueError)
        BaseEstimator.set_params(self, **{k: v for k, v in params.items() if k not in routed})
        self.__dict__.update(routed)
        return self

    def __sklearn_clone__(self) -> Self:
        # Each fit copies these for itself, and Keras's deep copies of them are not faithful.
        copied = keras.optimizers.Optimizer | keras.Model
        kept = {k: v for k, v in self.get_params(deep=False).items() if isinstance(v, copied)}
        kept |= {name: unpacked(packed(vars(self)[name])) for name in ("loss", "metrics")}
        made = BaseEstimator.__sklearn_clone__(self._with(**dict.fromkeys(kept)))
        vars(made).update(kept)
        return made

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_

    def __sklearn_tags__(self) -> Tags:
        tags = BaseEstimator.__sklearn_tags__(self)
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = _converted(super().__getstate__(), packed)
        if pattern := decay_exclusions(self.optimizer)[1]:  # Keras's pickle would lose it.
            state["_names_without_decay"] = pattern
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_converted(state, unpacked))
        set_decay_exclusions(self.optimizer, None, self.__dict__.pop("_names_without_decay", None))

    def _with(self, *dropped: str, **changes: Any) -> Self:
        """A shallow copy with `changes`, and without the parameters routed to `dropped`."""
        view = object.__new__(type(self))
        prefixes = tuple(f"{name}__" for name in dropped)
        view.__dict__.update({k: v for k, v in vars(self).items() if not k.startswith(prefixes)})
        view.__dict__.update(changes)
        return view

    def _routed(self, destination: str) -> dict[str, Any]:
        """The parameters that are routed to `destination`, without that prefix."""
        prefix = f"{destination}__"
        return {k.removeprefix(prefix): v for k, v in vars(self).items() if k.startswith(prefix)}

    def _optimizer_options(self) -> dict[str, Any]:
        options = self._default_optimizer_params() | (self.optimizer_params or {})
        options |= self._routed("optimizer")
        if isinstance(options.get("learning_rate"), int):
            options["learning_rate"] = float(options["learning_rate"])
        return options

    def _default_optimizer_params(self) -> dict[str, Any]:
        """The options that `optimizer_params` adds to."""
        return {}

    def _get_compile_kwargs(self) -> dict[str, Any]:
        """scikeras routes options to classes and names; objects are first copied with them."""
        optimizer, options, loss_options = (
            self.optimizer,
            self._optimizer_options(),
            self._routed("loss"),
        )
        is_optimizer = _resolves(keras.optimizers.get, optimizer, keras.optimizers.Optimizer)
        require(is_optimizer, "optimizer", "a Keras optimizer, its class or its name", optimizer)
        is_loss = _resolves(keras.losses.get, self.loss, keras.losses.Loss)
        require(is_loss, "loss", "a Keras loss, its name, or a function", self.loss)
        try:
            changes = {"metrics": copy_metrics(self.metrics)}
            if isinstance(optimizer, keras.optimizers.Optimizer):
                changes["optimizer"] = copy_optimizer(optimizer, **options)
            else:
                changes |= {f"optimizer__{name}": value for name, value in options.items()}
            if loss_options:
                changes["loss"], config = _as_loss_class(self.loss)
                changes |= {f"loss__{k}": v for k, v in (config | loss_options).items()}
            return BaseWrapper._get_compile_kwargs(self._with("optimizer", **changes))
        except (TypeError, ValueError) as error:
            given = {"optimizer_params": self.optimizer_params, "metrics": self.metrics}
            given |= {name: value for name, value in vars(self).items() if is_routed(name)}
            listed = ", ".join(f"{name}={value!r}" for name, value in given.items() if value)
            raise ValueError(f"Keras cannot compile the model with {listed}: {error}") from error

    def _fresh_callbacks(self) -> list[keras.callbacks.Callback]:
        """The callbacks of one fit: scikeras makes those given as classes, and all are copied."""
        given = self.callbacks
        view = self._with(callbacks=list(given) if isinstance(given, tuple) else given)
        try:
            view._initialize_callbacks()
        except TypeError as error:
            raise ValueError(f"callbacks={given!r}: {error}") from error
        return copy_callbacks(view._fit_callbacks)


def _converted(state: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """An estimator's fields, with `convert` applied to the parameters that it compiles with."""
    changes: dict[str, Any] = {
        name: convert(state[name]) for name in ("loss", "metrics", "optimizer") if name in state
    }
    if "_built_with" in state:
        changes["_built_with"] = _converted(state["_built_with"], convert)
    return state | changes


def _resolves(get: Any, given: Any, kind: type) -> bool:
    """Whether `given` is an object or a subclass of `kind`, a function, or Keras's name for one."""
    if isinstance(given, type):
        return issubclass(given, kind)
    try:
        return isinstance(given, str | kind) or callable(given) if get(given) else False
    except ValueError:
        return False


def _as_loss_class(loss: Any) -> tuple[type, dict[str, Any]]:
    """The class of a loss that is given in any way, and the options that it already has."""
    loss = loss if isinstance(loss, type) else keras.losses.get(loss)
    if isinstance(loss, type | keras.losses.Loss):
        return (loss, {}) if isinstance(loss, type) else (type(loss), loss.get_config())
    name = getattr(loss, "__name__", "").replace("_", "")
    for kind in vars(keras.losses).values():
        stock = isinstance(kind, type) and loss.__module__.startswith("keras")
        if stock and kind.__name__.lower() == name:
            return kind, {}
    raise ValueError("loss__ parameters need a Keras loss or its name, not a function.")
