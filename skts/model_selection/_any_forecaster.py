"""Backtesting any estimator that has `Forecaster`'s public `fit` and `forecast`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._fitting import require
from ..data._calendar import carry
from ..data._columns import numbers_of
from ..data._rows import spans
from ..data._xy import choose_columns
from ..forecasting import Forecaster
from ..forecasting._history import History
from ..forecasting._pipeline import find_windowers
from ..forecasting._rollout import actual_future
from ..forecasting._unobserved import never_observed
from ..metrics._backtests import quantile_columns


def require_forecaster(name: str, model: Any) -> None:
    """Refuse anything that cannot be cloned, fitted and asked for a forecast."""
    usable = all(hasattr(model, method) for method in ("get_params", "fit", "forecast"))
    allowed = "a skts.Forecaster, or an estimator with its fit and forecast"
    require(usable and not isinstance(model, type), name, allowed, model)


def setting(model: Any, name: str) -> Any:
    """A parameter of `Forecaster`: the model's own, that of the one it wraps, or the default."""
    inner = (part for part in model.get_params().values() if isinstance(part, Forecaster))
    wrapped = next(inner, Forecaster())
    # Another class's `estimator` need not be a pipeline with a Windower.
    own = name != "estimator" and hasattr(model, name)
    return getattr(model if own or isinstance(model, Forecaster) else wrapped, name)


def stated_frequency(model: Any) -> Any:
    """The `freq` of the model's Windower, or else "infer"."""
    pipeline = setting(model, "estimator")
    return (None if pipeline is None else find_windowers(pipeline)[0].freq) or "infer"


def columns_of(model: Any, panel: pd.DataFrame) -> tuple[list, list]:
    """The model's targets among the columns of `panel`, and those that it knows in advance."""
    return choose_columns(panel, setting(model, "target"), setting(model, "known_future"))


def rows_as_panel(history: History, rows: np.ndarray) -> pd.DataFrame:
    """Some rows of a history, which keep its calendar."""
    return carry(history.panel.take(rows), history.calendar, has_gaps=True)


def project(
    fitted: Any, history: History, train: np.ndarray, origins: list[np.ndarray], n_steps: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Forecast from each split's `origins`, with the results of `Forecaster._project`."""
    targets, known = columns_of(fitted, history.panel)
    every = np.concatenate(origins)
    # A subclass that has its own `forecast` must be asked through it.
    if type(fitted).forecast is Forecaster.forecast:
        return fitted._project(
            history, every, n_steps, actual_future(history, every, n_steps, known)
        )
    parts = [_ask(fitted, history, train, own, n_steps, targets, known) for own in origins]
    results = {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}
    return results, np.any(never_observed(history, every, targets), axis=1)


def _ask(
    fitted: Any,
    history: History,
    train: np.ndarray,
    origins: np.ndarray,
    n_steps: int,
    targets: list,
    known: list,
) -> dict[str, np.ndarray]:
    """One call of `forecast`, for one origin in each of some series."""
    arguments, depths = {}, history.depth(origins)
    past = spans(origins + 1 - depths, depths)
    if not np.array_equal(past, train):
        arguments["history"] = rows_as_panel(history, past)
    steps = np.tile(np.arange(1, n_steps + 1), len(origins))
    index = history.index(np.repeat(origins, n_steps), steps)
    if known:
        # Past a series' end nothing is tested, but `forecast` wants a value all the same.
        last = history.rows.lasts[history.series_of(origins)]
        rows = np.minimum(np.repeat(origins, n_steps) + steps, np.repeat(last, n_steps))
        arguments["future"] = history.panel[known].take(rows).set_axis(index)
    forecast = fitted.forecast(n_steps, **arguments)
    absent = ~index.isin(forecast.index)
    if absent.any():
        raise ValueError(f"{type(fitted).__name__} gave no forecast for {index[absent][0]}.")
    forecast, prefix = forecast.reindex(index), f"{targets[0]}_"
    others = [str(name) for name in forecast if quantile_columns([name], prefix)]
    kinds = [name.removeprefix(prefix) for name in others]
    names = {"forecast": targets} | {kind: [f"{t}_{kind}" for t in targets] for kind in kinds}
    shape = len(origins), n_steps, len(targets)
    return {kind: numbers_of(forecast[columns]).reshape(shape) for kind, columns in names.items()}
