"""A statistical forecast from each window alone: a seasonal profile, a drift and a level.

Windows are `(rows, steps)`. Once filled, they have NaN only before a series starts.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..data._windows import fill_gaps

_TINY = np.float32(1e-12)
_CYCLE_DECAY = 0.8
_RATES = np.array([0.02, 0.1, 0.2, 0.35, 0.55, 0.75, 1.0], np.float32)
_SMOOTHED_STEPS, _LATEST_STEPS = 48, 7
_NOISE_MARGIN = 1.3
_FILLING_ROUNDS = 3


class Smoothed(NamedTuple):
    """A forecast, the window less its season and level, and what the smoothing found."""

    forecast: np.ndarray
    adjusted: np.ndarray
    profile: np.ndarray
    trend: np.ndarray
    rate: np.ndarray


def smooth(x: np.ndarray, leads: np.ndarray, season: int) -> Smoothed:
    """Forecast the steps `leads` after each window: one row of them, or one for each window."""
    size, seen, horizon = x.shape[1], ~np.isnan(x), leads.shape[-1]
    profile = _profile(x, season)
    adjusted = np.where(seen, x - profile[:, np.arange(-size, 0) % season], 0)
    drift = _drift(adjusted, seen)
    recent = slice(-_SMOOTHED_STEPS, None)
    times = np.arange(1 - size, 1, dtype=np.float32)
    level, rate = _level(adjusted[:, recent] - drift * times[recent], seen[:, recent], horizon)
    trend, seasonal = drift * leads.astype(np.float32), _at_leads(profile, leads)
    forecast = level + trend + seasonal
    return Smoothed(forecast, (adjusted - level) * seen, seasonal[:, :season], trend[:, -1:], rate)


def _at_leads(pattern: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The values of a pattern that repeats from the next step on, `leads` steps ahead."""
    places = (leads - 1) % pattern.shape[1]
    return pattern[:, places] if places.ndim == 1 else np.take_along_axis(pattern, places, axis=1)


def repeat_cycle(x: np.ndarray, leads: np.ndarray, cycle: int) -> tuple[np.ndarray, ...]:
    """Forecast the window's mean cycle, at the level of the last one; NaN where that is unknown.

    Also gives how the last cycle departs from it, and how well the earlier ones foretold the last.
    """
    cycles = _folded(x, cycle)
    seen = ~np.isnan(cycles)
    total, count = np.where(seen, cycles, 0).sum(axis=1), seen.sum(axis=1, dtype=np.float32)
    last, mean = cycles[:, -1], total / np.where(count > 0, count, np.nan)
    shift = _mean(last - mean)
    surprise = last - (total - last) / np.where(count > 1, count - 1, np.nan)
    error = _mean(np.abs(surprise - _mean(surprise)), least=cycle // 7)
    return _at_leads(mean, leads) + shift, last - mean - shift, error


def fill_seasonally(x: np.ndarray, missing: np.ndarray, season: int, shaped: bool) -> None:
    """In place, carry the last value into each gap along the season's shape.

    That shape is measured on the filled windows, so a few rounds refine both. With `shaped`, the
    first round already has the shape of the observed values.
    """
    rows = np.flatnonzero((missing[:, 1:] > missing[:, :-1]).any(axis=1))
    if not len(rows):
        return
    observed, shape = np.where(missing[rows], np.nan, x[rows]), np.zeros(1, np.float32)
    if shaped:
        shape = _profile(observed, season)[:, np.arange(-x.shape[1], 0) % season]
    for _ in range(_FILLING_ROUNDS + 1 if season > 1 else 1):
        filled = shape + fill_gaps((observed - shape)[:, :, None], backward=False)[:, :, 0]
        shape = _profile(filled, season)[:, np.arange(-x.shape[1], 0) % season]
    x[rows] = filled


def changes(x: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One-step changes as `(rows, cycles, season)`, less their mean; the last cycle ends now.

    Also gives which of them are observed, and their mean at each place in the season.
    """
    steps: np.ndarray = _folded(np.diff(x), season).reshape(len(x), -1)
    seen = ~np.isnan(steps)
    steps = np.where(seen, steps, 0)
    seen = seen.astype(np.float32)
    steps -= seen * (_total(steps) / np.maximum(_total(seen), 1))
    steps, seen = (part.reshape(len(x), -1, season) for part in (steps, seen))
    return steps, seen, _cycle_mean(steps, seen, 1.0)


def _folded(x: np.ndarray, period: int) -> np.ndarray:
    """`x` as `(rows, periods, period)`, with NaN before its start."""
    out = np.full((len(x), max(1, -(-x.shape[1] // period)) * period), np.nan, np.float32)
    out[:, out.shape[1] - x.shape[1] :] = x
    return out.reshape(len(x), -1, period)


def _mean(x: np.ndarray, least: int = 0) -> np.ndarray:
    """The mean of each row as a column, or NaN unless it has more than `least` values."""
    seen = ~np.isnan(x)
    count = seen.sum(axis=1, keepdims=True, dtype=np.float32)
    return _total(np.where(seen, x, 0)) / np.where(count > least, count, np.nan)


def _total(x: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """The sum of each row of `x`, or of `x * y`, as a column."""
    return (np.einsum("ij->i", x) if y is None else np.einsum("ij,ij->i", x, y))[:, None]


def _cycle_mean(steps: np.ndarray, seen: np.ndarray, decay: float) -> np.ndarray:
    weights = decay ** np.arange(steps.shape[1], dtype=np.float32)[::-1]
    return (weights @ steps) / (weights @ seen + _TINY)


def _profile(x: np.ndarray, season: int) -> np.ndarray:
    """The next season's shape. Each harmonic is shrunk by how little it stands out from noise."""
    if season == 1:
        return np.zeros((len(x), 1), np.float32)
    steps, seen, mean = changes(x, season)
    noise = ((steps - mean[:, None]) * seen).reshape(len(x), -1)
    count = _total(seen.reshape(len(x), -1))
    ratio = np.square(np.abs(np.fft.rfft(mean)[:, 1:])) / _noise_power(noise, count, season)
    ratio = 0.3 * ratio + 0.7 * ratio.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(_cycle_mean(steps, seen, _CYCLE_DECAY))
    spectrum[:, 0] = 0
    spectrum[:, 1:] *= (1 - _NOISE_MARGIN / np.maximum(ratio, _NOISE_MARGIN)) * (
        count >= 1.5 * season
    )
    profile = np.cumsum(np.fft.irfft(spectrum, season), axis=1)
    return profile - profile.mean(axis=1, keepdims=True)


def _noise_power(noise: np.ndarray, count: np.ndarray, season: int) -> np.ndarray:
    """The power that each harmonic of the mean changes owes to a random walk and white noise."""
    lag = max(2, season // 4)
    path = np.cumsum(noise, axis=1)
    far = path[:, lag:] - path[:, :-lag]
    square = _total(noise, noise) + _TINY
    walk = np.clip((_total(far, far) / square - 1) / (lag - 1), 0.1 / lag, 1.9)
    angles = np.arange(1, season // 2 + 1, dtype=np.float32) * np.float32(2 * np.pi / season)
    spectrum = square * (1 - (1 - walk) * np.cos(angles))
    return spectrum * season**2 / np.maximum(count * (count - season), 1)


def _drift(x: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Half the slope of a line, as in the Theta method; all of it if the line fits closely."""
    size = x.shape[1]
    times = np.arange(1 - size, 1, dtype=np.float32)
    weights = seen * np.exp(times / np.float32(0.6 * size))
    weights /= _total(weights) + _TINY
    times = times - (weights @ times)[:, None]
    x = x - _total(weights, x)
    weighted = weights * times
    covariance = _total(weighted, x)
    slope = covariance / (_total(weighted, times) + _TINY)
    explained = np.minimum(slope * covariance / (_total(weights * x, x) + _TINY), 1)
    # A past jump tilts the line too, so the drift may not exceed the size of the latest changes.
    pairs = seen[:, -_LATEST_STEPS:-1].astype(np.float32)
    most = _total(np.abs(np.diff(x[:, -_LATEST_STEPS:])), pairs) / np.maximum(_total(pairs), 1)
    return np.clip(slope * (1 + explained**64) / 2, -most, most)


def _level(x: np.ndarray, seen: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Exponential smoothing, averaged over rates by how well each forecast within the window."""
    size = x.shape[1]
    first = (seen & (np.cumsum(seen, axis=1, dtype=np.int8) <= 4)).astype(np.float32)
    start = _total(x, first) / np.maximum(_total(first), 1)
    # With rows as the last axis, the sums over time below are several times faster.
    x, seen = np.ascontiguousarray(((x - start) * seen).T), seen.T.astype(np.float32, order="C")
    levels = (_smoothers(size) @ x).reshape(len(_RATES), size, -1)
    fit = np.zeros_like(levels[:, 0])
    leads = {min(max(lead, 1), size // 2) for lead in (1, horizon // 4, horizon // 2)} - {0}
    for lead in leads:
        errors = x[lead:] - levels[:, :-lead]
        errors *= seen[:-lead]
        square = np.einsum("ijk,ijk->ik", errors, errors) + _TINY
        fit -= seen[:-lead].sum(axis=0) * np.log(square) / (2 * len(leads))
    weights = np.exp(fit - fit.max(axis=0))
    weights /= weights.sum(axis=0)
    return start + (weights * levels[:, -1]).sum(axis=0)[:, None], (_RATES @ weights)[:, None]


@lru_cache
def _smoothers(size: int) -> np.ndarray:
    """The matrix that takes a window to its smoothed level at each rate and step."""
    lag = np.arange(size)[:, None] - np.arange(size)
    rates = _RATES[:, None, None]
    weights = np.where(lag >= 0, rates * (1 - rates) ** np.abs(lag), 0)
    return np.where(weights > 1e-9, weights, 0).reshape(-1, size).astype(np.float32)
