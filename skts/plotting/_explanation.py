"""The parts of one series' forecast."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data._columns import find_columns
from ._axes import BLUE, INK, ORANGE, add_legend, get_axes, label_axes, positions, time_axis
from ._series import as_frame, draw, entitle, first_series, rows_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# After the first two, these are from Okabe and Ito's palette, which the colour-blind tell apart.
_COLOURS = ORANGE, BLUE, "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"


def plot_explanation(
    explanation: pd.DataFrame,
    *,
    series: Hashable = None,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a forecast as its base, with a bar above or below it for each other part.

    Parameters
    ----------
    explanation : DataFrame
        As :meth:`skts.Forecaster.explain` returns it. A part that is zero throughout is left out.
    series, target : label, optional
        What to show. By default, the first of each.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    parts = as_frame(explanation, "explanation")
    if parts.columns.nlevels > 1:
        targets = parts.columns.unique(0)
        target = targets[0] if target is None else find_columns([target], targets, "target")[0]
        parts = parts[target]
    if "base" not in parts.columns:
        raise ValueError('explanation has no column "base". Pass the result of explain().')
    series = first_series(parts) if series is None else series
    parts = rows_of(parts, series, "explanation")
    times, effects = positions(parts.index), parts.drop(columns="base")
    width = 0.8 * np.diff(times).min() if len(times) > 1 else 0.8

    ax = get_axes(ax, (9, 4))
    draw(ax, parts.sum(axis=1, skipna=False), label="forecast", color=INK, linewidth=1.6)
    draw(ax, parts["base"], label="base", color=INK, linewidth=1, linestyle="--")
    top, bottom, bars = parts["base"].to_numpy(), parts["base"].to_numpy(), []
    for place, (name, effect) in enumerate(effects.items()):
        if effect.any():
            start, colour = np.where(effect < 0, bottom, top), _COLOURS[place % len(_COLOURS)]
            bars.append(ax.bar(times, effect.to_numpy(), width, start, color=colour, alpha=0.8))
            bars[-1].set_label(str(name))
            top, bottom = top + effect.clip(lower=0), bottom + effect.clip(upper=0)
    ax.use_sticky_edges = False  # Or the axis would start where the lowest bar does.
    time_axis(ax, parts.index)
    label_axes(ax, parts.index.name, target)
    entitle(ax, series)
    add_legend(ax, [*ax.lines[-2:], *bars], loc="upper left", bbox_to_anchor=(1, 1))
    return ax
