"""Forecasts of series and totals that add up: their means, their paths and their quantiles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..stats._paths import moments, values_at
from ..stats._reconciling import shared_variances
from ._sampling import Shocks
from ._totals import Totals

# Quantiles are read from this many paths: as many as have that many values, within the limits.
_PATHS, _PATH_VALUES = (200, 4000), 10_000_000


class Outlook(NamedTuple):
    """One forecaster's `(series, steps, targets)` means, and its quantile functions if it has any."""

    means: np.ndarray
    quantiles: np.ndarray | None


@dataclass
class Joint:
    """The joint distribution of one target over all series.

    `quantiles` are the quantile functions of `(series, steps)`. Each of `shares` is the part of a
    series' variance that it has in common with its total at one level.
    """

    totals: Totals
    quantiles: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(
        cls, totals: Totals, of_totals: np.ndarray, of_series: np.ndarray, means: np.ndarray
    ) -> Joint:
        """From the quantile functions of totals and series, and the series' reconciled means."""
        (_, of_sums), (old, of_parts) = moments(of_totals), moments(of_series)
        deviations = np.sqrt(np.square(np.vstack([of_sums, of_parts])).mean(axis=1))
        # A distribution that cannot be negative is lowered by a factor, so that it stays so.
        shrunk = (of_series[..., 0] >= 0) & (means >= 0) & (means < old)
        factors = np.divide(means, old, out=np.ones_like(old), where=shrunk)
        moved = of_series * factors[..., None] + np.where(shrunk, 0, means - old)[..., None]
        return cls(totals, moved, shared_variances(totals.members, totals.levels, deviations))

    def shocks(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Shocks:
        """Standard normal numbers of this shape for each series, which its totals partly share."""
        return _SharedShocks(rng, shape, self.shares, self.totals.levels)

    def at(self, levels: np.ndarray) -> np.ndarray:
        """`(totals and series, steps, levels)` quantiles. Those of the totals come from paths."""
        n_series, n_steps, _ = self.quantiles.shape
        n_pairs, rng = (
            int(np.clip(_PATH_VALUES // n_series, *_PATHS)) // 2,
            np.random.default_rng(0),
        )
        # Every step uses the same draws and their mirror images, so the bounds run smoothly.
        scores = self.shocks(rng, (n_pairs,)).of(np.arange(n_series))
        scores = np.hstack([scores, -scores])
        of_totals = np.empty((len(self.totals), n_steps, len(levels)))
        for step in range(n_steps):
            sums = self.totals.members @ values_at(self.quantiles[:, step], scores)
            of_totals[:, step] = np.quantile(sums, levels, axis=1).T
        return np.concatenate([of_totals, values_at(self.quantiles, ndtri(levels)[None, None])])


class _SharedShocks(Shocks):
    def __init__(
        self, rng: np.random.Generator, shape: tuple[int, ...], shares: np.ndarray, levels: list
    ):
        super().__init__(rng, shape)
        self.own, self.factors = np.sqrt(max(1 - shares.sum(), 0)), []
        for share, totals in zip(shares, levels, strict=True):
            if share > 0:
                distinct, places = np.unique(totals, return_inverse=True)
                self.factors.append((np.sqrt(share) * super().of(distinct), places))

    def of(self, series: np.ndarray) -> np.ndarray:
        shocks = self.own * super().of(series)
        for factor, places in self.factors:
            shocks += factor[places[series]]
        return shocks
