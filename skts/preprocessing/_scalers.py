"""scikit-learn's scalers, applied to each channel."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import preprocessing

from .._fitting import atomic
from ..data._columns import numbers_of
from ..data._roles import UNCLIPPED
from ..data._windows import Windows
from ._base import Transformer, table_of


def _numeric(table: Any) -> Any:
    """Name a text column, which scikit-learn's message does not."""
    if isinstance(table, pd.DataFrame) and any(dtype.kind != "f" for dtype in table.dtypes):
        return pd.DataFrame(numbers_of(table), table.index, table.columns, copy=False)
    return table


def _step_weights(X: Any, weights: Any) -> Any:
    """The weight of each row of `table_of(X)`: a sequence's weight goes to all its steps."""
    if weights is None or isinstance(X, Windows | pd.Series) or table_of(X) is X:
        return weights
    return np.repeat(weights, [len(sequence) for sequence in X])


class _Scaler(Transformer):
    def transform(self, X: Any) -> Any:
        """Scale each channel."""
        scale = super().transform
        return self._by_channel(X, lambda table: scale(_numeric(table)))

    def inverse_transform(self, X: Any) -> Any:
        """Undo the scaling."""
        unscale = super().inverse_transform
        return self._by_channel(X, lambda table: unscale(_numeric(table)))


class MinMaxScaler(_Scaler, preprocessing.MinMaxScaler):
    """Scale each channel to a range, keeping the index and passing NaN through.

    The parameters and numbers are those of scikit-learn's `MinMaxScaler`. It also takes
    windows, 3-D arrays and lists of sequences.

    Examples
    --------
    >>> import skts
    >>> skts.MinMaxScaler().fit_transform(skts.to_panel([2.0, 4.0, 10.0]))["value"].tolist()
    [0.0, 0.25, 1.0]
    """

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the range of each channel."""
        return super().fit(_numeric(table_of(X)), y)

    @atomic
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Widen the range of each channel to take in more rows."""
        return super().partial_fit(_numeric(table_of(X)), y)

    def transform(self, X: Any) -> Any:
        """Scale each channel."""
        scaled = super().transform(X)
        # A regressor would otherwise suspect clipping in a series that stays at its extreme.
        if isinstance(scaled, Windows):
            return replace(scaled, unclipped=not self.clip)
        if isinstance(scaled, pd.DataFrame):
            scaled.attrs[UNCLIPPED] = not self.clip
        return scaled


class StandardScaler(_Scaler, preprocessing.StandardScaler):
    """Standardise each channel, keeping the index and passing NaN through.

    The parameters and numbers are those of scikit-learn's `StandardScaler`. It also takes
    windows, 3-D arrays and lists of sequences.

    Examples
    --------
    >>> import skts
    >>> skts.StandardScaler().fit_transform(skts.to_panel([2.0, 4.0]))["value"].tolist()
    [-1.0, 1.0]
    """

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the mean and deviation of each channel."""
        return super().fit(_numeric(table_of(X)), y, _step_weights(X, sample_weight))

    @atomic
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the mean and deviation of each channel with more rows."""
        return super().partial_fit(_numeric(table_of(X)), y, _step_weights(X, sample_weight))
