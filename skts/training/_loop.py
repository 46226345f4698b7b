"""The one training loop."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from ._batches import Batches, Examples
from ._callbacks import sets_rate, watches_batches
from ._compiled import count_model
from ._engine import Engine, read_state, weighted_loss, write_state
from ._predictor import Predictor
from ._reuse import Stock, fingerprint

WARM_UP_SHARE = 0.1
_EXPLOSION = 1e4
_ENGINES = Stock(capacity=16)


class DivergenceError(ValueError):
    """The loss or the weights grew without bound."""


@dataclass
class Plan:
    """How long and how fast to train. With `patience`, the best epoch's weights are kept.

    The stages of one fit share a progress `bar`, on which each starts at its `first_step`.
    """

    steps: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    decay: bool
    patience: int | None
    seed: int
    chunk_size: Callable[[tuple[int, ...]], int]
    first_epoch: int = 0
    first_step: int = 0
    bar: keras.utils.Progbar | None = None
    callbacks: list = field(default_factory=list)

    def factors(self, start: int, n: int) -> np.ndarray:
        """The share of the full rate for `n` steps: a linear rise, then a linear fall."""
        step = np.arange(start, start + n)
        rise = int(np.ceil(WARM_UP_SHARE * self.steps))
        return np.minimum((step + 1) / rise, (self.steps - step) / max(self.steps - rise, 1))


class Network:
    """A compiled Keras model, with the means to train it and to predict with it quickly.

    `build` makes a twin of the model, for an engine to own.
    """

    def __init__(self, build: Callable[[], keras.Model], suits_xla: Callable[[Any], bool]):
        count_model()
        self.model, self._build = build(), build
        self._jit = suits_xla(self.model)
        self._graph_key = fingerprint(self.model)
        self._update_key: Hashable = fingerprint(self.model.optimizer, self.model.loss)
        self._predictor = Predictor.shared(self._graph_key, self.model, self._jit)

    def forward(self) -> Callable[[np.ndarray, int], np.ndarray]:
        """The model as a compiled function of rows and the size of a chunk."""
        return self._predictor.bind(self.model)

    def train(self, plan: Plan, training: Examples, validation: Examples | None) -> dict[str, list]:
        """Train, and return each epoch's logs. The model changes only if training succeeds."""
        rng = np.random.default_rng([plan.seed, plan.first_epoch])
        batches = Batches(training, plan.batch_size, plan.steps, rng)
        key = self._graph_key, self._update_key, batches.shapes, self._jit
        engine = _ENGINES.take(key) or Engine(self._build(), batches.shapes, self._jit)
        write_state(engine.model, read_state(self.model))
        history = _Run(engine, self._predictor, plan, batches, validation).train()
        state = read_state(engine.model)
        _ENGINES.put(key, engine)
        if not all(np.isfinite(value).all() for value in state["weights"]):
            raise _diverged(plan, "the weights are no longer finite")
        write_state(self.model, state)
        return history


def _diverged(plan: Plan, sign: str) -> DivergenceError:
    return DivergenceError(
        f"Training diverged: {sign}. Lower learning_rate (it was {plan.learning_rate:g}), or "
        "scale the data if normalize=None."
    )


class _Run:
    """One fit: the compiled chunks, and what Python does between them."""

    def __init__(
        self,
        engine: Engine,
        predictor: Predictor,
        plan: Plan,
        batches: Batches,
        validation: Examples | None,
    ):
        self.engine, self.model, self.predictor = engine, engine.model, predictor
        self.plan, self.batches = plan, batches
        self.validation = None if validation is None else validation.load()
        self.epochs = -(-plan.steps // plan.steps_per_epoch)
        self.callbacks = keras.callbacks.CallbackList(
            plan.callbacks,
            add_history=bool(plan.callbacks),
            model=self.model,
            verbose=int(plan.bar is not None),
            epochs=plan.first_epoch + self.epochs,
            steps=plan.steps_per_epoch,
        )
        self.per_batch = any(map(watches_batches, plan.callbacks))
        self.decay = plan.decay and not any(map(sets_rate, plan.callbacks))
        self.losses, self.counts = np.zeros(plan.steps), np.zeros(plan.steps)
        self.done = 0

    def train(self) -> dict[str, list]:
        plan, model = self.plan, self.model
        model.stop_training = False
        model.optimizer.learning_rate = plan.learning_rate
        history: dict[str, list] = {}
        logs: dict[str, Any] = {}
        best: tuple[float, int, list] | None = None
        self.callbacks.on_train_begin()
        for epoch in range(self.epochs):
            logs = self._epoch(epoch)
            for name, value in logs.items():
                history.setdefault(name, []).append(value)
            if plan.patience and (best is None or logs["val_loss"] < best[0]):
                best = logs["val_loss"], epoch, model.get_weights()
            if model.stop_training or (best and epoch - best[1] >= (plan.patience or 0)):
                break
        self._show(logs["loss"], ended=True)
        recent = np.median(self.losses[: self.done][-max(plan.steps_per_epoch, 16) :])
        if recent > _EXPLOSION * max(self.losses[0], 1):
            raise _diverged(plan, f"the loss rose from {self.losses[0]:.3g} to {recent:.3g}")
        model.optimizer.finalize_variable_values(model.trainable_weights)
        if best:
            model.set_weights(best[2])
        self.callbacks.on_train_end(logs)
        return history

    def _epoch(self, epoch: int) -> dict[str, Any]:
        plan = self.plan
        start = epoch * plan.steps_per_epoch
        end = min(start + plan.steps_per_epoch, plan.steps)
        self.callbacks.on_epoch_begin(plan.first_epoch + epoch)
        if self.per_batch:
            total = count = 0.0
            while self.done < end and (self.done == start or not self.model.stop_training):
                self.callbacks.on_train_batch_begin(self.done - start)
                self._advance(1)
                total += self.losses[self.done - 1] * self.counts[self.done - 1]
                count += self.counts[self.done - 1]
                self.callbacks.on_train_batch_end(self.done - 1 - start, {"loss": total / count})
        else:
            # If nothing happens between epochs, a chunk may run on into the next ones.
            limit = end if plan.callbacks or self.validation else plan.steps
            while self.done < end:
                self._advance(min(self.batches.length, limit - self.done))
        losses, counts = self.losses[start:end], self.counts[start:end]
        logs = {"loss": float(losses @ counts / counts.sum())}
        if self.validation:
            self.callbacks.on_test_begin()
            logs["val_loss"] = self._validate()
            self.callbacks.on_test_end({"loss": logs["val_loss"]})
        if plan.callbacks:
            # One by one, as in Keras a callback may add to the logs that later ones see.
            for callback in self.callbacks.callbacks:
                callback.on_epoch_end(plan.first_epoch + epoch, logs)
        return logs

    def _advance(self, n: int) -> None:
        plan, span = self.plan, slice(self.done, self.done + n)
        if self.decay and plan.callbacks:  # A callback that changes the rate takes it over.
            self.decay = self.model.optimizer.learning_rate.numpy() == np.float32(
                plan.learning_rate
            )
        factors = np.ones(self.batches.length, np.float32)
        if self.decay:
            factors[:n] = plan.factors(self.done, n)
        (x, y, weights), self.counts[span] = self.batches.take(n)
        self.losses[span] = self.engine.run(x, y, weights, factors, n)
        self.done += n
        if not np.isfinite(self.losses[span]).all():
            raise _diverged(plan, f"the loss was not finite within {self.done} steps")
        if self.done < plan.steps:
            self._show(self.losses[span].mean())

    def _show(self, loss: float, ended: bool = False) -> None:
        plan = self.plan
        if plan.bar:
            last = ended and plan.first_step + plan.steps == plan.bar.target
            plan.bar.update(plan.first_step + self.done, [("loss", loss)], finalize=last)

    def _validate(self) -> float:
        assert self.validation is not None
        x, y, weights = self.validation
        output = self.predictor.bind(self.model)(x, self.plan.chunk_size(x.shape))
        loss = keras.losses.get(self.model.loss)
        return float(
            weighted_loss(loss, *map(keras.ops.convert_to_tensor, (y, output, weights)))
        ) / len(x)
