"""Training an ensemble of corrections in two stages, so that held-out rows set their shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..encoding._sampling import Recency, thin
from ..stats._averaging import posterior_shares
from ._batches import KEPT_VALUES, Examples
from ._network import Network
from ._plan import Plan

# The shares are judged on at most this many held-out values of `y`.
_MOST_HELD_VALUES = 150_000


class Sample(NamedTuple):
    """Prepared examples, how often to draw each, and its steps until the held-out end."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    draws: np.ndarray
    margins: np.ndarray
    leads: np.ndarray
    """The steps ahead of the values of `y`, against which it broadcasts."""

    @classmethod
    def of_rows(
        cls, examples: Examples, recency: Recency, leads: np.ndarray, window_values: int
    ) -> Sample:
        """As many rows as fit in memory and are quick to prepare."""
        row_values = sum(int(np.prod(shape)) for shape in examples.shapes())
        most = max(256, KEPT_VALUES // max(row_values, window_values // 2) - 1)
        rows, draws = thin(examples.rows, recency.draw_weights, most)
        x, y, weights = Examples(examples.prepare, rows).load()
        return cls(x, y, weights, draws, recency.margins[rows], leads)


def train_in_two_stages(
    network: Network,
    plan: Plan,
    sample: Sample,
    n_windows: tuple[int, int],
    train: Callable[[Plan, Examples], None],
    calibrate: Callable[..., None] | None,
    stages: tuple[float, float],
) -> np.ndarray:
    """Train without the end of each series, judge the members there, then train on all rows.

    The members' shares are set, and returned.

    Parameters
    ----------
    n_windows : (held out, all)
        How many windows the sample was drawn from.
    train : callable
        Runs one stage.
    calibrate : callable, optional
        Is shown the held-out batch between the stages.
    stages : (float, float)
        The first stage's share of the updates, and the second one's of the learning rate.
    """
    x, y, weights, draws, margins, leads = sample
    vote = network.head.vote  # type: ignore[attr-defined]

    def stage(targets: np.ndarray, places: np.ndarray, start: int, end: int, rate: float) -> None:
        part = Examples(lambda at: (x[at], targets[at], weights[at]), places, draws[places], True)
        train(replace(plan, steps=end - start, first_step=start, learning_rate=rate), part)

    early, late = np.flatnonzero(margins > 0), np.flatnonzero(margins <= 0)
    shares, turn = np.zeros(network.trained_model.output_shape[1]), round(stages[0] * plan.steps)
    if len(early) and len(late):
        reaches_end = leads > margins.reshape(-1, *[1] * (y.ndim - 1))
        stage(np.where(reaches_end, np.float32(np.nan), y), early, 0, turn, plan.learning_rate)
        late = np.random.default_rng(0).permutation(late)
        late = late[: max(64, _MOST_HELD_VALUES // y[0].size)]
        held_out = x[late], y[late], weights[late] * draws[late]
        loss_of = _held_out_loss(network, *held_out)
        shares = posterior_shares(loss_of, len(shares), *n_windows, int(leads.max()))
        if calibrate:
            vote.set_shares(shares)
            calibrate(*held_out)
    stage(y, np.arange(len(y)), turn, plan.steps, stages[1] * plan.learning_rate)
    vote.set_shares(shares)
    return shares


def _held_out_loss(network: Network, *held_out: Any) -> Callable[[np.ndarray], float]:
    x, y, weights = (tf.constant(part, tf.float32) for part in held_out)
    members = np.ascontiguousarray(np.asarray(network.trained_model(x)).swapaxes(0, 1))
    untrained = network.head.untrained_output(members.shape[2:])  # type: ignore[attr-defined]
    members = members - untrained

    def loss_of(shares: np.ndarray) -> float:
        prediction = tf.constant(untrained + np.tensordot(shares, members, 1))
        return float(network.head.loss(network.model, y, prediction, weights, 1))

    return loss_of
