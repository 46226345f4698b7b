"""Actual values beside their forecasts, grouped by series, from either form of input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data._rows import series_of
from ._align import align, align_weights, refuse
from ._backtests import COLUMNS, is_backtest


@dataclass
class Pairs:
    """`actual` and each of `predicted`, as `(rows, outputs)` arrays on one `index`.

    A `backtest` has one output, since its targets lie in rows of their own.
    """

    actual: np.ndarray
    predicted: list[np.ndarray]
    index: pd.Index | None
    backtest: pd.DataFrame | None = None

    @classmethod
    def of(cls, y_true: Any, y_pred: Any) -> Pairs:
        """Pair point forecasts with their targets. A backtest holds both."""
        if y_pred is None:
            pairs = cls.of_backtest(y_true, ["forecast"], "y_pred")
        elif is_backtest(y_true):
            raise ValueError("y_true is a backtest, which has its own forecasts: leave y_pred out.")
        else:
            pairs = cls.aligned(y_true, y_pred=y_pred)
        refuse(np.isinf(pairs.predicted[0]), pairs.index, "y_pred must not be infinite")
        return pairs

    @classmethod
    def aligned(cls, y_true: Any, **predictions: Any) -> Pairs:
        """Pair any number of named predictions with their targets."""
        index, (actual, *predicted) = align(y_true, **predictions)
        return cls(actual, predicted, index)

    @classmethod
    def of_backtest(cls, frame: Any, columns: list[str], lacking: str) -> Pairs:
        """Read `columns` of a backtest. Anything else needed the argument that is `lacking`."""
        if not is_backtest(frame):
            raise ValueError(
                f"{lacking} must be given, unless y_true is a backtest, with the columns "
                f"{list(COLUMNS)}."
            )
        pairs = cls.aligned(frame["actual"], **{name: frame[name] for name in columns})
        return cls(pairs.actual, pairs.predicted, pairs.index, frame)

    @cached_property
    def series(self) -> tuple[np.ndarray, pd.Index | None]:
        """A code for each row's series, or -1 for none, and the labels that they point into."""
        if self.backtest is not None:
            return _factorize_runs(self.backtest["series"])
        if self.index is None:
            return np.zeros(len(self.actual), np.int8), None
        return series_of(self.index)

    @cached_property
    def targets(self) -> tuple[np.ndarray, pd.Index]:
        """A code for the target of each row of a backtest, and their names. Others have one."""
        if self.backtest is None:
            return np.zeros(len(self.actual), np.int8), pd.Index([None])
        return _factorize_runs(self.backtest["target"])

    def weights(self, sample_weight: Any) -> np.ndarray:
        """The weight of each value; NaN if it is zero, or if the value was not observed."""
        weights = align_weights(sample_weight, self.index, len(self.actual))[:, None]
        weights = np.where(np.isnan(self.actual) | (weights == 0), np.nan, weights)
        if np.isnan(weights).all():
            raise ValueError(
                "sample_weight must be positive for an observed value; got only zeros."
            )
        return weights

    def series_means(self, values: np.ndarray) -> np.ndarray:
        """The mean for each target of each series, skipping NaN."""
        series, (targets, names) = self.series[0], self.targets
        groups = series if len(names) == 1 else series * len(names) + targets
        return pd.DataFrame(values, copy=False).groupby(groups).mean().loc[0:].to_numpy()

    def target_sums(self, values: np.ndarray) -> np.ndarray:
        """The sum for each target over all series; NaN if it has no value."""
        frame, (targets, names) = pd.DataFrame(values, copy=False), self.targets
        return (frame if len(names) == 1 else frame.groupby(targets)).sum(min_count=1).to_numpy()


def _factorize_runs(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`pd.factorize`, which need look up only the first of each run of equal labels."""
    labels = column.array
    differs = pd.array(labels[1:] != labels[:-1], "boolean").to_numpy(bool, na_value=True)
    starts = np.flatnonzero(np.append(True, differs))
    codes, distinct = pd.factorize(column.iloc[starts], use_na_sentinel=False)
    return np.repeat(codes, np.diff(starts, append=len(labels))), distinct
