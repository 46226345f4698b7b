"""Learned quantiles: their loss, their calibration, and reading them at other levels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._saving import Saved

# The factors on the spread that calibration tries.
_FACTORS = np.geomspace(1 / 4, 4, 25)
# The prior deviation of a factor's logarithm: a learned spread is seldom off by more than a half.
_PRIOR_DEVIATION = 0.25
# The pinball loss is flat near its minimum, so as a likelihood it understates the evidence by
# about this factor, compared with a normal one.
_SHARPNESS = 3


def pinball(errors: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`max(level * e, (level - 1) * e)` for errors `e`, which is least at that quantile.

    Koenker and Bassett (1978), "Regression quantiles".
    """
    return np.maximum(levels * errors, (levels - 1) * errors)


@dataclass(frozen=True)
class Quantiles(Saved, saved_as="quantiles"):
    """How to read a network's quantiles, which lie along its last axis.

    `levels` include the median. Each quantile's distance from the median is multiplied by
    `factors`: one number, or one for each output.
    """

    levels: tuple
    factors: Any = 1.0

    @property
    def middle(self) -> int:
        """The place of the median."""
        return self.levels.index(0.5)

    def median(self, learned: np.ndarray) -> np.ndarray:
        """The median."""
        return np.sort(learned, axis=-1)[..., self.middle]

    def at(self, learned: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The calibrated quantiles at any `levels`, which never cross.

        Notes
        -----
        Sorting repairs crossed quantiles, and can only bring them closer to the true ones
        (Chernozhukov and others, 2010, "Quantile and probability curves without crossing"). They
        are then joined by straight lines against the normal quantiles of their levels, and the
        outer lines run on, so that a level beyond those learned is still wider.
        """
        ordered = np.sort(learned, axis=-1).astype(np.float64)
        median = ordered[..., self.middle, None]
        known, wanted = ndtri(self.levels), ndtri(levels)
        left = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 2)
        share = (wanted - known[left]) / (known[left + 1] - known[left])
        values = ordered[..., left] + share * (ordered[..., left + 1] - ordered[..., left])
        return median + (values - median) * np.asarray(self.factors)[..., None]

    def calibrated(
        self,
        learned: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        n_effective: float,
        floor: Any = -np.inf,
    ) -> Quantiles:
        """These quantiles, with the factor for each output that held-out targets `y` call for.

        `learned` is `(rows, outputs, levels)`. The rows are worth `n_effective` independent ones,
        and no quantile counts as lower than `floor`.

        Notes
        -----
        A factor is the posterior mean under the likelihood `pinball loss ** -n`, and a log-normal
        prior. The prior is centred on 1 for the factor of all outputs together, and on that factor
        for each output's own. Both sides get one factor, since a held-out stretch that happens to
        be high or low would otherwise pass for skew.
        """
        ordered, levels = np.sort(learned, axis=-1), np.array(self.levels, np.float32)
        median, seen = ordered[..., self.middle, None], ~np.isnan(y)
        if not seen.any():
            return self
        spread, y, weights = ordered - median, np.nan_to_num(y)[..., None], weights * seen
        floor = np.asarray(floor, np.float32)[..., None]
        losses = np.stack(
            [
                (pinball(y - np.maximum(median + f * spread, floor), levels).sum(-1) * weights).sum(
                    0
                )
                for f in _FACTORS.astype(np.float32)
            ]
        )
        shared = _posterior_log_factor(losses.sum(axis=1, keepdims=True), n_effective, 0)
        if y.shape[1] > 1:
            shared = _posterior_log_factor(losses, n_effective, shared)
        return replace(self, factors=np.exp(shared))


def _posterior_log_factor(losses: np.ndarray, n_effective: float, centre: Any) -> np.ndarray:
    logs, losses = np.log(_FACTORS)[:, None], losses.astype(np.float64) + 1e-30
    log_posterior = -_SHARPNESS * n_effective * np.log(losses / losses.min(axis=0))
    log_posterior -= np.square((logs - centre) / _PRIOR_DEVIATION) / 2
    weights = np.exp(log_posterior - log_posterior.max(axis=0))
    return (weights * logs).sum(axis=0) / weights.sum(axis=0)
