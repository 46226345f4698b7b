"""An ensemble of residual dense networks beside one linear path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from keras import initializers, layers, ops

from ._dense import with_dropout

N_MEMBERS = 3


def residual_members(
    x: Any,
    units: Sequence[int],
    dropout: float,
    n_outputs: int,
    n_oldest: int,
    gated: slice | None = None,
) -> Any:
    """From `(batch, groups, features)` to `(batch, 3, groups * n_outputs)`, at first zero.

    The members are a residual network, one half as wide that does not see the first `n_oldest`
    features, and a linear map. All groups share the weights. The networks also add the `gated`
    features, one for each output, times a factor that they choose for each row.
    """
    width = x.shape[1] * n_outputs
    x = ops.reshape(x, (-1, x.shape[2]))
    narrow = [-(-size // 2) for size in units]
    outputs = []
    for seen, sizes in (x, units), (x[:, n_oldest:], narrow), (x, ()):
        hidden = [_blocks(seen, sizes, dropout)] if sizes else []
        output = _head(ops.concatenate([seen, *hidden], axis=1), n_outputs)
        if hidden and gated:
            output += x[:, gated] * _head(hidden[0], n_outputs)
        outputs.append(ops.reshape(output, (-1, 1, width)))
    return ops.concatenate(outputs, axis=1)


def _head(x: Any, size: int) -> Any:
    return layers.Dense(size, kernel_initializer="zeros")(x)


def _blocks(x: Any, units: Sequence[int], dropout: float) -> Any:
    """A projection, then at least one ReLU layer; each as wide as its input is added to it."""
    x = _hidden(units[0], None)(x)
    for size in units[1:] or units:
        block = _hidden(size, "relu")(with_dropout(ops.relu(x), dropout))
        x = x + block if size == x.shape[-1] else block
    return x


def _hidden(size: int, activation: str | None) -> layers.Layer:
    start = initializers.VarianceScaling(1 / 3, distribution="uniform")
    return layers.Dense(size, activation, kernel_initializer=start)
