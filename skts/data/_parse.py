"""What the readers of times and of numbers share."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types


class BadValue(Exception):
    """A value that cannot be read: its position, and why."""

    def __init__(self, position: Any, reason: str):
        self.position, self.reason = int(position), reason


def refuse(bad: Any, reason: str) -> None:
    """Raise `BadValue` for the first position at which `bad` is true, if there is one."""
    if np.any(bad):
        raise BadValue(np.argmax(bad), reason)


def plain(values: pd.Index) -> pd.Index:
    """Distinct values in NumPy-backed form, whatever dtype held them; whole floats become ints."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.categories.take(values.codes)
    if isinstance(values.dtype, pd.ArrowDtype) or values.dtype == object:
        values = pd.Index(values.tolist(), tupleize_cols=False)
    if values.dtype.kind in "iuf" and types.is_numeric_dtype(values.dtype):
        numbers = values.to_numpy()
        # Ids that int64 cannot hold keep their dtype, so that they stay exact.
        fits = (np.abs(numbers) < 2**63).all() and (numbers % 1 == 0).all()
        values = pd.Index(numbers.astype(np.int64) if fits else numbers)
    return values
