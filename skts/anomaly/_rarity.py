"""How rare an error is for its series, by the standard of that series' training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._saving import Saved
from ..data._rows import find_series
from ..forecasting._history import History
from ._surprise import Judged

# A model's spread is judged by this share of its errors, the largest, if those are this many.
_TAIL_SHARE, _LEAST_TAIL_ROWS = 0.04, 4
# A series has a standard of its own once this many of its rows have been judged.
_LEAST_ROWS = 200
# A standard is the root mean square. Where errors are far larger at some hours than at others, it
# is raised until only this share of the rows lie further off than a normal variable would.
_RARE_SHARE = 0.05
# The usual level is the median of at most this many steps, and of at most this share of a series,
# so that the training rows show several independent stretches.
_MOST_STEPS, _MOST_SHARE = 512, 1 / 8


def spread_of(judged: Judged) -> float:
    """The factor by which a model's forecasts were too narrow, judged by their tails."""
    distances = judged.distances[judged.distances > 0]
    if len(distances) * _TAIL_SHARE < _LEAST_TAIL_ROWS:
        return 1.0
    return float(np.quantile(distances, 1 - _TAIL_SHARE) / ndtri(1 - _TAIL_SHARE / 2))


@dataclass
class Rarity(Saved, saved_as="rarity"):
    """Turns errors into one distance for each row, in normal deviations.

    A value is measured in three ways, and the largest counts:

    - its error, for the spread that was forecast at that time;
    - its error as it is, since a forecast's spread grows in a rough spell and would excuse it;
    - its distance from the median of the `n_steps` before, since a forecast follows a slow drift.

    `units` has one deviation of each, as `(series, targets, 3)`, for the series in `names`. The
    last two grow with a series whose level rises above its `usual` one, if it was never negative.
    """

    names: pd.Index
    n_steps: int
    units: np.ndarray
    usual: np.ndarray
    knee: float = 3.0
    """Past this, the first measure grows as its logarithm: a calm spell makes any error large."""
    doubtful: tuple = (2.0, 3.5, 5.0)
    """The other two are crude, so in this range they count up to one less, and seldom decide."""

    @classmethod
    def fit(cls, history: History, judged: Judged) -> Rarity:
        """Measure the out-of-sample errors of the training rows."""
        rows = history.rows
        length = np.median(rows.spread(rows.lengths))
        n_steps = int(np.clip(_MOST_SHARE * length, 1, _MOST_STEPS))
        sizes, levels = _measure(history, judged, n_steps)
        usual = pd.DataFrame(levels).groupby(rows.series).median().to_numpy(copy=True)
        usual[(np.fmin.reduceat(judged.actual, rows.starts) < 0) | (usual == 0)] = np.inf
        sizes[..., 1:] /= np.fmax(levels / rows.spread(usual), 1)[..., None]
        shape = len(rows.starts), *sizes.shape[1:]
        table = pd.DataFrame(sizes.reshape(len(sizes), -1))
        grouped = table.groupby(rows.series)
        units = (grouped.quantile(1 - _RARE_SHARE) / ndtri(1 - _RARE_SHARE / 2)).to_numpy(copy=True)
        units = np.fmax(units, np.sqrt((table**2).groupby(rows.series).mean().to_numpy()))
        units[(grouped.count().to_numpy() < _LEAST_ROWS) | (units == 0)] = np.nan
        return cls(rows.names, n_steps, units.reshape(shape), usual)

    def distances(self, history: History, judged: Judged) -> np.ndarray:
        """The distance of each row of `history`; NaN if it was not judged."""
        sizes, levels = _measure(history, judged, self.n_steps)
        found = history.rows.spread(find_series(self.names, history.rows.names))
        units = np.where((found >= 0)[:, None, None], self.units[found], np.nan)
        units[..., 1:] *= np.fmax(levels / self.usual[found], 1)[..., None]
        # The forecast's own spread is never narrowed, and serves a series with no standard.
        units[..., 0] = np.fmax(units[..., 0], 1)
        sizes /= units
        local = sizes[..., 0]
        sizes[..., 0] = np.minimum(local, self.knee) + np.log(np.maximum(local / self.knee, 1))
        sizes[..., 1:] -= np.interp(sizes[..., 1:], self.doubtful, (0, 1, 0))
        return np.fmax.reduce(sizes.reshape(len(sizes), -1), axis=1)


def _measure(history: History, judged: Judged, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The three measures as `(rows, targets, 3)`, and the usual level before each row."""
    series = history.rows.series
    earlier = pd.DataFrame(judged.actual).groupby(series).shift().groupby(series)
    levels = earlier.rolling(n_steps, min_periods=1).median().to_numpy()
    departures = np.where(np.isnan(judged.errors), np.nan, np.abs(judged.actual - levels))
    return np.stack([judged.distances, judged.errors, departures], axis=-1), levels
