"""Errors in units of each series' own changes, so that series of any size can be averaged."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._fitting import check_count
from ._align import PANDAS
from ._backtests import is_backtest
from ._history import naive_errors
from ._pairs import Pairs
from ._quantiles import pair_quantiles


def mase(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    y_train: ArrayLike | None = None,
    *,
    season: int = 1,
) -> float:
    """Mean absolute scaled error, as in the M4 competition.

    Each series' mean absolute error is divided by the mean absolute change over `season` steps
    in its own history, and the ratios are averaged. A series whose history is too short for such
    a change, or shows none, is left out with a warning.

    Parameters
    ----------
    y_true, y_pred : array, Series or DataFrame
        Actual values and forecasts, or a backtest alone, as for :func:`smape`.
    y_train : array, Series or DataFrame
        History of the same series. A change that involves NaN or an absent step is skipped.
        With a backtest, give its whole panel: each forecast is scaled by the rows up to its origin.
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
    return _point_error("MASE", y_true, y_pred, y_train, season, power=1)


def rmsse(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    y_train: ArrayLike | None = None,
    *,
    season: int = 1,
) -> float:
    """Root mean squared scaled error, which rewards a forecast of the mean.

    Use it for sparse sales, whose median is zero, and for forecasts that must add up.

    Parameters
    ----------
    y_true, y_pred, y_train, season
        As for :func:`mase`.

    Returns
    -------
    float

    Notes
    -----
    A series scores ``sqrt(mean((y_true - y_pred)**2) / mean(change**2))``, where the changes are
    those over `season` steps in its history, and the scores are averaged. This is the measure of
    the M5 competition, without its weights, and with any zeros before a first sale counted.

    Examples
    --------
    >>> from skts.metrics import rmsse
    >>> rmsse([8, 10], [7, 3], y_train=[0, 2, 4, 6])
    2.5
    """
    return _point_error("RMSSE", y_true, y_pred, y_train, season, power=2)


def scaled_pinball(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    y_train: ArrayLike | None = None,
    *,
    quantiles: Any = None,
    season: int = 1,
) -> float:
    """Pinball loss of quantile forecasts, scaled as in :func:`mase` and averaged over the levels.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values, or a backtest with quantiles or bounds.
    y_pred : DataFrame or array
        A forecast with columns such as ``sales_q0.1`` or ``sales_lo_80``, or an array with the
        levels along its last axis, as from ``predict_quantiles``.
    y_train, season
        As for :func:`mase`.
    quantiles : float or tuple of float, optional
        The levels of an array. Of named columns, the levels to score; by default, all.

    Returns
    -------
    float

    Notes
    -----
    At the level ``q``, the loss of an error ``e = y_true - y_pred`` is ``max(q * e, (q - 1) * e)``.
    The true quantile has the least expected loss. The median alone scores half of its MASE.

    Examples
    --------
    >>> from skts.metrics import scaled_pinball
    >>> scaled_pinball([10], [[6, 18]], y_train=[0, 2, 4, 6], quantiles=(0.25, 0.75))
    0.75
    """
    y_pred, y_train = _sorted_out(y_true, y_pred, y_train, season)
    pairs, levels, like = pair_quantiles(y_true, y_pred, quantiles)
    loss = np.zeros(pairs.actual.shape)
    for level, predicted in zip(levels, pairs.predicted, strict=True):
        error = pairs.actual - predicted
        loss += np.maximum(level * error, (level - 1) * error)
    scales = naive_errors(pairs, y_train, like, season, power=1)
    ratios = _ratios("The scaled pinball loss", pairs, loss / len(levels), scales, season, depth=3)
    return float(np.nanmean(ratios))


def _point_error(
    name: str, y_true: Any, y_pred: Any, y_train: Any, season: int, power: int
) -> float:
    y_pred, y_train = _sorted_out(y_true, y_pred, y_train, season)
    pairs = Pairs.of(y_true, y_pred)
    like = y_true if isinstance(y_true, PANDAS) else y_pred
    scales = naive_errors(pairs, y_train, like, season, power)
    errors = np.abs(pairs.actual - pairs.predicted[0]) ** power
    return float(np.nanmean(_ratios(name, pairs, errors, scales, season, depth=4) ** (1 / power)))


def _sorted_out(y_true: Any, y_pred: Any, y_train: Any, season: int) -> tuple[Any, Any]:
    """`y_pred` and `y_train`. A backtest holds the first, so its panel may come in that place."""
    check_count("season", season)
    if y_train is None and is_backtest(y_true):
        y_pred, y_train = None, y_pred
    if y_train is None:
        raise ValueError("y_train must be given: the history, or the panel of a backtest.")
    return y_pred, y_train


def _ratios(
    name: str, pairs: Pairs, errors: np.ndarray, scales: np.ndarray, season: int, depth: int
) -> np.ndarray:
    """The mean scaled error of each series. The user's call is `depth` frames up the stack."""
    ratios = errors / np.where(scales > 0, scales, np.nan)
    undefined = np.isnan(ratios) & ~np.isnan(errors)
    if undefined.any():
        cause = f"y_train is too short or never changes over season={season} steps"
        if np.isnan(ratios).all():
            raise ValueError(f"{name} is undefined: {cause}.")
        codes, labels = pairs.series
        codes = np.unique(codes[undefined.any(axis=1)])
        names = (pd.Index([0]) if labels is None else labels).take(codes).tolist()
        what = "" if pairs.backtest is None else "origins of "
        message = f"{name} leaves out {what}{len(names)} series, such as {names[:5]}: {cause}."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=depth)
    return pairs.series_means(ratios)
