"""The scale of a series: the mean size of its changes over one season, as in MASE.

Hyndman and Koehler (2006), "Another look at measures of forecast accuracy".
"""

from __future__ import annotations

import numpy as np


def total_change(windows: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of `|x[t] - x[t - season]|` along the second axis, and how many such are observed."""
    change = np.abs(windows[:, season:] - windows[:, :-season])
    seen = ~np.isnan(change)
    return np.where(seen, change, 0).sum(axis=1), seen.sum(axis=1, dtype=windows.dtype)


def mean_change(
    values: np.ndarray, lengths: np.ndarray, season: int, usable: np.ndarray | None = None
) -> np.ndarray:
    """The scale of each column of series that lie end to end; NaN where no change is observed.

    `usable` marks the rows at which a change may end. By default, all within a series.
    """
    starts = np.cumsum(lengths) - lengths
    change = np.full(values.shape, np.nan)
    change[season:] = np.abs(values[season:] - values[:-season])
    if usable is None:
        usable = np.arange(len(values)) - np.repeat(starts, lengths) >= season
    seen = ~np.isnan(change) & usable[:, None]
    total = np.add.reduceat(np.where(seen, change, 0.0), starts)
    count = np.add.reduceat(seen, starts, dtype=np.int64)
    return total / np.where(count > 0, count, np.nan)
