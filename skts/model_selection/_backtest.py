"""Forecasting the past as it would have been forecast then."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._fitting import is_count, require
from ..data._calendar import carry
from ..data._columns import numbers_of
from ..data._rows import Rows, spans
from ..forecasting._history import History, as_panel
from ..forecasting._unobserved import never_observed, warn_unobserved
from ._any_forecaster import (
    columns_of,
    project,
    require_forecaster,
    rows_as_panel,
    setting,
    stated_frequency,
)
from ._series_split import Split
from ._time_split import RollingOriginSplit

Cases = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows to forecast: the origins, the number of rows after each, and those rows."""


def backtest(
    forecaster: Any,
    panel: Any,
    cv: Any = 3,
    refit: bool | int = True,
    *,
    dropna: bool = True,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Forecast the test rows of each split from the rows before them.

    Parameters
    ----------
    forecaster : Forecaster
        It is cloned, and not changed. Any estimator with its `fit` and `forecast` will do, and is
        tested on the panel's own series.
    panel : DataFrame
    cv : int or splitter by time
        An int is that many splits of a `RollingOriginSplit` at the forecaster's horizon.
    refit : bool or int
        True fits anew for each split, and 7 for every seventh. False fits once, on the split that
        ends earliest. Between fits, each origin is still forecast from its own history.
    dropna : bool
        Leave out forecasts of values that were not observed, and forecasts that are NaN because
        their series had no observed value yet. A warning names such series.
    n_jobs : int, optional
        The number of fits run at once, through joblib.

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
    require_forecaster("forecaster", forecaster)
    is_switch = isinstance(refit, bool | np.bool_)
    require(is_switch or is_count(refit), "refit", "True, False or an int of at least 1", refit)
    given = as_panel(panel)
    history = History.of(given, stated_frequency(forecaster))
    targets, _ = columns_of(forecaster, given)
    horizon = setting(forecaster, "horizon")
    splits = splits_of(cv, horizon, history, given, targets if dropna else None)
    # Each batch starts with a split, and takes those that share its fit from the same iterator.
    batches = (
        chain([first], islice(splits, int(refit) - 1 if refit else None)) for first in splits
    )
    results = Parallel(n_jobs=n_jobs)(
        delayed(_run)(forecaster, history, *_share_a_fit(history, batch, refit))
        for batch in batches
    )
    require(results, "cv", "at least one split", cv)
    frames, empty = zip(*results, strict=True)
    lacking = np.asarray(never_observed(history, history.rows.lasts, targets).any(axis=1))
    lacking[history.series_of(np.concatenate(empty))] = True
    warn_unobserved(history.rows.names[lacking], "it is not tested until it has one")
    frame = pd.concat(frames, ignore_index=True)
    return frame.dropna(subset=["actual", "forecast"], ignore_index=True) if dropna else frame


def splits_of(
    cv: Any, horizon: int, history: History, given: pd.DataFrame, targets: list | None
) -> Iterator[Split]:
    """The splits of the panel as `given`, as sorted rows of its `history`.

    A splitter is shown the `targets`, so that it may leave out the rows that have none.
    """
    cv = RollingOriginSplit(cv, horizon) if is_count(cv) else cv
    usable = (hasattr(cv, "split") or isinstance(cv, Iterable)) and not isinstance(cv, str)
    require(usable, "cv", "a number of splits, a splitter by time, or a list of splits", cv)
    panel = carry(history.panel.copy(deep=False), history.calendar, has_gaps=True)
    if hasattr(cv, "split"):
        splits = cv.split(panel, numbers_of(panel[targets]) if targets else np.zeros(len(panel)))
    else:
        places = panel.index.get_indexer(given.index)
        splits = ((places[train], places[test]) for train, test in cv)
    return ((_in_order(train), _in_order(test)) for train, test in splits)


def _in_order(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return rows if (rows[1:] >= rows[:-1]).all() else np.sort(rows)


def _share_a_fit(
    history: History, splits: Iterator[Split], refit: Any
) -> tuple[np.ndarray, list[Cases]]:
    """The training rows of the split that ends earliest, and the cases of each split."""
    common, test = next(splits)
    fewest, cases = len(common), [_cases(history, common, test)]
    for train, test in splits:
        trained = np.zeros(len(history.panel), bool)
        trained[train] = True
        common, fewest = common[trained[common]], min(fewest, len(train))
        cases.append(_cases(history, train, test))
    if len(common) < fewest:
        raise ValueError(
            f"refit={refit} needs one split whose training rows all the others of its fit have."
        )
    return common, cases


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
    forecaster: Any, history: History, train: np.ndarray, cases: list[Cases]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The forecasts of one fit, and the origins at which a target had not yet been observed."""
    fitted = clone(forecaster).fit(rows_as_panel(history, train))
    origins, counts, rows = map(np.concatenate, zip(*cases, strict=True))
    case = np.repeat(np.arange(len(origins)), counts)
    steps = rows - origins[case]
    by_split = [own for own, _, _ in cases]
    results, empty = project(fitted, history, train, by_split, int(steps.max()))

    targets, where = columns_of(fitted, history.panel)[0], history.rows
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
