"""A map of series against time for each fold of a splitter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from ..data._rows import series_name, series_of
from ._axes import (
    BLUE,
    GREY,
    LITERAL,
    ORANGE,
    add_legend,
    get_axes,
    label_axes,
    positions,
    time_axis,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROLES = {"train": BLUE, "test": ORANGE, "unused": GREY}
_MAX_LANES, _MAX_COLUMNS = 100, 600  # of a fold's map; beyond these, neighbours share a cell
_MAX_NAMED_LANES = 30  # over all folds
_BAND = 0.84  # height of a map, where folds are 1 apart


def plot_folds(
    cv: Any, X: Any, y: Any = None, *, groups: Any = None, ax: Axes | None = None
) -> Axes:
    """Show which rows each fold trains and tests on.

    Each fold is a band, with time from left to right and a lane for each series. A split by time
    divides the band from side to side, and a split by series from top to bottom. Series have the
    same order in every band, with those that are tested together side by side.

    Parameters
    ----------
    cv : splitter, int or iterable of (train, test)
        As for ``cross_val_score``; an int means ``KFold``.
    X : DataFrame, Series, windows or array
        The rows to split, indexed by ``(series, time)`` or by time. An array is one series.
    y : array, Series or DataFrame, optional
        Passed to the splitter. Splitters by time read the horizon from it.
    groups : array, optional
        Passed to the splitter.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.model_selection import GroupKFold
    >>> from skts.datasets import make_prices
    >>> from skts.plotting import plot_folds
    >>> X = make_prices(6, 20, random_state=0).set_index(["ticker", "date"])
    >>> plot_folds(GroupKFold(3), X, groups=X.index.get_level_values("ticker")).get_xlabel()
    'date'
    """
    index = X.index if isinstance(getattr(X, "index", None), pd.Index) else pd.RangeIndex(len(X))
    folds = list(check_cv(cv).split(X, y, groups))
    if not folds or index.empty:
        raise ValueError(f"There is nothing to draw: {len(folds)} folds of {len(index)} rows.")
    times = index.get_level_values(-1)
    column, edges = _time_columns(positions(times))
    lane, names = _series_lanes(index, [test for _, test in folds])
    n_lanes, n_columns = lane.max() + 1, len(edges) - 1
    cell = lane * n_columns + column

    ax = get_axes(ax, (8, min(1.4 + 0.75 * len(folds), 12)))
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    palette = to_rgba_array(list(_ROLES.values()))
    lane_edges = np.linspace(-_BAND / 2, _BAND / 2, n_lanes + 1)
    for number, (train, test) in enumerate(folds, start=1):
        role = np.full(len(index), 2)
        role[train], role[test] = 0, 1
        counts = np.bincount(3 * cell + role, minlength=3 * n_lanes * n_columns)
        counts = counts.reshape(n_lanes, n_columns, 3)
        colors = counts @ palette / np.maximum(counts.sum(axis=2, keepdims=True), 1)
        ax.pcolormesh(edges, number + lane_edges, colors.clip(0, 1), rasterized=True)

    numbers = np.arange(1, len(folds) + 1)
    if 1 < len(names) <= _MAX_NAMED_LANES / len(folds):
        _name_lanes(ax, numbers[:, None] + lane_edges, names)
    ax.set_yticks(numbers, [f"fold {number}" for number in numbers])
    ax.set_ylim(len(folds) + 0.5, 0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    time_axis(ax, times)
    label_axes(ax, times.name, f"{len(names):,} series in each fold" if len(names) > 1 else None)
    keys = [Patch(color=color, label=role) for role, color in _ROLES.items()]
    add_legend(ax, keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    return ax


def _time_columns(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's column of the map, and the columns' edges in time."""
    rank, distinct = pd.factorize(times, sort=True)
    width = -(-len(distinct) // _MAX_COLUMNS)
    last_step = distinct[-1] - distinct[-2] if len(distinct) > 1 else 1
    return rank // width, np.append(distinct[::width], distinct[-1] + last_step)


def _series_lanes(index: pd.Index, tests: list[np.ndarray]) -> tuple[np.ndarray, pd.Index]:
    """Return each row's lane, and the series' names, ordered by the folds that test them."""
    codes, labels = series_of(index)
    series, used = pd.factorize(codes)
    names = pd.Index([0]) if labels is None else labels.take(used)
    untested = [np.bincount(series[test], minlength=len(names)) == 0 for test in tests]
    order = np.lexsort(untested[::-1])
    return np.argsort(order)[series] * min(len(names), _MAX_LANES) // len(names), names[order]


def _name_lanes(ax: Axes, edges: np.ndarray, names: pd.Index) -> None:
    """Separate the lanes of every fold, and write their series' names on the right."""
    beside = ax.get_yaxis_transform()
    ax.hlines(edges[:, 1:-1].ravel(), 0, 1, transform=beside, color="white", linewidth=0.8)
    for centres in (edges[:, 1:] + edges[:, :-1]) / 2:
        for centre, name in zip(centres, names, strict=True):
            ax.text(
                1.01, centre, series_name(name), transform=beside, va="center", size=7, **LITERAL
            )
