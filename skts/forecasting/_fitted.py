"""What a fitted Forecaster holds, and how it projects from there."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_FORECAST_VALUES, MAX_STEPS, check_count
from ._base import BaseForecaster
from ._distribution import Distribution
from ._future import Ahead, known_values
from ._history import History, as_panel
from ._joining import lead_in
from ._rollout import Rollout
from ._sampling import Sampler, fit_copulas
from ._unobserved import never_observed, require_observed, warn_unobserved
from ._weights import row_weights


class FittedForecaster(BaseForecaster):
    """A fitted pipeline, its distribution and the end of each series.

    `Forecaster` builds its public calls on these methods, and so do backtests, totals and the
    anomaly detector.
    """

    season_: int
    _rollout: Rollout
    _distribution: Distribution | None
    _history: History
    _weights: pd.Series | None
    """The weights of the rows of the history, if any were given."""
    _columns: list
    _covariates: list
    """The columns that are neither targets nor known in advance."""
    _static: list
    """Those of them that never changed within a series."""
    _horizon: int
    _replayed: int
    """How many more rows of each series are kept, for further training."""

    def _ahead(self, horizon: Any, history: Any, future: Any, n_values: int) -> Ahead:
        """Read the arguments of a call that gives `n_values` for each step of each target."""
        check_count("horizon", horizon, also=[None], most=MAX_STEPS)
        n_steps = int(horizon or self._horizon)
        past = self._history if history is None else self._continued(history)
        total = len(past.rows.starts) * n_steps * len(self.targets_) * n_values
        if total > MAX_FORECAST_VALUES:
            raise ValueError(
                f"The result would have {total:,} values over its series, steps and columns or "
                f"paths, and the limit is {MAX_FORECAST_VALUES:,}. Ask for a shorter horizon or "
                "fewer paths, or pass some of the series at a time as history=."
            )
        self._require_covariates(past, n_steps, self._rollout.reach)
        index, fitted = past.next_index(n_steps), past.rows.names if history is None else None
        known = known_values(future, index, self._rollout.known, slice(None), past.calendar, fitted)
        return Ahead(past, n_steps, index, known)

    def _whole_distribution(self) -> Distribution:
        check_is_fitted(self)
        if not isinstance(self._distribution, Distribution):
            raise ValueError(
                "Paths are drawn from the forecast's distribution, and this pipeline has learned "
                "none. Fit the Forecaster with quantiles= or levels=, such as levels=(80,)."
            )
        return self._distribution

    def _sampler(self, history: History, n_steps: int) -> Sampler:
        n_steps = max(n_steps, self._horizon)
        copulas = fit_copulas(self._whole_distribution(), self._rollout, self._history, n_steps)
        return Sampler(history, self.targets_, self.season_, copulas)

    def _blanked(self, values: np.ndarray, history: History, outcome: str) -> np.ndarray:
        """`(series, steps, any, targets)` values, with NaN where a target was never observed."""
        empty = self._unobserved(history, history.rows.lasts)
        warn_unobserved(history.rows.names[empty.any(axis=1)], outcome, stacklevel=4)
        np.copyto(values, np.nan, where=empty[:, None, None])
        return values

    def _unobserved(self, history: History, origins: np.ndarray) -> np.ndarray:
        # A model of format 1 kept too few rows to tell a stale series from an empty one.
        return never_observed(history, origins, self.targets_) & bool(self._rollout.season)

    def _keep(self, history: History, n_rows: int) -> None:
        """Keep the end of `history`, of which a forecast reads `n_rows`."""
        self._kept = n_rows
        self._history = history.tail(self._needed(history))
        if self._weights is not None:
            weights = pd.Series(row_weights(self._weights, history), history.panel.index)
            self._weights = weights.reindex(self._history.panel.index)

    def _needed(self, history: History) -> np.ndarray:
        """How many rows to keep of each series, for forecasts and for further training."""
        return self._kept + self._replayed + history.unobserved_ends(self.targets_)

    def _continued(self, panel: Any) -> History:
        """The history in `panel`, led in by the fitted rows of the series that it continues."""
        later = self._history.on_same_calendar(as_panel(panel, self._columns, "history"))
        history = lead_in(self._history, later, self.targets_, self._kept, self._rollout.window)
        require_observed(history, history.rows.lasts, self.targets_)
        return history

    def _require_covariates(self, history: History, n_steps: int, reach: int) -> None:
        if n_steps <= reach:
            return
        static = history.constant_columns(self._static)
        lacking = [name for name in self._covariates if name not in static]
        if lacking:
            raise ValueError(
                f"Forecasting {n_steps} steps feeds forecasts back after {reach}, which needs the "
                f"future of the past-only covariates {lacking}. Make them targets too, name them "
                'in known_future, or use strategy="direct" with a horizon that reaches that far.'
            )

    def _project(
        self, history: History, origins: np.ndarray, n_steps: int, known: Any, bounds: bool = True
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The forecast and each bound, as `(origins, steps, targets)`, and the origins with NaN."""
        rollout = self._rollout
        self._require_covariates(history, n_steps, rollout.reach)
        if bounds and self._distribution and self._distribution.columns:
            out = self._distribution.project(rollout, history, origins, n_steps, known)
        else:
            out = {"forecast": rollout.forecast(history, origins, n_steps, known)[0]}
        empty = self._unobserved(history, origins)
        if empty.any():
            out = {name: np.where(empty[:, None], np.nan, values) for name, values in out.items()}
        return out, np.asarray(empty.any(axis=1))
