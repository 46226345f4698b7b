"""An ensemble of residual dense networks beside one linear path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from keras import Model, initializers, layers, ops

from ._dense import with_dropout

N_MEMBERS = 3


def residual_members(
    x: Any, units: Sequence[int], dropout: float, n_outputs: int, n_oldest: int
) -> Any:
    """From `(batch, groups, features)` to `(batch, 3, groups * n_outputs)`, at first zero.

    The members are a residual network, one half as wide that does not see the first `n_oldest`
    features, and a linear map. All groups share the weights.
    """
    width = x.shape[1] * n_outputs
    x = ops.reshape(x, (-1, x.shape[2]))
    narrow = [-(-size // 2) for size in units]
    outputs = []
    for member, (seen, sizes) in enumerate([(x, units), (x[:, n_oldest:], narrow), (x, ())]):
        if sizes:
            seen = ops.concatenate([seen, _blocks(seen, sizes, dropout)], axis=1)
        head = layers.Dense(n_outputs, kernel_initializer="zeros", name=f"head{member}")
        outputs.append(ops.reshape(head(seen), (-1, 1, width)))
    return ops.concatenate(outputs, axis=1)


def weigh_members(model: Model, shares: Sequence[float]) -> None:
    """Rescale the members' last layers, so that their mean is their sum in these shares."""
    for member, share in enumerate(shares):
        head = model.get_layer(f"head{member}")
        head.set_weights([len(shares) * share * weight for weight in head.get_weights()])


def _blocks(x: Any, units: Sequence[int], dropout: float) -> Any:
    """A projection, then ReLU layers; each one as wide as its input is added to it."""
    x = _hidden(units[0], None)(x)
    for size in units[1:]:
        block = _hidden(size, "relu")(with_dropout(ops.relu(x), dropout))
        x = x + block if size == x.shape[-1] else block
    return x


def _hidden(size: int, activation: str | None) -> layers.Layer:
    start = initializers.VarianceScaling(1 / 3, distribution="uniform")
    return layers.Dense(size, activation, kernel_initializer=start)
