"""An ensemble that forecasts each step from its own features and from those of its window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import initializers, layers, ops
from scipy.special import ndtri

from .._saving import Saved
from ._dense import with_dropout
from ._heads import Head, Outputs, Vote

N_MEMBERS = 3


@dataclass(frozen=True)
class StepSettings(Saved, saved_as="step settings"):
    """The tuned constants of `step_body` and `StepHead`. A fitted model keeps its own."""

    narrow_share: float = 0.75
    """The width of the second member, as a share of that of the first one's step layers."""
    gate_gain: float = 0.3
    """There are many candidates, so the gates move more slowly than the other outputs."""
    lead_gain: float = 0.5
    """So do the weights of single leads, which few examples teach."""
    tail_start: float = 0.7
    """Beyond this many normal deviations, which is about the quartile, a tail has its own slope."""
    mean_weight: float = 0.05
    """The weight of the mean's squared error, whose gradients are far larger than the pinball's."""


class Members(NamedTuple):
    """The `hidden` features of each network, and the inputs that the linear member sees."""

    hidden: list
    contexts: list
    """What each network has made of the window alone."""
    window: Any
    steps: Any


def step_body(
    x: Any,
    n_window: int,
    n_steps: int,
    units: Sequence[int],
    dropout: float,
    settings: StepSettings,
) -> Members:
    """Two networks that read the window once, and then each step with the same weights.

    The first of `units` is the width for the window, and the others are the layers for a step.
    """
    window = x[:, :n_window]
    steps = ops.reshape(x[:, n_window:], (-1, n_steps, (x.shape[1] - n_window) // n_steps))
    first, *later = units if len(units) > 1 else [*units, *units]
    narrow = [int(np.ceil(settings.narrow_share * size)) for size in later]
    members, contexts = [], []
    for number, (width, sizes) in enumerate([(first, later), (narrow[0], narrow)]):
        name = f"member{number}"
        context = _dense(width, f"{name}_window", "relu")(window)
        if number == 0:
            context += _dense(width, f"{name}_window_block", "relu")(context)
        contexts.append(ops.concatenate([context, window], axis=1))
        context = _dense(sizes[0], f"{name}_context")(contexts[-1])
        hidden = context[:, None] + _dense(sizes[0], f"{name}_step", use_bias=False)(steps)
        hidden = with_dropout(ops.relu(hidden), dropout)
        for depth, size in enumerate(sizes[1:]):
            block = _dense(size, f"{name}_block{depth}", "relu")(hidden)
            hidden = hidden + block if size == hidden.shape[-1] else block
        members.append(hidden)
    return Members(members, contexts, window, steps)


def _dense(size: int, name: str, activation: str | None = None, **options: Any) -> layers.Layer:
    # Less than the usual variance keeps the sum of several paths at about the input's size.
    start = initializers.VarianceScaling(0.7, distribution="uniform")
    return layers.Dense(size, activation, kernel_initializer=start, name=name, **options)


@dataclass
class StepHead(Head):
    """Corrections to the quantiles of each step, and maybe its mean, from each of three members.

    A member gives a shift, and a slope for each side and each tail, from which all `levels`
    follow. A network also chooses how much of each candidate forecast to add to the shift. The
    layout of `y` is that of `StepEncoder`.
    """

    levels: tuple
    horizon: int
    n_candidates: int
    gives_mean: bool
    settings: StepSettings
    vote: Any = field(default=None, repr=False)

    def __call__(self, features: Members) -> Outputs:
        hidden, contexts, window, steps = features
        basis, n = self._basis(), self.n_candidates
        size = len(basis)

        def linear(width: int, name: str) -> layers.Layer:
            return layers.Dense(width, kernel_initializer="zeros", name=name)

        # The feature after the candidates is the lead, as 2 * lead / horizon - 1.
        lead = steps[:, :, n]
        place = ops.cast(ops.round((lead + 1) * (self.horizon / 2)), "int32") - 1
        place = ops.maximum(place, 0)

        def by_lead(context: Any, name: str) -> Any:
            """A shift with weights of its own for each lead, which can continue any pattern."""
            shifts = ops.take_along_axis(linear(self.horizon, name)(context), place, axis=1)
            return self.settings.lead_gain * shifts[:, :, None]

        shifts = (np.arange(size) == 0).astype(np.float32)
        members = []
        for number, state in enumerate(hidden):
            own = linear(size + n, f"member{number}_head")(state)
            chosen = ops.sum(own[:, :, size:] * steps[:, :, :n], axis=2, keepdims=True)
            direct = linear(size, f"member{number}_direct")(steps)
            shift = self.settings.gate_gain * chosen + by_lead(
                contexts[number], f"member{number}_leads"
            )
            members.append(own[:, :, :size] + shift * shifts + direct)
        line = linear(2 * size, "linear_window")(window)[:, None]
        line = line[:, :, :size] + line[:, :, size:] * lead[:, :, None]
        line += by_lead(window, "linear_leads") * shifts
        stacked = ops.stack([*members, line + linear(size, "linear_step")(steps)], axis=1)
        self.vote = Vote([1 / N_MEMBERS] * N_MEMBERS)
        voted = self.vote(ops.reshape(stacked, (-1, N_MEMBERS, steps.shape[1] * size)))
        voted = ops.reshape(voted, (-1, steps.shape[1], size))
        start = initializers.Constant(basis.tolist())
        options = {"use_bias": False, "trainable": False, "name": "levels"}
        to_levels = layers.Dense(basis.shape[1], kernel_initializer=start, **options)
        return Outputs(to_levels(voted), to_levels(stacked))

    def _basis(self) -> np.ndarray:
        z, start = ndtri(self.levels), self.settings.tail_start
        sides = [0.6 * np.maximum(z, 0), 0.6 * np.minimum(z, 0)]
        tails = [0.5 * np.maximum(z - start, 0), 0.5 * np.minimum(z + start, 0)]
        basis = np.stack([np.ones_like(z), *sides, *tails])
        if self.gives_mean:
            basis = np.pad(basis, [(0, 1), (0, 1)])
            basis[-1, -1] = 1
        return basis

    def untrained_output(self, shape: Any) -> np.ndarray:
        """No correction."""
        return np.zeros(shape, np.float32)

    def loss(self, model: keras.Model, y: Any, prediction: Any, weights: Any, n_rows: Any) -> Any:
        """The pinball loss of quantiles that are raised to the floor, where they are below it.

        Powell (1986), "Censored regression quantiles".
        """
        return self.training_loss(model, y, prediction[:, None], weights, n_rows)

    def training_loss(self, model: keras.Model, y: Any, trained: Any, *rest: Any) -> Any:
        weights, n_rows = rest
        n, levels = len(self.levels), np.array(self.levels, np.float32)
        y = tf.where(tf.math.is_nan(y[:, :, :1]), 0.0, y)[:, None]
        weights = y[..., -1:] * (weights / n_rows)[:, None, None, None]
        weights /= trained.shape[1] * trained.shape[2]
        quantiles = trained[..., :n] if self.gives_mean else trained
        errors, above = y[..., :n] - quantiles, y[..., -2:-1]
        slopes = (levels - tf.cast(errors < 0, tf.float32)) * (2 / n * weights)
        loss = tf.reduce_sum(tf.stop_gradient(slopes) * tf.minimum(errors, above))
        if self.gives_mean:
            squares = tf.square(y[..., n : n + 1] - trained[..., n:])
            loss += self.settings.mean_weight * tf.reduce_sum(weights * squares)
        return loss

    def as_prediction(self, trained: Any) -> Any:
        return tf.reduce_mean(trained, axis=1)

    def for_metrics(self, y: Any, prediction: Any) -> tuple[Any, Any]:
        median = self.levels.index(0.5)
        return y[..., median], prediction[..., median]
