"""From an estimator's parameters to a plan of training: its rows, its length and its rate."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import keras
import numpy as np

from ..training import Examples, Plan
from ..training._callbacks import watches_validation

if TYPE_CHECKING:
    from ._estimator import NeuralEstimator, Task

# With no length given, training is cut into this many rounds, which count as epochs.
_ROUNDS_PER_FIT = 30
# More held-out rows than this tell little more, and would be scored after every round.
_MOST_VALIDATION_ROWS = 8192


def choose_validation(
    estimator: NeuralEstimator, task: Task, given: Examples | None, one_pass: bool
) -> tuple[np.ndarray, Examples | None, bool]:
    """The rows to train on, the examples to validate on, and whether to stop early."""
    automatic = estimator.early_stopping == "auto"
    has_length = estimator.epochs or estimator.max_steps
    stopping = not one_pass and (not has_length if automatic else bool(estimator.early_stopping))
    if given is not None:
        return task.rows, given, stopping
    needed = (stopping and not automatic) or any(map(watches_validation, estimator.callbacks_))
    if one_pass or not (stopping or needed or estimator._calibrates):
        return task.rows, None, False
    rows, held_out = task.hold_out(task.rows)
    too_few = len(held_out) < estimator._least_validation_rows
    # Rows whose targets reach into the held-out ones are lost too, and may be most of the rest.
    too_costly = 2 * len(rows) < len(task.rows) - len(held_out)
    if not needed and (too_few or too_costly):
        return task.rows, None, False
    if not len(rows) or not len(held_out):
        raise ValueError(
            f"{len(task.rows)} rows are too few to hold out validation_fraction="
            f"{estimator.validation_fraction} for early stopping."
        )
    if len(held_out) > _MOST_VALIDATION_ROWS:
        rng = np.random.default_rng(estimator._seed)
        held_out = np.sort(rng.choice(held_out, _MOST_VALIDATION_ROWS, replace=False))
    return rows, Examples(task.prepare, held_out), stopping


def make_plan(estimator: NeuralEstimator, n_rows: int, stopping: bool, one_pass: bool) -> Plan:
    """The plan for training on `n_rows`."""
    automatic = estimator.batch_size == "auto"
    batch_size = estimator._default_batch_size(n_rows) if automatic else int(estimator.batch_size)
    per_epoch, epochs, max_steps = -(-n_rows // batch_size), estimator.epochs, estimator.max_steps
    if one_pass:
        steps = per_epoch
    elif epochs:
        steps = min(epochs * per_epoch, max_steps or epochs * per_epoch)
    else:
        steps = max_steps or estimator._default_steps(n_rows, batch_size)
        if stopping or not max_steps:
            per_epoch = -(-steps // _ROUNDS_PER_FIT)
    for callback in estimator.callbacks_:  # The learning-rate sweep has epochs of its own length.
        per_epoch = getattr(callback, "epoch_steps", per_epoch)
    return Plan(
        steps=int(steps),
        steps_per_epoch=int(per_epoch),
        batch_size=batch_size,
        learning_rate=_learning_rate(estimator),
        decay=estimator.learning_rate_schedule != "constant" and not one_pass,
        patience=int(estimator.patience) if stopping else None,
        seed=estimator._seed,
        chunk_size=estimator._chunk_size,
        bar=keras.utils.Progbar(steps, stateful_metrics=["loss"]) if estimator.verbose else None,
        callbacks=estimator.callbacks_,
    )


def plan_again(estimator: NeuralEstimator, first: Plan, n_rows: int) -> Plan:
    """The plan for training anew on all rows, once early stopping has found how long to train.

    The outcomes of a few held-out series are too noisy to choose between the weights of epochs,
    which jump about while the rate is high. So they only set the length of a whole schedule. Its
    mean rate is half the full one, so it takes twice the steps that led to the best epoch.
    """
    best = int(np.argmin(estimator.history_["val_loss"])) + 1
    plan = make_plan(estimator, n_rows, stopping=False, one_pass=False)
    steps = min(plan.steps, 2 * best * first.steps_per_epoch)
    return replace(plan, steps=steps, bar=None)


def _learning_rate(estimator: NeuralEstimator) -> float:
    """A rate among the optimizer's options, or `learning_rate`, or that of an optimizer object."""
    if "learning_rate" in estimator._optimizer_options():
        return estimator._network.initial_rate
    if estimator.learning_rate != "auto":
        return float(estimator.learning_rate)
    is_object = isinstance(estimator.optimizer, keras.optimizers.Optimizer)
    if is_object or estimator._network.came_compiled:
        return estimator._network.initial_rate
    return estimator._default_learning_rate()
