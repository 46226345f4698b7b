"""Splitting a forecast into a base and the effects of what is known in advance, by what-if runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ..data._calendar._zones import DAY, wall_time, zone_name
from ..data._holidays import holiday_dates, without_holidays_from
from ._future import Ahead
from ._history import History
from ._pipeline import chosen
from ._rollout import Rollout
from ._stale import recent_values

# Stands for the holidays among the known columns, one of which may itself be named "holidays".
_HOLIDAYS = object()


def explain(rollout: Rollout, fitted: History, ahead: Ahead, season: int) -> dict[Any, np.ndarray]:
    """The parts of a forecast, each as `(series, steps, targets)`. `fitted` tells what is a flag.

    Notes
    -----
    The causes are switched on one after another, and each is credited with the change that it
    makes. That is done in both directions, and averaged, so two causes that act together share
    their joint effect equally. It gives the Shapley values wherever no three causes interact.
    """
    if "base" in rollout.known:
        raise ValueError('explain has a column "base" of its own. Rename that known_future column.')
    history, n_steps, _, known = ahead
    flags = [name for name in rollout.known if fitted.panel[name].dropna().isin([0, 1]).all()]
    origins, codes = history.rows.lasts, _holiday_codes(rollout.estimator)
    usual = _usual_values(history, rollout.known, flags, rollout.window)
    causes = [*rollout.known, *([_HOLIDAYS] if codes else [])]

    def what_if(active: frozenset, n: int) -> np.ndarray:
        future = None if known is None else usual.take(np.repeat(np.arange(len(origins)), n))
        if future is not None and known is not None:
            future = future.reset_index(drop=True)
            for name in active.intersection(rollout.known):
                future[name] = known[name].array
        if not codes or _HOLIDAYS in active:
            return rollout.forecast(history, origins, n, future)[0]
        return _without_holidays(rollout, history, n, future, codes)

    run: Callable[[frozenset], np.ndarray] = cache(lambda active: what_if(active, n_steps))
    plain = run(frozenset())
    # The season is told from the level over all the steps that need no feeding back.
    longer = what_if(frozenset(), rollout.reach) if rollout.reach > n_steps else plain
    base = _without_season(longer, history, rollout.targets, season)[:, :n_steps]
    parts = {"base": base} | {name: np.zeros_like(base) for name in rollout.known}
    parts |= {"calendar": plain - base, "holidays": np.zeros_like(base)}
    for order in causes, causes[::-1]:
        for place, cause in enumerate(order):
            change = run(frozenset(order[: place + 1])) - run(frozenset(order[:place]))
            parts["holidays" if cause is _HOLIDAYS else cause] += change / 2
    return parts


def _usual_values(history: History, names: list, flags: list, window: int) -> pd.DataFrame:
    """For each series, what each known column is when nothing special happens.

    That is off for a flag, the window's median for another number, and its commonest text.
    """
    recent, usual = history.last(window), {}
    n_series = len(recent.rows.starts)
    series = recent.rows.spread(np.arange(n_series))
    for name in names:
        column = recent.panel[name].reset_index(drop=True)
        if name in flags:
            usual[name] = pd.Series(False, range(n_series)).astype(column.dtype)
        elif column.dtype.kind in "iuf":
            # One of the values, and not the mean of two, since they may be codes.
            usual[name] = column.groupby(series).quantile(0.5, interpolation="lower")
        else:
            counts = column.groupby([series, column], observed=True).transform("size")
            usual[name] = column[counts.fillna(0).groupby(series).idxmax()].set_axis(
                range(n_series)
            )
    return pd.DataFrame(usual)


def _holiday_codes(estimator: Any) -> set[str]:
    params = chosen(estimator).get_params()
    named = (value for key, value in params.items() if key.rpartition("__")[2] == "holidays")
    return {value for value in named if isinstance(value, str)}


def _without_holidays(
    rollout: Rollout, history: History, n_steps: int, future: Any, codes: set[str]
) -> np.ndarray:
    """The forecast if no holiday were to come. Past ones stay, since the window shows them."""
    origins = history.rows.lasts
    times = history.index(origins, np.ones(len(origins), int)).get_level_values(-1)
    days = (wall_time(times, zone_name(times)) // DAY).astype("M8[D]")
    years = np.array([days.min(), days.max()]).astype("M8[Y]").astype(int) + 1970
    dates = np.unique(np.concatenate([holiday_dates(code, *years) for code in codes]))
    # Series that have the same holidays behind them are forecast together.
    n_passed = np.searchsorted(dates, days)
    out = np.empty((len(origins), n_steps, len(rollout.targets)))
    for count in np.unique(n_passed):
        own = n_passed == count
        known = None if future is None else future[np.repeat(own, n_steps)]
        with without_holidays_from(days[own].min()):
            out[own] = rollout.forecast(history, origins[own], n_steps, known)[0]
    return out


def _without_season(
    forecast: np.ndarray, history: History, targets: list, season: int
) -> np.ndarray:
    """The mean of a forecast over the season round each step, or the nearest whole one.

    A forecast that is shorter than a season is led in by the latest observed values.
    """
    n_steps, origins = forecast.shape[1], history.rows.lasts
    if n_steps < season:
        earlier = [recent_values(history, t, origins, season - n_steps, season) for t in targets]
        whole = np.hstack([np.stack(earlier, axis=-1), forecast])
        return np.nanmean(whole, axis=1, keepdims=True).repeat(n_steps, axis=1)
    means = sliding_window_view(forecast, season, axis=1).mean(axis=-1)
    return means[:, np.clip(np.arange(n_steps) - season // 2, 0, n_steps - season)]
