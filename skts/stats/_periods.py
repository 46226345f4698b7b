"""Finding the length of a season, and of a longer cycle, from the values of series."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ._rowwise import fold, mean_of

# A week of days is the longest cycle of seasons in common use.
_MOST_SEASONS = 7
# Values a cycle apart must be at least 2% more alike than their neighbours a season off.
_LEAST_DIP = 0.02
# Values a long period apart must be 10% more alike than those at some shorter lag.
_LEAST_LONG_DIP = 0.1
# This many series are enough to show a period that they share.
_MOST_SERIES = 256
# A peak of autocorrelation counts from this height in changes, and in levels, which wander.
_LEAST_PEAK_IN_CHANGES, _LEAST_PEAK_IN_LEVELS = 0.2, 0.5
# The statistics below have a standard error of about 1 / sqrt(n), and must exceed three of those.
_STANDARD_ERRORS = 3


def longer_cycle(x: np.ndarray, season: int) -> int | None:
    """The steps in a cycle of a few seasons, as a week is of days, if `x` clearly has one.

    `x` is `(series, steps, targets)`.

    Notes
    -----
    The average magnitude difference function, `D(lag) = mean |x[t] - x[t - lag]|` (Ross and others,
    1974, "Average magnitude difference function pitch extractor"), dips at a whole cycle. The dip
    is half the second difference of `log D` over lags of whole seasons.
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
    clear = dips.max() > _LEAST_DIP + _STANDARD_ERRORS / np.sqrt(count[usable].sum())
    return int(lags[1 + dips.argmax()]) if clear else None


def long_period(x: np.ndarray, season: int, longest: int) -> int | None:
    """The steps in a period of many seasons, as a year is of weeks, if `x` clearly has one.

    `x` is `(series, steps, targets)`. The period shows as a dip in the average magnitude difference
    function of the seasons' means, measured from the highest point before it.
    """
    means = mean_of(fold(x.swapaxes(1, 2).reshape(-1, x.shape[1]), season)[:_MOST_SERIES])
    lags = np.arange(1, min(longest // season, means.shape[1] // 2) + 1)
    if len(lags) <= _MOST_SEASONS:
        return None
    apart = np.stack([mean_of(np.abs(means[:, lag:] - means[:, :-lag])) for lag in lags])
    usable = (apart > 0).all(axis=0)
    if not usable.any():
        return None
    logs = np.log(apart[:, usable]).mean(axis=1)
    dips = np.maximum.accumulate(logs) - logs
    count = np.count_nonzero(~np.isnan(means[usable]))
    clear = dips.max() > _LEAST_LONG_DIP + 2 * _STANDARD_ERRORS / np.sqrt(count)
    return int(season * lags[dips.argmax()]) if clear else None


def strongest_period(x: np.ndarray) -> int:
    """The lag of the strongest peak in the autocorrelation of `(steps, series)`, or 1 if none.

    Notes
    -----
    Each series loses a quadratic trend. Its autocovariance is the inverse Fourier transform of its
    power spectrum (the Wiener-Khinchin theorem), and the autocorrelations are averaged over the
    series. A peak's height is measured from the lowest point before it.
    """
    size, magnitude = len(x), np.abs(x[np.isfinite(x)]).max(initial=0)
    x = pd.DataFrame(x).ffill().bfill().fillna(0).to_numpy()
    x = x - x[:1]
    trend = np.vander(np.linspace(-1, 1, size), 3)
    x = x - trend @ np.linalg.lstsq(trend, x)[0]
    # Changes show short cycles, and levels long ones.
    for signal, least in (np.diff(x, axis=0), _LEAST_PEAK_IN_CHANGES), (x, _LEAST_PEAK_IN_LEVELS):
        power = np.abs(np.fft.rfft(signal - signal.mean(axis=0), 2 * size, axis=0)) ** 2
        covariance = np.fft.irfft(power, axis=0)[: size // 2 + 1]
        varied = covariance[0] > 1e-18 * magnitude**2  # More than rounding leaves of a constant.
        if not varied.any():
            break
        correlation = (covariance[:, varied] / covariance[0, varied]).mean(axis=1)
        rise = correlation - np.maximum(np.minimum.accumulate(correlation), 0)
        if rise.max() > max(least, _STANDARD_ERRORS / np.sqrt(size * varied.sum())):
            return int(rise.argmax())
    return 1
