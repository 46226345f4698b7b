"""Percentage errors and coverage, which need no history."""

import numpy as np
from numpy.typing import ArrayLike

from .._fitting import require
from ._align import refuse
from ._backtests import central_bands, is_backtest
from ._pairs import Pairs


def smape(
    y_true: ArrayLike, y_pred: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
) -> float:
    """Symmetric mean absolute percentage error, as in the M4 competition.

    This is the mean of ``200 * |y_true - y_pred| / (|y_true| + |y_pred|)``, with 0/0 taken as 0.
    Each column of each series is scored alone, and the scores are averaged.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values, with time along the rows. A pandas object indexed by ``(series, time)``
        holds many series. NaN is skipped. The result of :func:`skts.backtest` may be given
        instead, without `y_pred`.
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
    pairs = Pairs.of(y_true, y_pred)
    actual, forecast, weights = pairs.actual, pairs.predicted[0], pairs.weights(sample_weight)
    size = np.abs(actual) + np.abs(forecast)
    errors = 200 * np.abs(actual - forecast) / np.where(size == 0, 1, size)
    total_weight = np.nansum(pairs.series_means(weights))
    return float(np.nansum(pairs.series_means(errors * weights)) / total_weight)


def wape(
    y_true: ArrayLike, y_pred: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
) -> float:
    """Weighted absolute percentage error: ``sum(|y_pred - y_true|) / sum(|y_true|)``.

    The sums run over all series, so a series counts by its size, and zeros do no harm. Each
    target is scored alone, and the scores are averaged.

    Parameters
    ----------
    y_true, y_pred : array, Series or DataFrame
        Actual values and forecasts, or a backtest alone, as for :func:`smape`.
    sample_weight : array of shape (rows,), optional
        Weight of each row in both sums, such as a price.

    Returns
    -------
    float
        A share: 0.1 means that the errors come to 10% of the actual values.

    Examples
    --------
    >>> from skts.metrics import wape
    >>> wape([0, 10, 30], [2, 10, 22])
    0.25
    """
    pairs = Pairs.of(y_true, y_pred)
    return _share("WAPE", pairs, np.abs(pairs.predicted[0] - pairs.actual), sample_weight)


def bias(
    y_true: ArrayLike, y_pred: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
) -> float:
    """How far the forecasts run high in all: ``sum(y_pred - y_true) / sum(|y_true|)``.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for :func:`wape`.

    Returns
    -------
    float
        A share, of which 0 is best: -0.1 means that the forecasts run 10% low.

    Examples
    --------
    >>> from skts.metrics import bias
    >>> bias([0, 10, 30], [2, 10, 22])
    -0.15
    """
    pairs = Pairs.of(y_true, y_pred)
    return _share("The bias", pairs, pairs.predicted[0] - pairs.actual, sample_weight)


def _share(name: str, pairs: Pairs, errors: np.ndarray, sample_weight: ArrayLike | None) -> float:
    """The sum of the errors over that of the actual values, averaged over the targets."""
    weights = 1.0 if sample_weight is None else pairs.weights(sample_weight)
    sizes = pairs.target_sums(weights * np.abs(pairs.actual))
    if (sizes == 0).any():
        raise ValueError(f"{name} is undefined: every actual value of a target is zero.")
    return float(np.nanmean(pairs.target_sums(weights * errors) / sizes))


def coverage(
    y_true: ArrayLike,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    level: float | None = None,
) -> float:
    """Share of actual values that lie within their bounds, ends included.

    Parameters
    ----------
    y_true : array, Series or DataFrame
        Actual values, or a backtest alone, as for :func:`smape`. Each series is scored alone, and
        NaN is skipped.
    lower, upper : array, Series or DataFrame
        Bounds for every observed value. A column such as ``sales_lo_80`` is paired with ``sales``.
    level : float, optional
        Which bounds of a backtest to score, if it has several: 80 means ``lo_80`` and ``hi_80``,
        or ``q0.1`` and ``q0.9``.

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
    if lower is None and upper is None and is_backtest(y_true):
        bands = central_bands(getattr(y_true, "columns", ()))
        if not bands:
            raise ValueError("The backtest has no bounds. Give the Forecaster levels=.")
        level = next(iter(bands)) if level is None and len(bands) == 1 else level
        if level is None or level not in bands:
            raise ValueError(f"level must be one of the backtest's, {list(bands)}; got {level!r}.")
        pairs = Pairs.of_backtest(y_true, list(bands[level]), "lower")
    elif lower is None or upper is None:
        raise ValueError("lower and upper must both be given, unless y_true is a backtest.")
    else:
        require(level is None, "With lower and upper, level", "None", level)
        pairs = Pairs.aligned(y_true, lower=lower, upper=upper)
    actual, (low, high) = pairs.actual, pairs.predicted
    refuse(low > high, pairs.index, "lower must not exceed upper")
    inside = np.where(np.isnan(actual), np.nan, (low <= actual) & (actual <= high))
    return float(np.nanmean(pairs.series_means(inside)))
