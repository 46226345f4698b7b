"""Fixed dilated filters, whose responses to a sequence are pooled into features.

Notes
-----
The ideas are those of ROCKET (random filters), MiniRocket (thresholds from quantiles) and
MultiRocket (changes, and several pools), by Dempster, Tan, Webb and their co-authors, and of the
random dilated shapelet transform (filters cut from the data), by Guillaume, Vrain and Elloumi.
Here a filter also reads the mean of the steps between its taps, so that noise is not aliased.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from .._saving import Saved
from ._pooling import N_POOLS, Places, pool


class _Kind(NamedTuple):
    changes: bool
    normalized: bool
    shapelets: bool
    n_taps: int
    uncentred: float = 1 / 8
    """The share of random filters that do not sum to zero, and so see levels as well as shapes."""


# Groups take these kinds in turn. Each added to the others' cross-validated accuracy.
_KINDS = (
    _Kind(changes=True, normalized=False, shapelets=False, n_taps=9),
    _Kind(changes=False, normalized=True, shapelets=True, n_taps=17),
    _Kind(changes=False, normalized=False, shapelets=False, n_taps=9),
    _Kind(changes=True, normalized=True, shapelets=True, n_taps=9),
    _Kind(changes=False, normalized=True, shapelets=False, n_taps=9),
)
# With several channels, how their levels combine often tells more than any shape does.
_LEVELS = _KINDS[2]._replace(uncentred=1)
_MULTICHANNEL_KINDS = (*_KINDS[:2], _LEVELS, _KINDS[3], _LEVELS, _KINDS[4], _LEVELS)
# The filters of a group share their patches, which costs little from about 64 filters on. A small
# bank has smaller groups, so that each kind still has several dilations.
_FEWEST_GROUPS, _LARGEST_GROUP = 15, 128
# A group mixes at most this many channels, which bounds its cost.
_MOST_CHANNELS = 8
# A filter moves in strides of a quarter of its dilation, but stops at 64 places or more.
_STRIDES_PER_DILATION, _FEWEST_PLACES = 4, 64
# A patch that varies by less than this share of its channel's deviation counts as flat.
_FLAT = 0.02
# Thresholds are quantiles of the responses at this many places. A shapelet's is among its highest.
_THRESHOLD_PLACES, _SHAPELET_QUANTILES = 512, (0.8, 0.97)
# A threshold lies this many deviations above its quantile, so that no response ties with it.
_TIE_MARGIN = 1e-3
# The local pool is a bell whose deviation is this share of the length. Eight segments resolve it.
_LOCAL_WIDTH, _N_SEGMENTS = 0.15, 8
# Patches are cut for about this many values at a time, which stay in a processor's cache.
_BLOCK_VALUES = 1 << 15


def first_steps(x: np.ndarray) -> np.ndarray:
    """Where each sequence of `(rows, steps, channels)` starts, after its padding of NaN."""
    return np.isnan(x).all(axis=2).argmin(axis=1)


class _Sequences(NamedTuple):
    """Values of shape `(rows, channels, steps)`, which repeat their last one after `lengths`."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> _Sequences:
        """From `(rows, steps, channels)`, with NaN before each sequence starts."""
        size, starts = x.shape[1], first_steps(x)
        if starts.any():
            steps = np.minimum(starts[:, None] + np.arange(size - starts.min()), size - 1)
            x = x[np.arange(len(x))[:, None], steps]
        return cls(np.ascontiguousarray(np.nan_to_num(x).transpose(0, 2, 1)), size - starts)

    def take(self, rows: np.ndarray) -> _Sequences:
        return _Sequences(self.values[rows, :, : self.lengths[rows].max()], self.lengths[rows])


@dataclass(frozen=True)
class _Reader(Saved, saved_as="patch reader"):
    """How a group of filters cuts patches from sequences."""

    channels: np.ndarray
    changes: bool
    n_taps: int
    dilation: int
    stride: int
    wraps: bool
    """Whether patches wrap round the ends of a sequence, or stay inside it where they fit."""
    n_segments: int
    flat: np.ndarray | None = None
    """If given, each patch is centred, and divided by its norm plus this."""

    def signals(self, sequences: _Sequences) -> np.ndarray:
        """The smoothed channels, or their changes."""
        values = sequences.values[:, self.channels]
        if self.dilation > 1:
            values = uniform_filter1d(values, self.dilation, mode="nearest")
        return np.diff(values, prepend=values[:, :, :1]) if self.changes else values

    def places(self, lengths: np.ndarray) -> Places:
        """The steps on which patches are centred."""
        spare = np.maximum(lengths - self.n_segments, 0) // 2
        margins = np.minimum(0 if self.wraps else self.n_taps // 2 * self.dilation, spare)
        return Places.between(margins, lengths - margins, self.stride, self.n_segments)

    def patches(self, sequences: _Sequences, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The patch round each of the `steps` of the `rows`, as `(patches, channels * taps)`."""
        signals, reach = self.signals(sequences), self.n_taps // 2 * self.dilation
        around = np.arange(-reach, signals.shape[2] + reach)
        if sequences.lengths.min() == signals.shape[2]:
            wrapped = np.take(signals, around, axis=2, mode="wrap")
        else:
            wrapped = np.take_along_axis(signals, around % sequences.lengths[:, None, None], axis=2)
        view = sliding_window_view(wrapped, 2 * reach + 1, axis=2)[..., :: self.dilation]
        patches = view[rows, :, steps].reshape(-1, len(self.channels), self.n_taps)
        if self.flat is not None:
            patches -= np.einsum("pct->pc", patches)[:, :, None] / self.n_taps
            patches /= (np.sqrt(np.einsum("pct,pct->pc", patches, patches)) + self.flat)[:, :, None]
        return patches.reshape(len(patches), -1)


@dataclass(frozen=True)
class _Group(Saved, saved_as="filter group"):
    """Filters that share their patches. A response is in deviations above its threshold."""

    reader: _Reader
    kernels: np.ndarray
    thresholds: np.ndarray
    bells: np.ndarray
    """Each segment's weight in the local pool, for each filter."""

    def __call__(self, sequences: _Sequences) -> np.ndarray:
        places = self.reader.places(sequences.lengths)
        rows = np.arange(len(sequences.lengths))[:, None, None]
        patches = self.reader.patches(sequences, rows, places.steps)
        return pool(patches, places, self.kernels, self.thresholds, self.bells)


@dataclass(frozen=True)
class FilterBank(Saved, saved_as="filter bank"):
    """Groups of filters, which take `(rows, steps, channels)` with NaN before a sequence starts."""

    groups: list[_Group]

    @classmethod
    def draw(cls, x: np.ndarray, n_features: int, rng: np.random.Generator) -> FilterBank:
        """Draw about `n_features`, with their shapelets and thresholds from the sample `x`."""
        sequences, n_filters = _Sequences.of(x), -(-n_features // N_POOLS)
        n_groups = min(max(round(n_filters / _LARGEST_GROUP), _FEWEST_GROUPS), n_filters)
        length, groups = int(np.quantile(sequences.lengths, 0.9)), []
        kinds = _KINDS if x.shape[2] == 1 else _MULTICHANNEL_KINDS
        for number in range(n_groups):
            kind = kinds[number % len(kinds)]
            # Dilations rise geometrically, until a filter spans the sequence.
            widest = max(1, (length - 1) / (kind.n_taps - 1))
            dilation = int(widest ** ((number + 0.5) / n_groups) + 0.3)
            stride = max(1, min(dilation // _STRIDES_PER_DILATION, length // _FEWEST_PLACES))
            channels = rng.permutation(x.shape[2])[:_MOST_CHANNELS]
            wraps = number % 2 == 0 or not (kind.changes or kind.normalized)
            reader = _Reader(
                channels, kind.changes, kind.n_taps, dilation, stride, wraps, _N_SEGMENTS
            )
            groups.append(_draw_group(reader, kind, round(n_filters / n_groups), sequences, rng))
        return cls(groups)

    @property
    def n_features(self) -> int:
        return N_POOLS * sum(len(group.thresholds) for group in self.groups)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The features of each row, which do not depend on the other rows or on padding."""
        sequences = _Sequences.of(x)
        features = np.empty((len(x), self.n_features), np.float32)
        by_group = features.reshape(len(x), len(self.groups), -1)
        width = len(self.groups[0].reader.channels)
        # Rows of like length go together, so that little work is spent on padding.
        order, start = np.argsort(-sequences.lengths, kind="stable"), 0
        while start < len(order):
            length = max(sequences.lengths[order[start]], _FEWEST_PLACES)
            rows = order[start : start + max(1, _BLOCK_VALUES // (length * width))]
            block, start = sequences.take(rows), start + len(rows)
            for number, group in enumerate(self.groups):
                by_group[rows, number] = group(block)
        return features


def _draw_group(
    reader: _Reader, kind: _Kind, n_filters: int, sequences: _Sequences, rng: np.random.Generator
) -> _Group:
    if kind.normalized:
        inside = np.arange(sequences.values.shape[2]) < sequences.lengths[:, None, None]
        spread = reader.signals(sequences).std(axis=(0, 2), where=inside)
        reader = replace(reader, flat=_FLAT * np.where(spread > 0, spread, 1))
    rows = rng.integers(len(sequences.lengths), size=n_filters + _THRESHOLD_PLACES)
    steps = reader.places(sequences.lengths).draw(rows, rng)
    shapelets, patches = np.split(reader.patches(sequences, rows, steps), [n_filters])

    width = len(reader.channels)
    if kind.shapelets:
        kernels = shapelets.reshape(n_filters, width, -1)
    else:
        kernels = rng.normal(size=(n_filters, width, kind.n_taps))
        centred = kernels[int(kind.uncentred * n_filters) :]
        centred -= centred.mean(axis=2, keepdims=True)
    # A filter sums some of its group's channels, more often few than many.
    counts = ((width + 1) ** rng.random((n_filters, 1))).astype(int)
    summed = rng.random((n_filters, width)).argsort(axis=1) < counts
    kernels = (kernels * summed[:, :, None]).reshape(n_filters, -1).T

    responses = np.sort(patches @ kernels, axis=0)
    low, high = _SHAPELET_QUANTILES if kind.shapelets else (0, 1)
    levels = rng.uniform(low, high, n_filters)
    quantiles = responses[(levels * len(responses)).astype(int), np.arange(n_filters)]
    spread = responses.std(axis=0)
    # A filter whose responses differ only by rounding is switched off.
    spread = np.where(spread > 1e-6 * np.abs(patches).max(), spread, np.inf)
    middles = (np.arange(reader.n_segments)[:, None] + 0.5) / reader.n_segments
    bells = np.exp(-0.5 * np.square((middles - rng.random(n_filters)) / _LOCAL_WIDTH))
    parts = kernels / spread, quantiles / spread + _TIE_MARGIN, bells
    return _Group(reader, *(np.ascontiguousarray(part, np.float32) for part in parts))
