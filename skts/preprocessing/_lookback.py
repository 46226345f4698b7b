"""The base of the transformers that add channels from the earlier rows of each series."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_FLAT_VALUES, MAX_WINDOW, atomic, is_count, require
from ..data._columns import as_names, find_columns, numbers_of
from ..data._derived import Statistic
from ..data._rows import index_of
from ..data._windows import Windows
from ._base import Transformer
from ._windower import Windower


class LookbackFeatures(Transformer, BaseEstimator):
    """Adds some statistics of each of `columns`.

    A `Windower` lays the series out on their calendar, after the rows that it kept in `fit`.
    """

    columns: Any

    def _choose_statistics(self) -> list[Statistic]:
        """Check the parameters, and list what they ask for."""
        raise NotImplementedError

    def _compute(self, values: np.ndarray, firsts: np.ndarray) -> Iterator[np.ndarray]:
        """Each statistic of the `values` of one channel. Row `i`'s series starts at `firsts[i]`."""
        raise NotImplementedError

    @property
    def _looks_back(self) -> int:  # type: ignore[override]
        return max(statistic.span for statistic in self._choose_statistics()) - 1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the frequency and the columns, and keep the end of each series."""
        self.fit_transform(X, y)
        return self

    @atomic
    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit, and append the new channels."""
        self._statistics, frame = self._choose_statistics(), self._frame(X)
        self._remember_columns(frame.columns, frame.shape[1])
        numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "biuf"]
        chosen = numeric if self.columns is None else as_names(self.columns)
        self.columns_ = list(dict.fromkeys(find_columns(chosen, frame.columns, "columns")))
        require(self.columns_, "columns", "one or more numeric columns of X", self.columns)
        if taken := [name for name in self._added() if name in frame.columns]:
            raise ValueError(f"X already has the columns {taken}.")
        self._windower = Windower(self._looks_back + 1)
        placed = self._windower._fit(frame[self.columns_], y)
        rows = placed.rows
        has_gaps = (placed.steps[rows.lasts] - placed.steps[rows.starts] >= rows.lengths).any()
        if has_gaps or not isinstance(rows.order, slice):
            return self._from_windows(frame, self._windower._cut(placed, tails=None))
        # The rows already lie as the Windower would lay them.
        return self._append(frame, placed.values, rows.spread(rows.starts), slice(None))

    def transform(self, X: Any) -> pd.DataFrame:
        """Append the new channels. The last rows of `fit` complete those of later rows."""
        frame = self._fitted_frame(X)
        return self._from_windows(frame, self._windower.transform(frame[self.columns_]))

    def _transform_runs(self, X: Any, lengths: np.ndarray) -> pd.DataFrame:
        frame = self._fitted_frame(X)
        firsts = np.repeat(np.cumsum(lengths) - lengths, lengths)
        return self._append(frame, numbers_of(frame[self.columns_]), firsts, slice(None))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input's channels, then the added ones."""
        check_is_fitted(self)
        names = self._columns if input_features is None else list(input_features)
        return np.array([*map(str, names or ()), *self._added()], dtype=object)

    def _added(self) -> list[str]:
        return [each.name_for(name) for name, each in product(self.columns_, self._statistics)]

    def _frame(self, X: Any) -> pd.DataFrame:
        if isinstance(X, Windows):
            raise ValueError(
                f"X is already windows. Put {type(self).__name__} before the Windower."
            )
        index_of(X)
        return X.to_frame() if isinstance(X, pd.Series) else X

    def _fitted_frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = self._frame(X)
        self._check_columns(frame.columns, frame.shape[1])
        return frame

    def _from_windows(self, frame: pd.DataFrame, windows: Windows) -> pd.DataFrame:
        firsts, starts = np.zeros(len(windows.values), np.int64), windows.ends + 1 - windows.depths
        firsts[starts] = starts
        return self._append(frame, windows.values, np.maximum.accumulate(firsts), windows.ends)

    def _append(
        self, frame: pd.DataFrame, values: np.ndarray, firsts: np.ndarray, rows: Any
    ) -> pd.DataFrame:
        """Add the statistics of `values`, whose `rows` are those of `frame`."""
        names = self._added()
        if len(names) * len(frame) > MAX_FLAT_VALUES:
            raise ValueError(
                f"{len(names):,} new channels of {len(frame):,} rows are over the limit of "
                f"{MAX_FLAT_VALUES:,} values. Name fewer columns, or ask for fewer statistics."
            )
        added = np.empty((len(names), len(frame)))
        results = (result for own in values.T for result in self._compute(own, firsts))
        for place, result in enumerate(results):
            added[place] = result[rows]
        new = pd.DataFrame(added.T, frame.index, names, copy=False)
        return pd.concat([frame, new], axis=1).__finalize__(frame)


def check_steps(name: str, value: Any) -> list[int]:
    """One number of steps, or several, as a list without repeats."""
    steps = as_names(value)
    ok = steps and all(is_count(step) and step < MAX_WINDOW for step in steps)
    require(ok, name, f"one or more numbers of steps, from 1 to below {MAX_WINDOW:,}", value)
    return list(dict.fromkeys(map(int, steps)))
