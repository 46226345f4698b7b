"""Heads: the output layers of a network, and which of its targets count in the loss."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import initializers, layers, ops
from scipy.special import ndtri

from ._losses import pinball_loss, weighted_loss


class Outputs(NamedTuple):
    """What a model predicts, and what training fits to the targets. They differ in an ensemble."""

    prediction: Any
    trained: Any


@dataclass
class Head:
    """The base of all heads. Its fields, as `repr` shows them, are all that its loss depends on."""

    reduces_loss: ClassVar[bool] = True
    """Whether `loss` is the head's own, or else the model's, which has its penalties in it."""

    def __call__(self, features: Any) -> Outputs:
        """Add the output layers to a body's `features`."""
        raise NotImplementedError

    def mask(self, y: Any, output: Any) -> tuple[Any, Any]:
        """The targets and a prediction as the loss is to see them."""
        return y, output

    def loss(self, model: keras.Model, y: Any, prediction: Any, weights: Any, n_rows: Any) -> Any:
        """The loss of a prediction for a batch of `n_rows` real rows, without penalties."""
        return weighted_loss(model.loss, *self.mask(y, prediction), weights, n_rows)

    def training_loss(self, model: keras.Model, y: Any, trained: Any, *rest: Any) -> Any:
        """Like `loss`, for the output that training fits."""
        return self.loss(model, y, trained, *rest)

    def as_prediction(self, trained: Any) -> Any:
        """The output that training fits, in the shape of a prediction."""
        return trained

    def for_metrics(self, y: Any, prediction: Any) -> tuple[Any, Any]:
        """The targets and a prediction as metrics are to see them."""
        return self.mask(y, prediction)


@dataclass
class PointHead(Head):
    """A linear layer with one output for each target. A target that is NaN does not count.

    With `levels`, it is a quantile head: each target has one output for each level, side by side,
    and the loss is the pinball loss.
    """

    n_outputs: int
    start_at_zero: bool = True
    """From zero weights, a normalised network starts at the last value or at the mean."""
    levels: tuple = field(default=(), kw_only=True)

    def __call__(self, features: Any) -> Outputs:
        output = self._with_spread(self._linear(self.n_outputs, "skts_head")(features))
        return Outputs(output, output)

    @property
    def _n_levels(self) -> int:
        return len(self.levels) or 1

    def _linear(self, size: int, name: str) -> layers.Layer:
        start = "zeros" if self.start_at_zero else "glorot_uniform"
        return layers.Dense(size * self._n_levels, kernel_initializer=start, name=name)

    def _with_spread(self, output: Any) -> Any:
        return output + self.untrained_output(output.shape[-1]) if self.levels else output

    def untrained_output(self, shape: Any) -> np.ndarray:
        """Zero, or the quantiles of a standard normal distribution, to which the layers add."""
        return np.resize(ndtri(self.levels or [0.5]), shape).astype(np.float32)

    def _take(self, output: Any, places: Any) -> Any:
        """The outputs at `places`, each with all its levels."""
        flat = (np.array(places)[:, None] * self._n_levels + np.arange(self._n_levels)).ravel()
        in_place = np.array_equal(flat, range(output.shape[-1]))
        return output if in_place else ops.take(output, flat.tolist(), axis=-1)

    def mask(self, y: Any, output: Any) -> tuple[Any, Any]:
        missing = tf.math.is_nan(y)
        return tf.where(missing, 0.0, y), tf.where(missing, 0.0, output)

    def loss(self, model: keras.Model, y: Any, prediction: Any, weights: Any, n_rows: Any) -> Any:
        if not self.levels:
            return super().loss(model, y, prediction, weights, n_rows)
        levels = np.tile(self.levels, y.shape[-1]).astype(np.float32)
        y, prediction = self.mask(tf.repeat(y, self._n_levels, axis=-1), prediction)
        return weighted_loss(partial(pinball_loss, levels), y, prediction, weights, n_rows)

    def for_metrics(self, y: Any, prediction: Any) -> tuple[Any, Any]:
        median = self.levels.index(0.5) if self.levels else 0
        return self.mask(y, prediction[..., median :: self._n_levels])


@dataclass
class BranchHead(PointHead):
    """A linear layer on each branch's features. `owners` has the branch of each output."""

    owners: tuple = ()

    def __call__(self, features: list) -> Outputs:
        each = self.n_outputs // len(features)
        parts = [self._linear(each, f"branch{n}_head")(part) for n, part in enumerate(features)]
        places = np.argsort(np.argsort(self.owners, kind="stable"))
        output = self._with_spread(self._take(ops.concatenate(parts, axis=-1), places))
        return Outputs(output, output)


@dataclass
class ClassHead(Head):
    """A softmax layer. Its output reaches the loss untouched, so that Keras finds the logits."""

    n_classes: int

    def __call__(self, features: Any) -> Outputs:
        output = layers.Dense(self.n_classes, activation="softmax", name="skts_head")(features)
        return Outputs(output, output)


class Vote:
    """Combines the members of an ensemble in shares that training leaves alone."""

    def __init__(self, shares: list[float]):
        start = initializers.Constant([[share] for share in shares])
        options = {"use_bias": False, "trainable": False, "name": "vote"}
        self._layer = layers.Dense(1, kernel_initializer=start, **options)

    def __call__(self, members: Any) -> Any:
        """From `(batch, members, outputs)` to `(batch, outputs)`."""
        return self._layer(ops.swapaxes(members, 1, 2))[:, :, 0]

    def set_shares(self, shares: Any) -> None:
        """Change each member's share."""
        self._layer.set_weights([np.reshape(shares, (-1, 1))])


class Member(NamedTuple):
    """The features of one member of an ensemble, each as `(batch * groups, features)`."""

    linear: Any
    """What the member's output is linear in."""
    gate: Any = None
    gated: Any = None
    """One feature for each output, which is added times a factor that is linear in `gate`."""


@dataclass
class EnsembleHead(PointHead):
    """An output layer for each `Member`, each trained on its own loss, and a vote over them.

    Each row has `n_groups` groups, which share the layers and give `n_outputs` each. `places`
    picks the columns of `y` from those.
    """

    n_groups: int = 1
    places: tuple = ()
    vote: Any = field(default=None, repr=False)

    def __call__(self, features: list[Member]) -> Outputs:
        width, outputs = self.n_groups * self.n_outputs * self._n_levels, []
        for number, member in enumerate(features):
            output = self._linear(self.n_outputs, f"member{number}_head")(member.linear)
            if member.gated is not None:
                factor = self._linear(self.n_outputs, f"member{number}_gate")(member.gate)
                gated = ops.repeat(member.gated, self._n_levels, 1) if self.levels else member.gated
                output += gated * factor
            outputs.append(ops.reshape(output, (-1, 1, width)))
        members = ops.concatenate(outputs, axis=1)
        members = self._take(members, self.places) if self.places else members
        self.vote = Vote([1 / len(features)] * len(features))
        return Outputs(self._with_spread(self.vote(members)), self._with_spread(members))

    def training_loss(self, model: keras.Model, y: Any, trained: Any, *rest: Any) -> Any:
        return self.loss(model, tf.repeat(y[:, None], trained.shape[1], axis=1), trained, *rest)

    def as_prediction(self, trained: Any) -> Any:
        return tf.reduce_mean(trained, axis=1)


class TwoBranches(NamedTuple):
    """The features of learned layers, those of fixed ones, and the layer that gives the latter."""

    learned: Any
    fixed: Any
    bank: Any


@dataclass
class RidgeVoteHead(ClassHead):
    """A vote between a trained softmax layer and one that is solved in closed form.

    Training fits the learned branch alone, so it never runs the fixed one.
    """

    bank: Any = field(default=None, repr=False)
    ridge: Any = field(default=None, repr=False)
    vote: Any = field(default=None, repr=False)

    def __call__(self, features: TwoBranches) -> Outputs:
        learned = super().__call__(features.learned).prediction
        options = {"kernel_initializer": "zeros", "trainable": False, "name": "ridge"}
        self.bank, self.vote = features.bank, Vote([1.0, 0.0])
        self.ridge = layers.Dense(self.n_classes, "softmax", **options)
        return Outputs(self.vote(ops.stack([learned, self.ridge(features.fixed)], axis=1)), learned)


@dataclass
class OwnHead(Head):
    """For a user's whole model, which has its output layers and computes its own loss."""

    masks_nan: bool
    reduces_loss: ClassVar[bool] = False

    def mask(self, y: Any, output: Any) -> tuple[Any, Any]:
        if not self.masks_nan:
            return y, output
        return PointHead(0).mask(tf.reshape(y, tf.shape(output)), output)

    def loss(self, model: keras.Model, y: Any, prediction: Any, weights: Any, n_rows: Any) -> Any:
        y, prediction = self.mask(y, prediction)
        weights = tf.reshape(weights, (-1, *[1] * (len(prediction.shape) - 2)))
        return model.compute_loss(None, y, prediction, weights)
