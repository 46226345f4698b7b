"""Picking one series out of a panel, and drawing it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from ..data._rows import series_name
from ._axes import LITERAL, positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Panel: TypeAlias = pd.DataFrame | pd.Series


def first_series(frame: pd.DataFrame) -> Hashable:
    """The label of the first row's series; None for an index of time alone."""
    return frame.index[:1].droplevel(-1)[0] if frame.index.nlevels > 1 else None


def as_frame(data: Panel, name: str) -> pd.DataFrame:
    """A frame with rows, from the argument of this `name`."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        raise TypeError(
            f"{name} must be a DataFrame or Series indexed by (series, time) or by time; "
            f"got {type(data).__name__}."
        )
    if data.empty:
        raise ValueError(f"{name} must have rows and columns; got shape {data.shape}.")
    return data.to_frame(data.name) if isinstance(data, pd.Series) else data


def rows_of(frame: pd.DataFrame, series: Hashable, name: str) -> pd.DataFrame:
    """The rows of one series, by time."""
    if frame.index.nlevels > 1:
        ids = frame.index.droplevel(-1)
        names, series = ids.unique(), tuple(series) if isinstance(series, list) else series
        if series is None and len(names) == 1:
            series = names[0]
        if series not in names.to_flat_index():
            raise ValueError(
                f"series must be one of the {len(names)} in {name}, such as "
                f"{names[:5].tolist()}; got {series!r}."
            )
        frame = frame[ids.isin([series])].droplevel(list(range(ids.nlevels)))
    return frame.sort_index()


def column_of(frame: pd.DataFrame, target: Hashable, name: str) -> pd.Series:
    """The numbers of one column."""
    columns = list(frame.columns)
    if len(columns) == 1 and None in (target, columns[0]):  # a Series without a name
        return frame.iloc[:, 0].astype(float)
    if target not in columns:
        raise ValueError(f"target must be one of {name}'s columns, {columns}; got {target!r}.")
    return frame[target].astype(float)


def draw(ax: Axes, values: pd.Series, **style: Any) -> None:
    """Draw a line, with a dot for each value that has no neighbour to be joined to."""
    alone = values.notna() & values.shift(1).isna() & values.shift(-1).isna()
    if alone.any():
        style |= {"marker": "o", "markersize": 2.5 * style["linewidth"], "markevery": list(alone)}
    ax.plot(positions(values.index), values.to_numpy(), **style)


def entitle(ax: Axes, series: Hashable) -> None:
    """Show the name of the series, if it has one."""
    if series is not None:
        ax.set_title(series_name(series), **LITERAL)
