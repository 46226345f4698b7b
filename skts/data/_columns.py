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


def find_columns(wanted: Iterable, existing: Iterable, role: str) -> list:
    """The columns that the `wanted` names mean, whatever their letter case or surrounding spaces.

    A name that fits no column, or several and none exactly, is refused.
    """
    existing = list(existing)
    exact = set(existing)
    return [name if name in exact else _only_match(name, existing, role) for name in wanted]


def matches(name: Any, existing: Iterable) -> list:
    """The columns that differ from `name` at most in letter case and surrounding spaces."""
    return [column for column in existing if _folded(column) == _folded(name)]


def _folded(name: Any) -> Any:
    return name.strip().casefold() if isinstance(name, str) else name


def _only_match(name: Any, existing: list, role: str) -> Any:
    found = matches(name, existing)
    if len(found) > 1:
        raise ValueError(f"{role}: {name!r} could mean any of {found}. Spell it exactly.")
    if not found:
        close = difflib.get_close_matches(str(name), [str(c) for c in existing], 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"{role}: there is no column {name!r} among {existing}.{hint}")
    return found[0]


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
                    f"{column[other].iloc[0]!r}. It cannot be a target: name the columns "
                    "to forecast with target=. As an input, drop it or encode it."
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


def moments(values: np.ndarray, weights: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column, ignoring NaN; 0 for an empty one."""
    seen = ~np.isnan(values)

    def average(terms: np.ndarray) -> np.ndarray:
        count = seen.sum(axis=0) if weights is None else weights @ seen
        terms = terms if weights is None else terms * weights[:, None]
        return terms.sum(axis=0, where=seen) / np.where(count > 0, count, 1)

    mean = average(values)
    std = np.sqrt(average(np.square(values - mean)))
    return mean, np.where(std > 1e-13 * np.abs(mean), std, 0.0)
