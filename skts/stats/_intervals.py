"""Statistics over intervals of a sequence, of its changes and of its spectrum.

Notes
-----
The intervals and their quantiles follow QUANT (Dempster, Schmidt and Webb, 2024). The mean, the
deviation and the slope are those of the time series forest (Deng and others, 2013).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from .._saving import Saved
from ._filter_bank import first_steps

# Values are standardised, and one beyond this would only make a sum of squares overflow.
_LARGEST = 1e12


@dataclass(frozen=True)
class IntervalStatistics(Saved, saved_as="interval statistics"):
    """Takes `(rows, steps, channels)`, with NaN before a sequence starts.

    Each sequence is stretched to `length` steps, and halved `depth - 1` times.
    """

    length: int
    depth: int
    steps_per_quantile: int = 4
    most_quantiles: int = 12
    """More quantiles of a long interval would tell little more."""
    smoothing: int = 5
    """Changes are noisy, so they are averaged over this many steps."""

    def within(self, most_features: int, n_channels: int) -> IntervalStatistics:
        """These statistics, but shallower if they would give more than `most_features`."""
        too_many = self.depth > 1 and self.n_features(n_channels) > most_features
        shallower = replace(self, depth=self.depth - 1)
        return shallower.within(most_features, n_channels) if too_many else self

    def n_features(self, n_channels: int) -> int:
        """The number of features: the same for each channel, and last the sequence's length."""
        return n_channels * (self(np.zeros((1, self.length, 1), np.float32)).shape[1] - 1) + 1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values, lengths = _stretched(x, self.length)
        views = [
            values,
            uniform_filter1d(np.diff(values), self.smoothing, mode="nearest"),
            np.diff(values, 2),
            np.abs(np.fft.rfft(values.astype(np.float64), norm="ortho")).astype(np.float32),
        ]
        parts = [
            self._describe(view, 2**level)
            for view in views
            for level in range(min(self.depth, view.shape[2].bit_length()))
        ]
        return _table(parts, lengths / self.length)

    def _describe(self, values: np.ndarray, n_parts: int) -> np.ndarray:
        intervals = _intervals(values, n_parts)
        size, mean = intervals.shape[3], _mean(intervals)
        n_quantiles = min(1 + (size - 1) // self.steps_per_quantile, self.most_quantiles)
        if n_quantiles == 1:
            return mean[..., 0]
        intervals -= mean
        slope = _slope(intervals)
        spread = np.sqrt(np.einsum("rcis,rcis->rci", intervals, intervals) / size)[..., None]
        intervals.sort()
        quantiles = intervals[..., np.linspace(0, size - 1, n_quantiles).round().astype(int)]
        # Every other quantile is left relative to the mean, to show shape without level.
        quantiles[..., ::2] += mean
        statistics = np.concatenate([mean, spread, slope, quantiles], axis=3)
        return statistics.reshape(*values.shape[:2], -1)


@dataclass(frozen=True)
class Trends(Saved, saved_as="trends"):
    """Only the mean and the slope of each interval, for the channels and for mixtures of them."""

    length: int
    depth: int
    mixtures: np.ndarray
    """The weights of the channels, with a row for each mixture."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values, lengths = _stretched(x, self.length)
        values = np.hstack([values, np.einsum("mc,rcs->rms", self.mixtures, values)])
        levels = (_intervals(values, 2**level) for level in range(self.depth))
        parts = [statistic(part)[..., 0] for part in levels for statistic in (_mean, _slope)]
        return _table(parts, lengths / self.length)


def _intervals(values: np.ndarray, n_parts: int) -> np.ndarray:
    """`n_parts` intervals, and those halfway between them: `(rows, channels, intervals, steps)`."""
    size = -(-values.shape[2] // n_parts)
    starts = np.linspace(0, values.shape[2] - size, 2 * n_parts - 1).round().astype(int)
    return np.ascontiguousarray(sliding_window_view(values, size, axis=2)[:, :, np.unique(starts)])


def _mean(intervals: np.ndarray) -> np.ndarray:
    return np.einsum("rcis->rci", intervals)[..., None] / intervals.shape[3]


def _slope(intervals: np.ndarray) -> np.ndarray:
    """The rise of a line of least squares, from an interval's middle to its end."""
    size = intervals.shape[3]
    ramp = np.linspace(-1, 1, size, dtype=np.float32) * (size > 1)
    return np.einsum("rcis,s->rci", intervals, ramp / max(ramp @ ramp, 1))[..., None]


def _table(parts: list[np.ndarray], lengths: np.ndarray) -> np.ndarray:
    features = np.concatenate(parts, axis=2).reshape(len(lengths), -1)
    return np.hstack([features, lengths[:, None]], dtype=np.float32)


def _stretched(x: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The sequences, interpolated to `(rows, channels, size)`, and their own lengths."""
    lengths, x = x.shape[1] - first_steps(x), np.nan_to_num(x).clip(-_LARGEST, _LARGEST)
    if (lengths == size).all():
        return np.ascontiguousarray(x[:, -size:].transpose(0, 2, 1)), lengths
    places = np.arange(size) * (lengths[:, None] - 1) / max(size - 1, 1)
    steps, share = places.astype(int) - lengths[:, None], (places % 1).astype(np.float32)[..., None]
    before, after = (x[np.arange(len(x))[:, None], np.minimum(steps + i, -1)] for i in (0, 1))
    return np.ascontiguousarray((before + share * (after - before)).transpose(0, 2, 1)), lengths
