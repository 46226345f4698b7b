"""Checking what a Forecaster is to learn from, and making the pipeline that it fits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._fitting import require
from ..data._columns import numbers_of
from ..data._holidays import holiday_dates
from ._default import default_pipeline, training_rows
from ._history import History
from ._pipeline import fill_parameter, set_verbose

if TYPE_CHECKING:
    from ._forecaster import Forecaster


def read_targets(history: History, targets: list, reach: int) -> np.ndarray:
    """The values of the targets, which must be enough to learn `reach` steps ahead from."""
    longest = history.rows.lengths.max()
    if longest <= reach:
        raise ValueError(
            f"Training {reach} steps ahead needs a longer series than that; the longest has "
            f'{longest} sample(s). Use a shorter horizon, or strategy="recursive".'
        )
    values = numbers_of(history.panel[targets])
    for name, empty in zip(targets, np.isnan(values).all(axis=0), strict=True):
        require(not empty, "Each target", "observed at least once", name)
    return values


def choose_estimator(
    forecaster: Forecaster, history: History, known: list, reach: int
) -> tuple[History, Any]:
    """The rows to train on, and an unfitted, seeded pipeline."""
    holidays, pretrained, targets = forecaster.holidays, forecaster.pretrained, forecaster.targets_
    if holidays is not None:
        dated = isinstance(history.rows.times, pd.DatetimeIndex | pd.PeriodIndex)
        require(dated, "With integer steps for time, holidays", "None", holidays)
        holiday_dates(holidays, *history.rows.times.year[[-1, -1]])  # Checks the code.
    if forecaster.estimator is None:
        horizon, season = int(forecaster.horizon), forecaster.season_
        history = training_rows(history, reach * len(targets), 4 * season + 4 * horizon)
        steps = horizon, reach, season
        estimator = default_pipeline(history, targets, known, *steps, holidays, pretrained)
    else:
        require(not pretrained, "With a pipeline of yours, pretrained", "False", pretrained)
        estimator = clone(forecaster.estimator)
        if holidays and not fill_parameter(estimator, "holidays", holidays):
            raise ValueError(
                f"holidays={holidays!r} needs a step that takes holidays, and the pipeline has "
                "none. Put skts.CalendarFeatures() before the Windower."
            )
    fill_parameter(estimator, "random_state", forecaster.random_state)
    if forecaster.verbose:
        set_verbose(estimator, 1)
    return history, estimator
