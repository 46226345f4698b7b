"""How closely two readings of the same observations must agree, and on how many of them."""

from __future__ import annotations

import numpy as np

LEAST_SHARE = 0.8
"""The share of pairs that must agree. It leaves room to winsorise 5% at each end, and for edits."""

_ROUNDED_SHARE = 0.9  # Corrected targets need not be rounded like the others.
_MOST_DIGITS = 9  # Finer rounding than this is within `float_tolerance`.
_OFF_GRID = 0.01  # In units of the last digit; this allows for float32.
_FIT_ERROR = 1e-9  # What an iterative fit leaves, as a share of the range.
_OPERATIONS = 50  # A generous count of the roundings that a few scalers add up.
_LOOSEST = 1e-2  # Beyond this share of the range, agreement would mean nothing.


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `items`, at even distances, with the first and the last."""
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most, dtype=int)]


def middle(values: np.ndarray) -> float:
    """A median that is one of the values, and so the usual value of a sparse series."""
    return np.partition(values, len(values) // 2)[len(values) // 2]


def mostly(agrees: np.ndarray, values: np.ndarray) -> bool:
    """Whether enough pairs agree, also without the usual one of `values`, such as zero sales."""
    unusual = agrees[values != middle(values)]
    return all(part.sum() >= LEAST_SHARE * len(part) for part in (agrees, unusual))


def float_tolerance(x: np.ndarray, y: np.ndarray) -> float:
    """What floating point can explain, in the units of `x`; more if a side was ever float32."""
    with np.errstate(over="ignore"):
        single = any((v.astype(np.float32) == v).all() and (v % 1).any() for v in (x, y))
    eps = float(np.finfo(np.float32 if single else np.float64).eps)
    share = _FIT_ERROR + _OPERATIONS * eps * sum(np.abs(v).max() / np.ptp(v) for v in (x, y))
    return min(share, _LOOSEST) * np.ptp(x)


def rounding_error(y: np.ndarray) -> np.ndarray:
    """Half a unit of each value's last digit, if `y` is rounded to decimals or to digits; or 0."""
    sizes = evenly(np.unique(np.abs(y[y != 0])), 256)
    if not len(sizes):
        return np.zeros(len(y))

    def leading(values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 10 ** np.floor(np.log10(np.abs(values)))

    def coarsest(units: np.ndarray) -> float:
        shares = 10.0 ** -np.arange(_MOST_DIGITS)
        counts = sizes / (shares[:, None] * units)
        on_grid = (np.abs(counts - counts.round()) < _OFF_GRID) & (counts.round() > 0)
        return shares[on_grid.mean(axis=1) >= _ROUNDED_SHARE].max(initial=0)

    unit = leading(np.median(sizes))
    return np.maximum(coarsest(unit) * unit, coarsest(leading(sizes)) * leading(y)) / 2


def concordance(y_changes: np.ndarray, x_changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the first axis, `|concordant - discordant|` changes, and the number compared.

    Their ratio is the size of Somers' D, which no monotone transform of either side alters
    (Somers, 1962, "A new asymmetric measure of association for ordinal variables").
    """
    signs = (x_changes > 0).astype(np.float32) - (x_changes < 0)
    net = np.tensordot(np.sign(y_changes).astype(np.float32), signs, axes=1)
    return np.abs(net), (~np.isnan(x_changes)).sum(axis=0)
