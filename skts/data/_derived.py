"""The statistics by which one channel is derived from the recent steps of another."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._saving import Saved

ROLLING = ("mean", "std", "min", "max", "sum")
"""Statistics of the last few steps, under the names that pandas and NumPy give them."""

_NAME = re.compile(rf"(.+)_({'|'.join(ROLLING)}|diff)_([1-9][0-9]{{0,6}})", re.S)


@dataclass(frozen=True)
class Statistic(Saved, saved_as="statistic"):
    """One of `ROLLING` over `steps` steps, or a "diff" or "return" from `steps` steps before."""

    kind: str
    steps: int

    @property
    def span(self) -> int:
        """The number of consecutive steps that one value takes, its own included."""
        return self.steps + (self.kind not in ROLLING)

    @property
    def is_level(self) -> bool:
        """Whether the statistic rises if every value does, unlike a distance between values."""
        return self.kind not in ("std", "diff", "return")

    def name_for(self, source: Any) -> str:
        """The name of this statistic of the channel `source`."""
        return f"{source}_{self.kind}_{self.steps}"

    def of(self, stretches: np.ndarray) -> np.ndarray:
        """The statistic of each row of `span` values, if it is one that keeps their units."""
        if self.kind == "diff":
            return stretches[:, -1] - stretches[:, 0]
        if self.kind == "std":
            return stretches.std(axis=1, ddof=1)
        return getattr(np, self.kind)(stretches, axis=1)


def suggested_by(name: Any) -> tuple[str, Statistic] | None:
    """The source and the statistic that a channel's name suggests, if that keeps its units."""
    match = _NAME.fullmatch(str(name))
    return (match[1], Statistic(match[2], int(match[3]))) if match else None
