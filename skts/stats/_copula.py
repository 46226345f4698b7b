"""How the errors of one forecast's steps move together: a Gaussian copula with few parameters."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import least_squares

from .._saving import Saved
from ._rowwise import mean_of

ROUGHNESS_STEPS = 48
"""Roughness is measured on this many seasonal changes, which gives it to about a tenth."""
# The correlation of this many steps is fitted, which is over a week of hours.
_MOST_STEPS = 200
# The limits of the fields of `ErrorProcess` after `season`, within which its errors are plausible.
_LOWEST, _HIGHEST = (0, 0, 0, -1, 0, 0), (1.5, 0.5, 1, 1.5, 0.98, 3)
# The size of errors is measured by this quantile, so that a few broken series do not rule it.
_TYPICAL = 0.8
# Sums are taken over this many lengths, each from this many first steps.
_N_LENGTHS, _N_STARTS = 10, 3
# Forecasts are split by roughness into at most so many groups, each of so many independent ones.
_MOST_GROUPS, _LEAST_IN_GROUP = 4, 60


@dataclass(frozen=True)
class ErrorProcess(Saved, saved_as="error process"):
    """A correlation between the errors at the steps of a forecast.

    The defaults are what is believed without evidence: a third of each shock lasts.

    Notes
    -----
    The error at step h is `start * u + sum(psi[j] * e[h - j] for j in range(h))`, for independent
    standard normal shocks `u` and `e`. The first is the error in the present level. Here
    `psi[0] = 1`, and for later j::

        psi[j] = level + trend * j + seasonal * (j % season == 0) + passing * decay ** j

    These are the errors of exponential smoothing (Hyndman and others, 2008, "Forecasting with
    exponential smoothing", chapter 6), with one more term for shocks that die away. Only their
    correlation is used.
    """

    season: int
    level: float = 1 / 3
    trend: float = 0.0
    seasonal: float = 0.0
    passing: float = 0.0
    decay: float = 0.5
    start: float = 0.0

    @classmethod
    def fit(cls, scores: np.ndarray, season: int, n_independent: float) -> ErrorProcess:
        """Match how large sums of `(forecasts, steps)` normal scores are, beside single scores.

        The forecasts may overlap, and are worth `n_independent` ones. The defaults count as one.
        """
        prior, scores = cls(season), scores[:, :_MOST_STEPS]
        sums, seen = _summed_steps(scores.shape[1], season), ~np.isnan(scores)
        shares = seen @ sums.T / sums.sum(axis=1)
        usable = (shares > 0.5).any(axis=0)
        if not usable.any() or not (single := np.quantile(np.abs(scores[seen]), _TYPICAL)):
            return prior
        sums, shares = sums[usable], shares[:, usable]
        # Scores are not centred: a bias that all steps share adds up in their total too.
        totals = np.nan_to_num(scores) @ sums.T / np.where(shares > 0.5, shares, np.nan)
        sizes = np.maximum(np.nanquantile(np.abs(totals), _TYPICAL, axis=0) / single, 1)

        def log_sizes(process: ErrorProcess) -> np.ndarray:
            return np.log((sums @ process.correlation(sums.shape[1]) * sums).sum(axis=1)) / 2

        target = (n_independent * np.log(sizes) + log_sizes(prior)) / (n_independent + 1)
        first = np.array(astuple(prior)[1:])

        def misfit(fields: np.ndarray) -> np.ndarray:
            errors = (log_sizes(cls(season, *fields)) - target) / np.sqrt(len(target))
            # A faint pull towards the defaults settles the fields that few steps cannot.
            return np.append(errors, 1e-2 * (fields - first))

        # The search starts inside the limits, since some fields have no gradient at zero.
        found = least_squares(misfit, first + 0.05, bounds=(_LOWEST, _HIGHEST), ftol=1e-2)
        return cls(season, *found.x.tolist())

    def correlation(self, n_steps: int) -> np.ndarray:
        """The correlation matrix of the errors at the first `n_steps`."""
        steps = np.arange(n_steps)
        responses = np.tril(self._responses(n_steps)[steps[:, None] - steps])
        covariance = responses @ responses.T + self.start**2
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    def correlate(self, shocks: np.ndarray) -> np.ndarray:
        """From `(series, draws, 1 + steps)` shocks to standard normal scores, one for each step."""
        n_steps = shocks.shape[2] - 1
        responses = self._responses(n_steps)
        size = next_fast_len(2 * n_steps, real=True)  # So that the convolution does not wrap round.
        errors = irfft(rfft(shocks[..., 1:], size) * rfft(responses, size), size)[..., :n_steps]
        errors += self.start * shocks[..., :1]
        return errors / np.sqrt(np.cumsum(np.square(responses)) + self.start**2)

    def _responses(self, n_steps: int) -> np.ndarray:
        lags = np.arange(n_steps)
        psi = self.level + self.trend * lags + self.passing * self.decay**lags
        psi += self.seasonal * ((lags % self.season == 0) & (self.season > 1))
        psi[0] = 1
        return psi


@dataclass(frozen=True)
class Copula(Saved, saved_as="copula"):
    """An `ErrorProcess` for each group of series. The groups part at the `edges` of roughness.

    The errors of a smooth series, such as a price, last longer than those of a noisy one.
    """

    edges: np.ndarray
    processes: list[ErrorProcess]

    @classmethod
    def fit(
        cls, scores: np.ndarray, roughness: np.ndarray, season: int, n_independent: float
    ) -> Copula:
        """Learn from the `(forecasts, steps)` normal scores of what happened."""
        n_groups = int(np.clip(n_independent // _LEAST_IN_GROUP, 1, _MOST_GROUPS))
        edges = np.quantile(roughness, np.arange(1, n_groups) / n_groups)
        groups = (np.searchsorted(edges, roughness) == group for group in range(n_groups))
        fit = ErrorProcess.fit
        return cls(edges, [fit(scores[own], season, n_independent * own.mean()) for own in groups])

    def correlate(self, shocks: np.ndarray, roughness: np.ndarray) -> np.ndarray:
        """Like `ErrorProcess.correlate`, by each series' own process."""
        groups, scores = np.searchsorted(self.edges, roughness), np.empty_like(shocks[..., 1:])
        for group in np.unique(groups):
            scores[groups == group] = self.processes[group].correlate(shocks[groups == group])
        return scores


def roughness_of(x: np.ndarray, season: int) -> np.ndarray:
    """How much the seasonal changes of `(series, steps)` vary from step to step, for their size."""
    changes = x[:, season:] - x[:, :-season]
    sizes = mean_of(np.abs(changes))
    # The root of two is the roughness of changes that are independent.
    ratios = mean_of(np.abs(np.diff(changes))) / np.where(sizes > 0, sizes, np.nan)
    return np.nan_to_num(ratios, nan=np.sqrt(2))


def _summed_steps(n_steps: int, season: int) -> np.ndarray:
    """Rows of ones and zeros: stretches of several lengths, and the same place in each season."""
    steps = np.arange(n_steps)
    lengths = np.unique(np.geomspace(1, n_steps, _N_LENGTHS).round())
    starts = np.linspace(0, n_steps - lengths, _N_STARTS).round()[..., None]
    stretches = ((starts <= steps) & (steps < starts + lengths[:, None])).reshape(-1, n_steps)
    sums = np.unique(np.vstack([stretches, steps % season == steps[:_N_STARTS, None]]), axis=0)
    return sums[sums.sum(axis=1) > 1].astype(float)
