"""Checking and measuring the columns of a table."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def as_names(names: Any) -> list:
    """None, one column name, or several, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def require_columns(wanted: Iterable, existing: Iterable, role: str) -> None:
    """Refuse a name that is not among the columns, listing those that are."""
    existing = list(existing)
    for name in wanted:
        if name not in existing:
            close = difflib.get_close_matches(str(name), [str(c) for c in existing], 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"{role}: there is no column {name!r} among {existing}.{hint}")


def require_same_columns(fitted: Iterable, given: Iterable) -> None:
    """Refuse columns that differ from those of `fit`, showing the difference."""
    fitted, given = list(fitted), list(given)
    if fitted == given:
        return
    parts = {
        "Missing": [name for name in fitted if name not in given],
        "New": [name for name in given if name not in fitted],
    }
    difference = " ".join(f"{what}: {names}." for what, names in parts.items() if names)
    raise ValueError(
        "The columns differ from those seen in fit. "
        + (difference or f"The order was {fitted}, and is now {given}.")
    )


def numbers_of(frame: pd.DataFrame) -> np.ndarray:
    """The values of a frame as floats. Text and infinities are refused by column."""
    try:
        if any(dtype.kind in "mMc" for dtype in frame.dtypes):
            raise TypeError("not real numbers")
        values = frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        for name, column in frame.items():
            other = pd.to_numeric(column.astype(str), errors="coerce").isna() & column.notna()
            if column.dtype.kind not in "biuf" and other.any():
                raise ValueError(
                    f"Column {name!r} is not numeric: it holds text or other values, such as "
                    f"{column[other].iloc[0]!r}. Drop it or encode it; it cannot be a target."
                ) from None
        raise error
    infinite = np.isinf(values)
    if infinite.any():
        row, place = np.argwhere(infinite)[0]
        raise ValueError(
            f"Column {frame.columns[place]!r} contains infinity, at {frame.index[row]}. "
            "Use NaN for a missing value."
        )
    return values


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column, ignoring NaN; 0 for an empty one."""
    seen = ~np.isnan(values)
    count = np.maximum(seen.sum(axis=0), 1)
    mean = values.sum(axis=0, where=seen) / count
    std = np.sqrt(np.square(values - mean).sum(axis=0, where=seen) / count)
    return mean, np.where(std > 1e-13 * np.abs(mean), std, 0.0)
