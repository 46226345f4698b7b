"""Simple forecasts of each step ahead, among which a network can choose.

Every forecast and every sign of its reliability is an array that broadcasts to `(rows, leads)`.
A forecast that the window is too short for is NaN.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from ..stats._rowwise import TINY, at_leads, fold, mean_of

Candidates = tuple[list[np.ndarray], list[np.ndarray]]
"""Forecasts, and the mean sizes of errors that tell how far to trust them."""

# A week of days: the latest seasons, cycles and years that are looked at.
_SEASONS, _CYCLES, _YEARS = 7, 4, 3
# A window's own period is sought in this many steps, which hold over four years of weeks.
_LONGEST_SEARCH = 256


def from_seasons(x: np.ndarray, leads: np.ndarray, season: int, n_single: int) -> Candidates:
    """The same place in earlier seasons: `n_single` of them, the last one moved, and quartiles."""
    if season == 1:
        return [mean_of(x[:, -n:])[:, None] for n in (3, 12)], []
    lag = -leads % season
    earlier = np.stack([_at_lags(x, lag + n * season) for n in range(_SEASONS)])
    moved = [earlier[0] + _growth(x, season, n) for n in (1, season)]
    neighbours = (_at_lags(x, lag + 1) + _at_lags(x, np.maximum(lag - 1, 0))) / 2
    forecasts = [*earlier[:n_single], *moved, neighbours, *_ranked(earlier)[1::2]]
    return forecasts, [mean_of(np.abs(np.diff(earlier, axis=0)), 0)]


def from_cycles(x: np.ndarray, leads: np.ndarray, season: int, cycle: int) -> Candidates:
    """The same place in earlier cycles, and the mean cycle, each moved to the latest steps."""
    earlier = np.stack([_at_lags(x, -leads % cycle + n * cycle) for n in range(_CYCLES)])
    cycles = fold(x, cycle)
    mean = mean_of(cycles, 1)
    usual, departure = at_leads(mean, leads), cycles[:, -1] - mean
    latest = departure[:, -season:]
    shifts = [mean_of(part)[:, None] for part in (departure, latest, latest[:, -1:])]
    forecasts = [*earlier[:2], *(earlier[0] + _growth(x, cycle, n) for n in (1, season))]
    forecasts += [usual, *(usual + shift for shift in (*shifts, at_leads(latest, leads)))]
    changes = np.abs(x[:, cycle:] - x[:, :-cycle])[:, -2 * cycle :]
    return forecasts, [mean_of(np.abs(earlier - usual), 0), mean_of(changes)[:, None]]


def from_years(
    x: np.ndarray, leads: np.ndarray, season: int, year: float, base: np.ndarray, shape: np.ndarray
) -> Candidates:
    """What earlier years did from here on, smoothly and step by step.

    `base` is the statistical forecast, and `shape` its seasonal part.
    """
    seen, size = ~np.isnan(x), x.shape[1]
    sums, counts = np.zeros((2, len(x), size + 1), np.float32)
    np.cumsum(np.where(seen, x, 0), axis=1, out=sums[:, 1:])
    np.cumsum(seen, axis=1, dtype=np.float32, out=counts[:, 1:])

    def mean_between(oldest: np.ndarray, latest: np.ndarray) -> np.ndarray:
        ends = np.clip(size - oldest - 1, 0, size), np.clip(size - np.maximum(latest, 0), 0, size)
        total, count = (
            np.take_along_axis(v, ends[1], 1) - np.take_along_axis(v, ends[0], 1)
            for v in (sums, counts)
        )
        return total / np.where(count > 0, count, np.nan)

    origin, recent, half = np.zeros((len(x), 1), int), 4 * season - 1, season // 2
    now = mean_between(origin + recent, origin)
    levels, paths, peaks = [], [], []
    for back in np.round(year * np.arange(1, _YEARS + 1)).astype(int):
        lag = np.where(leads <= back, back - leads, size)
        levels.append(mean_between(lag + half, lag - half) + shape)
        paths.append(levels[-1] - mean_between(origin + back + recent, origin + back) + now)
        around = (_at_lags(x, lag + season) + _at_lags(x, np.maximum(lag - season, 0))) / 2
        around = mean_between(lag + 3, lag - 3) if season == 1 else around
        peaks.append(base + _at_lags(x, lag) - around)
    usual = [_ranked(np.stack(part))[_YEARS // 2] for part in (levels, paths, peaks)]
    return [levels[0], paths[0], peaks[0], *usual], [mean_of(np.abs(np.diff(paths, axis=0)), 0)]


def from_own_period(x: np.ndarray, leads: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Repeat whatever period each window shows most, such as a month of weeks.

    `x` is measured from its level. The period is the lag at which its changes correlate best, and
    that correlation is returned too. It also weights the forecasts, which are the last period's
    shape, and the mean course of earlier periods from the same place on.
    """
    x = x[:, -_LONGEST_SEARCH:]
    changes = np.diff(x, prepend=np.float32(np.nan))
    changes = np.nan_to_num(changes - mean_of(changes)[:, None])
    power = np.square(np.abs(fft.rfft(changes, fft.next_fast_len(2 * x.shape[1] + 4, real=True))))
    covariance = fft.irfft(power)[:, : max(3, x.shape[1] // 2)]
    period = 2 + covariance[:, 2:].argmax(axis=1, keepdims=True)
    strength = np.take_along_axis(covariance, period, axis=1) / (covariance[:, :1] + TINY)
    lag, latest = -leads % period, np.arange(x.shape[1])[::-1] < period
    shape = _at_lags(x, lag) - mean_of(np.where(latest, x, np.nan))[:, None]
    backs = [lag + n * period for n in range(_CYCLES)]
    course = mean_of(np.stack([_at_lags(x, k) - _at_lags(x, k + leads) for k in backs]), 0)
    return [strength * shape, strength * (x[:, -1:] + course)], strength


def _ranked(values: np.ndarray) -> np.ndarray:
    """Sorted along the first axis, with the mean of the others in place of NaN."""
    return np.sort(np.where(np.isnan(values), mean_of(values, 0), values), axis=0)


def _at_lags(x: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The values `lags` steps before the last one."""
    places = x.shape[1] - 1 - lags
    return np.where(places >= 0, np.take_along_axis(x, np.maximum(places, 0), axis=1), np.nan)


def _growth(x: np.ndarray, period: int, n_steps: int) -> np.ndarray:
    """How much higher the last `n_steps` are than those a `period` before."""
    latest = x[:, -n_steps - period :]
    return mean_of(latest[:, period:] - latest[:, :-period])[:, None]
