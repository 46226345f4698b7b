"""Sequences with their outcomes and weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._fitting import require
from ..data._windows import Windows
from ._overlap import Overlaps


class Labelled(NamedTuple):
    """Rows to learn from. `y` is a number, or the number of a class."""

    windows: Windows
    overlaps: Overlaps
    y: np.ndarray
    targets: np.ndarray
    """A column for each class, or `y` as the only column."""
    weights: np.ndarray
    judged: np.ndarray
    """Whether a row's error says something of a model that left it out."""

    @classmethod
    def of(
        cls, windows: Windows, y: np.ndarray, weights: np.ndarray, n_classes: int | None
    ) -> Labelled:
        """The rows that have any weight."""
        rows = np.flatnonzero(weights)
        if not len(rows):
            raise ValueError("Every row with an observed target has a weight of zero.")
        y, targets, judged = y[rows], y[rows, None], np.ones(len(rows), bool)
        if n_classes:
            # The only row of a class is always wrong when it is left out. If most rows are such,
            # the rest are too few to go by.
            shared = np.bincount(y)[y] > 1
            targets, judged = targets == np.arange(n_classes), shared & (shared.mean() >= 0.5)
        return cls(windows[rows], Overlaps.of(windows)[rows], y, targets, weights[rows], judged)


def find_classes(labels: np.ndarray) -> np.ndarray:
    """The distinct labels, in order, of which there must be two."""
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"y has one class only, {classes[0]}; it needs two or more.")
    return classes


def weigh_classes(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Each row's weight times that of its class, whose number is in `codes`."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, minlength=len(classes))
        by_class = totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    else:
        by_class = _given_weights(class_weight, classes.tolist())
    return by_class[codes] if weights is None else by_class[codes] * weights


def _given_weights(given: Any, classes: list) -> np.ndarray:
    require(isinstance(given, dict), "class_weight", "a dict, 'balanced' or None", given)
    # A fold may lack a class, so a key is a mistake only if some class has no weight.
    known = set(given) <= set(classes) or set(classes) <= set(given)
    weights = np.array([given.get(label, 1.0) for label in classes], dtype=float)
    ok = known and np.isfinite(weights).all() and weights.min() >= 0
    require(ok, "class_weight", f"a weight of 0 or more for labels among {classes}", given)
    return weights
