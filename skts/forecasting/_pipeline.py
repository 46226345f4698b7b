"""Fitting a user's pipeline on a whole panel, and asking it for one row of each series."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._fitting import require
from .._saving import Saved
from ..data._calendar import Calendar
from ..data._rows import panel_index
from ..data._windows import RUN
from ..encoding._reading import ReadsWindows
from ..preprocessing import CalendarFeatures, Windower
from ..preprocessing._base import Transformer


class ColumnwiseRegressor(Saved, RegressorMixin, BaseEstimator, saved_as="columnwise"):
    """A clone of `regressor` for each column of `y`, fitted on the rows where that is observed."""

    def __init__(self, regressor: Any):
        self.regressor = regressor

    def fit(self, X: Any, y: pd.DataFrame, sample_weight: Any = None) -> Self:
        """Fit the clones, which are then in `estimators_`."""
        self.estimators_ = [
            _fit_observed(clone(self.regressor), X, column, sample_weight)
            for _, column in y.items()
        ]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One column from each clone."""
        return np.column_stack([estimator.predict(X) for estimator in self.estimators_])


def complete_rows(y: Any) -> np.ndarray:
    """Whether each row has all its targets."""
    return ~np.isnan(y.to_numpy()).reshape(len(y), -1).any(axis=1)


def _fit(estimator: Any, X: Any, y: Any, weights: np.ndarray | None) -> Any:
    if weights is None:
        return estimator.fit(X, y)
    name = weight_parameter(estimator)
    require(name, "With sample_weight, the last step", "one that takes it", estimator)
    return estimator.fit(X, y, **{str(name): weights})


def _fit_observed(regressor: Any, X: Any, y: Any, weights: np.ndarray | None) -> Any:
    complete = complete_rows(y)
    if not complete.any():
        raise ValueError("No row has an observed target at every step; use a shorter horizon.")
    try:
        return _fit(
            regressor, X[complete], y[complete], None if weights is None else weights[complete]
        )
    except ValueError as error:
        if getattr(X, "ndim", 2) == 3:
            error.add_note("A regressor for tables needs Windower(flatten=True).")
        raise


def is_multi_output(estimator: Any) -> bool:
    """Whether a regressor, or the one that a search tunes, takes several columns of `y`."""
    inner = getattr(estimator, "estimator", None) if hasattr(estimator, "refit") else None
    return bool(get_tags(estimator if inner is None else inner).target_tags.multi_output)


def weight_parameter(estimator: Any) -> str | None:
    """The argument of `fit` that takes weights, in a regressor, a pipeline or a search."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        name = weight_parameter(last)
        return name and f"{step}__{name}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    inner = getattr(estimator, "estimator", None) if hasattr(estimator, "refit") else None
    return None if inner is None else weight_parameter(inner)


def chosen(estimator: Any) -> Any:
    """What a fitted search chose; any other estimator is itself."""
    return getattr(estimator, "best_estimator_", estimator)


def steps_of(estimator: Any) -> list:
    """The steps of a pipeline, with those of nested pipelines in line."""
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [step for _, part in estimator.steps for step in steps_of(part)]


def _parts(estimator: Any) -> list:
    """The parameters anywhere within `estimator`, among which are its nested steps."""
    return list(chosen(estimator).get_params().values()) if hasattr(estimator, "get_params") else []


def rows_looked_back(estimator: Any) -> int:
    """How many rows before a window skts's transformers within `estimator` may read."""
    return sum(part._looks_back for part in _parts(estimator) if isinstance(part, Transformer))


def find_windowers(estimator: Any) -> list[Windower]:
    """The Windowers anywhere within `estimator`. There must be one."""
    found = [part for part in _parts(estimator) if isinstance(part, Windower)]
    require(found, "estimator", "None or a pipeline with a Windower", estimator)
    return found


def fit_pipeline(estimator: Any, X: pd.DataFrame, y: Any, weights: np.ndarray | None) -> Any:
    """Fit on every row. Rows that lack targets are dropped only once they are windows."""
    final = steps_of(estimator)[-1]
    takes_nan = isinstance(final, ReadsWindows) and (y.ndim == 1 or is_multi_output(final))
    if takes_nan and (weights is None or not isinstance(estimator, Pipeline)):
        return _fit(estimator, X, y, weights)
    if isinstance(estimator, Pipeline):
        (name, last), head = estimator.steps[-1], estimator[:-1]
        X = head.fit_transform(X, y) if len(head) else X
        estimator.steps = [*head.steps, (name, fit_pipeline(last, X, y, weights))]
        return estimator
    if isinstance(estimator, ColumnwiseRegressor):  # From a clone of a pipeline fitted here.
        return estimator.fit(X, y, weights)
    if y.ndim == 2 and (
        not is_multi_output(estimator) or 2 * complete_rows(y).sum() < y.notna().sum().min()
    ):
        return ColumnwiseRegressor(estimator).fit(X, y, weights)
    return _fit_observed(estimator, X, y, weights)


def before_windower(estimator: Any) -> tuple[list, Windower | None]:
    """The fitted steps before the Windower, and the Windower, unless it is out of reach."""
    steps = steps_of(chosen(estimator))
    place = next((i for i, step in enumerate(steps) if isinstance(step, Windower)), None)
    return ([], None) if place is None else (steps[:place], steps[place])


def fill_parameter(estimator: Any, name: str, value: Any) -> bool:
    """Set each parameter of this name that is None, in any step. Return whether there is any."""
    found = {k: v for k, v in estimator.get_params().items() if k.rpartition("__")[2] == name}
    estimator.set_params(**{key: value for key, old in found.items() if old is None})
    return bool(found)


def set_verbose(estimator: Any, verbose: int) -> None:
    """Show or hide the progress bar of the network that ends a pipeline, if one does."""
    last = steps_of(estimator)[-1]
    if isinstance(last, ReadsWindows) and "verbose" in last.get_params():  # type: ignore[attr-defined]
        last.set_params(verbose=verbose)  # type: ignore[attr-defined]


def aims_at_median(estimator: Any) -> bool:
    """Whether a pipeline ends in a regressor that minimises the absolute error."""
    last = chosen(steps_of(chosen(estimator))[-1])
    for name in ("estimator", "regressor"):  # It wraps another.
        if hasattr(getattr(last, name, None), "get_params"):
            return aims_at_median(getattr(last, name))
    return getattr(last, "loss", None) in ("mae", "mean_absolute_error", "absolute_error")


def learns_quantiles(estimator: Any) -> bool:
    """Whether the last step of a fitted pipeline gives quantiles of its own."""
    last = chosen(steps_of(chosen(estimator))[-1])
    return getattr(last, "quantiles_", None) is not None and hasattr(last, "predict_quantiles")


def predict_last(
    estimator: Any, X: pd.DataFrame, lengths: np.ndarray, calendar: Calendar, levels: tuple = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Predict from the last row of each of the runs of consecutive steps that make up `X`.

    The second array is like the first, with a last axis for the quantiles at `levels`.
    """
    *transformers, last = steps_of(chosen(estimator))
    in_reach = any(isinstance(step, Windower) for step in transformers)
    rows: Any = slice(None) if in_reach else np.cumsum(lengths) - 1
    if not in_reach or any(map(_hides_a_reader_of_rows, transformers)):
        X = _as_unseen_series(X, lengths)
    for step in transformers:
        if isinstance(step, Windower):
            X = step._of_segments(X, lengths, calendar)
        elif isinstance(step, Transformer):
            X = step._transform_runs(X, lengths)
        else:
            X = step.transform(X)
    if not levels:
        point = np.asarray(last.predict(X))[rows]
        return point, np.empty((*point.shape, 0))
    last = chosen(last)
    if hasattr(last, "_predict_with_quantiles"):
        point, quantiles = last._predict_with_quantiles(X, levels)
    else:
        point, quantiles = last.predict(X), last.predict_quantiles(X, levels)
    return np.asarray(point)[rows], np.asarray(quantiles, np.float64)[rows]


def _hides_a_reader_of_rows(step: Any) -> bool:
    """Whether a step, such as a ColumnTransformer, holds one that compares rows with training."""
    inner = [] if isinstance(step, Transformer) else _parts(step)
    return any(
        isinstance(part, CalendarFeatures) or (isinstance(part, Transformer) and part._looks_back)
        for part in inner
    )


def _as_unseen_series(X: pd.DataFrame, lengths: np.ndarray) -> pd.DataFrame:
    """For a step that cannot be told of the runs, each poses as a series that it has not seen."""
    labels = pd.Index(np.arange(len(lengths)) + np.iinfo(np.int64).min // 2, name=RUN)
    times = X.index.get_level_values(-1)
    codes, distinct = times.factorize(sort=True)
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return X.set_axis(panel_index(labels, runs, distinct.rename(times.name), codes))
