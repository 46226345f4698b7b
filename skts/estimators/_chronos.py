"""The pretrained network Chronos-2, as a regressor."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from typing import Any

import keras
import numpy as np

from .._fitting import check_choice, check_count, require
from ..base import NeuralRegressor, parameters
from ..base._estimator import Task
from ..base._planning import make_plan
from ..base._regressor import TargetData
from ..data._windows import Windows
from ..encoding._chronos import ChronosEncoder
from ..encoding._chronos_roles import link_every_column
from ..encoding._encoders import RegressionEncoder
from ..encoding._sampling import Split, by_recency
from ..networks._checkpoint import find_checkpoint
from ..networks._chronos import Chronos, ChronosHead
from ..networks._chronos_weights import chronos_weights
from ..networks._heads import Head
from ..networks._losses import loss_name
from ..training import Examples

# One window may have this many channels and tokens, for which the network needs about 4 GB.
_MOST_CHANNELS, _MOST_TOKENS = 512, 70_000
# An adapter as wide as this has as many weights as the kernel that it changes.
_MOST_UNITS = 384
# An update sees about this many tokens, so that it takes about as long on any data.
_UPDATE_TOKENS = 448
# Held-out windows are forecast after every round, so there are only as many as in this many
# batches, but at least the next number.
_HELD_BATCHES, _LEAST_HELD = 2, 16


@parameters
class ChronosRegressor(NeuralRegressor):
    """Chronos-2: a pretrained network that forecasts any series without training.

    Each column of `y` must be the future of a channel of `X`, as `make_xy` gives it. The other
    channels are covariates, with their future if it is known. Static ones are left out. Gaps and
    short series are taken as they are, and up to the last 8,192 steps of a window are read. It
    forecasts 1,024 steps at once, and goes further by feeding its medians back.

    The network gives 21 quantiles, and `quantiles` only chooses those that `predict_quantiles`
    gives. `loss` is "mae", for `predict` to give the median, or "mse" for the mean.

    With `max_steps=0`, `fit` only finds the roles of the channels. Above 0, or if it is None and
    `epochs` is given, it also fine-tunes, under the pinball loss and on recent windows above all.
    It then trains an adapter of `units` hidden units beside each kernel of attention and of the
    output, with `dropout` before it. `units="all"` trains every kernel in full.

    It needs `pip install "skts[pretrained]"`. The weights of "amazon/chronos-2" are a download of
    478 MB, which Amazon publishes under the Apache License 2.0.

    Parameters
    ----------
    checkpoint : str or path
        A folder with `config.json` and `model.safetensors`, or a name on the Hugging Face Hub.
    undo_log : bool
        Read a target that an earlier step has logged as it was before. Then one pipeline can give
        a blend both views of it.
    tuning_size : int
        Fine-tuning reads at most this many steps of each window. Its time is in proportion.
    {shared}

    Attributes
    ----------
    checkpoint_ : Checkpoint
        The `name`, `revision` and `digest` of the weights. A saved model holds these in their
        place, and refuses to load with any others.

    Notes
    -----
    Ansari and others (2025), "Chronos-2: from univariate to universal forecasting",
    arXiv:2510.15821.
    """

    _encoder_parameters = ("target_channel", "checkpoint", "undo_log", "tuning_size", "loss")
    _encoder: ChronosEncoder

    checkpoint: Any = "amazon/chronos-2"
    undo_log: bool = False
    tuning_size: int = 512
    max_steps: int | None = 0
    units: Any = 8

    def _check_parameters(self) -> None:
        plain = self._with(max_steps=None, units=1)
        super(ChronosRegressor, plain)._check_parameters()
        is_name = isinstance(self.checkpoint, str | os.PathLike) and os.fspath(self.checkpoint)
        require(is_name, "checkpoint", "a name on the Hub or a folder", self.checkpoint)
        check_count("max_steps", self.max_steps, least=0, also=[None])
        check_count("units", self.units, also=["all"], most=_MOST_UNITS)
        check_count("tuning_size", self.tuning_size)
        check_choice("undo_log", self.undo_log, (False, True))
        check_choice("normalize", self.normalize, ["window"])
        ok = self.max_steps is not None or self.epochs is not None
        require(ok, "Unless epochs is given, max_steps", "0, or a number such as 80", None)
        ok = self._tunes or self.epochs is None
        require(ok, "With max_steps=0, which trains nothing, epochs", "None", self.epochs)
        self._check_quantile_loss()

    def _check_quantile_loss(self) -> None:
        ok = loss_name(self.loss) in ("mean_absolute_error", "mean_squared_error")
        require(ok, "loss", '"mae" for the median or "mse" for the mean', self.loss)

    @property
    def _tunes(self) -> bool:
        return self.max_steps != 0

    @property
    def _calibrates(self) -> bool:
        return False

    def _suits_xla(self, model: keras.Model) -> bool:
        return False

    def _default_batch_size(self, n_rows: int) -> int:
        return max(2, _UPDATE_TOKENS // int(self._encoder.n_tokens(self._encoder.tuned_steps)))

    def _default_learning_rate(self) -> float:
        return 1e-5 if self.units == "all" else 2e-4

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        return self._default_batch_size(shape[0])

    def _make_encoder(self, windows: Windows, target: TargetData) -> RegressionEncoder:
        self._links = [*link_every_column(self._links, windows, target.y, target.values)]
        self.checkpoint_, self._adapted = find_checkpoint(self.checkpoint), self._tunes
        encoder = ChronosEncoder.fit(
            super()._make_encoder(windows, target),
            windows,
            target,
            chronos_weights(self.checkpoint_).layout,
            int(self.tuning_size),
            undoes_log=bool(self.undo_log),
            gives_mean=loss_name(self.loss) == "mean_squared_error",
        )
        n_channels, n_tokens = len(encoder.sources), encoder.n_tokens(windows.size)
        if n_channels > _MOST_CHANNELS or n_tokens > _MOST_TOKENS:
            raise ValueError(
                f"Chronos-2 would read {n_channels:,} channels in {n_tokens:,} patches at once, "
                f"and the limits are {_MOST_CHANNELS} and {_MOST_TOKENS:,}. Use a shorter window, "
                "or make each target a series of its own."
            )
        return encoder

    def _fit_encoder(self, windows: Windows, target: TargetData, reset: bool) -> None:
        super()._fit_encoder(windows, target, reset)
        if self._tunes and not self._adapted:  # Tuning starts in a later call, so it needs weights.
            self._adapted = True
            self._build(self._built_with)

    def _body(self, x: Any) -> Any:
        rank = 0 if not self._adapted else None if self.units == "all" else int(self.units)
        n_future = self._encoder.n_ahead // self._encoder.layout.patch
        sizes = self._encoder.n_targets, n_future, rank, float(self.dropout)
        return Chronos(asdict(self.checkpoint_), *sizes, name="chronos")(x)

    def _head(self) -> Head:
        return ChronosHead(self._encoder.layout.levels)

    def _task(self, windows: Windows, target: TargetData) -> Task:
        task, encoder = super()._task(windows, target), self._encoder
        most = max(_HELD_BATCHES * self._default_batch_size(len(task.rows)), _LEAST_HELD)
        split = task.hold_out

        def hold_out(rows: np.ndarray) -> Split:
            training, held = split(rows)
            return training, held[:: max(1, len(held) // most)]

        task = replace(task, hold_out=hold_out)
        if not (self._tunes and target.timeline.ordered):
            return task
        recency = by_recency(target.timeline, task.rows, encoder.horizon, encoder.n_targets, 1)
        return replace(task, recency=recency)

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        if not self._tunes:
            return
        if not one_pass:
            return super()._train(task, validation, one_pass)
        # A whole pass over long series would take hours, so it ends after max_steps.
        plan = make_plan(self, len(task.rows), stopping=False, one_pass=True)
        steps = min(plan.steps, self.max_steps or plan.steps)
        if plan.bar:
            plan.bar.target = steps
        plan = replace(plan, steps=steps, steps_per_epoch=steps)
        self._fit_keras_model(plan, Examples(task.prepare, task.rows), validation)

    def _refresh(self, X: Any, y: Any, sample_weight: Any) -> None:
        if self._tunes:
            super()._refresh(X, y, sample_weight)
