"""What every neural estimator does in `fit` and `predict`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np

from .._fitting import atomic, check_weights, require
from ..data._windows import Windows
from ..encoding._encoders import Batch
from ..encoding._predicting import Forward, Predicts
from ..encoding._sampling import Recency, Split
from ..encoding._seeds import seed_from
from ..networks._heads import Head
from ..training import Examples, Plan
from ..training._embedding import feature_model
from ..training._loop import train
from ..training._predictor import Predictor, default_chunk_size
from ..training._state import (
    named_variables,
    read_state,
    refresh_constants,
    write_state,
    write_trainable,
)
from ._bridge import Bridge
from ._building import build_network, require_float32
from ._parameters import SharedParameters, shapes_network
from ._planning import choose_validation, make_plan, plan_again


@dataclass
class Task:
    """What a regressor or classifier makes of one set of data.

    `rows` have something to teach, and `prepare` gives their inputs, targets and weights.
    `hold_out` parts given rows into training and validation. With `recency`, training draws rows
    in proportion to its weights, instead of passing over them. An estimator that draws examples of
    its own keeps their `source`, and applies the rows' `weights` itself. With
    `is_outcome`, the rows are sliding windows whose target is not their own future.
    """

    prepare: Callable[[np.ndarray], Batch]
    rows: np.ndarray
    hold_out: Callable[[np.ndarray], Split]
    recency: Recency | None = None
    source: Any = None
    weights: np.ndarray | None = None
    is_outcome: bool = False


class NeuralEstimator(SharedParameters, Predicts, Bridge):
    """The base of every network: an encoder, a body and a head, trained by one loop.

    Subclass it to write a body once for a regressor and a classifier. Only `_body` is required.
    The other methods and attributes below have defaults, which a subclass may replace.
    """

    _masks_padding = False
    """Whether the body takes NaN before a sequence starts. If not, it never sees NaN."""
    _settings: Any = None
    """The body's tuned constants. A fitted model keeps its own, so that they can be changed."""
    _least_validation_rows = 16
    """With fewer rows to spare, `early_stopping="auto"` is off."""
    _encoder_parameters: tuple = ("normalize",)
    """The parameters that the fitted encoder depends on, which a warm start cannot change."""

    def _body(self, x: Any) -> Any:
        """Features, from a Keras tensor of shape `(batch, steps, channels)`."""
        raise NotImplementedError

    def _head(self) -> Head:
        """The output layers and their loss."""
        raise NotImplementedError

    def _suits_xla(self, model: keras.Model) -> bool:
        """Whether XLA makes this architecture faster. On a CPU it does not for `Conv1D`."""
        return True

    def _default_batch_size(self, n_rows: int) -> int:
        """What `batch_size="auto"` means. Larger sets have the rows for larger, faster batches."""
        return 32 if n_rows < 4096 else 128 if n_rows < 65536 else 256

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        """The number of updates if no length is given: 30 passes, within limits."""
        return int(np.clip(30 * n_rows / batch_size, 300, 3000))

    def _default_learning_rate(self) -> float:
        """What `learning_rate="auto"` means."""
        return 3e-3

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        """How many rows of an input of this shape to predict at a time."""
        return default_chunk_size(shape)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_data: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : windows, array or list of arrays
            Of shape `(samples, steps)` or `(samples, steps, channels)`, or one array a sample.
        y : array-like
            The target of each sample.
        sample_weight : array-like of shape (samples,), optional
            Multiplies each sample's loss.
        validation_data : tuple, optional
            `(X, y)` or `(X, y, sample_weight)`, in the form that this estimator takes them. It is
            scored after each epoch, and no rows of `X` are then held out.
        """
        return self._fit(X, y, sample_weight, validation_data, self.warm_start, one_pass=False)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, validation_data: Any = None
    ) -> Self:
        """Train for one more pass, at a constant rate. The first call fixes the scales."""
        return self._fit(X, y, sample_weight, validation_data, resume=True, one_pass=True)

    @atomic
    def initialize(self, X: Any, y: Any = None) -> Self:
        """Fit the encoder and build `model_`, without training it."""
        self._set_up(X, y, None, resume=False)
        return self

    @atomic
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, validation_data: Any, resume: bool, one_pass: bool
    ) -> Self:
        before = getattr(self, "_network", None)
        task = self._set_up(X, y, sample_weight, resume)
        given = getattr(self, "fit__validation_data", None)
        validation = self._read_validation(given if validation_data is None else validation_data)
        with self._network.restored_on_error() if self._network is before else nullcontext():
            self._train(task, validation, one_pass)
        return self

    def _set_up(self, X: Any, y: Any, sample_weight: Any, resume: bool) -> Task:
        """Check and read the data, and have the encoder and the network ready for it."""
        self._check_parameters()
        require_float32()
        reset = not (resume and self.initialized_)
        if reset:
            self._seed, self._settings = seed_from(self.random_state), type(self)._settings
            self.history_: dict[str, list] = {"loss": []}
        windows = self._read(X, reset)
        weights = None if sample_weight is None else check_weights(sample_weight, len(windows))
        target = self._read_target(windows, y, reset)
        self._fit_encoder(windows, target, reset)
        self.callbacks_ = self._fresh_callbacks()
        params = {
            name: copy.copy(value) if isinstance(value, list | dict | np.ndarray) else value
            for name, value in self.get_params(deep=False).items()
            if shapes_network(name)
        }
        if reset:
            self._build(params)
        elif _differ(params, self._built_with):
            self._rebuild(params)
        return _weighted(self._task(windows, target), self._row_weights(target, weights))

    def _read_target(self, windows: Windows, y: Any, reset: bool) -> Any:
        """`y`, checked, in the form that `_fit_encoder` and `_task` take."""
        raise NotImplementedError

    def _fit_encoder(self, windows: Windows, target: Any, reset: bool) -> None:
        """With `reset`, fit `_encoder`. Otherwise check that it still suits the data."""
        raise NotImplementedError

    def _task(self, windows: Windows, target: Any) -> Task:
        """The batches of some data, and how to hold out rows of it."""
        raise NotImplementedError

    def _row_weights(self, target: Any, weights: np.ndarray | None) -> np.ndarray | None:
        """Each training row's weight, given its `sample_weight`."""
        return weights

    def _own_head(self) -> Head:
        """The head for a user's whole model."""
        raise NotImplementedError

    def _read_validation(self, data: Any) -> Examples | None:
        if data is None:
            return None
        ok = isinstance(data, tuple | list) and len(data) in (2, 3)
        require(ok, "validation_data", "(X, y) or (X, y, sample_weight)", type(data).__name__)
        windows = self._read(data[0], reset=False)
        weights = check_weights(data[2] if len(data) == 3 else None, len(windows))
        task = self._task(windows, self._read_target(windows, data[1], reset=False))
        task = _weighted(task, weights)
        return Examples(task.prepare, task.rows)

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        """Train the network that is already built."""
        again = task.is_outcome and self._is_unplanned and validation is None
        rows, validation, stopping = choose_validation(self, task, validation, one_pass)
        draws = task.recency.draw_weights[rows] if task.recency and not one_pass else None
        plan = make_plan(self, len(rows), stopping, one_pass)
        start = read_state(self.model_) if again and stopping else None
        self._fit_keras_model(plan, Examples(task.prepare, rows, draws), validation)
        if validation and self._calibrates:
            self._calibrate(*validation.load())
        if start:
            write_state(self.model_, start)
            plan = plan_again(self, plan, len(task.rows))
            self._fit_keras_model(plan, Examples(task.prepare, task.rows))

    @property
    def _is_unplanned(self) -> bool:
        """Whether this is a first fit, for which the user has said nothing of how long to train."""
        stopping = self.early_stopping != type(self).early_stopping
        return not (
            self.epochs or self.max_steps or self.callbacks or stopping or self.current_epoch
        )

    def _has_two_stages(self, task: Task) -> bool:
        """Whether an ensemble may plan its own training."""
        return bool(task.recency) and self._is_unplanned

    @property
    def _calibrates(self) -> bool:
        """Whether rows are to be held out for `_calibrate`, even without early stopping."""
        return False

    def _calibrate(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Adjust the encoder to the trained network's errors on a held-out batch."""

    def _fit_keras_model(
        self, plan: Plan, training: Examples, validation: Examples | None = None
    ) -> None:
        """Run the loop, and add its epochs to `history_`."""
        plan = replace(plan, first_epoch=self.current_epoch)
        old, new = self.history_, train(self._network, plan, training, validation)
        self.history_ = {
            name: old.get(name, [np.nan] * len(old["loss"]))
            + new.get(name, [np.nan] * len(new["loss"]))
            for name in old | new
        }

    def _forward(self, embedding: bool = False) -> Forward:
        network = self._network
        if embedding:
            return Predictor(feature_model(network), network.mode(0)).bind()
        return network.predictor.bind()

    @property
    def _input_shape(self) -> tuple:
        return self._encoder.input_shape(self._steps, self._n_channels)

    def _model_input_shape(self) -> tuple:
        shape = self._encoder.input_shape(self._size, self._n_channels)
        return (int(np.prod(shape)),) if self._flat_input else shape

    def _is_ours(self) -> bool:
        """Whether the network has none of the user's code in it."""
        return all(m.__module__.startswith("skts.") for m in (type(self)._body, type(self)._head))

    def _build(self, params: dict[str, Any], state: Any = None) -> None:
        """Build `model_` from `params`, which later calls of `set_params` do not affect."""
        frozen = self._with("optimizer", "loss", "metrics", "model", **params)
        for name in ("model_", "_flat_input", "_output_shape"):
            frozen.__dict__.pop(name, None)
        network = build_network(frozen)
        if callable(state):  # An earlier format listed its arrays without names.
            network.prepare()
            state = state(named_variables(network.model))
        if state:
            write_trainable(network.model, state)
            network.prepare()
            write_state(network.model, state)
        network.prepare()
        if frozen.model is not None:
            frozen._check_whole_model()
        self._flat_input, self._output_shape = frozen._flat_input, frozen._output_shape
        self._network, self.model_, self._built_with = network, network.model, params

    def _check_whole_model(self) -> None:
        """Refuse a user's model whose output does not suit `y`."""

    def _rebuild(self, params: dict[str, Any]) -> None:
        """Carry the weights into a network with changed parameters; the optimizer starts anew."""
        old, built_with = self.model_, self._built_with
        changed = [
            n for n in self._encoder_parameters if _differ({n: params[n]}, {n: built_with[n]})
        ]
        self._build(params)
        shapes = [[tuple(w.shape) for w in model.weights] for model in (old, self.model_)]
        if changed or shapes[0] != shapes[1]:
            raise ValueError(
                f"Training cannot go on from the fitted weights, since {changed or 'their shape'} "
                "has changed. Call fit with warm_start=False."
            )
        write_trainable(self.model_, read_state(old))
        self.model_.set_weights(old.get_weights())
        refresh_constants(self.model_)

    def _get_metadata(self) -> dict[str, Any]:
        """What scikeras passes to a `model` function as `meta`."""
        shape = (self.n_features_in_,) if self._tabular else self._input_shape
        return super()._get_metadata() | {"X_shape_": (None, *shape)}

    def __getstate__(self) -> dict[str, Any]:
        live = ("model_", "_network", "callbacks_")
        state = {k: v for k, v in super().__getstate__().items() if k not in live}
        return state | {"_state": read_state(self.model_)} if self.initialized_ else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_state" in vars(self):
            self._build(self._built_with, self.__dict__.pop("_state"))


def _differ(new: dict, old: dict) -> bool:
    same = (new[name] is old[name] or np.array_equal(new[name], old[name]) for name in new)
    return new.keys() != old.keys() or not all(same)


def _weighted(task: Task, weights: np.ndarray | None) -> Task:
    """The task with each row's loss multiplied by its weight."""
    if weights is None:
        return task

    def prepare(rows: np.ndarray) -> Batch:
        x, y, own = task.prepare(rows)
        return x, y, own * weights[rows]

    rows = task.rows[weights[task.rows] > 0]
    if not len(rows):
        raise ValueError("Every row with an observed target has a sample_weight of zero.")
    return replace(task, prepare=prepare, rows=rows, weights=weights)
