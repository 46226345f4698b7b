"""Drawing whole paths of the future from a forecaster's distribution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data._columns import numbers_of
from ..data._rows import spans
from ..data._windows import BLOCK_VALUES
from ..encoding._seeds import seed_from
from ..stats._copula import Copula
from ..stats._paths import scores_of, values_at
from ._conformal import roughness
from ._distribution import Distribution
from ._history import History
from ._pipeline import parameter_values
from ._rollout import Rollout, actual_future

# The correlation of errors is measured on this many past forecasts, which gives it to about 0.05.
_WANTED_FORECASTS = 600
# They have at most this many steps in all, unless that leaves fewer forecasts than the next.
_MOST_STEPS, _LEAST_FORECASTS = 60_000, 30


class Shocks:
    """Independent standard normal numbers for each series, each path, its start and its steps."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...]):
        self.rng, self.shape = rng, shape

    def of(self, series: np.ndarray) -> np.ndarray:
        """The numbers of these series, which are asked for once each."""
        return self.rng.standard_normal((len(series), *self.shape))


@dataclass
class Sampler:
    """Draws paths that continue `history`. It has a copula for each of `targets`."""

    history: History
    targets: list
    season: int
    copulas: list[Copula]

    def draw(self, place: int, quantiles: np.ndarray, shocks: Shocks) -> np.ndarray:
        """`(series, steps, n)` paths of a target, from its `(series, steps, levels)` quantiles."""
        rough = roughness(self.history, self.targets[place], self.history.rows.lasts, self.season)
        paths = np.empty((*quantiles.shape[:2], shocks.shape[0]))
        n_blocks = min(-(-paths.size // BLOCK_VALUES), len(paths))
        for block in np.array_split(np.arange(len(paths)), n_blocks):
            scores = self.copulas[place].correlate(shocks.of(block), rough[block])
            paths[block] = values_at(quantiles[block], scores.swapaxes(1, 2))
        return paths


def fit_copulas(
    distribution: Distribution, rollout: Rollout, history: History, horizon: int
) -> list[Copula]:
    """How each target's errors move together, judged by forecasts of the end of `history`."""
    if distribution.errors:
        return [model.copula for model in distribution.errors if model.copula]
    rows, season, n_targets = history.rows, distribution.season, len(rollout.targets)
    wanted = int(np.clip(_MOST_STEPS // (horizon * n_targets), _LEAST_FORECASTS, _WANTED_FORECASTS))
    if parameter_values(rollout.estimator, "checkpoint"):  # Its time goes to reading the windows.
        wanted = int(np.clip(_MOST_STEPS // rollout.window, _LEAST_FORECASTS, wanted))
    # Each origin has a whole horizon after it if it can, and at least half a window before it.
    earliest = rows.starts + np.minimum(rows.lengths, rollout.window) // 2
    counts = np.clip(rows.lasts - horizon + 1 - earliest, 1, -(-wanted * horizon // len(earliest)))
    origins = spans(np.maximum(rows.lasts - horizon + 1 - counts, earliest), counts)
    n_independent = min((1 + (counts - 1) / horizon).sum(), wanted)
    if len(origins) > wanted:
        origins = np.sort(np.random.default_rng(0).choice(origins, wanted, replace=False))
    future = actual_future(history, origins, horizon, rollout.known)
    _, quantiles = distribution.tabulate(rollout, history, origins, horizon, future)
    actual = numbers_of(actual_future(history, origins, horizon, rollout.targets))
    scores = scores_of(quantiles, actual.reshape(quantiles.shape[:3]))
    return [
        Copula.fit(scores[..., i], roughness(history, name, origins, season), season, n_independent)
        for i, name in enumerate(rollout.targets)
    ]


def generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed of any kind that scikit-learn or NumPy takes."""
    return np.random.default_rng(seed_from(random_state))


def paths_frame(paths: list[np.ndarray], index: pd.Index, targets: list) -> pd.DataFrame:
    """Each target's `(series, steps, n)` paths, on a forecast's index with a level `sample`."""
    n = paths[0].shape[2]
    index = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
    numbers = np.tile(np.arange(n, dtype=np.min_scalar_type(-n)), len(index))
    index = pd.MultiIndex(
        [*index.levels, pd.RangeIndex(n)],
        [*(codes.repeat(n) for codes in index.codes), numbers],
        names=[*index.names, "sample"],
        verify_integrity=False,
    )
    return pd.DataFrame(dict(zip(targets, map(np.ravel, paths), strict=True)), index, copy=False)
