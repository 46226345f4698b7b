"""How much of each member's correction to apply, judged on held-out rows."""

from __future__ import annotations

import keras
import numpy as np

from ..training import MEMBERS, Batch, weighted_loss

_PARTS = 6
_MOST_VALUES = 100_000
_MOST_FACTS = 200
_DOUBT = 25


def member_shares(
    model: keras.Model, held_out: Batch, n_held: int, n_all: int, horizon: int
) -> np.ndarray:
    """The posterior mean over a grid of shares that sum to at most 1.

    `n_held` and `n_all` count windows, whose horizons overlap. The fewer there are in all, the
    more the prior favours no correction. The evidence is capped, since one stretch of time may
    mislead however many series share it.
    """
    order = np.random.default_rng(0).permutation(len(held_out[0]))
    rows = order[: max(64, _MOST_VALUES // held_out[1].shape[1])]
    x, y, weights = (keras.ops.convert_to_tensor(part[rows], "float32") for part in held_out)
    members = np.asarray(keras.Model(model.input, model.get_layer(MEMBERS).output)(x))
    grid = np.array(list(np.ndindex((_PARTS + 1,) * members.shape[1])), np.float32)
    grid = grid[grid.sum(axis=1) <= _PARTS] / _PARTS
    loss = keras.losses.get(model.loss)
    losses = np.array([weighted_loss(loss, y, shares @ members, weights) for shares in grid], float)
    excess = (losses - losses.min()) / (abs(losses.min()) + 1e-12)
    facts = 1 / (np.sqrt(horizon) / n_held + 1 / _MOST_FACTS)
    belief = -facts * np.log1p(excess) - _DOUBT * np.sqrt(horizon / n_all) * grid.sum(axis=1)
    return np.average(grid, axis=0, weights=np.exp(belief - belief.max()))
