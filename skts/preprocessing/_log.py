"""The log transform."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, check_choice, is_count
from ..data._columns import as_names, find_columns, numbers_of
from ._base import Transformer, table_of


def signed_log(x: np.ndarray) -> np.ndarray:
    """`sign(x) * log1p(abs(x))`."""
    return np.copysign(np.log1p(np.abs(x)), x)


def signed_exp(x: np.ndarray) -> np.ndarray:
    """The inverse of `signed_log`."""
    return np.copysign(np.expm1(np.abs(x)), x)


# The function, its inverse, and the bound that values must exceed.
_METHODS: dict[str, tuple[Any, Any, float]] = {
    "signed": (signed_log, signed_exp, -np.inf),
    "log1p": (np.log1p, np.expm1, -1),
    "log": (np.log, np.exp, 0),
}


class LogTransformer(Transformer, OneToOneFeatureMixin, BaseEstimator):
    """Take the logarithm of each channel.

    Parameters
    ----------
    method : {"signed", "log1p", "log"}
        `"signed"` is `sign(x) * log1p(abs(x))`, which is invertible for zero and negative
        values. The others refuse values outside their domain.
    columns : list of names or positions, optional
        The channels to transform. By default, all.

    Examples
    --------
    >>> import skts
    >>> skts.LogTransformer().fit_transform([[-9.0], [0.0], [9.0]]).round(2).ravel().tolist()
    [-2.3, 0.0, 2.3]
    """

    def __init__(self, method: str = "signed", columns: Any = None):
        self.method = method
        self.columns = columns

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the values."""
        check_choice("method", self.method, _METHODS)
        table = self._checked(table_of(X))
        self._remember_columns(getattr(table, "columns", None), table.shape[1])
        names = self._columns or list(range(table.shape[1]))
        chosen = names if self.columns is None else as_names(self.columns)
        chosen = [
            names[c] if c not in names and is_count(c, 0) and c < len(names) else c for c in chosen
        ]
        chosen = find_columns(chosen, names, "columns")
        self._places = sorted({names.index(name) for name in chosen})
        self._apply(table, inverse=False)
        return self

    def transform(self, X: Any) -> Any:
        """Take the logarithm."""
        check_is_fitted(self)
        return self._by_channel(X, lambda table: self._apply(table, inverse=False))

    def inverse_transform(self, X: Any) -> Any:
        """Undo the logarithm."""
        check_is_fitted(self)
        return self._by_channel(X, lambda table: self._apply(table, inverse=True))

    @staticmethod
    def _checked(table: Any) -> Any:
        if isinstance(table, pd.DataFrame) and len(table):
            return table
        if isinstance(table, pd.DataFrame):
            raise ValueError("X has no rows.")
        return check_array(table, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")

    def _apply(self, table: Any, inverse: bool) -> Any:
        table = self._checked(table)
        framed = isinstance(table, pd.DataFrame)
        self._check_columns(table.columns if framed else None, table.shape[1])
        whole = len(self._places) == table.shape[1]
        if framed:
            values = numbers_of(table if whole else table.iloc[:, self._places])
        else:
            values = table[:, self._places]
        forward, backward, bound = _METHODS[self.method]
        if not inverse and (values <= bound).any():
            row, place = np.argwhere(values <= bound)[0]
            column = self._places[place]
            raise ValueError(
                f"method={self.method!r} needs values above {bound}, but column "
                f"{table.columns[column] if framed else column!r} has {values[row, place]}. "
                'method="signed" takes any value.'
            )
        changed = (backward if inverse else forward)(values)
        if whole:
            return changed
        out = table.copy()
        if framed:
            out.isetitem(self._places, changed)
        else:
            out[:, self._places] = changed
        return out
