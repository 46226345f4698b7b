"""The seasonal pattern of each window, estimated from that window alone.

Windows are float32 arrays of shape `(rows, steps)`, in which NaN is an unobserved step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._saving import Saved
from ..data._windows import fill_gaps
from ._rowwise import TINY, at_leads, fold, row_mean, row_sum


@dataclass(frozen=True)
class SeasonalSettings(Saved, saved_as="seasonal settings"):
    """The tuned constants of the seasonal profile. A fitted model keeps its own."""

    decay: float = 0.8
    """The weight of a season relative to the next, since patterns change slowly."""
    noise_margin: float = 1.3
    """A harmonic with less than this multiple of the noise's power is dropped."""
    own_evidence: float = 0.3
    """How far a harmonic is judged on its own power, which is noisy, and not on the mean of all."""
    least_seasons: float = 1.5
    """With fewer seasons observed, too few places repeat to tell a pattern from noise."""
    walk_range: tuple = (0.1, 1.9)
    """Limits on the random walk's share of the noise, which keep the noise's spectrum positive."""
    filling_rounds: int = 3
    """How often gaps are filled again from the profile of the filled window."""
    fill_from_profile: bool = True
    """Start filling from the profile of the observed steps, and not from the last value."""
    least_cycle_share: int = 7
    """A cycle's error is measured only if one in this many of its steps repeats, as a day does."""


class SeasonalChanges(NamedTuple):
    """One-step changes less their mean, as `(rows, seasons, season)`; the last season ends now."""

    changes: np.ndarray
    seen: np.ndarray
    usual: np.ndarray
    """The mean change at each place in the season."""

    def innovations(self) -> np.ndarray:
        """The changes less their usual value, as `(rows, steps)`; 0 where unobserved."""
        return ((self.changes - self.usual[:, None]) * self.seen).reshape(len(self.seen), -1)


def seasonal_changes(x: np.ndarray, season: int) -> SeasonalChanges:
    """The changes of each window, by their place in the season."""
    changes: np.ndarray = fold(np.diff(x), season).reshape(len(x), -1)
    seen = ~np.isnan(changes)
    changes = np.where(seen, changes, 0)
    seen = seen.astype(np.float32)
    changes -= seen * (row_sum(changes) / np.maximum(row_sum(seen), 1))
    changes, seen = (part.reshape(len(x), -1, season) for part in (changes, seen))
    return SeasonalChanges(changes, seen, _mean_over_seasons(changes, seen, 1.0))


def seasonal_profile(x: np.ndarray, season: int, settings: SeasonalSettings) -> np.ndarray:
    """The shape of the next season, as `(rows, season)` with a mean of zero.

    Notes
    -----
    The mean change at each place in the season is taken to the frequency domain. Each harmonic is
    multiplied by `max(0, 1 - margin / r)`, where `r` is its power over the power that noise alone
    would give it, and the changes are then summed to levels. This is the empirical Wiener filter,
    or positive-part James-Stein shrinkage (James and Stein, 1961, "Estimation with quadratic
    loss"). Working on changes keeps a trend, or a jump in level, out of the profile.
    """
    if season == 1:
        return np.zeros((len(x), 1), np.float32)
    parts = seasonal_changes(x, season)
    count = row_sum(parts.seen.reshape(len(x), -1))
    power = np.square(np.abs(np.fft.rfft(parts.usual)[:, 1:]))
    ratio = power / _noise_power(parts.innovations(), count, season, settings.walk_range)
    own, margin = settings.own_evidence, settings.noise_margin
    ratio = own * ratio + (1 - own) * ratio.mean(axis=1, keepdims=True)
    repeats = count >= settings.least_seasons * season
    spectrum = np.fft.rfft(_mean_over_seasons(parts.changes, parts.seen, settings.decay))
    spectrum[:, 0] = 0
    spectrum[:, 1:] *= (1 - margin / np.maximum(ratio, margin)) * repeats
    profile = np.cumsum(np.fft.irfft(spectrum, season), axis=1)
    return profile - profile.mean(axis=1, keepdims=True)


def _mean_over_seasons(changes: np.ndarray, seen: np.ndarray, decay: float) -> np.ndarray:
    weights = decay ** np.arange(changes.shape[1], dtype=np.float32)[::-1]
    return (weights @ changes) / (weights @ seen + TINY)


def _noise_power(noise: np.ndarray, count: np.ndarray, season: int, limits: tuple) -> np.ndarray:
    """The power that noise gives each harmonic of the mean changes.

    The noise is a random walk plus white noise, whose changes have the spectrum
    `variance * (1 - (1 - w) cos(angle))`. The walk's share `w` comes from the variance ratio of
    changes over `lag` steps and over one, which is `1 + (lag - 1) w` (Cochrane, 1988, "How big is
    the random walk in GNP?").
    """
    lag = max(2, season // 4)
    path = np.cumsum(noise, axis=1)
    far = path[:, lag:] - path[:, :-lag]
    square = row_sum(noise, noise) + TINY
    walk = np.clip((row_sum(far, far) / square - 1) / (lag - 1), limits[0] / lag, limits[1])
    angles = np.arange(1, season // 2 + 1, dtype=np.float32) * np.float32(2 * np.pi / season)
    spectrum = square * (1 - (1 - walk) * np.cos(angles))
    return spectrum * season**2 / np.maximum(count * (count - season), 1)


def fill_seasonally(
    x: np.ndarray, missing: np.ndarray, season: int, settings: SeasonalSettings
) -> None:
    """In place, carry the last value into each gap along the season's shape.

    The shape is measured on the filled windows, so a few rounds refine both in turn.
    """
    rows = np.flatnonzero((missing[:, 1:] > missing[:, :-1]).any(axis=1))
    if not len(rows):
        return
    places = np.arange(-x.shape[1], 0) % season
    filled = observed = np.where(missing[rows], np.nan, x[rows])
    for done in range(settings.filling_rounds + 1 if season > 1 else 1):
        shape = np.zeros(1, np.float32)
        if done or settings.fill_from_profile:
            shape = seasonal_profile(filled, season, settings)[:, places]
        filled = shape + fill_gaps((observed - shape)[:, :, None], backward=False)[:, :, 0]
    x[rows] = filled


class MeanCycle(NamedTuple):
    """A forecast by a window's mean cycle, and the evidence on how far to trust it."""

    forecast: np.ndarray
    last_departure: np.ndarray
    """How each step of the last cycle departs from the mean cycle."""
    error: np.ndarray
    """The mean absolute error with which the earlier cycles forecast the last one."""


def repeat_cycle(
    x: np.ndarray, leads: np.ndarray, cycle: int, settings: SeasonalSettings
) -> MeanCycle:
    """Forecast the window's mean cycle, at the level of the last one; NaN where that is unknown."""
    cycles = fold(x, cycle)
    seen = ~np.isnan(cycles)
    total, count = np.where(seen, cycles, 0).sum(axis=1), seen.sum(axis=1, dtype=np.float32)
    last, mean = cycles[:, -1], total / np.where(count > 0, count, np.nan)
    shift = row_mean(last - mean)
    errors = last - (total - last) / np.where(count > 1, count - 1, np.nan)
    error = row_mean(np.abs(errors - row_mean(errors)), least=cycle // settings.least_cycle_share)
    return MeanCycle(at_leads(mean, leads) + shift, last - mean - shift, error)
