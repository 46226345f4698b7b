"""Backtesting several forecasters on the same splits, beside the baselines."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

from .._fitting import MAX_STEPS, check_count, is_count, require
from ..forecasting import Forecaster, NaiveRegressor
from ..forecasting._history import History, as_panel
from ..forecasting._season import infer_season
from ..metrics import bias, coverage, mase, scaled_pinball, wape
from ..metrics._backtests import central_bands, quantile_columns
from ..preprocessing import Windower
from ._any_forecaster import columns_of, require_forecaster, setting, stated_frequency
from ._backtest import backtest, splits_of


def compare(
    forecasters: Mapping[Any, Any],
    panel: Any,
    cv: Any = 3,
    refit: bool | int = True,
    *,
    season: int | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Backtest each forecaster on the same splits, beside the last value and the last season.

    Parameters
    ----------
    forecasters : dict
        From a name to a forecaster. They must have the same targets, and are not changed.
    panel, cv, refit, n_jobs
        As for :func:`backtest`. An int `cv` needs forecasters of one horizon.
    season : int, optional
        The season of the seasonal baseline, and of the scale of the errors. By default, the one
        that the forecasters state, or else it is inferred from the first split's training rows.

    Returns
    -------
    DataFrame
        A row for each forecaster, for `"last value"` and for `"seasonal naive"`, from the lowest
        MASE. The columns are `mase`, `wape` and `bias`; `scaled_pinball`, over the levels that all
        forecasters with quantiles share; a column such as `coverage_80` for each pair of bounds;
        and the `seconds` of the backtest. A score that does not apply to a row is NaN.
        `attrs["season"]` has the season.

    Examples
    --------
    >>> import skts
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> pipe = make_pipeline(skts.Windower(2), skts.RelativeRegressor(LinearRegression()))
    >>> table = skts.compare({"linear": skts.Forecaster(pipe)}, skts.to_panel(range(20)), season=4)
    >>> table["mase"].round(2).to_dict()
    {'linear': 0.0, 'last value': 0.25, 'seasonal naive': 1.0}
    """
    named = isinstance(forecasters, Mapping) and forecasters
    require(named, "forecasters", 'a dict such as {"default": Forecaster()}', forecasters)
    check_count("season", season, also=[None], most=MAX_STEPS)
    for name, model in forecasters.items():
        require_forecaster(f"forecasters[{name!r}]", model)
    panel = as_panel(panel)
    chosen = {name: frozenset(columns_of(model, panel)[0]) for name, model in forecasters.items()}
    common = _shared(chosen, "targets", "Give each the same target=.")
    targets = [name for name in panel.columns if name in common]
    horizons = {name: setting(model, "horizon") for name, model in forecasters.items()}
    if is_count(cv):
        _shared(horizons, "horizons", "Give a splitter as cv, so that they are tested alike.")
    elif not hasattr(cv, "split"):
        cv = list(cv)
    frequencies = {name: stated_frequency(model) for name, model in forecasters.items()}
    stated = {name: freq for name, freq in frequencies.items() if freq != "infer"}
    freq = _shared(stated, "frequencies", "State one, in to_panel.") if stated else "infer"
    horizon = max(horizons.values())
    season = season or _choose_season(forecasters, panel[targets], freq, cv, horizon)

    results = {}

    def run(name: Any, model: Any, data: pd.DataFrame) -> None:
        start = time.perf_counter()
        result = backtest(model, data, cv, refit, n_jobs=n_jobs)
        results[name] = result, time.perf_counter() - start

    for name, model in forecasters.items():
        run(name, model, panel)
    for name, size in ("last value", 1), ("seasonal naive", season):
        naive = make_pipeline(Windower(size, freq=freq), NaiveRegressor(size))
        baseline = Forecaster(naive, horizon=horizon, strategy="recursive", season=season)
        run(f"{name} (baseline)" if name in forecasters else name, baseline, panel[targets])
    table = _score(results, panel, season)
    table.attrs["season"] = int(season)
    return table


def _shared(values: dict, what: str, advice: str) -> Any:
    """The one value that all the forecasters have."""
    distinct = set(values.values())
    if len(distinct) > 1:
        shown = {
            k: sorted(map(str, v)) if isinstance(v, frozenset) else v for k, v in values.items()
        }
        raise ValueError(f"The forecasters have different {what}: {shown}. {advice}")
    return distinct.pop()


def _choose_season(forecasters: Mapping, panel: Any, freq: Any, cv: Any, horizon: int) -> int:
    """The season that the forecasters agree on, or else one that the first split can show."""
    stated = {setting(model, "season") for model in forecasters.values()} - {None}
    if len(stated) == 1:
        return stated.pop()
    history, targets = History.of(panel, freq), list(panel.columns)
    train, _ = next(splits_of(cv, horizon, history, panel, targets))
    training = History(history.panel.take(train), history.calendar)
    season = infer_season(training, targets)
    return season if season < training.rows.lengths.max() else 1


def _score(results: dict, panel: pd.DataFrame, season: int) -> pd.DataFrame:
    """A row of scores for each backtest and its seconds."""
    counts = {name: len(result) for name, (result, _) in results.items()}
    _shared(counts, "numbers of forecasts", "One that gives NaN cannot be scored like the others.")
    offered = [set(quantile_columns(result.columns)) for result, _ in results.values()]
    levels = set.intersection(*filter(None, offered)) if any(offered) else set()
    rows = []
    for (result, _), own_levels in zip(results.values(), offered, strict=True):
        row = {"mase": mase(result, panel, season=season), "wape": wape(result)}
        row["bias"] = bias(result)
        if levels and own_levels:
            row["scaled_pinball"] = scaled_pinball(result, panel, quantiles=levels, season=season)
        for level in central_bands(result.columns):
            row[f"coverage_{level:g}"] = coverage(result, level=level)
        rows.append(row)
    table = pd.DataFrame(rows, pd.Index(list(results), name="model", tupleize_cols=False))
    table["seconds"] = [seconds for _, seconds in results.values()]
    return table.sort_values("mase", kind="stable")
