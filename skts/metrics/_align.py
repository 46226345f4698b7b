"""Pair each target with its prediction: by label between pandas objects, else by position."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import check_weights
from ..data._rows import in_level_order

PANDAS = (pd.Series, pd.DataFrame)


def align(y_true: Any, **predictions: Any) -> tuple[pd.Index | None, list[np.ndarray]]:
    """Return the rows' index, if any, and every argument as a ``(rows, outputs)`` array.

    The first pandas argument sets the order of rows and columns for the later ones.
    """
    reference = None
    arrays: list[np.ndarray] = []
    for name, data in {"y_true": y_true, **predictions}.items():
        if isinstance(data, PANDAS):
            if reference is None:
                reference = data
            else:
                data = _match_rows(match_columns(data, reference, name), reference.index, name)
        arrays.append(as_floats(data, name))
        if _long_axes(arrays[-1]) != _long_axes(arrays[0]):
            raise ValueError(
                f"{name} must have the shape of y_true, {arrays[0].shape}; got {arrays[-1].shape}."
            )

    arrays = [array.reshape(len(array), -1) for array in arrays]
    index = None if reference is None else reference.index
    observed = ~np.isnan(arrays[0])
    if not observed.any():
        raise ValueError("y_true must have an observed value; got only NaN.")
    refuse(np.isinf(arrays[0]), index, "y_true must not be infinite")
    for name, array in zip(predictions, arrays[1:], strict=True):
        problem = f"{name} must not be NaN or absent where y_true is observed"
        refuse(np.isnan(array) & observed, index, problem)
    return index, arrays


def align_weights(sample_weight: Any, index: pd.Index | None, n_rows: int) -> np.ndarray:
    """Return one weight for each row."""
    if isinstance(sample_weight, PANDAS) and index is not None:
        sample_weight = _match_rows(sample_weight, index, "sample_weight")
    return check_weights(sample_weight, n_rows)


def as_floats(data: Any, name: str) -> np.ndarray:
    """Return a float array of at least one value, with NaN for pandas' missing values."""
    try:
        if isinstance(data, PANDAS):
            data = data.astype(float)
        values = np.asarray(data, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    if not values.ndim or not values.size:
        raise ValueError(f"{name} must have at least one row; got shape {values.shape}.")
    return values


def match_columns(data: Any, reference: Any, name: str) -> Any:
    """Return the columns of `data` that stand for those of `reference`, in its order."""
    if not isinstance(data, pd.DataFrame) or not isinstance(reference, PANDAS):
        return data
    wanted = pd.DataFrame(reference.iloc[:0]).columns
    if data.columns.equals(wanted) or data.shape[1] == len(wanted) == 1:
        return data
    if not wanted.isin(data.columns).all():
        data, wanted = data.rename(columns=bounded_target), wanted.map(bounded_target)
    if not wanted.isin(data.columns).all():
        raise ValueError(f"{name} must have the columns {list(wanted)}; got {list(data.columns)}.")
    return data[wanted]


def refuse(bad: np.ndarray, index: pd.Index | None, problem: str) -> None:
    """Raise if a ``(rows, outputs)`` mask marks any value, naming the first such row."""
    if bad.any():
        row = bad.any(axis=1).argmax()
        first = row if index is None else index[row : row + 1].tolist()[0]
        raise ValueError(f"{problem}; got {bad.sum()} such value(s), the first at row {first}.")


def bounded_target(column: Any) -> Any:
    """Return ``sales`` for a bound such as ``sales_lo_80``, or a quantile, ``sales_q0.1``."""
    return re.sub(r"_(lo_|hi_|q0\.)[\d.]+$", "", column) if isinstance(column, str) else column


def _match_rows(data: Any, index: pd.Index, name: str) -> Any:
    if data.index.equals(index):
        return data
    if data.index.nlevels != index.nlevels or data.index.has_duplicates:
        raise ValueError(
            f"{name} must be indexed like y_true, by {list(index.names)}, with no repeated label; "
            f"got {list(data.index.names)}, with {data.index.duplicated().sum()} repeated. "
            "Pass an array to pair rows by position."
        )
    return data.set_axis(in_level_order(data.index, index.names)).reindex(index)


def _long_axes(array: np.ndarray) -> list[int]:
    return [len(array), *(size for size in array.shape[1:] if size != 1)]
