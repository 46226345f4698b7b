"""Finding the series whose target has never been observed, and naming them to the user."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from ..data._rows import series_name
from ._history import History

_MOST_NAMED = 5  # A message names this many series, and counts the rest.


def never_observed(history: History, origins: np.ndarray, targets: list) -> np.ndarray:
    """Whether each target has no observed value up to each origin, as `(origins, targets)`."""
    return np.column_stack([history.last_observed(name, origins) < 0 for name in targets])


def require_observed(history: History, origins: np.ndarray, targets: list) -> None:
    """Refuse the series of `origins` that have no observed value of any target."""
    empty = origins[never_observed(history, origins, targets).all(axis=1)]
    if len(empty):
        raise ValueError(
            f"There is no observed value of {targets} to forecast from in "
            f"{name_series(history.rows.names[history.series_of(empty)])}. Give each series at "
            "least one value, or leave it out."
        )


def warn_unobserved(names: pd.Index, outcome: str, stacklevel: int = 3) -> None:
    """Tell the caller of a public function which series have nothing to be forecast from."""
    if len(names):
        warnings.warn(
            f"A target has no observed value to forecast from in {name_series(names)}, so "
            f"{outcome}.",
            stacklevel=stacklevel,
        )


def name_series(names: pd.Index) -> str:
    """Some series' labels, for a message."""
    if names[0] is None:
        return "the series"
    listed = ", ".join(f"'{series_name(name)}'" for name in names[:_MOST_NAMED])
    more = len(names) - _MOST_NAMED
    return f"series {listed}" + (f" and {more:,} more" if more > 0 else "")
