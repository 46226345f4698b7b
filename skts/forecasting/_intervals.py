"""The symmetric bounds of a Forecaster that was saved in format 1, which names this module.

No new fit makes them. They are kept so that such a file gives the bounds that it always gave.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._saving import Saved
from ..data._columns import numbers_of
from ..data._windows import Windows
from ..metrics._scale import total_change
from ._history import History
from ._rollout import Rollout


@dataclass
class Intervals(Saved, saved_as="intervals"):
    """`widths[level, step, target]` is a bound's distance from the forecast, in units of scale.

    A series' scale is the mean size of its seasonal changes over its last `memory` rows. With
    no change in those it is `flat_scale`, the mean error after such stretches.
    """

    levels: tuple
    targets: list
    season: int
    memory: int
    usual_scale: Any
    flat_scale: Any
    widths: Any
    floored: np.ndarray
    least_changes: int
    """With fewer seasonal changes observed, the scale is that of one-step changes."""

    @property
    def columns(self) -> list[str]:
        """The names of the bounds."""
        return [f"{side}_{level:g}" for level in self.levels for side in ("lo", "hi")]

    def _scales(self, history: History, origins: np.ndarray) -> np.ndarray:
        values, depths = numbers_of(history.panel[self.targets]), history.depth(origins)
        windows = Windows(values, origins, depths, self.memory).resized(self.memory)
        scales = np.full((len(origins), len(self.targets)), np.nan)
        for block in windows.blocks():
            recent = windows.gather(block)
            for lag in (1, self.season):
                total, count = total_change(recent, lag)
                enough = count >= min(lag, self.least_changes)
                scales[block] = np.where(enough, total / np.maximum(count, 1), scales[block])
        return scales

    def project(
        self, rollout: Rollout, history: History, origins: np.ndarray, n_steps: int, future: Any
    ) -> dict[str, np.ndarray]:
        """The forecast and each of the bounds, as `(origins, steps, targets)`."""
        forecast, _ = rollout.forecast(history, origins, n_steps, future)
        scales = self._scales(history, origins)
        scales = np.select([scales > 0, scales == 0], [scales, self.flat_scale], self.usual_scale)[
            :, None
        ]
        # Past the calibrated steps, errors are taken to grow as a random walk's do.
        steps = np.arange(1, forecast.shape[1] + 1)
        nearest = np.minimum(steps, self.widths.shape[1])
        widths = self.widths[:, nearest - 1] * np.sqrt(steps / nearest)[:, None]
        floor = np.where(self.floored & (forecast >= 0), 0, -np.inf)
        out = {"forecast": forecast}
        for level, width in zip(self.levels, widths, strict=True):
            out[f"lo_{level:g}"] = np.maximum(forecast - width * scales, floor)
            out[f"hi_{level:g}"] = forecast + width * scales
        return out
