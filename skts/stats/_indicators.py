"""Finding leading indicators: channels whose changes foretell those of a target."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._saving import Saved
from ._rowwise import TINY, row_sum
from ._seasonal import seasonal_changes

# Many lags and channels are tried, so a correlation must be five standard errors from zero.
_STANDARD_ERRORS = 5
# A weaker correlation than this explains under 1% of the variance, however certain it is.
_LEAST_CORRELATION = 0.1
_MOST_INDICATORS = 3


@dataclass
class Indicators(Saved, saved_as="leading indicators"):
    """For each target, the same number of indicators; those that it lacks have no correlation.

    Each array is `(targets, indicators)`. A `folded` indicator acts by its distance from its mean.
    """

    channels: np.ndarray
    lags: np.ndarray
    folded: np.ndarray
    correlations: np.ndarray


def find_indicators(
    targets: np.ndarray,
    signals: np.ndarray,
    channels: np.ndarray,
    season: int,
    most_lag: int,
    n: int,
) -> Indicators | None:
    """The strongest indicators of each target, or None if no target has any.

    `targets` and `signals` are `(windows, channels, steps)`, cut from `n` observations, and the
    signals are centred on zero. `channels` numbers the signals.

    Notes
    -----
    Each signal is taken at the lag where the cross-correlation of innovations peaks (Box and
    Jenkins, 1970, "Time series analysis", on prewhitening). A signal whose peak is at lag 0 moves
    with the target and does not lead it, as is true of the target itself.
    """
    y = _unit_innovations(targets, season)
    x = _unit_innovations(np.concatenate([signals, np.abs(signals)], axis=1), season)
    size = y.shape[2]
    lags = np.arange(min(most_lag, size // 2) + 1)
    products = [
        y[:, :, lag:].reshape(len(y), -1) @ x[:, :, : size - lag].reshape(len(x), -1).T
        for lag in lags
    ]
    count = np.maximum(np.count_nonzero(y.reshape(len(y), -1), axis=1), 1)[:, None]
    by_form = (np.stack(products, axis=-1) / count[..., None]).reshape(len(y), 2, len(channels), -1)
    by_channel = by_form.transpose(0, 2, 1, 3).reshape(len(y), len(channels), -1)
    best = np.abs(by_channel).argmax(axis=2)
    peaks = np.take_along_axis(by_channel, best[..., None], axis=2)[..., 0]
    folded, lag = np.divmod(best, len(lags))
    least = np.maximum(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(np.minimum(count, n)))
    peaks = np.where((np.abs(peaks) > least) & (lag > 0), peaks, 0)
    most = min(_MOST_INDICATORS, np.count_nonzero(peaks, axis=1).max())
    order = np.argsort(-np.abs(peaks), axis=1, kind="stable")[:, :most]
    chosen = (np.take_along_axis(part, order, axis=1) for part in (lag, folded > 0, peaks))
    return Indicators(channels[order], *chosen) if most else None


def _unit_innovations(x: np.ndarray, season: int) -> np.ndarray:
    """Innovations with a variance of 1 in each window, as `(channels, windows, steps)`."""
    flat = seasonal_changes(x.transpose(1, 0, 2).reshape(-1, x.shape[2]), season).innovations()
    count = np.count_nonzero(flat, axis=1, keepdims=True)
    flat = flat * np.sqrt(count / (row_sum(flat, flat) + TINY), dtype=np.float32)
    return flat.reshape(x.shape[1], len(x), -1)
