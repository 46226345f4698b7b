"""Encoders: fitted maps from windows to a network's input, and from its output back to `y`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._saving import Saved
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..metrics._scale import mean_change
from ..stats._quantiles import Quantiles
from ._link import check_windows
from ._scaling import InputScaler, TargetScaler

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A network's inputs, its targets, and each row's weight in the loss."""


class Encoded(NamedTuple):
    """A network's input `x`, and what an encoder needs to read the output for those rows."""

    x: np.ndarray
    level: Any = 0.0
    scale: Any = 1.0
    """The network's target is `(value - level) / scale`, for each row and column of `y`."""
    spread: Any = None
    """Each window's spread, for each channel."""
    weights: Any = 1.0
    """Each row's weight in the loss, as far as its window alone decides it."""


@dataclass
class Encoder(Saved, saved_as="encoder"):
    """Scales windows, and leaves the network's output as it is. Classifiers use this one."""

    inputs: InputScaler

    def input_shape(self, steps: int | None, n_channels: int) -> tuple:
        """The shape of one row's `x`, for windows of this shape. None is any number of steps."""
        return steps, n_channels

    def check(self, windows: Windows) -> None:
        """Refuse windows from which no true prediction can be decoded."""

    def encode(self, windows: Windows, rows: Any) -> Encoded:
        """The network's input for the given rows."""
        return Encoded(self.inputs(windows, rows).x)

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        """Predictions, from the network's output for `encoded`."""
        return output.astype(np.float64)


@dataclass
class RegressionEncoder(Encoder, saved_as="regression encoder"):
    """Scales windows, and expresses each column of `y` relative to its window."""

    targets: TargetScaler
    quantiles: Quantiles | None = field(default=None, kw_only=True)
    """How to read the output, if it has quantiles."""

    def check(self, windows: Windows) -> None:
        check_windows(self.targets.links, windows)

    def encode(self, windows: Windows, rows: Any) -> Encoded:
        scaled = self.inputs(windows, rows)
        return Encoded(scaled.x, *self.targets.level_and_scale(scaled), scaled.spread)

    def encode_targets(self, y: np.ndarray, encoded: Encoded) -> np.ndarray:
        """The network's targets; NaN where there is nothing to learn."""
        scale = np.where(encoded.scale > 0, encoded.scale, np.nan)
        target = (self.targets.convert(y) - encoded.level) / scale
        return np.where(np.isinf(target), np.nan, target).astype(np.float32)

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        if self.quantiles:
            output = self.quantiles.median(self._by_level(output))
        return self._in_units_of_y(output, encoded)

    def decode_quantiles(self, output: np.ndarray, encoded: Encoded, levels: np.ndarray) -> Any:
        """The quantiles at the sorted `levels`, in `y`'s units, along a last axis."""
        values = self._at_levels(self._by_level(output), levels)
        return np.stack([self._in_units_of_y(v, encoded) for v in np.moveaxis(values, -1, 0)], -1)

    def _at_levels(self, learned: np.ndarray, levels: np.ndarray) -> np.ndarray:
        assert self.quantiles is not None
        values = self.quantiles.at(learned, levels)
        # A scaler with a negative factor makes the network's high quantiles the low ones of `y`.
        falls = [bool(link and link.formula.a * link.formula.c < 0) for link in self.targets.links]
        if any(falls):
            values = np.where(np.c_[falls], self.quantiles.at(learned, 1 - levels), values)
        return values

    def _by_level(self, output: np.ndarray) -> np.ndarray:
        assert self.quantiles is not None
        return output.reshape(*output.shape[:-1], -1, len(self.quantiles.levels))

    def _in_units_of_y(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        return self.targets.restore(encoded.level + encoded.scale * output.astype(np.float64))

    def calibrated(self, output: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """This encoder, with its quantiles calibrated on the network's held-out `output`."""
        assert self.quantiles is not None
        learned = self._by_level(output)
        weights = np.repeat(weights, y[0].size // y.shape[-1])[:, None]
        learned, y = learned.reshape(-1, *learned.shape[-2:]), y.reshape(-1, y.shape[-1])
        # Rows that are fewer steps apart than their targets reach have much the same errors.
        reach = max((link.lead for link in self.targets.links if link), default=1)
        n_effective = len(output) / np.sqrt(reach)
        return replace(self, quantiles=self.quantiles.calibrated(learned, y, weights, n_effective))

    def batches(
        self, windows: Windows, y: np.ndarray, timeline: Timeline
    ) -> Callable[[np.ndarray], Batch]:
        """A function from row numbers to their batch."""
        relative = np.flatnonzero(self.inputs.relative)
        usual = _usual_changes(windows, timeline, relative) if len(relative) else None

        def prepare(rows: np.ndarray) -> Batch:
            encoded = self.encode(windows, rows)
            weights = np.ones(len(rows)) * (encoded.weights if timeline.ordered else 1)
            if usual is not None:
                weights *= _calm_weights(encoded.spread[:, relative], usual[rows])
            return encoded.x, self.encode_targets(y[rows], encoded), weights

        return prepare


def _usual_changes(windows: Windows, timeline: Timeline, channels: np.ndarray) -> np.ndarray:
    """For each row and given channel, the mean size of a one-step change in its series."""
    values = windows.values[windows.ends[timeline.order][:, None], channels]
    mean = mean_change(values, timeline.lengths, 1, usable=np.append(False, timeline.adjacent))
    return timeline.per_row(np.repeat(mean, timeline.lengths, axis=0))


def _calm_weights(spread: np.ndarray, usual_change: np.ndarray) -> np.ndarray:
    """Less weight for rows whose window's spread is, by chance, under half the usual change.

    Measured in such a spread, an ordinary change is huge, and would rule the loss. The weight is
    the square of that shortfall, which undoes it even under a squared error.
    """
    known = spread * usual_change > 0
    ratio = np.divide(2 * spread, usual_change, np.ones_like(spread), where=known)
    return np.square(np.minimum(ratio.min(axis=1), 1))
