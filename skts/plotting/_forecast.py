"""One series' forecast, with its bounds, history and outcome."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from ..data._columns import find_columns, matches
from ..data._rows import series_name
from ..metrics._backtests import is_backtest, quantile_columns
from ._axes import (
    BLUE,
    INK,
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

Panel: TypeAlias = pd.DataFrame | pd.Series


def plot_forecast(
    forecast: Panel,
    history: Panel | None = None,
    *,
    actual: Panel | None = None,
    series: Hashable = None,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the forecast of one target of one series.

    Parameters
    ----------
    forecast : DataFrame or Series
        Indexed by ``(series, time)`` or by time, as :meth:`skts.Forecaster.forecast` returns it.
        Columns such as ``<target>_lo_80`` and ``<target>_hi_80`` are drawn as bands, and so are
        pairs of quantiles such as ``<target>_q0.1`` and ``<target>_q0.9``. The result of
        :func:`skts.backtest` may be given instead: each origin's forecast is then drawn.
    history : DataFrame or Series, optional
        The panel before the forecast. All of the series' rows are drawn, up to a backtest's first
        origin.
    actual : DataFrame or Series, optional
        What then happened.
    series : label, optional
        The series to show; a tuple if there are several id columns. By default, the first
        in `forecast`.
    target : label, optional
        The column to show. By default, the first in `forecast`.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from skts.plotting import plot_forecast
    >>> history = pd.DataFrame({"sales": [3, 4, 5]})
    >>> forecast = pd.DataFrame(
    ...     {"sales": [6, 7], "sales_lo_80": [5, 5], "sales_hi_80": [7, 9]}, index=[3, 4]
    ... )
    >>> plot_forecast(forecast, history).get_ylabel()
    'sales'
    """
    forecast, origins = _as_frame(forecast, "forecast"), None
    if is_backtest(forecast):
        series, target, rows = _choose_rows(forecast, series, target)
        # The only series of a plain index is 0, which is no name to show.
        series = None if forecast["series"].isin([0]).all() else series
        forecast, origins = _as_forecast(rows, target), rows["origin"]
        if actual is None:
            actual = rows["actual"][~rows.index.duplicated()].rename(target)
    if series is None and forecast.index.nlevels > 1:
        series = forecast.index[:1].droplevel(-1)[0]
    if target is None:
        target = next(iter(forecast.columns))
    elif target not in forecast.columns and len(found := matches(target, forecast.columns)) == 1:
        target = found[0]
    if origins is None:
        forecast = _rows_of(forecast, series, "forecast")
    _column_of(forecast, target, "forecast")
    # Forecasts of one step each make a line together, and longer ones a line each.
    parts = [forecast]
    if origins is not None and (origins.duplicated().any() or forecast.index.has_duplicates):
        parts = [part for _, part in forecast.groupby(pd.factorize(origins)[0])]
    known = {
        name: _column_of(_rows_of(_as_frame(data, name), series, name), target, name)
        for name, data in {"history": history, "actual": actual}.items()
        if data is not None
    }

    if origins is not None and "history" in known:
        known["history"] = known["history"].loc[: origins.min()]

    ax = get_axes(ax, (9, 4))
    for name, values in known.items():
        _draw(ax, values, label=name, color=INK if name == "history" else ORANGE, linewidth=1.2)
    for part in parts:
        labelled = part is parts[0]
        predicted, label = _column_of(part, target, "forecast"), "forecast" if labelled else None
        _draw(ax, predicted, label=label, color=BLUE, linewidth=2 if len(parts) == 1 else 1.2)
        _draw_bands(ax, part, target, labelled)
    time_axis(ax, forecast.index)
    label_axes(ax, forecast.index.name, target)
    if series is not None:
        ax.set_title(series_name(series), **LITERAL)
    add_legend(ax)
    return ax


def _choose_rows(
    backtest: pd.DataFrame, series: Hashable, target: Hashable
) -> tuple[Hashable, Hashable, pd.DataFrame]:
    """A series and a target of a backtest, by default its first, and their rows by time."""
    names = backtest["series"].unique().tolist()
    series = names[0] if series is None else tuple(series) if isinstance(series, list) else series
    if series not in names:
        raise ValueError(
            f"series must be one of the {len(names)} in the backtest, such as {names[:5]}; "
            f"got {series!r}."
        )
    rows = backtest[backtest["series"].isin([series])]
    targets = rows["target"].unique().tolist()
    target = targets[0] if target is None else find_columns([target], targets, "target")[0]
    return series, target, rows[rows["target"].isin([target])].set_index("time").sort_index()


def _as_forecast(rows: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    """Rows of a backtest, under the names that `Forecaster.forecast` gives its columns."""
    bounds = {name: f"{target}_{name}" for name in rows.columns if quantile_columns([name])}
    return rows[["forecast", *bounds]].rename(columns={"forecast": target} | bounds)


def _as_frame(data: Panel, name: str) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame | pd.Series):
        raise TypeError(
            f"{name} must be a DataFrame or Series indexed by (series, time) or by time; "
            f"got {type(data).__name__}."
        )
    if data.empty:
        raise ValueError(f"{name} must have rows and columns; got shape {data.shape}.")
    return data.to_frame(data.name) if isinstance(data, pd.Series) else data


def _rows_of(frame: pd.DataFrame, series: Hashable, name: str) -> pd.DataFrame:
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


def _column_of(frame: pd.DataFrame, target: Hashable, name: str) -> pd.Series:
    columns = list(frame.columns)
    if len(columns) == 1 and None in (target, columns[0]):  # a Series without a name
        return frame.iloc[:, 0].astype(float)
    if target not in columns:
        raise ValueError(f"target must be one of {name}'s columns, {columns}; got {target!r}.")
    return frame[target].astype(float)


def _draw(ax: Axes, values: pd.Series, **style: Any) -> None:
    """Draw a line, with a dot for each value that has no neighbour to be joined to."""
    alone = values.notna() & values.shift(1).isna() & values.shift(-1).isna()
    if alone.any():
        style |= {"marker": "o", "markersize": 2.5 * style["linewidth"], "markevery": list(alone)}
    ax.plot(positions(values.index), values.to_numpy(), **style)


def _find_bands(columns: pd.Index, target: Hashable) -> dict[float, tuple[str, str]]:
    """The two columns of each band, by the percentage that it covers.

    Quantiles are paired from the outside in, so a middle one is left over.
    """

    def numbered(prefix: str) -> list[tuple[float, str]]:
        pattern = re.compile(re.escape(f"{target}_{prefix}") + r"(\d+(?:\.\d+)?)")
        found = (pattern.fullmatch(str(column)) for column in columns)
        return sorted((float(match[1]), match[1]) for match in found if match)

    quantiles = [(share, f"{target}_q{text}") for share, text in numbered("q") if share < 1]
    outer_first = zip(quantiles[: len(quantiles) // 2], reversed(quantiles), strict=False)
    bands = {round(100 * (q - p), 6): (low, high) for (p, low), (q, high) in outer_first}
    return bands | {
        p: (f"{target}_lo_{text}", f"{target}_hi_{text}") for p, text in numbered("lo_")
    }


def _draw_bands(ax: Axes, forecast: pd.DataFrame, target: Hashable, labelled: bool) -> None:
    times = positions(forecast.index)
    for rank, (level, columns) in enumerate(sorted(_find_bands(forecast.columns, target).items())):
        low, high = (_column_of(forecast, column, "forecast") for column in columns)
        style: dict[str, Any] = {"color": BLUE, "alpha": 0.24 / (rank + 1)}
        style["label"] = f"{level:g}%" if labelled else None
        if len(times) == 1:
            ax.vlines(times, low, high, linewidth=8, **style)
        else:
            ax.fill_between(times, low, high, linewidth=0, **style)
