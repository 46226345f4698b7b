"""Where predictions go wrong: by size of the value, and by distance ahead."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..metrics._align import align
from ..metrics._pairs import Pairs
from ._axes import BLUE, INK, add_legend, get_axes, label_axes, time_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_predictions(
    y_true: ArrayLike, y_pred: ArrayLike | None = None, *, log: bool = False, ax: Axes | None = None
) -> Axes:
    """Plot predicted against actual values, around the line on which they are equal.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values. NaN is skipped, and all outputs are drawn together. The result of
        :func:`skts.backtest` may be given instead, without `y_pred`.
    y_pred : array, Series or DataFrame
        Predictions. Two pandas objects are paired by label, and anything else by position.
    log : bool, default=False
        Use logarithmic axes, which need positive values.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skts.plotting import plot_predictions
    >>> plot_predictions([2, 30, 400], [3, 28, 390], log=True).get_xscale()
    'log'
    """
    pairs = Pairs.of(y_true, y_pred)
    actual, predicted = pairs.actual, pairs.predicted[0]
    points = np.stack([actual, predicted])[:, ~np.isnan(actual)]
    if log and points.min() <= 0:
        raise ValueError(f"log=True needs positive values; got {points.min()}.")

    ax = get_axes(ax, (5, 5))
    crowding = np.clip(300 / points.shape[1], 0.01, 1) ** 0.3
    ax.scatter(
        points[0],
        points[1],
        s=22 * crowding,
        alpha=0.8 * crowding,
        color=BLUE,
        linewidth=0,
        rasterized=True,
    )
    ends = [points.min(), points.max()]
    ax.plot(ends, ends, color=INK, linewidth=0.8, linestyle="--", label="predicted = actual")
    if log:
        ax.set(xscale="log", yscale="log")
    ax.set_aspect("equal")
    label_axes(ax, "actual", "predicted")
    add_legend(ax, loc="upper left")
    return ax


def plot_error_by_step(
    backtest_frame: pd.DataFrame, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a backtest's mean absolute error at each step ahead, with a line for each target.

    Parameters
    ----------
    backtest_frame : DataFrame
        The result of :func:`skts.backtest`. Rows with no actual value are skipped.
    label : str, optional
        Name in the legend. To compare models, draw each on the same `ax`.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from skts.plotting import plot_error_by_step
    >>> result = pd.DataFrame({"step": [1, 2], "target": "y", "actual": 5, "forecast": [4, 8]})
    >>> plot_error_by_step(result, label="naive").lines[0].get_ydata().tolist()
    [1.0, 3.0]
    """
    needed, columns = (
        ["step", "target", "actual", "forecast"],
        getattr(backtest_frame, "columns", []),
    )
    if not set(needed) <= set(columns):
        raise ValueError(f"backtest_frame must have the columns {needed}; got {list(columns)}.")
    _, (actual, forecast) = align(backtest_frame["actual"], forecast=backtest_frame["forecast"])
    errors = backtest_frame[["target", "step"]].assign(error=np.abs(actual - forecast)[:, 0])
    targets = errors.groupby("target", sort=False, observed=True, dropna=False)

    ax = get_axes(ax)
    for target, rows in targets:
        curve = rows.groupby("step")["error"].mean()
        names = [name for name in (label, target if len(targets) > 1 else None) if name is not None]
        marker = "o" if len(curve) <= 24 else ""
        ax.plot(curve, marker=marker, markersize=4, label=": ".join(map(str, names)))
    ax.update_datalim([(errors["step"].min(), 0)])
    ax.lines[-1].sticky_edges.y.append(0)
    ax.autoscale_view()
    time_axis(ax, pd.Index(errors["step"]))
    label_axes(ax, "steps ahead", "mean absolute error")
    add_legend(ax)
    return ax
