"""An independent recurrent branch for each channel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._recurrent import recurrent_body


def branched_body(
    x: Any,
    cells: Sequence[str],
    units: Sequence[Sequence[int]],
    dropout: float,
    return_sequences: bool,
) -> list[Any]:
    """The features of each channel's branch, which sees that channel alone."""
    return [
        recurrent_body(x[:, :, n : n + 1], cell, sizes, dropout, return_sequences, f"branch{n}_")
        for n, (cell, sizes) in enumerate(zip(cells, units, strict=True))
    ]
