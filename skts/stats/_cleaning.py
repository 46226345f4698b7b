"""Finding the steps of a window that say nothing of its future.

Windows are arrays of shape `(rows, steps)`, in which NaN is an unobserved step.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._saving import Saved


@dataclass(frozen=True)
class CleaningSettings(Saved, saved_as="cleaning settings"):
    """The tuned constants of cleaning. A fitted model keeps its own."""

    least_sales: int = 4
    """With fewer steps off zero, their rate is too uncertain to make a run of zeros unlikely."""
    launch_chance: float = 1e-3
    stop_chance: float = 1e-4
    """A stop is held to a stricter chance than a launch, since a false one forecasts nothing."""
    spike_factor: float = 5
    """A spike is this many times as far from its neighbours as a large ordinary change."""
    large_changes: tuple = (5, 20)
    """A large ordinary change is the 5th largest, or if less the one that 1 in 20 exceed."""


def regime_starts(
    x: np.ndarray, zero: np.ndarray, season: int, settings: CleaningSettings
) -> np.ndarray:
    """The first step after a launch or a discontinuation in each window, or 0 if it has neither.

    Notes
    -----
    Between its first and last step off `zero`, a window has zeros at some rate `p`, estimated by
    Laplace's rule of succession. A run of `n` zeros at either end then has the chance `p ** n`,
    and marks a change of regime if that is small. A final run must also outlast a season.
    """
    starts, is_zero = np.zeros(len(x), int), x == zero[:, None]
    rows = np.flatnonzero(is_zero.any(axis=1))
    is_zero, steps = is_zero[rows], np.arange(x.shape[1])
    active = ~is_zero & ~np.isnan(x[rows])
    first, last = active.argmax(axis=1), steps[-1] - active[:, ::-1].argmax(axis=1)
    before = (is_zero & (steps < first[:, None])).sum(axis=1)
    after = (is_zero & (steps > last[:, None])).sum(axis=1)
    count, between = active.sum(axis=1), is_zero.sum(axis=1) - before - after
    log_rate, enough = np.log((between + 1) / (between + count + 2)), count >= settings.least_sales
    launched = enough & (before * log_rate < np.log(settings.launch_chance))
    stopped = enough & (after * log_rate < np.log(settings.stop_chance)) & (after > season)
    starts[rows] = np.where(stopped, last + 1, np.where(launched, first, 0))
    return starts


def remove_spikes(x: np.ndarray, season: int, settings: CleaningSettings) -> None:
    """In place, blank the lone steps that lie far from both neighbours and do not recur.

    The last step has no later neighbour, so the step before it decides alone.
    """
    fewest, share = settings.large_changes
    rank = max(fewest, x.shape[1] // share)
    if x.shape[1] <= 2 * rank + 1:
        return
    changes = np.diff(x)
    sizes = np.fmax(np.abs(changes), 0)
    limit = settings.spike_factor * np.partition(sizes, -rank, axis=1)[:, -rank]
    rows = np.flatnonzero((sizes.max(axis=1) > limit) & (limit > 0))
    changes, limit = changes[rows], limit[rows, None]
    over_earlier = np.column_stack([np.full(len(rows), np.nan), changes])
    over_later = np.column_stack([-changes, changes[:, -1]])
    spikes = np.minimum(over_earlier, over_later) > limit
    spikes |= np.maximum(over_earlier, over_later) < -limit
    if 1 < season < x.shape[1]:
        recurs = spikes[:, season:] & spikes[:, :-season]
        spikes[:, season:] &= ~recurs
        spikes[:, :-season] &= ~recurs
    x[rows] = np.where(spikes, np.nan, x[rows])
