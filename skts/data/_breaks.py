"""Refusing rows from which no honest window can be cut."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ._calendar import Calendar
from ._rows import Rows

MAX_BREAK_SHARE = 0.1
"""A shuffled split that holds out a fifth of the rows leaves a break after about a fifth."""


def require_unbroken(
    rows: Rows, calendar: Calendar, ticks: np.ndarray, steps: np.ndarray, values: Any
) -> None:
    """Refuse rows at a coarser frequency than the calendar's, and rows sampled at random."""
    apart = in_pattern = np.diff(steps)
    if calendar.known_days:
        in_pattern = apart + np.diff(calendar.skipped_steps(ticks))
    gaps = in_pattern[rows.continues]
    if len(gaps) > 1 and gaps.min() > 1 and (np.gcd.reduce(gaps) > 1 or gaps.min() > 3):
        raise ValueError(
            f"The frequency in fit was {calendar.name}, but these rows are at least {gaps.min()} "
            "such steps apart. Give data at the fitted frequency."
        )
    # With no calendar and no other series to compare, rows lost at random look like holidays.
    trusted = rows.labels is not None or rows.carried
    after = np.flatnonzero(rows.continues & ((apart if trusted else in_pattern) > 1)) + 1
    breaks = len(after)
    if breaks > 2:
        # make_xy drops the rows before a missing value, which is no sign of sampling.
        missing = np.asarray(pd.isna(values))[rows.order]
        breaks -= int((missing[after] > missing[after - 1]).any(axis=1).sum())
    if breaks > max(MAX_BREAK_SHARE * len(rows), 2):
        raise ValueError(
            f"At the frequency {calendar.name}, the index has {breaks:,} breaks in {len(rows):,} "
            "rows. Rows sampled at random, as by a shuffled train_test_split or KFold, leak "
            "the future and leave holes in every window. Split with SeriesKFold, "
            "SeriesShuffleSplit, SeriesTimeSplit or RollingOriginSplit. If the gaps are real, "
            "keep them as rows: use to_panel (see its `fill`), and make_xy(dropna=False)."
        )
