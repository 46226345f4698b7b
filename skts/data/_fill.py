"""What an absent step means: unknown, or a value such as no sales."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import require
from ._calendar import Calendar
from ._columns import find_columns
from ._rows import Rows

# A table is a list of sales if this share of its steps is absent. Read as unknown, that many
# days without sales would put its forecasts about a fifth too high.
_LEAST_ABSENT_SHARE = 0.15
# The absent steps must be scattered: a few long outages are no such sign.
_LEAST_GAPS, _LEAST_GAPS_PER_ROW = 4, 0.05
# Nor are gaps of which this share come at one interval, as do weekends that are nearly all closed.
_MOST_REGULAR_SHARE = 0.6
# Days without sales pass for holidays, but no country's holidays are this share of its weekdays.
_MOST_HOLIDAY_SHARE = 0.12


def fill_values(fill: Any, panel: pd.DataFrame) -> dict | None:
    """`to_panel`'s `fill`, checked, as a value for each column that it applies to."""
    if fill is None:
        return None
    numeric = [name for name, dtype in panel.dtypes.items() if dtype.kind == "f"]
    if isinstance(fill, Mapping):
        values = dict(zip(find_columns(fill, panel.columns, "fill"), fill.values(), strict=True))
    else:
        values = dict.fromkeys(numeric, fill)
    numbers = [value for name, value in values.items() if name in numeric]
    ok = all(isinstance(value, Real) and not np.isinf(float(value)) for value in numbers)
    require(ok, "fill", "a finite number, np.nan, or a dict of those by column", fill)
    return {name: float(value) if name in numeric else value for name, value in values.items()}


def refuse_list_of_sales(
    panel: pd.DataFrame, rows: Rows, calendar: Calendar, ticks: np.ndarray
) -> None:
    """Refuse a table that seems to have rows only where something was sold."""
    steps = calendar.steps(ticks)
    if calendar.known_days:
        with_holidays = steps + calendar.skipped_steps(ticks)
        if np.ptp(steps) < (1 - _MOST_HOLIDAY_SHARE) * np.ptp(with_holidays):
            steps = with_holidays
    total = (steps[rows.lasts] - steps[rows.starts] + 1).sum()
    if total - len(rows) < _LEAST_ABSENT_SHARE * total:
        return
    before_gap = np.flatnonzero(rows.continues & (np.diff(steps) > 1))
    if len(before_gap) < max(_LEAST_GAPS, _LEAST_GAPS_PER_ROW * len(rows)):
        return
    intervals = np.diff(steps[before_gap])[np.diff(rows.series[before_gap]) == 0]
    commonest = np.unique(intervals, return_counts=True)[1].max(initial=0)
    if commonest >= max(_MOST_REGULAR_SHARE * len(intervals), _LEAST_GAPS) or _has_zeros(panel):
        return
    raise ValueError(
        f"At the frequency {calendar.name}, {1 - len(rows) / total:.0%} of the steps have no row, "
        f"such as the one after {rows.describe(before_gap[0])}, and the rows record no zero "
        "amount. If this is a list of sales, in which no row means that nothing was sold, pass "
        "fill=0. If the absent values are unknown, pass fill=np.nan."
    )


def _has_zeros(panel: pd.DataFrame) -> bool:
    """Whether the table records amounts of zero. The zeros of a yes-or-no column are none.

    Where there are counts, they decide, since a discount may be zero in a list of sales too.
    """
    columns = [
        column.dropna().to_numpy() for _, column in panel.items() if column.dtype.kind == "f"
    ]
    amounts = [x for x in columns if not ((x == 0) | (x == 1)).all()] or columns
    counts = [x for x in amounts if (x % 1 == 0).all() and np.ptp(x) > 0]
    if counts and len(counts) < len(amounts):
        amounts = counts
    return not amounts or any((x == 0).any() for x in amounts)
