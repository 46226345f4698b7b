"""Training an ensemble of corrections in two stages, so that held-out rows set their shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from ..encoding._sampling import Recency, thin
from ..stats._averaging import posterior_shares
from ._batches import KEPT_VALUES, Examples
from ._network import Network
from ._plan import Plan

# The first stage is long enough to show which members learn, and the second gets the rest.
_FIRST_STAGE = 0.4
# The shares are judged on at most this many held-out targets.
_MOST_HELD_VALUES = 100_000


def train_in_two_stages(
    network: Network,
    plan: Plan,
    examples: Examples,
    recency: Recency,
    leads: np.ndarray,
    window_values: int,
    train: Callable[[Plan, Examples], None],
    calibrate: Callable[..., None] | None,
) -> np.ndarray:
    """Train without the end of each series, judge the members there, then train on all rows.

    `leads` has the steps ahead of each column of the targets, and `train` runs one stage. The
    members' shares are set, and returned. `calibrate` is shown the held-out batch in between.
    """
    row_values = sum(int(np.prod(shape)) for shape in examples.shapes())
    # Rows are prepared once, so only as many are drawn as fit in memory and are quick to prepare.
    most = max(256, KEPT_VALUES // max(row_values, window_values // 2) - 1)
    rows, draws = thin(examples.rows, recency.draw_weights, most)
    x, y, weights = Examples(examples.prepare, rows).load()
    margins = recency.margins[rows]

    def stage(targets: np.ndarray, places: np.ndarray, start: int, end: int) -> None:
        part = Examples(lambda at: (x[at], targets[at], weights[at]), places, draws[places])
        train(replace(plan, steps=end - start, first_step=start), part)

    early, late = np.flatnonzero(margins > 0), np.flatnonzero(margins <= 0)
    shares, turn = np.zeros(network.trained_model.output_shape[1]), round(_FIRST_STAGE * plan.steps)
    if len(early) and len(late):
        stage(np.where(leads > margins[:, None], np.float32(np.nan), y), early, 0, turn)
        n_held = np.count_nonzero(recency.margins[examples.rows] <= 0) * x.shape[1]
        loss_of = _held_out_loss(network, x[late], y[late], weights[late] * draws[late])
        shares = posterior_shares(
            loss_of, len(shares), int(n_held), len(examples) * x.shape[1], int(leads.max())
        )
        if calibrate:
            network.head.vote.set_shares(shares)  # type: ignore[attr-defined]
            calibrate(x[late], y[late], weights[late] * draws[late])
    stage(y, np.arange(len(rows)), turn, plan.steps)
    network.head.vote.set_shares(shares)  # type: ignore[attr-defined]
    return shares


def _held_out_loss(network: Network, *held_out: Any) -> Callable[[np.ndarray], float]:
    order = np.random.default_rng(0).permutation(len(held_out[0]))
    rows = order[: max(64, _MOST_HELD_VALUES // held_out[1].shape[1])]
    x, y, weights = (tf.constant(part[rows], tf.float32) for part in held_out)
    members = np.asarray(network.trained_model(x))
    untrained = np.asarray(network.head.untrained_output(members.shape[2]))  # type: ignore[attr-defined]

    def loss_of(shares: np.ndarray) -> float:
        prediction = untrained + shares @ (members - untrained)
        return float(network.head.loss(network.model, y, prediction, weights, 1))

    return loss_of
