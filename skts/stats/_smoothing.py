"""A statistical forecast from each window alone: a seasonal profile, a drift and a level.

Windows are float32 arrays of shape `(rows, steps)`, with NaN only before a series starts.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._saving import Saved
from ._rowwise import TINY, at_leads, row_sum
from ._seasonal import SeasonalSettings, seasonal_profile


@dataclass(frozen=True)
class SmoothingSettings(Saved, saved_as="smoothing settings"):
    """The tuned constants of the statistical forecast. A fitted model keeps its own."""

    seasonal: SeasonalSettings = SeasonalSettings()  # noqa: RUF009
    alphas: tuple = (0.02, 0.1, 0.2, 0.35, 0.55, 0.75, 1.0)
    """The smoothing constants that are averaged over, from a long mean to the last value."""
    smoothed_steps: int = 48
    """The level is smoothed over this many last steps, which bounds the cost of a long window."""
    start_steps: int = 4
    """The first level is the mean of this many steps, since one alone may be noise."""
    trend_memory: float = 0.6
    """The share of the window over which a step's weight in the trend falls by a factor of e."""
    full_slope_power: int = 64
    """R² to this power is the extra share of the slope. It is a half at an R² of 0.99."""
    latest_steps: int = 7
    """The drift is at most the mean change in this many last steps."""
    trusted_steps: int = 0
    """With fewer observed steps the drift fades out, since any two lie on a line."""


class Smoothed(NamedTuple):
    """A forecast, and what the smoothing found."""

    forecast: np.ndarray
    adjusted: np.ndarray
    """The window less its seasonal profile and its last level."""
    profile: np.ndarray
    """The seasonal part of the forecast, for at most one season."""
    trend: np.ndarray
    """The drift's part of the last step's forecast."""
    alpha: np.ndarray


def smooth(x: np.ndarray, leads: np.ndarray, season: int, settings: SmoothingSettings) -> Smoothed:
    """Forecast the steps `leads` after each window: one row of them, or one for each window.

    Notes
    -----
    The forecast `h` steps ahead is `level + h * drift + profile[h]`. Simple exponential smoothing
    with half the slope of a fitted line as its drift is the Theta method (Hyndman and Billah,
    2003, "Unmasking the Theta method").
    """
    size, seen = x.shape[1], ~np.isnan(x)
    profile = seasonal_profile(x, season, settings.seasonal)
    adjusted = np.where(seen, x - profile[:, np.arange(-size, 0) % season], 0)
    drift = _drift(adjusted, seen, settings)
    recent = slice(-settings.smoothed_steps, None)
    detrended = adjusted[:, recent] - drift * np.arange(1 - size, 1, dtype=np.float32)[recent]
    level, alpha = _level(detrended, seen[:, recent], leads.shape[-1], settings)
    trend, seasonal = drift * leads.astype(np.float32), at_leads(profile, leads)
    forecast = level + trend + seasonal
    return Smoothed(forecast, (adjusted - level) * seen, seasonal[:, :season], trend[:, -1:], alpha)


def _drift(x: np.ndarray, seen: np.ndarray, settings: SmoothingSettings) -> np.ndarray:
    """Half the slope of a weighted least-squares line, or all of it if the line fits closely."""
    size = x.shape[1]
    times = np.arange(1 - size, 1, dtype=np.float32)
    weights = seen * np.exp(times / np.float32(settings.trend_memory * size))
    weights /= row_sum(weights) + TINY
    times = times - (weights @ times)[:, None]
    x = x - row_sum(weights, x)
    weighted = weights * times
    covariance = row_sum(weighted, x)
    slope = covariance / (row_sum(weighted, times) + TINY)
    r_squared = np.minimum(slope * covariance / (row_sum(weights * x, x) + TINY), 1)
    # A past jump tilts the line too, so the drift may not exceed the size of the latest changes.
    latest = settings.latest_steps
    pairs = seen[:, -latest:-1].astype(np.float32)
    most = row_sum(np.abs(np.diff(x[:, -latest:])), pairs) / np.maximum(row_sum(pairs), 1)
    if settings.trusted_steps:
        spare = np.maximum(seen.sum(axis=1, keepdims=True, dtype=np.float32) - 2, 0)
        slope *= np.square(np.minimum(spare / (settings.trusted_steps - 2), 1))
    return np.clip(slope * (1 + r_squared**settings.full_slope_power) / 2, -most, most)


def _level(
    x: np.ndarray, seen: np.ndarray, horizon: int, settings: SmoothingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The last level of simple exponential smoothing, and its smoothing constant.

    Notes
    -----
    `level[t] = alpha * x[t] + (1 - alpha) * level[t - 1]`. Rather than choosing one `alpha`, the
    levels are averaged with weights `SSE ** (-n / 2)`, the Gaussian likelihood of each one's `n`
    errors within the window (Kolassa, 2011, "Combining exponential smoothing forecasts using
    Akaike weights"). Errors count at one step ahead, and at a quarter and a half of the horizon.
    """
    size, alphas = x.shape[1], np.array(settings.alphas, np.float32)
    is_first = np.cumsum(seen, axis=1, dtype=np.int16) <= settings.start_steps
    first = (seen & is_first).astype(np.float32)
    start = row_sum(x, first) / np.maximum(row_sum(first), 1)
    # With rows as the last axis, the sums over time below are several times faster.
    x, seen = np.ascontiguousarray(((x - start) * seen).T), seen.T.astype(np.float32, order="C")
    levels = (_smoothers(size, settings.alphas) @ x).reshape(len(alphas), size, -1)
    log_likelihood = np.zeros_like(levels[:, 0])
    leads = {min(max(lead, 1), size // 2) for lead in (1, horizon // 4, horizon // 2)} - {0}
    for lead in leads:
        errors = x[lead:] - levels[:, :-lead]
        errors *= seen[:-lead]
        square = np.einsum("ijk,ijk->ik", errors, errors) + TINY
        log_likelihood -= seen[:-lead].sum(axis=0) * np.log(square) / (2 * len(leads))
    weights = np.exp(log_likelihood - log_likelihood.max(axis=0))
    weights /= weights.sum(axis=0)
    return start + (weights * levels[:, -1]).sum(axis=0)[:, None], (alphas @ weights)[:, None]


@lru_cache
def _smoothers(size: int, alphas: tuple) -> np.ndarray:
    """The matrix that takes a window to its smoothed level at each `alpha` and step."""
    lag = np.arange(size)[:, None] - np.arange(size)
    alpha = np.array(alphas, np.float32)[:, None, None]
    weights = np.where(lag >= 0, alpha * (1 - alpha) ** np.abs(lag), 0)
    # Subnormal numbers are slow to multiply, so weights that cannot matter are set to zero.
    return np.where(weights > 1e-9, weights, 0).reshape(-1, size).astype(np.float32)
