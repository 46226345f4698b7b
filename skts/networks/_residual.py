"""An ensemble of residual dense networks beside one linear path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras import initializers, layers, ops

from .._saving import Saved
from ._dense import with_dropout
from ._heads import Member

N_MEMBERS = 3


@dataclass(frozen=True)
class ResidualSettings(Saved, saved_as="residual settings"):
    """The tuned constants of `residual_body`. A fitted model keeps its own."""

    narrowing: int = 2
    """The second member is this many times narrower, as it sees about half of the features."""


def residual_body(
    x: Any,
    units: Sequence[int],
    dropout: float,
    n_oldest: int,
    gated: slice | None,
    settings: ResidualSettings,
) -> list[Member]:
    """From `(batch, groups, features)` to the features of three members. Groups share weights.

    The members are a residual network, a narrower one that does not see the first `n_oldest`
    features, and a linear map. The networks also choose how much of the `gated` features to add.
    """
    x = ops.reshape(x, (-1, x.shape[2]))
    narrow = [-(-size // settings.narrowing) for size in units]
    members = []
    for number, (seen, sizes) in enumerate([(x, units), (x[:, n_oldest:], narrow)]):
        hidden = _blocks(seen, sizes, dropout, f"member{number}")
        linear = ops.concatenate([seen, hidden], axis=1)
        members.append(Member(linear, hidden, x[:, gated]) if gated else Member(linear))
    return [*members, Member(ops.concatenate([x], axis=1))]


def _blocks(x: Any, units: Sequence[int], dropout: float, name: str) -> Any:
    """A projection, then at least one ReLU layer; each as wide as its input is added to it."""
    x = _hidden(units[0], None, f"{name}_projection")(x)
    for depth, size in enumerate(units[1:] or units):
        block = _hidden(size, "relu", f"{name}_block{depth}")(with_dropout(ops.relu(x), dropout))
        x = x + block if size == x.shape[-1] else block
    return x


def _hidden(size: int, activation: str | None, name: str) -> layers.Layer:
    # A third of the usual variance keeps the sum of several blocks at about the input's size.
    start = initializers.VarianceScaling(1 / 3, distribution="uniform")
    return layers.Dense(size, activation, kernel_initializer=start, name=name)
