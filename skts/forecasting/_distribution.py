"""The quantiles and bounds of a forecast, which are read from one distribution."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import require
from .._saving import Saved
from ..data._columns import as_names, numbers_of
from ..stats._conformal import widen
from ..stats._paths import LEVELS
from ._conformal import ErrorModel, calibrate
from ._history import History
from ._pipeline import learns_quantiles
from ._rollout import Rollout, batches

# Levels are rounded to this many decimals, so that 0.1 + 0.2 and the top of the 80% bounds, say,
# are the 0.3 and the 0.9 that a user would write.
_DECIMALS = 12
# Whole quantile functions are worked out for this many steps at a time, which take 40 MB a copy.
_STEPS_AT_ONCE = 250_000


def name_quantiles(levels: Any, quantiles: Any) -> dict[str, float]:
    """From the name of each column that is asked for, such as `lo_80` or `q0.1`, to its level."""
    ok = all(isinstance(p, Real) and 1 <= float(p) < 100 for p in as_names(levels))
    require(ok, "levels", "percentages from 1 to below 100, such as (80, 95)", levels)
    ok = all(
        isinstance(q, Real) and 0 < round(float(q), _DECIMALS) < 1 for q in as_names(quantiles)
    )
    require(ok, "quantiles", "numbers between 0 and 1, such as (0.1, 0.5, 0.9)", quantiles)
    columns = {
        f"{side}_{percent:g}": round(0.5 + sign * float(percent) / 200, _DECIMALS)
        for percent in as_names(levels)
        for side, sign in (("lo", -1), ("hi", 1))
    }
    shares = (round(float(q), _DECIMALS) for q in as_names(quantiles))
    return columns | {f"q{np.format_float_positional(q)}": q for q in shares}


def forecast_frame(results: dict[str, np.ndarray], index: pd.Index, targets: list) -> pd.DataFrame:
    """A column for each target and each of the `(series, steps, targets)` results."""
    columns = {
        name if kind == "forecast" else f"{name}_{kind}": values[:, :, place].ravel()
        for place, name in enumerate(targets)
        for kind, values in results.items()
    }
    return pd.DataFrame(columns, index=index)


@dataclass
class Distribution(Saved, saved_as="distribution"):
    """The quantiles in `columns`: the pipeline's own or, with `errors`, conformal ones.

    Those of a target marked in `floored` are not negative, unless the series' window is.
    """

    columns: dict[str, float]
    season: int
    floored: np.ndarray
    errors: list[ErrorModel]

    @classmethod
    def of(
        cls,
        columns: dict,
        rollout: Rollout,
        history: History,
        horizon: int,
        floored: np.ndarray,
        weights: pd.Series | None,
    ) -> Distribution:
        """The distribution of a `rollout` that was fitted on `history`."""
        season, learned = rollout.season or 1, learns_quantiles(rollout.estimator)
        errors = [] if learned else calibrate(rollout, history, horizon, season, weights)
        return cls(columns, season, floored, errors)

    @property
    def memory(self) -> int:
        """The rows of a series that are read, besides those that the pipeline reads."""
        return max((model.memory for model in self.errors), default=0)

    def project(
        self, rollout: Rollout, history: History, origins: np.ndarray, n_steps: int, future: Any
    ) -> dict[str, np.ndarray]:
        """The forecast and each of the columns, as `(origins, steps, targets)`."""
        levels, places = np.unique(list(self.columns.values()), return_inverse=True)
        point, quantiles = self.quantiles(rollout, history, origins, n_steps, future, levels)
        named = zip(self.columns, places, strict=True)
        return {"forecast": point} | {name: quantiles[..., place] for name, place in named}

    def tabulate(
        self, rollout: Rollout, history: History, origins: np.ndarray, n_steps: int, future: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The forecast, and its whole quantile function at the levels that paths are drawn from."""
        point = np.empty((len(origins), n_steps, len(rollout.targets)))
        quantiles = np.empty((*point.shape, len(LEVELS)))
        for block, known in batches(future, len(origins), n_steps, _STEPS_AT_ONCE // point[0].size):
            asked = origins[block], n_steps, known, LEVELS
            point[block], quantiles[block] = self.quantiles(rollout, history, *asked)
        return point, quantiles

    def quantiles(
        self,
        rollout: Rollout,
        history: History,
        origins: np.ndarray,
        n_steps: int,
        future: Any,
        levels: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The forecast as `(origins, steps, targets)`, and its quantiles on one more axis."""
        asked = () if self.errors else tuple(levels.tolist())
        point, quantiles = rollout.forecast(history, origins, n_steps, future, asked)
        if self.errors:
            parts = [
                model.offsets(history, origins, point[..., place], levels)
                for place, model in enumerate(self.errors)
            ]
            quantiles = point[..., None] + np.stack(parts, axis=2)
        elif n_steps > rollout.reach:
            offsets = widen(quantiles - point[:, : rollout.reach, :, None], n_steps, self.season)
            later = (point[..., None] + offsets)[:, rollout.reach :]
            quantiles = np.concatenate([quantiles, later], axis=1)
        for place in np.flatnonzero(self.floored):
            values = numbers_of(history.panel[[rollout.targets[place]]])[:, 0]
            negative = history.latest(values < 0, origins)
            floor = np.where((negative >= 0) & (origins - negative < rollout.window), -np.inf, 0)
            quantiles[:, :, place] = np.maximum(quantiles[:, :, place], floor[:, None, None])
        return point, quantiles
