"""The one training loop."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

from ._batches import Batches, Examples
from ._callbacks import sets_rate, watches_batches
from ._network import Network
from ._plan import Plan
from ._private import inner_optimizer, optimized_variables, take_resumed_epoch
from ._steps import Steps
from ._validation import validator

# Training has diverged if its last losses are this many times its first.
_EXPLOSION = 1e4
# The last losses are those of an epoch, but of at least this many batches.
_LEAST_LAST_BATCHES = 16


def train(
    network: Network, plan: Plan, training: Examples, validation: Examples | None
) -> dict[str, list]:
    """Train `network` in place, and return each epoch's logs."""
    network.prepare(plan.steps)
    rng = np.random.default_rng([plan.seed, plan.first_epoch])
    batches = Batches(training, plan.batch_size, plan.steps, rng, network.takes_fillers)
    with Steps(network, network.mode(plan.steps)) as steps:
        history = _Run(network, plan, steps, batches, validation).train()
    network.prepare()
    if not all(np.isfinite(weight.numpy()).all() for weight in network.model.weights):
        raise plan.diverged("the weights are no longer finite")
    return history


class _Run:
    """One fit: the compiled chunks, and what Python does between them."""

    def __init__(
        self,
        network: Network,
        plan: Plan,
        steps: Steps,
        batches: Batches,
        held_out: Examples | None,
    ):
        self.network, self.model = network, network.model
        self.plan, self.steps, self.batches = plan, steps, batches
        self.validate = None if held_out is None else validator(network, plan, held_out)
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
        self.has_metrics, self.metrics = network.has_metrics, dict[str, float]()
        # An optimizer with a schedule of its own has no variable for its rate.
        rate = self.model.optimizer.learning_rate
        self.rate = rate if isinstance(rate, keras.Variable) else None
        self.decay = plan.decay and not any(map(sets_rate, plan.callbacks))
        self.last_rate = np.float32(plan.learning_rate)
        self.losses: list[float] = []
        self.counts: list[int] = []
        self.skipped = 0

    @property
    def done(self) -> int:
        """The number of steps done, with those that a backup had done."""
        return self.skipped + len(self.losses)

    def train(self) -> dict[str, list]:
        plan, model = self.plan, self.model
        model.stop_training = False
        if self.rate is not None:
            self.rate.assign(plan.learning_rate)
        history: dict[str, list] = {"loss": []}
        logs: dict[str, Any] = {}
        best: tuple[float, int, list] | None = None
        self.callbacks.on_train_begin()
        for epoch in range(self._resume(), self.epochs):
            logs, weights = self._epoch(epoch)
            for name, value in logs.items():
                history.setdefault(name, []).append(value)
            if plan.patience and (best is None or logs["val_loss"] < best[0]):
                best = logs["val_loss"], epoch, weights or model.get_weights()
            if model.stop_training or (best and epoch - best[1] >= (plan.patience or 0)):
                break
        if self.losses:
            self._show(logs["loss"], ended=True)
            last = np.median(self.losses[-max(plan.steps_per_epoch, _LEAST_LAST_BATCHES) :])
            if last > _EXPLOSION * max(self.losses[0], 1):
                raise plan.diverged(f"the loss rose from {self.losses[0]:.3g} to {last:.3g}")
        self._use_averaged_weights()
        if best:
            model.set_weights(best[2])
        if self.decay and self.rate is not None:
            self.rate.assign(plan.learning_rate)
        self.callbacks.on_train_end(logs)
        return history

    def _resume(self) -> int:
        """The first epoch to run. After a backup is restored, earlier batches are passed over."""
        resumed = take_resumed_epoch(self.model)
        if resumed is None:
            return 0
        epoch = max(resumed - self.plan.first_epoch, 0)
        self.skipped = min(epoch * self.plan.steps_per_epoch, self.plan.steps)
        self.batches.skip(self.skipped)
        self.last_rate = self._current_rate()
        return epoch

    def _epoch(self, epoch: int) -> tuple[dict[str, Any], list | None]:
        """Train for an epoch. Gives its logs, and the weights validated if not the model's own."""
        plan, weights = self.plan, None
        start = epoch * plan.steps_per_epoch
        end = min(start + plan.steps_per_epoch, plan.steps)
        if self.has_metrics:
            self.model.reset_metrics()
        self.callbacks.on_epoch_begin(plan.first_epoch + epoch)
        if self.per_batch:
            total = count = 0.0
            while self.done < end and (self.done == start or not self.model.stop_training):
                self.callbacks.on_train_batch_begin(self.done - start)
                self._advance(1)
                total, count = total + self.losses[-1] * self.counts[-1], count + self.counts[-1]
                logs = {"loss": total / count, **self.metrics}
                self.callbacks.on_train_batch_end(self.done - 1 - start, logs)
        else:
            # If nothing happens between epochs, a chunk may run on into the next ones.
            limit = end if plan.callbacks or self.validate or self.has_metrics else plan.steps
            while self.done < end:
                self._advance(limit - self.done)
        span = slice(start - self.skipped, end - self.skipped)
        logs = {"loss": float(np.average(self.losses[span], weights=self.counts[span]))}
        logs |= self.metrics
        if self.validate:
            self.callbacks.on_test_begin()
            scores, weights = self._validated()
            self.callbacks.on_test_end(scores)
            logs |= {f"val_{name}": value for name, value in scores.items()}
        if plan.callbacks:
            # One by one, as in Keras a callback may add to the logs that later ones see.
            for callback in self.callbacks.callbacks:
                callback.on_epoch_end(plan.first_epoch + epoch, logs)
        return logs, weights

    def _validated(self) -> tuple[dict[str, float], list | None]:
        """Early stopping judges the weights it would keep: with `use_ema`, the averaged ones."""
        assert self.validate is not None
        if not (self.plan.patience and inner_optimizer(self.model.optimizer).use_ema):
            return self.validate(), None
        latest = self.model.get_weights()
        self._use_averaged_weights()
        scores, averaged = self.validate(), self.model.get_weights()
        self.model.set_weights(latest)
        return scores, averaged

    def _use_averaged_weights(self) -> None:
        self.model.optimizer.finalize_variable_values(optimized_variables(self.model.optimizer))

    def _current_rate(self) -> np.float32:
        return self.last_rate if self.rate is None else self.rate.numpy()

    def _advance(self, most: int) -> None:
        """Train on one chunk of at most `most` batches."""
        plan, chunk = self.plan, self.batches.take(most)
        n = len(chunk.counts)
        if plan.callbacks and (rate := self._current_rate()) != self.last_rate:
            self.decay, self.last_rate = False, rate  # A callback that sets the rate takes it over.
        rates = plan.rates(self.done, n) if self.decay else np.full(n, self.last_rate)
        self.last_rate = rates[-1]
        losses, *predictions = self.steps.run(chunk, rates)
        self.losses += losses.tolist()
        self.counts += chunk.counts.tolist()
        if not np.isfinite(losses).all():
            raise plan.diverged(f"the loss was not finite within {self.done} steps")
        if self.has_metrics:
            real = np.arange(chunk.y.shape[1]) < chunk.counts[:, None]
            parts = chunk.y[:n], predictions[0], chunk.weights[:n]
            self.metrics = self.network.update_metrics(*(part[real] for part in parts))
        if self.done < plan.steps:
            self._show(losses.mean())

    def _show(self, loss: float, ended: bool = False) -> None:
        plan = self.plan
        if plan.bar:
            last = ended and plan.first_step + plan.steps == plan.bar.target
            plan.bar.update(plan.first_step + self.done, [("loss", loss)], finalize=last)
