"""The encoder of Chronos-2: windows to scaled channels that run on into the future, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data._timeline import Timeline
from ..data._windows import Windows
from ..stats._quantiles import Quantiles
from ..stats._rowwise import mean_of
from ._chronos_calls import ChronosLayout, Forward
from ._chronos_roles import find_roles
from ._encoders import Batch, Encoded, RegressionEncoder
from ._formula import Formula
from ._steps import RANGE_MULTIPLE

# Chronos-2 was trained with this scale for a channel that does not vary.
_FLAT_SCALE = 1e-5
# Rows are encoded, and sorted by their length, in chunks of this many values.
_CHUNK_VALUES = 1 << 21
# The mean is that of the quantiles at this many evenly spaced levels.
_MEAN_LEVELS = 100


@dataclass
class ChronosEncoder(RegressionEncoder, saved_as="chronos encoder"):
    """Gives the network `arcsinh((value - mean) / deviation)` as `(rows, channels, steps)`.

    The targets come first, and then the covariates. The past of each is read from the window's
    channel in `sources`, and its future from the one in `twins`, which leads by `leads` steps. A
    lead of 0 says that the future is not known. Where a twin is its own source, the past is read
    from it too. Training reads no more than `tuned_steps` of the past. With `undoes_log`,
    the network reads and forecasts a logged target as it was before the logarithm.
    """

    layout: ChronosLayout
    sources: np.ndarray
    twins: np.ndarray
    leads: np.ndarray
    tuned_steps: int
    gives_mean: bool
    undoes_log: bool
    range_multiple: float = RANGE_MULTIPLE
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
        **options: Any,
    ) -> ChronosEncoder:
        """Sort the channels by their roles. `plain` has a link for every column of `y`."""
        y, _, timeline = target
        targets = np.flatnonzero(plain.inputs.relative)
        sources, twins, leads = find_roles(windows, y, timeline, targets)
        tuned_steps = min(tuned_steps, layout.context, windows.size, int(windows.depths.max()))
        fields = layout, sources, twins, leads, tuned_steps
        quantiles = Quantiles(layout.levels)
        return cls(plain.inputs, plain.targets, *fields, **options, quantiles=quantiles)

    @property
    def n_targets(self) -> int:
        """The number of channels that are forecast."""
        return int(self.inputs.relative.sum())

    @property
    def horizon(self) -> int:
        """The furthest lead."""
        return int(self._places[1].max()) + 1

    @property
    def n_ahead(self) -> int:
        """The steps that one call of the network forecasts."""
        return min(self.layout.whole(self.horizon), self.layout.reach)

    @property
    def n_future(self) -> int:
        """The steps of as many calls as cover the horizon."""
        return -(-self.horizon // self.n_ahead) * self.n_ahead

    def n_tokens(self, n_steps: int) -> int:
        """The tokens of one row with this much past. One in each channel parts past and future."""
        n_steps = self.layout.whole(min(n_steps, self.layout.context)) + self.n_ahead
        return len(self.sources) * (n_steps // self.layout.patch + 1)

    def input_shape(self, steps: int | None, n_channels: int) -> tuple:
        return len(self.sources), None

    def encode(self, windows: Windows, rows: Any, most: int | None = None) -> Encoded:
        """The input reaches back as far as the longest of the rows, or by `most` steps.

        The result's `spread` has the least and the greatest value of each column's window.
        """
        x = self._gather(windows, rows, most)
        past, own = x[:, :, : -self.n_future], self._places[0]
        usual = np.stack([self.inputs.mean, self.inputs.std])[:, self.sources]
        for target, curve in self._curves.items() if self.undoes_log else ():
            past[:, target], usual[:, target] = (
                curve.to_y(v) for v in (past[:, target], usual[0, target])
            )
        low, high = np.fmin.reduce(past, axis=2), np.fmax.reduce(past, axis=2)
        level = np.where(low == high, low, mean_of(past))
        scale = np.sqrt(mean_of(np.square(past - level[..., None])))
        # Of a channel with nothing observed, only what training showed is known.
        level, scale = np.where(np.isnan(low), usual[:, None], [level, scale])
        scale = np.abs(scale)
        x = (x - level[..., None]) / np.where(scale > 0, scale, self.flat_scale)[..., None]
        extremes = np.stack([low, high], axis=-1)[:, own]
        return Encoded(np.arcsinh(x).astype(np.float32), level[:, own], scale[:, own], extremes)

    def _gather(self, windows: Windows, rows: Any, most: int | None) -> np.ndarray:
        """Whole patches of the past and the future, with NaN for all that is not known."""
        n_read = min(most or self.layout.context, windows.size, int(windows.depths[rows].max()))
        now = self.layout.whole(most or n_read)
        past = windows.gather_channels(rows, self.sources, n_read)
        x = np.full((*past.shape[:2], now + self.n_future), np.nan)
        x[:, :, now - n_read : now] = past
        for place in np.flatnonzero(self.leads):
            n = lead = self.leads[place]
            if self.twins[place] == self.sources[place]:
                x[:, place], n = np.nan, min(windows.size, n_read + lead)
            twin = windows.gather_channels(rows, self.twins[[place]], n)[:, 0]
            start, end = now + lead - n, now + min(lead, self.horizon)
            x[:, place, start:end] = twin[:, : end - start]
        return x

    def batches(
        self, windows: Windows, y: np.ndarray, timeline: Timeline
    ) -> Callable[[np.ndarray], Batch]:
        """The targets are `(rows, targets, steps)`. A flat window gives no unit to learn in."""

        def prepare(rows: np.ndarray) -> Batch:
            encoded = self.encode(windows, rows, self.tuned_steps)
            values = self.targets.convert(y[rows])
            for target, curve in self._curves.items() if self.undoes_log else ():
                own = self._places[0] == target
                values[:, own] = curve.to_y(values[:, own])
            varies = encoded.spread[..., 1] > encoded.spread[..., 0]
            values = (values - encoded.level) / np.where(varies, encoded.scale, np.nan)
            targets = np.full((len(rows), self.n_targets, self.horizon), np.nan, np.float32)
            targets[:, *self._places] = np.arcsinh(np.where(np.isinf(values), np.nan, values))
            end = self.layout.whole(self.tuned_steps) + self.n_ahead
            return encoded.x[:, :, :end], targets[:, :, : self.n_ahead], np.ones(len(rows))

        return prepare

    def outputs(self, windows: Windows, forward: Forward) -> Iterator[tuple[np.ndarray, Encoded]]:
        """The network's output and what decodes it, a chunk of rows at a time."""
        longest = min(windows.size, self.layout.context, int(windows.depths.max()))
        n_levels = self.mean_levels if self.gives_mean else len(self.layout.levels)
        n_inputs = len(self.sources) * (longest + self.n_future)
        step = max(1, _CHUNK_VALUES // (n_inputs + self.n_targets * self.n_future * n_levels))
        for start in range(0, len(windows), step):
            encoded = self.encode(windows, slice(start, start + step))
            now = encoded.x.shape[2] - self.n_future
            yield self.layout.run(forward, encoded.x, now, self.n_ahead), encoded

    def decode(self, output: np.ndarray, encoded: Encoded) -> np.ndarray:
        n = self.mean_levels if self.gives_mean else 1
        return self.decode_quantiles(output, encoded, (np.arange(n) + 0.5) / n).mean(axis=-1)

    def decode_quantiles(self, output: np.ndarray, encoded: Encoded, levels: np.ndarray) -> Any:
        values = np.sinh(self._at_levels(output[:, *self._places], levels))
        values = encoded.level[..., None] + encoded.scale[..., None] * values
        for target, curve in self._curves.items():
            own = self._places[0] == target
            if self.undoes_log:  # What has no logarithm lies beyond all that has one.
                logs = curve.to_x(values[:, own])
                values[:, own] = np.where(np.isnan(logs), -curve.a * np.inf, logs)
            else:  # The heavy tail of a logarithm would be absurd in the target's units.
                largest = np.abs(curve.to_y(encoded.spread[:, own])).max(axis=-1, keepdims=True)
                most = (1 + self.range_multiple) * largest
                values[:, own] = np.fmax(
                    np.fmin(values[:, own], curve.to_x(most)), curve.to_x(-most)
                )
        return np.stack([self.targets.restore(v.copy()) for v in np.moveaxis(values, -1, 0)], -1)

    @property
    def _curves(self) -> dict[int, Formula]:
        """For each logged target, a rising formula from its plain values to its channel."""
        return {
            int(target): replace(link.formula, c=float(np.sign(link.formula.a)), d=0.0)
            for target, link in zip(self._places[0], self.targets.links, strict=True)
            if link and link.formula.g in ("signed", "log")
        }

    @property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.targets.places(self.inputs)
