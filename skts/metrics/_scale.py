"""The scale of a series: the mean size of its changes over one season, as in MASE.

Hyndman and Koehler (2006), "Another look at measures of forecast accuracy".
"""

from __future__ import annotations

import numpy as np

from ..data._rows import spans


def total_change(windows: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of `|x[t] - x[t - season]|` along the second axis, and how many such are observed."""
    change = np.abs(windows[:, season:] - windows[:, :-season])
    seen = ~np.isnan(change)
    return np.where(seen, change, 0).sum(axis=1), seen.sum(axis=1, dtype=windows.dtype)


def changes(
    values: np.ndarray, lengths: np.ndarray, season: int, usable: np.ndarray | None = None
) -> np.ndarray:
    """`|x[t] - x[t - season]|` for series that lie end to end; NaN where there is none.

    `usable` marks the rows at which a change may end. By default, all within a series.
    """
    change = np.full(values.shape, np.nan)
    change[season:] = np.abs(values[season:] - values[:-season])
    early = spans(np.cumsum(lengths) - lengths, np.minimum(lengths, season))
    change[early if usable is None else ~usable] = np.nan
    return change


def mean_change(
    values: np.ndarray,
    lengths: np.ndarray,
    season: int,
    usable: np.ndarray | None = None,
    power: int = 1,
) -> np.ndarray:
    """The mean of each series' `changes`, or of a `power` of them; NaN where there are none."""
    starts, change = np.cumsum(lengths) - lengths, changes(values, lengths, season, usable)
    seen = ~np.isnan(change)
    total = np.add.reduceat(np.where(seen, change**power, 0.0), starts)
    count = np.add.reduceat(seen, starts, dtype=np.int64)
    return total / np.where(count > 0, count, np.nan)
