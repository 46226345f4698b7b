"""Forecasting the past as it would have been forecast then."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._fitting import is_count, require
from ..data._calendar import carry
from ..data._columns import numbers_of
from ..data._rows import Rows, spans
from ..data._xy import choose_columns
from ..forecasting import Forecaster
from ..forecasting._history import History, as_panel
from ..forecasting._rollout import actual_future
from ..forecasting._unobserved import never_observed, warn_unobserved
from ._time_split import RollingOriginSplit

Cases = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows to forecast: the origins, the number of rows after each, and those rows."""


def backtest(
    forecaster: Forecaster,
    panel: Any,
    cv: Any = 3,
    refit: bool = True,
    *,
    dropna: bool = True,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Forecast the test rows of each split from the rows before them.

    Parameters
    ----------
    forecaster : Forecaster
        It is cloned, and not changed.
    panel : DataFrame
    cv : int or splitter by time
        An int is that many splits of a `RollingOriginSplit` at the forecaster's horizon.
    refit : bool
        Fit anew for each split. Otherwise fit once, on the split that ends earliest, and
        forecast from all origins in one batch, each with its own history.
    dropna : bool
        Leave out forecasts of values that were not observed, and forecasts that are NaN because
        their series had no observed value yet. A warning names such series.
    n_jobs : int, optional
        The number of splits fitted at once, through joblib.

    Returns
    -------
    DataFrame
        The columns series, origin, time, step, target, actual and forecast, then the bounds such
        as `lo_80` and `hi_80`, and the quantiles such as `q0.1`. The only series of a plain index
        is 0. With several id columns, `series` holds tuples, and each id also has its own column.

    Examples
    --------
    >>> import skts
    >>> from sklearn.pipeline import make_pipeline
    >>> naive = skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()))
    >>> skts.backtest(naive, skts.to_panel([3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0]), cv=2)
       series  origin  time  step target  actual  forecast
    0       0       4     5     1  value     9.0       5.0
    1       0       5     6     1  value     2.0       9.0
    """
    require(isinstance(forecaster, Forecaster), "forecaster", "a skts.Forecaster", forecaster)
    cv = RollingOriginSplit(cv, forecaster.horizon) if is_count(cv) else cv
    given = as_panel(panel)
    history = forecaster._history_of(given)
    panel = carry(history.panel.copy(deep=False), history.calendar, has_gaps=True)
    targets, _ = choose_columns(panel, forecaster.target, forecaster.known_future)
    if hasattr(cv, "split"):
        splits = cv.split(panel, numbers_of(panel[targets]) if dropna else np.zeros(len(panel)))
    else:
        places = panel.index.get_indexer(given.index)
        splits = ((places[train], places[test]) for train, test in cv)
    splits = ((np.sort(train), np.sort(test)) for train, test in splits)

    if refit:
        jobs = (
            delayed(_run)(forecaster, history, train, _cases(history, train, test))
            for train, test in splits
        )
        results = Parallel(n_jobs=n_jobs)(jobs)
    else:
        common, fewest, cases = np.arange(len(panel)), len(panel), []
        for train, test in splits:
            common, fewest = common[np.isin(common, train, kind="table")], min(fewest, len(train))
            cases.append(_cases(history, train, test))
        if len(common) < fewest:
            raise ValueError("refit=False needs one split whose training rows all the others have.")
        origins, counts, rows = map(np.concatenate, zip(*cases, strict=True))
        results = [_run(forecaster, history, common, (origins, counts, rows))]
    frames, empty = zip(*results, strict=True)
    lacking = np.asarray(never_observed(history, history.rows.lasts, targets).any(axis=1))
    lacking[history.series_of(np.concatenate(empty))] = True
    warn_unobserved(history.rows.names[lacking], "it is not tested until it has one")
    frame = pd.concat(frames, ignore_index=True)
    return frame.dropna(subset=["actual", "forecast"], ignore_index=True) if dropna else frame


def _cases(history: History, train: np.ndarray, test: np.ndarray) -> Cases:
    """A series' origin is its last training row or, if it is unseen, the row before its test."""
    rows: Rows = history.rows
    series, first, counts = np.unique(
        history.series_of(test), return_index=True, return_counts=True
    )
    latest = np.append(-1, train)[np.searchsorted(train, rows.lasts[series], side="right")]
    origins = np.where(latest >= rows.starts[series], latest, test[first] - 1)
    usable = origins >= rows.starts[series]
    if (origins >= test[first]).any() or not usable.any():
        raise ValueError(
            "backtest needs splits by time, in which a series' test rows come after some history "
            "and after all its training rows. Use RollingOriginSplit or SeriesTimeSplit."
        )
    return origins[usable], counts[usable], test[spans(first[usable], counts[usable])]


def _run(
    forecaster: Forecaster, history: History, train: Any, cases: Cases
) -> tuple[pd.DataFrame, np.ndarray]:
    """The forecasts of one fit, and the origins at which a target had not yet been observed."""
    fitted = clone(forecaster).fit(carry(history.panel.take(train), history.calendar, True))
    origins, counts, rows = cases
    case = np.repeat(np.arange(len(origins)), counts)
    steps = rows - origins[case]
    known = actual_future(history, origins, steps.max(), fitted._rollout.known)
    results, empty = fitted._project(history, origins, int(steps.max()), known)

    targets, where = fitted.targets_, history.rows
    labels = pd.Index([0]) if where.labels is None else where.labels
    each = {
        "series": labels.to_flat_index().take(where.series[rows]),
        "origin": where.times.take(where.time[origins[case]]),
        "time": where.times.take(where.time[rows]),
        "step": steps,
    }
    columns = {name: values.repeat(len(targets)) for name, values in each.items()}
    columns["target"] = pd.Index(targets).take(np.tile(np.arange(len(targets)), len(rows)))
    columns["actual"] = numbers_of(history.panel[targets])[rows].ravel()
    columns |= {name: values[case, steps - 1].ravel() for name, values in results.items()}
    if labels.nlevels > 1:
        ids = labels.take(where.series[rows].repeat(len(targets)))
        named = [name for name in ids.names if name is not None and name not in columns]
        columns |= {name: ids.get_level_values(name) for name in named}
    return pd.DataFrame(columns), origins[empty]
