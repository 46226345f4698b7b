"""Rolling statistics and changes, within each series."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer

from .._fitting import check_choice, check_count, require
from ..data._columns import as_names
from ..data._derived import ROLLING, Statistic
from ..data._rows import spans
from ._lookback import LookbackFeatures, check_steps


class RollingFeatures(LookbackFeatures):
    """Add statistics of the last steps of each series as channels, and keep the originals.

    A statistic covers a row's own step and those before it, and never another series. An absent
    step counts as NaN. The end of each training series is kept, to complete its later rows.

    Parameters
    ----------
    windows : int or list of int
        The numbers of steps to summarise.
    stats : str or list of str
        Any of `"mean"`, `"std"`, `"min"`, `"max"` and `"sum"`, as pandas computes them.
    columns : name or list of names, optional
        The columns to summarise. By default, all that are numeric.
    min_periods : int, optional
        With fewer observed values than this, a statistic is NaN. By default it needs its whole
        window, as in pandas, so lower this for data with many gaps.

    Attributes
    ----------
    columns_ : list
        The columns summarised. Each new channel is named `<column>_<stat>_<window>`.

    Examples
    --------
    >>> import skts
    >>> skts.RollingFeatures(2, ["mean", "max"]).fit_transform(skts.to_panel([1.0, 5.0, 2.0]))
          value  value_mean_2  value_max_2
    step
    0       1.0           NaN          NaN
    1       5.0           3.0          5.0
    2       2.0           3.5          5.0
    """

    def __init__(
        self,
        windows: Any,
        stats: Any = "mean",
        columns: Any = None,
        *,
        min_periods: int | None = None,
    ):
        self.windows = windows
        self.stats = stats
        self.columns = columns
        self.min_periods = min_periods

    def _choose_statistics(self) -> list[Statistic]:
        windows, stats = check_steps("windows", self.windows), as_names(self.stats)
        require(stats, "stats", f"one or more of {list(ROLLING)}", self.stats)
        for stat in stats:
            check_choice("stats", stat, ROLLING)
        require("std" not in stats or min(windows) > 1, 'For "std", windows', "over 1", windows)
        check_count("min_periods", self.min_periods, also=[None])
        return [Statistic(stat, steps) for steps in windows for stat in dict.fromkeys(stats)]

    def _compute(self, values: np.ndarray, firsts: np.ndarray) -> Iterator[np.ndarray]:
        series, ends = pd.Series(values, copy=False), np.arange(1, len(values) + 1)
        for kind, steps in map(astuple, self._statistics):
            bounds = _Bounds(starts=np.maximum(ends - steps, firsts), ends=ends)
            least = min(int(self.min_periods or steps), steps)
            yield getattr(series.rolling(bounds, min_periods=least), kind)().to_numpy()


class _Bounds(BaseIndexer):
    """Windows from `starts` to `ends`. pandas restarts its running sums where they do not meet."""

    def get_window_bounds(
        self,
        num_values: int = 0,
        min_periods: int | None = None,
        center: bool | None = None,
        closed: str | None = None,
        step: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.starts, self.ends


class ChangeFeatures(LookbackFeatures):
    """Add each value's change from earlier steps of its series as channels, and keep the originals.

    A change from an absent step, or from before the series' start, is NaN. The end of each
    training series is kept, to complete its later rows.

    Parameters
    ----------
    lags : int or list of int
        How many steps back each change is measured from.
    relative : bool
        Give returns, `x[t] / x[t - lag] - 1`, in place of differences. A return from zero is NaN.
    columns : name or list of names, optional
        The columns whose changes are added. By default, all that are numeric.

    Attributes
    ----------
    columns_ : list
        The columns used. Each new channel is named `<column>_diff_<lag>` or
        `<column>_return_<lag>`.

    Examples
    --------
    >>> import skts
    >>> skts.ChangeFeatures(1, relative=True).fit_transform(skts.to_panel([4.0, 5.0, 10.0]))
          value  value_return_1
    step
    0       4.0             NaN
    1       5.0            0.25
    2      10.0            1.00
    """

    def __init__(self, lags: Any = 1, relative: bool = False, columns: Any = None):
        self.lags = lags
        self.relative = relative
        self.columns = columns

    def _choose_statistics(self) -> list[Statistic]:
        check_choice("relative", self.relative, (False, True))
        kind = "return" if self.relative else "diff"
        return [Statistic(kind, lag) for lag in check_steps("lags", self.lags)]

    def _compute(self, values: np.ndarray, firsts: np.ndarray) -> Iterator[np.ndarray]:
        starts = np.flatnonzero(np.append(True, firsts[1:] != firsts[:-1]))
        lengths = np.diff(starts, append=len(values))
        for kind, lag in map(astuple, self._statistics):
            before = np.roll(values, lag)
            before[spans(starts, np.minimum(lengths, lag))] = np.nan
            if kind == "diff":
                yield np.subtract(values, before, out=before)
            else:
                before[before == 0] = np.nan
                yield values / before - 1
