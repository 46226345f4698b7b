"""The formula that turns one unit of an observation into another."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._saving import Saved
from ..preprocessing._log import signed_exp, signed_log

_CURVES: dict[str, tuple[Any, Any]] = {
    "identity": (np.positive, np.positive),
    "signed": (signed_log, signed_exp),
    "log": (np.log, np.exp),
    "signed_exp": (signed_exp, signed_log),
    "exp": (np.exp, np.log),
}
_INVERSE = {"identity": "identity", "signed": "signed_exp", "log": "exp"}


@dataclass(frozen=True)
class Formula(Saved, saved_as="formula"):
    """`x = a * g(c * y + d) + b`."""

    g: str = "identity"
    a: float = 1.0
    b: float = 0.0
    c: float = 1.0
    d: float = 0.0

    def to_x(self, y: np.ndarray) -> np.ndarray:
        """From the target's units to the channel's."""
        with np.errstate(all="ignore"):
            return self.a * _CURVES[self.g][0](self.c * y + self.d) + self.b

    def to_y(self, x: np.ndarray) -> np.ndarray:
        """From the channel's units to the target's; finite even for an `x` out of range."""
        inner = (x - self.b) / self.a
        if self.g in ("signed", "log"):
            inner = np.clip(inner, -600, 600)
        elif self.g == "exp":
            inner = np.maximum(inner, 1e-12)
        return (_CURVES[self.g][1](inner) - self.d) / self.c

    def inverse(self) -> Formula:
        """The formula with `x` and `y` exchanged."""
        return Formula(_INVERSE[self.g], 1 / self.c, -self.d / self.c, 1 / self.a, -self.b / self.a)

    def after(self, line: Formula) -> Formula:
        """This formula, for a target that the straight `line` turns into its `y`."""
        slope, shift = line.a * line.c, line.a * line.d + line.b
        return replace(self, c=self.c * slope, d=self.c * shift + self.d)
