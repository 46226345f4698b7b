"""All contact with scikeras.

Its wrappers give the estimators their type, and the steps that build and compile a model. What it
gets wrong on today's scikit-learn is put right here: parameters, tags, seeding and pickling.
"""

from __future__ import annotations

from typing import Any, Self

import keras
from scikeras.wrappers import BaseWrapper, KerasClassifier, KerasRegressor
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from .._fitting import require
from .._saving import Saved
from ..training import Network, read_state, seeded, write_state


class Bridge(Saved, BaseWrapper):
    """A scikeras wrapper whose parameters come from its signature, and whose pickle is NumPy."""

    # scikeras reads these when it builds. Its seeding is global, so it is given no seed.
    model = build_fn = _random_state = None

    _get_param_names = vars(BaseEstimator)["_get_param_names"]
    __repr__ = BaseEstimator.__repr__

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name; an unknown name is refused."""
        for name in params:
            if name.startswith("optimizer__"):
                raise ValueError(
                    f"Invalid parameter {name!r}. Give the optimizer's options as "
                    f"optimizer_params={{{name.partition('__')[2]!r}: ...}}."
                )
        return BaseEstimator.set_params(self, **params)

    def initialize(self, X: Any, y: Any = None) -> Self:
        """Not available, since building needs the scales that `fit` measures."""
        raise NotImplementedError("Call fit or partial_fit, which build the model.")

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_

    def __sklearn_tags__(self) -> Tags:
        tags = BaseEstimator.__sklearn_tags__(self)
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags

    def _get_compile_kwargs(self) -> dict[str, Any]:
        optimizer = self.optimizer
        options = self._default_optimizer_params() | (self.optimizer_params or {})
        if "learning_rate" in options:
            raise ValueError(
                "Give learning_rate as a parameter of its own, not in optimizer_params."
            )
        if isinstance(optimizer, str):
            classes = {name.lower(): item for name, item in vars(keras.optimizers).items()}
            optimizer = classes.get(optimizer.lower())
        if isinstance(optimizer, keras.optimizers.Optimizer):
            optimizer, options = type(optimizer), {**optimizer.get_config(), **options}
        ok = isinstance(optimizer, type) and issubclass(optimizer, keras.optimizers.Optimizer)
        require(ok, "optimizer", "a Keras optimizer, its class or its name", self.optimizer)
        try:
            built = optimizer(**options)
        except (TypeError, ValueError) as error:
            raise ValueError(f"optimizer_params={self.optimizer_params!r}: {error}") from error
        fixed = isinstance(built.get_config()["learning_rate"], float)
        require(fixed, "optimizer", "given no schedule; use a callback for that", self.optimizer)
        loss = self.loss() if isinstance(self.loss, type) else self.loss
        try:
            ok = callable(keras.losses.get(loss))
        except ValueError:
            ok = False
        require(ok, "loss", "a Keras loss, its name, or a function", self.loss)
        return {"optimizer": built, "loss": loss}

    def _default_optimizer_params(self) -> dict[str, Any]:
        return {}

    def _suits_xla(self, model: keras.Model) -> bool:
        """Whether XLA makes this architecture faster."""
        return True

    def _make_network(self, params: dict[str, Any]) -> None:
        """Build `model_` from `params`, which later calls of `set_params` do not affect."""
        frozen = object.__new__(type(self))
        frozen.__dict__.update({**self._plain_state(), **params})

        def build() -> keras.Model:
            with seeded(frozen._seed):
                frozen.model_ = model = frozen._build_keras_model()
                frozen._ensure_compiled_model()
                model.optimizer.build(model.trainable_variables)
            del frozen.model_
            return model

        self._network = Network(build, frozen._suits_xla)
        self.model_, self._built_with = self._network.model, params

    def _plain_state(self) -> dict[str, Any]:
        live = ("model_", "_network", "callbacks_")
        return {name: value for name, value in vars(self).items() if name not in live}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        for name in set(vars(self)) - set(self._plain_state()):
            del state[name]
        if self.initialized_:
            state["_weights"] = read_state(self.model_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_weights" in state:
            weights = self.__dict__.pop("_weights")
            self._make_network(self._built_with)
            write_state(self.model_, weights)


class RegressorBridge(Bridge, KerasRegressor):
    """scikeras's regressor, with the tags that make scikit-learn know it as one."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags


class ClassifierBridge(Bridge, KerasClassifier):
    """scikeras's classifier, with the tags that make scikit-learn know it as one."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
