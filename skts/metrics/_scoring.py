"""Apply any metric to the observed targets alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer, make_scorer

from .._saving import Saved
from ._align import align, align_weights
from ._forecast import smape

Metric = Callable[..., float]


def skip_missing(
    metric: Metric, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Apply a metric to each output on its observed rows, and average over the outputs.

    An output is left out if it has no observed row of positive weight, or if the metric is NaN
    for it, as R² is for a single row.

    Parameters
    ----------
    metric : callable
        ``metric(y_true, y_pred)`` for one output. It gets `sample_weight` only if that is given.
    y_true : array, Series or DataFrame of shape (rows, ...)
        Actual values. NaN is skipped.
    y_pred : array, Series or DataFrame of shape (rows, ...)
        A prediction for every observed value. Two pandas objects are paired by label.
    sample_weight : array of shape (rows,), optional
        Weight of each row.

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.metrics import mean_absolute_error
    >>> from skts.metrics import skip_missing
    >>> skip_missing(mean_absolute_error, [1, float("nan"), 3], [2, 2, 5])
    1.5
    """
    index, (actual, predicted) = align(y_true, y_pred=y_pred)
    weights = align_weights(sample_weight, index, len(actual))
    counted = ~np.isnan(actual) & (weights > 0)[:, None]
    if not counted.any():
        raise ValueError("sample_weight must be positive for an observed value; got only zeros.")

    def score(output: int) -> float:
        rows = counted[:, output]
        target = actual[rows, output]
        if index is not None:
            target = pd.Series(target, index=index[rows])  # some metrics read the series from it
        weighting = {} if sample_weight is None else {"sample_weight": weights[rows]}
        return metric(target, predicted[rows, output], **weighting)

    outputs = np.flatnonzero(counted.any(axis=0)).tolist()
    return float(pd.Series([score(output) for output in outputs]).mean())


def nan_scorer(
    name_or_metric: str | Metric, *, greater_is_better: bool | None = None, **kwargs: Any
) -> Callable[..., float]:
    """Make a scorer that skips NaN targets, for ``scoring=`` in scikit-learn.

    ``neg_mae_scorer``, ``neg_rmse_scorer`` and ``neg_smape_scorer`` are ready-made ones.

    Parameters
    ----------
    name_or_metric : str or callable
        The name of a scikit-learn regression scorer, or a function ``metric(y_true, y_pred)``.
        It is applied as by :func:`skip_missing`.
    greater_is_better : bool, optional
        Required with a function: False for an error, which is then negated.
    **kwargs
        Passed on to the function.

    Returns
    -------
    callable
        A scikit-learn scorer. It can be pickled, and takes ``sample_weight``.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skts.metrics import nan_scorer
    >>> model = DummyRegressor().fit([[0], [0]], [1, 3])
    >>> nan_scorer("neg_mean_squared_error")(model, [[0], [0]], [5, float("nan")])
    -9.0
    """
    if isinstance(name_or_metric, str):
        if greater_is_better is not None or kwargs:
            raise ValueError(
                "greater_is_better and keyword arguments go with a metric function; "
                f"got them with the scorer name {name_or_metric!r}."
            )
        metric = _ScorerAsMetric(get_scorer(name_or_metric))
        return make_scorer(_SkippingMetric(metric, name_or_metric))
    if not callable(name_or_metric):
        raise TypeError(
            f"name_or_metric must be a scorer name or a function; got {name_or_metric!r}."
        )
    if greater_is_better is None:
        raise ValueError(
            "greater_is_better must be given with a metric function: False for an error, "
            "True for a score; got None."
        )
    name = getattr(name_or_metric, "__name__", repr(name_or_metric))
    skipping = _SkippingMetric(partial(name_or_metric, **kwargs), name)
    return make_scorer(skipping, greater_is_better=greater_is_better)


class _SkippingMetric(Saved, saved_as="skipping metric"):
    """:func:`skip_missing` with its metric bound, under a name that a scorer can show."""

    def __init__(self, metric: Metric, name: str) -> None:
        self.metric = metric
        self.__name__ = f"skip_missing({name})"

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        return skip_missing(self.metric, y_true, y_pred, sample_weight)


class _Echo(RegressorMixin, BaseEstimator):
    """Predicts its input, so that a stock scorer can judge predictions already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


@dataclass
class _ScorerAsMetric(Saved, saved_as="scorer as metric"):
    """A stock scorer, as a function of targets and predictions."""

    scorer: Metric

    def __call__(self, y_true: Any, y_pred: np.ndarray, **weighting: Any) -> float:
        return self.scorer(_Echo(), y_pred, y_true, **weighting)


neg_mae_scorer = nan_scorer("neg_mean_absolute_error")
neg_rmse_scorer = nan_scorer("neg_root_mean_squared_error")
neg_smape_scorer = nan_scorer(smape, greater_is_better=False)
