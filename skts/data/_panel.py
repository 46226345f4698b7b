"""From a user's table to a panel: sorted, regular, and indexed by series and time."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pandas as pd
from pandas.tseries import offsets

from ._calendar import carry, settle
from ._fill import fill_values, refuse_list_of_sales
from ._padding import pad
from ._rows import CALENDAR, Rows
from ._table import read_table

# In a list with fewer gaps within its series, they may all be even by chance. The times of all
# series together then give the step.
_LEAST_OWN_GAPS = 8


def to_panel(
    data: Any,
    *,
    series: Any = None,
    time: Any = None,
    freq: Any = "infer",
    time_format: str | None = None,
    fill: Any = None,
) -> pd.DataFrame:
    """Put a table of one or many series on a regular grid.

    Parameters
    ----------
    data : pandas or polars DataFrame, polars LazyFrame, Series or array
        One row for each observation, in any order. It is not altered.
    series : column name or list of names, optional
        The id, or ids, that tell the series apart. Leave it out for one series.
    time : column name or list of names, optional
        Datetimes, periods, integer steps, or text that spells them. A list names the parts of a
        date, such as `["year", "month", "day"]`. By default, the index.
    freq : "infer", None, int or pandas offset
        The step of the grid. If it is stated, times within a quarter of a step of the grid are
        moved onto it. With None, rows are consecutive steps whatever their times.
    time_format : str, optional
        The `strptime` format of times given as text or as integers.
    fill : number or dict, optional
        The value of an absent step: in every numeric column or, for a dict, in those named.
        Every series then runs on to the panel's last time. `np.nan` says "unknown". Without
        `fill`, a table that looks like a list of sales is refused.

    Returns
    -------
    DataFrame
        Sorted, and indexed by the ids and then time. Each series runs from its own first time to
        its own last, and an absent step is a row of NaN. `attrs` carries the calendar.

    Examples
    --------
    >>> import pandas as pd, skts
    >>> table = pd.DataFrame({"day": ["2024-03-04", "2024-03-01", "2024-03-02"], "n": [7, 5, 6]})
    >>> skts.to_panel(table, time="day")["n"].tolist()
    [5.0, 6.0, nan, 7.0]
    """
    panel, own_freq = read_table(data, series, time, time_format, in_order=freq is None)
    rows = Rows.of(panel.index, getattr(data, "attrs", {}).get(CALENDAR))
    rows.freq = own_freq
    values = fill_values(fill, panel)
    undated = len(rows) == len(rows.starts) and freq == "infer" and rows.freq is None
    if freq is None or (undated and (values is None or len(rows.times) == 1)):
        return panel.iloc[rows.order]
    if values is None:
        calendar, ticks = settle(rows, freq)
        refuse_list_of_sales(panel, rows, calendar, ticks)
    elif len(rows) - len(rows.starts) >= _LEAST_OWN_GAPS:
        calendar, ticks = settle(rows, freq, holidays=False)
    else:
        calendar, _ = settle(Rows.of(rows.times, rows.carried), freq, holidays=False)
        ticks = calendar.ticks(rows)
    panel = pad(panel, rows, calendar, ticks, values)
    # An offset that was given goes into the index too, where it outlives `attrs`.
    if own_freq is not None or (calendar.snaps and not isinstance(calendar.freq, offsets.Tick)):
        panel = _with_frequency(panel, calendar.freq)
    return carry(panel, calendar)


def _with_frequency(panel: pd.DataFrame, freq: Any) -> pd.DataFrame:
    """The panel with `freq` on its times, if they are just the dates that pandas gives for it."""
    index = panel.index
    times = index if index.nlevels == 1 else index.levels[-1]
    if not isinstance(times, pd.DatetimeIndex):
        return panel
    with suppress(ValueError):
        times = pd.DatetimeIndex(times, freq=freq)
    return panel.set_axis(times if index.nlevels == 1 else index.set_levels(times, level=-1))
