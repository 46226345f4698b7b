"""One series, with the rows that were flagged."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data._columns import find_columns
from ._axes import INK, ORANGE, add_legend, get_axes, label_axes, positions, time_axis
from ._series import Panel, as_frame, column_of, draw, entitle, first_series, rows_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_anomalies(
    panel: Panel,
    flags: Any,
    *,
    series: Hashable = None,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one column of one series, and mark its anomalies.

    Parameters
    ----------
    panel : DataFrame or Series
    flags : array-like
        -1 or 1 for each row of `panel`, as :meth:`skts.AnomalyDetector.predict` gives them.
    series : label, optional
        The series to show. By default, the first that has an anomaly.
    target : label, optional
        The column to show. By default, the first.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    panel, flags = as_frame(panel, "panel"), np.asarray(flags)
    if flags.shape != (len(panel),) or flags.dtype == bool or not np.isin(flags, (-1, 1)).all():
        raise ValueError(
            f"flags must be -1 or 1 for each of the panel's {len(panel):,} rows, as predict gives."
        )
    target = panel.columns[0] if target is None else find_columns([target], panel, "target")[0]
    marked = column_of(panel, target, "panel").to_frame("value").assign(odd=flags == -1)
    if series is None:
        series = first_series(marked[marked["odd"]] if marked["odd"].any() else marked)
    rows = rows_of(marked, series, "panel")
    odd = rows["value"][rows["odd"]]

    ax = get_axes(ax, (9, 4))
    draw(ax, rows["value"], color=INK, linewidth=1)
    ax.scatter(positions(odd.index), odd.to_numpy(), 36, ORANGE, label="anomaly", zorder=3)
    time_axis(ax, rows.index)
    label_axes(ax, rows.index.name, target)
    entitle(ax, series)
    add_legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
