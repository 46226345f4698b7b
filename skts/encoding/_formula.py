"""Finding the exact formula that turns one unit of an observation into another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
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
_MOST_POINTS = 200
_LEAST_POINTS_TO_SEARCH = 6

Shape = tuple[str, float, float]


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


def fit_formula(y: np.ndarray, x: np.ndarray) -> Formula | None:
    """The formula that gives `x` from `y` to within rounding, if any; neither is constant."""
    if np.array_equal(x, y):
        return Formula()
    tolerance = _tolerance(x, y)
    distinct = np.unique(y, return_index=True)[1]
    points = distinct[
        np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_POINTS), dtype=int)
    ]

    def misfit(formula: Formula) -> float:
        return float(np.nan_to_num(np.abs(formula.to_x(y) - x).max() / np.ptp(x), nan=np.inf))

    searches = [_plain_shapes, _shifted_logs, _shifted_signed_logs]
    with np.errstate(all="ignore"):
        for search in searches if len(points) >= _LEAST_POINTS_TO_SEARCH else searches[:1]:
            u, v = y[points], x[points]
            found = [_scaled(shape, u, v) for shape in search(u, v)]
            found += [_scaled(shape, v, u).inverse() for shape in search(v, u)]
            errors = [misfit(formula) for formula in found]
            if min(errors) <= tolerance:
                # The simplest wins, unless another fits far better.
                limit = min(tolerance, max(10 * min(errors), 1e-13))
                return next(f for f, error in zip(found, errors, strict=True) if error <= limit)
    return None


def _tolerance(x: np.ndarray, y: np.ndarray) -> float:
    """What rounding can explain, as a share of the range; more if a side was ever float32."""
    with np.errstate(over="ignore"):
        single = any((v.astype(np.float32) == v).all() and (v % 1).any() for v in (x, y))
    eps = np.finfo(np.float32 if single else np.float64).eps
    return min(1e-9 + 50 * float(eps) * sum(np.abs(v).max() / np.ptp(v) for v in (x, y)), 1e-2)


def _scaled(shape: Shape, y: np.ndarray, x: np.ndarray) -> Formula:
    """The formula of a given `(g, c, d)`, with the `a` and `b` of least squares."""
    g, c, d = shape
    curve = _CURVES[g][0](c * y + d)
    centred = curve - curve.mean()
    a = centred @ (x - x.mean()) / (centred @ centred)
    return Formula(g, a, x.mean() - a * curve.mean(), c, d)


def _plain_shapes(y: np.ndarray, x: np.ndarray) -> Iterator[Shape]:
    yield from [("identity", 1.0, -y[0]), ("signed", 1.0, 0.0), ("log", 1.0, 0.0)]


def _shifted_logs(y: np.ndarray, x: np.ndarray) -> Iterator[Shape]:
    for sign in (1.0, -1.0):

        def shape(p: Any, c: float = sign / np.ptp(y)) -> Shape:
            return "log", c, np.exp(p[0]) - (c * y).min()

        yield _refine(shape, [[power] for power in range(-20, 12, 2)], y, x)


def _shifted_signed_logs(y: np.ndarray, x: np.ndarray) -> Iterator[Shape]:
    def shape(p: Any) -> Shape:
        c = np.exp(p[0]) / y.std()
        return "signed", c, -c * (y.mean() + p[1] * y.std())

    for kinks in np.split(np.quantile(y, np.linspace(0.01, 0.99, 12)), 3):
        starts = product(range(-3, 7), (kinks - y.mean()) / y.std())
        yield _refine(shape, list(starts), y, x)


def _refine(shape: Callable[[Any], Shape], starts: list, y: np.ndarray, x: np.ndarray) -> Shape:
    """Least squares over the parameters of `shape`, from the best of `starts`."""
    from scipy.optimize import least_squares

    def residuals(p: Any) -> np.ndarray:
        misfit = (_scaled(shape(p), y, x).to_x(y) - x) / np.ptp(x)
        return np.nan_to_num(misfit, nan=1.0, posinf=1.0, neginf=1.0)

    start = min(starts, key=lambda p: np.square(residuals(p)).sum())
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    return shape(least_squares(residuals, start, method="lm", max_nfev=200, **tight).x)
