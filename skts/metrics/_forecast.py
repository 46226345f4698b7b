"""Errors that are taken for each series, then averaged."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._fitting import check_count
from ..data._calendar import settle
from ..data._padding import pad
from ..data._rows import find_series, has_time_index, rows_of, series_of
from ..data._table import read_table
from ._align import PANDAS, align, align_weights, as_floats, match_columns, refuse
from ._scale import mean_change


def smape(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Symmetric mean absolute percentage error, as in the M4 competition.

    This is the mean of ``200 * |y_true - y_pred| / (|y_true| + |y_pred|)``, with 0/0 taken as 0.
    Each column of each series is scored alone, and the scores are averaged.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values, with time along the rows. A pandas object indexed by ``(series, time)``
        holds many series. NaN is skipped.
    y_pred : array, Series or DataFrame
        A forecast for every observed value. Two pandas objects are paired by their row and column
        labels, and anything else by position.
    sample_weight : array of shape (rows,), optional
        Weight of each row within its series. A series counts by the mean weight of its rows.

    Returns
    -------
    float
        A percentage, from 0 to 200.

    Examples
    --------
    >>> from skts.metrics import smape
    >>> smape([100, 0], [300, 0])
    50.0
    """
    index, (actual, forecast) = align(y_true, y_pred=y_pred)
    refuse(np.isinf(forecast), index, "y_pred must not be infinite")
    size = np.abs(actual) + np.abs(forecast)
    errors = 200 * np.abs(actual - forecast) / np.where(size == 0, 1, size)

    weights = align_weights(sample_weight, index, len(actual))[:, None]
    weights = np.where(np.isnan(actual) | (weights == 0), np.nan, weights)
    total_weight = np.nansum(_series_means(weights, index))
    if not total_weight:
        raise ValueError("sample_weight must be positive for an observed value; got only zeros.")
    return float(np.nansum(_series_means(errors * weights, index)) / total_weight)


def mase(y_true: ArrayLike, y_pred: ArrayLike, y_train: ArrayLike, *, season: int = 1) -> float:
    """Mean absolute scaled error, as in the M4 competition.

    Each series' mean absolute error is divided by the mean absolute change over `season` steps
    in its own history, and the ratios are averaged. A series whose history is too short for such
    a change, or shows none, is left out with a warning.

    Parameters
    ----------
    y_true, y_pred : array, Series or DataFrame
        Actual values and forecasts, as for :func:`smape`.
    y_train : array, Series or DataFrame
        History of the same series. A change that involves NaN or an absent step is skipped.
    season : int, default=1
        Steps between the two values of a change.

    Returns
    -------
    float
        Below 1 where the forecasts beat the seasonal naive error in the history.

    Examples
    --------
    >>> from skts.metrics import mase
    >>> mase([8, 10], [7, 9], y_train=[0, 2, 4, 6])
    0.5
    """
    check_count("season", season)
    index, (actual, forecast) = align(y_true, y_pred=y_pred)
    refuse(np.isinf(forecast), index, "y_pred must not be infinite")
    errors = _series_means(np.abs(actual - forecast), index).dropna(how="all")
    labelled = y_true if isinstance(y_true, PANDAS) else y_pred
    scales = _naive_errors(match_columns(y_train, labelled, "y_train"), season)

    if scales.shape[1] != errors.shape[1]:
        raise ValueError(
            f"y_train must have y_true's {errors.shape[1]} column(s); got {scales.shape[1]}."
        )
    if isinstance(index, pd.MultiIndex) and _is_panel(y_train):
        found = find_series(scales.index, errors.index)
        absent = errors.index[found < 0].tolist()
        if absent:
            raise ValueError(f"y_train must hold every series of y_true; it lacks {absent[:5]}.")
        scales = scales.iloc[found]
    elif len(errors) > 1 or len(scales) > 1:
        raise ValueError(
            "For several series, both y_true and y_train must be indexed by (series, time); "
            f"got {len(errors)} series in y_true and {len(scales)} in y_train."
        )

    ratios = errors / scales.where(scales > 0).to_numpy()
    undefined = errors.index[(ratios.isna() & errors.notna()).any(axis=1)].tolist()
    if undefined:
        cause = f"y_train is too short or never changes over season={season} steps"
        if ratios.isna().all(axis=None):
            raise ValueError(f"MASE is undefined: {cause}.")
        message = f"MASE leaves out {len(undefined)} series, such as {undefined[:5]}: {cause}."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
    return float(np.nanmean(ratios))


def coverage(y_true: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """Share of actual values that lie within their bounds, ends included.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values, as for :func:`smape`. Each series is scored alone, and NaN is skipped.
    lower, upper : array, Series or DataFrame
        Bounds for every observed value. A column such as ``sales_lo_80`` is paired with ``sales``.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from skts.metrics import coverage
    >>> coverage([1, 2, 3, 9], lower=[0, 0, 0, 0], upper=[3, 3, 3, 3])
    0.75
    """
    index, (actual, low, high) = align(y_true, lower=lower, upper=upper)
    refuse(low > high, index, "lower must not exceed upper")
    inside = np.where(np.isnan(actual), np.nan, (low <= actual) & (actual <= high))
    return float(np.nanmean(_series_means(inside, index)))


def _is_panel(data: Any) -> bool:
    return isinstance(data, PANDAS) and isinstance(data.index, pd.MultiIndex)


def _by_series(values: np.ndarray, index: pd.Index | None) -> Any:
    """Group the rows by their series. Without a ``(series, time)`` index there is one."""
    series = np.zeros(len(values), np.int8) if index is None else series_of(index)[0]
    return pd.DataFrame(values, copy=False).groupby(series)


def _series_means(values: np.ndarray, index: pd.Index | None) -> pd.DataFrame:
    """Return the mean of each column in each series, skipping NaN."""
    means = _by_series(values, index).mean()
    labels = None if index is None else series_of(index)[1]
    if labels is None:
        return means
    means = means.loc[0:]  # The code -1 is for rows without a series.
    return means.set_axis(labels.take(means.index))


def _naive_errors(y_train: Any, season: int) -> pd.DataFrame:
    """Return each series' mean absolute change over `season` steps."""
    history = as_floats(y_train, "y_train")
    history = history.reshape(len(history), -1)
    refuse(np.isinf(history), None, "y_train must not be infinite")
    if not has_time_index(y_train):
        return pd.DataFrame(mean_change(history, np.array([len(history)]), season))
    # Sort it, and keep a lag from jumping over absent steps.
    frame = pd.DataFrame(history, y_train.index)
    frame = read_table(frame).frame.reindex(columns=frame.columns)
    rows = rows_of(y_train, index=frame.index)
    panel = pad(frame, rows, *settle(rows)) if rows.continues.any() else frame.iloc[rows.order]
    rows = rows if len(panel) == len(frame) else rows_of(panel)
    scales = mean_change(panel.to_numpy(), rows.lengths, season)
    return pd.DataFrame(scales, None if rows.labels is None else rows.names)
