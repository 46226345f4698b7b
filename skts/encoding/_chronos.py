"""The encoder of Chronos-2: windows to scaled channels that run on into the future, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._saving import Saved
from ..data._roles import twins_of
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..stats._quantiles import Quantiles
from ..stats._rowwise import mean_of
from ._encoders import Batch, Encoded, RegressionEncoder

# Chronos-2 was trained with this scale for a channel that does not vary.
_FLAT_SCALE = 1e-5
# Matrix products reach their full speed at about this many tokens. More only take more memory.
_BATCH_TOKENS = 1536
# Each call reads all the weights from memory, which takes as long as this many tokens do.
_CALL_TOKENS = 40
# Rows are encoded, and sorted by their length, in chunks of this many values.
_CHUNK_VALUES = 1 << 21
# The mean is that of the quantiles at this many evenly spaced levels.
_MEAN_LEVELS = 100


@dataclass(frozen=True)
class ChronosLayout(Saved, saved_as="chronos layout"):
    """The steps in a `patch`, and the most that a checkpoint was trained to read and to forecast."""

    patch: int
    levels: tuple
    context: int
    reach: int
    time_scale: float

    def n_patches(self, n_steps: Any) -> Any:
        """How many patches hold this many steps."""
        return -(-n_steps // self.patch)


@dataclass
class ChronosEncoder(RegressionEncoder, saved_as="chronos encoder"):
    """Gives the network `arcsinh((value - mean) / deviation)` as `(rows, channels, steps)`.

    The targets come first, and then the covariates. The past of each is read from the window's
    channel in `sources`, and its future from the one in `twins`, which leads by `leads` steps. A
    lead of 0 says that the future is not known. Where a twin is its own source, the past is read
    from it too. Training reads no more than `tuned_steps` of the past.
    """

    layout: ChronosLayout
    sources: np.ndarray
    twins: np.ndarray
    leads: np.ndarray
    tuned_steps: int
    gives_mean: bool
    flat_scale: float = _FLAT_SCALE
    mean_levels: int = _MEAN_LEVELS

    @classmethod
    def fit(
        cls,
        plain: RegressionEncoder,
        windows: Windows,
        target: tuple[Any, np.ndarray, Timeline],
        layout: ChronosLayout,
        tuned_steps: int,
        gives_mean: bool,
    ) -> ChronosEncoder:
        """Sort the channels by their roles. `plain` has a link for every column of `y`."""
        y, _, timeline = target
        targets, twins = np.flatnonzero(plain.inputs.relative), twins_of(windows, y)
        roles = {int(c): (c, c, 0) for c in (*targets, *_informative(windows, timeline))}
        for twin, (source, lead) in twins.items():
            if roles.pop(twin, None):
                roles.pop(-1 if source is None else source, None)
                same = source is not None and _in_same_units(windows, source, twin, lead)
                roles[twin] = source if same else twin, twin, lead
        sources, leading, leads = np.array(list(roles.values())).T
        tuned_steps = min(tuned_steps, layout.context, windows.size, int(windows.depths.max()))
        fields = layout, sources, leading, leads, tuned_steps, gives_mean
        return cls(plain.inputs, plain.targets, *fields, quantiles=Quantiles(layout.levels))

    @property
    def n_targets(self) -> int:
        """The number of channels that are forecast."""
        return int(self.inputs.relative.sum())

    @property
    def horizon(self) -> int:
        """The furthest lead."""
        return int(self._places[1].max()) + 1

    @property
    def n_future(self) -> int:
        """The number of patches that cover the horizon."""
        return self.layout.n_patches(self.horizon)

    def n_tokens(self, n_steps: Any) -> Any:
        """The tokens of one row with this much past. One in each channel parts past and future."""
        n_past = self.layout.n_patches(np.minimum(n_steps, self.layout.context))
        return len(self.sources) * (n_past + 1 + self.n_future)

    def input_shape(self, steps: int | None, n_channels: int) -> tuple:
        return len(self.sources), None

    def encode(self, windows: Windows, rows: Any, most: int | None = None) -> Encoded:
        """The input reaches back as far as the longest of the rows, or by `most` steps."""
        size = min(most or self.layout.context, windows.size)
        n_read = min(size, int(windows.depths[rows].max()))
        start = self.layout.patch * self.layout.n_patches(most or n_read)
        past = windows.gather_channels(rows, self.sources, n_read)
        x = np.full((*past.shape[:2], start + self.layout.patch * self.n_future), np.nan)
        x[:, :, start - n_read : start] = past
        for place in np.flatnonzero(self.leads):
            lead, twin = self.leads[place], self.twins[place : place + 1]
            n = min(windows.size, n_read + lead) if twin == self.sources[place] else lead
            values = windows.gather_channels(rows, twin, n)[:, 0, : n - max(lead - self.horizon, 0)]
            if twin == self.sources[place]:
                x[:, place] = np.nan
            x[:, place, start + lead - n :][:, : values.shape[1]] = values
        past = x[:, :, :start]
        low, high = np.fmin.reduce(past, axis=2), np.fmax.reduce(past, axis=2)
        level = np.where(low == high, low, mean_of(past))
        spread = np.sqrt(mean_of(np.square(past - level[..., None])))
        scale = np.where(spread > 0, spread, self.flat_scale)
        # Of a channel with nothing observed, only what training showed is known.
        level = np.where(np.isnan(low), self.inputs.mean[self.sources], level)
        scale = np.where(np.isnan(low), self.inputs.std[self.sources], scale)
        x = np.arcsinh((x - level[..., None]) / scale[..., None]).astype(np.float32)
        own = self._places[0]
        return Encoded(x, level[:, own], scale[:, own], spread[:, own])

    def batches(
        self, windows: Windows, y: np.ndarray, timeline: Timeline
    ) -> Callable[[np.ndarray], Batch]:
        """The targets are `(rows, targets, steps)`. A flat window gives no unit to learn in."""

        def prepare(rows: np.ndarray) -> Batch:
            encoded = self.encode(windows, rows, self.tuned_steps)
            values = np.arcsinh(self.encode_targets(y[rows], encoded))
            targets = np.full((len(rows), self.n_targets, self.horizon), np.nan, np.float32)
            targets[:, *self._places] = np.where(encoded.spread > 0, values, np.nan)
            return encoded.x, targets, np.ones(len(rows))

        return prepare

    def outputs(
        self, windows: Windows, forward: Callable[[np.ndarray, int], np.ndarray]
    ) -> Iterator[tuple[np.ndarray, Encoded]]:
        """The network's output for each chunk of rows, which it gets in batches of like length."""
        patch, longest = self.layout.patch, min(windows.size, int(windows.depths.max()))
        n_levels = self.mean_levels if self.gives_mean else len(self.layout.levels)
        row_values = patch * (self.n_tokens(longest) + self.n_targets * self.n_future * n_levels)
        step = max(1, _CHUNK_VALUES // row_values)
        for start in range(0, len(windows), step):
            encoded = self.encode(windows, slice(start, start + step))
            seen = ~np.isnan(encoded.x).all(axis=1)
            n_past = seen.shape[1] - patch * self.n_future
            seen[:, n_past - 1] = True
            lengths = n_past - seen.argmax(axis=1) // patch * patch
            batches = _like_lengths(self.n_tokens(lengths))
            parts = [forward(encoded.x[b, :, n_past - lengths[b[0]] :], len(b)) for b in batches]
            yield np.concatenate(parts)[np.argsort(np.concatenate(batches))], encoded

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        n = self.mean_levels if self.gives_mean else 1
        return self.decode_quantiles(output, encoded, (np.arange(n) + 0.5) / n).mean(axis=-1)

    def decode_quantiles(self, output: np.ndarray, encoded: Encoded, levels: np.ndarray) -> Any:
        values = np.sinh(self._at_levels(output[:, *self._places], levels))
        return np.stack([self._in_units_of_y(v, encoded) for v in np.moveaxis(values, -1, 0)], -1)

    @property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.targets.places(self.inputs)


def _informative(windows: Windows, timeline: Timeline) -> np.ndarray:
    """All channels but the static ones, which differ only between series and so scale to zero."""
    if windows.shape[2] == 1 or not timeline.ordered:
        return np.arange(windows.shape[2])
    low, high = timeline.extremes(windows)
    static = ~(high > low).any(axis=0) & (np.fmax.reduce(high) > np.fmin.reduce(low))
    return np.flatnonzero(~static)


def _in_same_units(windows: Windows, source: int, twin: int, lead: int) -> bool:
    """Whether no earlier step, such as a scaler, has changed a twin and its source differently."""
    ends = windows.ends[np.minimum(windows.depths, windows.size) > lead]
    differences = np.abs(windows.values[ends, source] - windows.values[ends - lead, twin])
    return not (differences > 0).any()


def _like_lengths(n_tokens: np.ndarray) -> list[np.ndarray]:
    """Batches of rows, the longest first. A new one starts where padding would cost more."""
    order, batches = np.argsort(-n_tokens, kind="stable"), []
    while len(order):
        sizes = n_tokens[order[: max(1, _BATCH_TOKENS // n_tokens[order[0]])]]
        count = np.count_nonzero(np.cumsum(sizes[0] - sizes) <= _CALL_TOKENS)
        batches.append(order[:count])
        order = order[count:]
    return batches
