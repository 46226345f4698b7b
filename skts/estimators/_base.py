"""What every neural estimator does in `fit` and `predict`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic
from ..data._windows import Windows
from ..encoding._reading import ReadsWindows, read_weights
from ..encoding._scaling import InputScaler, Scaled
from ..training import (
    Batch,
    Examples,
    Plan,
    Predictor,
    copy_callbacks,
    watches_validation,
)
from ._bridge import Bridge
from ._parameters import SharedParameters

_CHECKS_PER_FIT = 30
_MOST_VALIDATION_ROWS = 8192
_TRAINING_ONLY = (
    *("epochs", "max_steps", "batch_size", "learning_rate", "learning_rate_schedule", "callbacks"),
    *("early_stopping", "validation_fraction", "patience", "warm_start", "random_state", "verbose"),
)


@dataclass
class Task:
    """What a regressor or classifier makes of its data.

    `rows` have something to teach, and `prepare` gives their inputs, targets and weights.
    `hold_out` parts given rows into training and validation. `chances`, one for each row of
    `X`, make training draw rows in proportion instead of passing over them.
    """

    prepare: Callable[[np.ndarray], Batch]
    rows: np.ndarray
    hold_out: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    chances: np.ndarray | None = None


class NeuralEstimator(SharedParameters, ReadsWindows, Bridge):
    """Validates, then calls the hooks below. An architecture needs only `_body`."""

    _masks_padding = False
    """Whether the network takes NaN before a sequence starts. If not, it never sees NaN."""
    _least_validation_rows = 16
    """With fewer rows to spare, `early_stopping="auto"` is off."""
    _inputs: InputScaler

    def _body(self, x: Any) -> Any:
        """Features from a Keras tensor of shape `(batch, steps, channels)`."""
        raise NotImplementedError

    def _head(self, features: Any) -> Any:
        """The model's output, from the body's."""
        raise NotImplementedError

    def _task(self, windows: Windows, y: Any, reset: bool) -> Task:
        """Read `y`, and with `reset` measure the data."""
        raise NotImplementedError

    def _default_batch_size(self, n_rows: int) -> int:
        return 32 if n_rows < 4096 else 128 if n_rows < 65536 else 256

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        return int(np.clip(30 * n_rows / batch_size, 300, 3000))

    def _default_learning_rate(self) -> float:
        return 3e-3

    def _adapt(self, training: Examples) -> None:
        """Set the weights that depend on the data but are not trained. `partial_fit` skips this."""

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        """How many rows of an input of this shape to predict at a time."""
        return Predictor.chunk_size(shape)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : windows, array or list of arrays
            Of shape `(samples, steps)` or `(samples, steps, channels)`, or one array a sample.
        y : array-like
            The target of each sample.
        sample_weight : array-like of shape (samples,), optional
            Multiplies each sample's loss.
        """
        return self._fit(X, y, sample_weight, resume=self.warm_start, one_pass=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more pass, at a constant rate. The first call fixes the scales."""
        return self._fit(X, y, sample_weight, resume=True, one_pass=True)

    @atomic
    def _fit(self, X: Any, y: Any, sample_weight: Any, resume: bool, one_pass: bool) -> Self:
        self._check_parameters()
        reset = not (resume and self.initialized_)
        if reset:
            self._seed = int(check_random_state(self._seed_source()).randint(2**31 - 1))
            self.history_: dict[str, list] = {"loss": []}
        windows = self._read(X, reset)
        task = _weighted(self._task(windows, y, reset), read_weights(sample_weight, len(windows)))
        self.callbacks_ = copy_callbacks(self.callbacks)
        params = {k: v for k, v in self.get_params(deep=False).items() if k not in _TRAINING_ONLY}
        if reset:
            self._make_network(params)
        elif any(_differs(value, self._built_with[name]) for name, value in params.items()):
            self._rebuild(params)
        self._train(task, one_pass)
        return self

    def _train(self, task: Task, one_pass: bool) -> None:
        """Train the network that is already built."""
        rows, held_out, stopping = self._hold_out(task, one_pass)
        chances = None if task.chances is None or one_pass else task.chances[rows]
        validation = Examples(task.prepare, held_out) if len(held_out) else None
        plan = self._plan(len(rows), stopping, one_pass)
        training = Examples(task.prepare, rows, chances)
        if not one_pass:
            self._adapt(training)
        self._fit_keras_model(plan, training, validation)

    def _fit_keras_model(self, plan: Plan, training: Examples, validation: Examples | None) -> None:
        old, new = self.history_, self._network.train(plan, training, validation)
        self.history_ = {
            name: old.get(name, [np.nan] * len(old["loss"]))
            + new.get(name, [np.nan] * len(new["loss"]))
            for name in old | new
        }

    def _seed_source(self) -> Any:
        """Without a seed, fresh entropy: NumPy's global generator is left alone."""
        if self.random_state is None or isinstance(self.random_state, np.random.Generator):
            return np.random.default_rng(self.random_state).integers(2**31)
        return self.random_state

    def _keras_build_fn(self) -> keras.Model:
        inputs = keras.Input((self._steps, self._n_channels))
        return keras.Model(inputs, self._head(self._body(inputs)))

    def _rebuild(self, params: dict[str, Any]) -> None:
        """Carry the weights into a network with changed parameters; the optimizer starts anew."""
        old, same_scales = self.model_, params["normalize"] == self._built_with["normalize"]
        self._make_network(params)
        shapes = [[tuple(w.shape) for w in model.weights] for model in (old, self.model_)]
        if not same_scales or shapes[0] != shapes[1]:
            raise ValueError(
                "Training cannot go on from the fitted weights, since the network's shape or "
                "`normalize` has changed. Call fit with warm_start=False."
            )
        self.model_.set_weights(old.get_weights())

    def _hold_out(self, task: Task, one_pass: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """The rows for training and for validation, and whether to stop early."""
        automatic = self.early_stopping == "auto"
        stopping = not (self.epochs or self.max_steps) if automatic else bool(self.early_stopping)
        needed = (stopping and not automatic) or any(map(watches_validation, self.callbacks_))
        if one_pass or not (stopping or needed):
            return task.rows, task.rows[:0], False
        rows, held_out = task.hold_out(task.rows)
        if not needed and (
            len(held_out) < self._least_validation_rows
            or 2 * len(rows) < len(task.rows) - len(held_out)
        ):
            return task.rows, task.rows[:0], False
        if not len(rows) or not len(held_out):
            raise ValueError(
                f"{len(task.rows)} rows are too few to hold out validation_fraction="
                f"{self.validation_fraction} for early stopping."
            )
        if len(held_out) > _MOST_VALIDATION_ROWS:
            rng = np.random.default_rng(self._seed)
            held_out = np.sort(rng.choice(held_out, _MOST_VALIDATION_ROWS, replace=False))
        return rows, held_out, stopping

    def _plan(self, n_rows: int, stopping: bool, one_pass: bool) -> Plan:
        automatic = self.batch_size == "auto"
        batch_size = self._default_batch_size(n_rows) if automatic else int(self.batch_size)
        per_epoch = -(-n_rows // batch_size)
        if one_pass:
            steps = per_epoch
        elif self.epochs:
            steps = min(self.epochs * per_epoch, self.max_steps or self.epochs * per_epoch)
        else:
            steps = self.max_steps or self._default_steps(n_rows, batch_size)
            if stopping or not self.max_steps:
                per_epoch = -(-steps // _CHECKS_PER_FIT)
        for callback in self.callbacks_:  # The learning-rate sweep has epochs of its own length.
            per_epoch = getattr(callback, "epoch_steps", per_epoch)
        if self.learning_rate != "auto":
            rate = float(self.learning_rate)
        elif isinstance(self.optimizer, keras.optimizers.Optimizer):
            rate = float(self.optimizer.learning_rate.numpy())
        else:
            rate = self._default_learning_rate()
        return Plan(
            steps=int(steps),
            steps_per_epoch=int(per_epoch),
            batch_size=batch_size,
            learning_rate=rate,
            decay=self.learning_rate_schedule != "constant" and not one_pass,
            patience=int(self.patience) if stopping else None,
            seed=self._seed,
            chunk_size=self._chunk_size,
            first_epoch=self.current_epoch,
            bar=keras.utils.Progbar(steps, stateful_metrics=["loss"]) if self.verbose else None,
            callbacks=self.callbacks_,
        )

    def _predict_raw(self, X: Any) -> Iterator[tuple[np.ndarray, Scaled]]:
        """The network's output, a chunk of rows at a time, with the scales of its input."""
        check_is_fitted(self)
        windows = self._read(X, reset=False)
        forward, chunk = self._network.forward(), self._chunk_size(windows.shape)
        for start in range(0, len(windows), chunk):
            scaled = self._inputs(windows, slice(start, start + chunk))
            yield forward(scaled.x, chunk), scaled


def _differs(new: Any, old: Any) -> bool:
    return new is not old and not np.array_equal(new, old)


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
    return replace(task, prepare=prepare, rows=rows)
