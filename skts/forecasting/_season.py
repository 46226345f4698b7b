"""Inferring the number of steps in a season, and in a longer cycle."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..data._calendar._opening import OpeningHours
from ..data._columns import numbers_of
from ..data._windows import Windows
from ._history import History

_LONGEST, _MOST_SERIES = 2048, 256
_LONGEST_OPEN_CYCLE = 720  # Twelve hours of minutes; a longer season makes windows unwieldy.
_LEAST_CORRELATION = 0.2
_MOST_SEASONS, _LEAST_DIP = 7, 0.02


def infer_season(history: History, targets: list) -> int:
    """A calendar cycle of dated data; for integer steps, the peak of autocorrelation."""
    if not isinstance(history.rows.times, pd.DatetimeIndex | pd.PeriodIndex):
        return _strongest_period(history, targets)
    times = history.index(np.zeros(25, int), np.arange(25)).get_level_values(-1)
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    days = (times[-1] - times[0]) / pd.Timedelta(days=24)
    if isinstance(history.calendar.clock, OpeningHours):
        cycles = history.calendar.cycles()
        if not cycles or cycles[0] <= _LONGEST_OPEN_CYCLE:
            return cycles[0] if cycles else 1
        days = (times[1:] - times[:-1]).min() / pd.Timedelta(days=1)
    # The daily cycle if it has a workable number of steps, else the nearest cycle that has.
    fitting = [
        cycle / days for cycle in (1, 7, 365.25, 1 / 24, 1 / 1440) if 1.9 < cycle / days < 361
    ]
    return round(fitting[0]) if fitting else 1


def longer_cycle(x: np.ndarray, season: int) -> int | None:
    """The steps in a cycle of a few seasons, as a week is of days, if `x` clearly has one.

    `x` is `(series, steps, targets)`. Values a whole cycle apart differ less than those that are
    a season more, or a season less, apart.
    """
    lags = season * np.arange(1, min(_MOST_SEASONS + 1, x.shape[1] // (2 * season)) + 1)
    if season == 1 or len(lags) < 3:
        return None
    latest = x[:, lags[-1] :]
    apart = np.stack([np.abs(latest - x[:, lags[-1] - lag : -lag]) for lag in lags])
    seen = ~np.isnan(apart).any(axis=0)
    total, count = apart.sum(axis=2, where=seen), seen.sum(axis=1)
    usable = (total > 0).all(axis=0)
    if not usable.any():
        return None
    logs = np.average(np.log(total[:, usable]), axis=1, weights=count[usable])
    dips = np.diff(logs, 2) / 2
    clear = dips.max() > _LEAST_DIP + 3 / np.sqrt(count[usable].sum())
    return int(lags[1 + dips.argmax()]) if clear else None


def _strongest_period(history: History, targets: list) -> int:
    """The first strong peak in the autocorrelation of the detrended series, pooled."""
    rows = history.rows
    chosen = np.argsort(-rows.lengths, kind="stable")[:_MOST_SERIES]
    size = int(min(np.median(rows.lengths[chosen]), _LONGEST))
    chosen = chosen[rows.lengths[chosen] >= size]
    if size < 8:
        return 1
    values = numbers_of(history.panel[targets])
    x = Windows(values, rows.lasts[chosen], rows.lengths[chosen], size).gather(slice(None))
    x = pd.DataFrame(x.transpose(1, 0, 2).reshape(size, -1)).ffill().bfill().fillna(0).to_numpy()
    x = x - x[:1]
    trend = np.vander(np.linspace(-1, 1, size), 3)
    x = x - trend @ np.linalg.lstsq(trend, x)[0]
    for signal in (np.diff(x, axis=0), x):  # Changes show short cycles, and levels long ones.
        power = np.abs(np.fft.rfft(signal - signal.mean(axis=0), 2 * size, axis=0)) ** 2
        covariance = np.fft.irfft(power, axis=0)[: size // 2 + 1]
        varied = covariance[0] > 1e-18 * np.abs(values[np.isfinite(values)]).max(initial=0) ** 2
        if not varied.any():
            break
        acf = (covariance[:, varied] / covariance[0, varied]).mean(axis=1)
        rise = acf - np.maximum(np.minimum.accumulate(acf), 0)
        enough = max(_LEAST_CORRELATION, 3 / np.sqrt(size * varied.sum()))
        enough = enough if signal is not x else max(enough, 0.5)
        if rise.max() > enough:
            return int(rise.argmax())
    return 1
