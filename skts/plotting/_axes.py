"""What the plots share: the late import of matplotlib, the style, labels and the time axis."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, INK, GREY = "#1f6fb4", "#e8830c", "#30363d", "#c9ced4"
# Names come from the user's data: "$a$" is neither mathtext nor TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_axes(ax: Axes | None, size: tuple[float, float] = (7, 4)) -> Axes:
    """Return the caller's Axes as they are, or styled ones on a new figure."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skts.plotting needs matplotlib. Install skts with its 'plot' extra, skts[plot], "
            "or run: pip install matplotlib"
        ) from error
    _, axes = plt.subplots(figsize=size, layout="constrained")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY)
    axes.grid(color=GREY, alpha=0.4, linewidth=0.7)
    axes.set_axisbelow(True)
    return axes


def label_axes(ax: Axes, x: object, y: object) -> None:
    """Label both axes with literal text."""
    ax.set_xlabel("" if x is None else str(x), **LITERAL)
    ax.set_ylabel("" if y is None else str(y), **LITERAL)


def add_legend(ax: Axes, handles: list[Any] | None = None, **options: Any) -> None:
    """List the labelled artists with literal text, also those whose label starts with ``_``."""
    if handles is None:
        artists = [*ax.lines, *ax.collections, *ax.patches]
        handles = [a for a in artists if not re.fullmatch(r"_child\d+|_nolegend_|", _label(a))]
    if handles:
        legend = ax.legend(handles, ["-"] * len(handles), frameon=False, **options)
        for text, handle in zip(legend.get_texts(), handles, strict=True):
            text.set(text=_label(handle), **LITERAL)


def time_axis(ax: Axes, times: pd.Index) -> None:
    """Give the x axis ticks that suit `times`: dates in their own zone, or whole steps."""
    from matplotlib import dates, ticker

    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        zone = getattr(times, "tz", None) or "UTC"
        locator = dates.AutoDateLocator(tz=zone, minticks=4, maxticks=10)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
    elif pd.api.types.is_integer_dtype(times):
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def positions(times: pd.Index) -> np.ndarray:
    """Return times as matplotlib takes them: numbers, or datetimes in UTC."""
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex) and times.tz is not None:
        times = times.tz_convert(None)
    if times.dtype.kind not in "iufM":
        raise TypeError(
            f"Times must be datetimes, periods or numbers; got {times.dtype}. "
            "skts.to_panel converts text dates."
        )
    return times.to_numpy()


def _label(artist: Any) -> str:
    return artist.get_label() or ""
