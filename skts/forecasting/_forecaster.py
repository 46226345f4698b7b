"""Dated forecasts of many series, many steps ahead."""

from __future__ import annotations

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_FORECAST_VALUES, MAX_STEPS, atomic, check_choice, check_count, require
from .._saving import Saved
from ..data._columns import as_names, numbers_of
from ..data._xy import choose_columns
from ..metrics import skip_missing
from ._default import default_pipeline
from ._future import known_values, steps_ahead
from ._history import History, as_panel
from ._intervals import Intervals
from ._pipeline import find_windowers
from ._rollout import Rollout
from ._season import infer_season
from ._target import join_target

# The default trains on at most this many targets, which take 240 MB.
_DEFAULT_MOST_TARGETS = 30_000_000
# The last of February does not tell on which day of the month a series falls; the row before does.
_LEAST_KEPT_ROWS = 2


class Forecaster(Saved, RegressorMixin, BaseEstimator):
    """Forecast the next steps of every series in a panel.

    Parameters
    ----------
    estimator : pipeline with a Windower, optional
        It may end in any regressor; a single-output one is cloned for each step. By default
        a pipeline is chosen from the data, the horizon and the season.
    horizon : int
        The number of steps to forecast, up to 100,000.
    strategy : {"direct", "recursive"}
        Train on all steps at once, or on one step and feed the forecasts back.
    target : column name or list of names, optional
        By default, every column that is not known in advance. Other columns are covariates:
        static if they never change within a series, else known for the past only.
    known_future : column name or list of names
        Covariates whose future values are given with each forecast.
    season : int, optional
        The number of steps in a season. By default it is inferred.
    levels : tuple of float, optional
        Percentages, such as `(80, 95)`, for conformal bounds. They cost a second fit.
    random_state : int, RandomState or None
        Given to each step of the pipeline that has no seed of its own.

    Attributes
    ----------
    estimator_ : Pipeline
        The fitted pipeline.
    targets_ : list
    season_ : int
    freq_ : pandas offset or int
    calendar_ : str
        The calendar in words: the step, the closed times and the zone.

    Examples
    --------
    >>> import skts
    >>> from sklearn.pipeline import make_pipeline
    >>> pipe = make_pipeline(skts.Windower(2), skts.NaiveRegressor(season=2))
    >>> skts.Forecaster(pipe, horizon=3).fit(skts.to_panel([1.0, 5.0, 2.0, 6.0, 3.0])).forecast()
          value
    step
    5       6.0
    6       3.0
    7       6.0
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        horizon: int = 1,
        strategy: str = "direct",
        target: Any = None,
        known_future: Any = (),
        season: int | None = None,
        levels: Any = None,
        random_state: Any = None,
    ):
        self.estimator = estimator
        self.horizon = horizon
        self.strategy = strategy
        self.target = target
        self.known_future = known_future
        self.season = season
        self.levels = levels
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on a panel `X`. `y`, if given, is the target at the same rows."""
        levels = self._check_parameters()
        panel, target = as_panel(X), self.target
        if y is not None:
            panel, target = join_target(panel, y, target, self.known_future)
        self.targets_, known = choose_columns(panel, target, self.known_future)
        self._columns, self._horizon = list(panel.columns), int(self.horizon)
        self.n_features_in_ = 1 if X.ndim == 1 else X.shape[1]
        history = self._history_of(panel)
        self.freq_, self.calendar_ = history.calendar.freq, history.calendar.describe()
        reach = self._horizon if self.strategy == "direct" else 1
        values = self._check_targets(history, reach)
        covariates = [c for c in self._columns if c not in (*self.targets_, *known)]
        self._covariates, self._static = covariates, history.constant_columns(covariates)
        self._require_covariates(history, self._horizon, reach)
        self.season_ = int(self.season or infer_season(history, self.targets_))

        self._never_negative = np.nanmin(values, axis=0) >= 0
        training, estimator = self._choose_estimator(history, known, reach)
        floored = self._never_negative & (self.estimator is None)
        self._rollout = Rollout(estimator, self.targets_, known, reach, floored)
        self._intervals = None
        if levels:
            self._intervals = Intervals.calibrate(
                self._rollout, training, self._horizon, self.season_, levels
            )
        self.estimator_ = self._rollout.fit(training).estimator
        self._kept = max(self._rollout.context, self._intervals.memory if self._intervals else 0)
        self._history = history.tail(max(self._kept, _LEAST_KEPT_ROWS))
        return self

    def forecast(
        self, horizon: int | None = None, *, history: Any = None, future: Any = None
    ) -> pd.DataFrame:
        """Forecast the steps after the end of each series.

        Parameters
        ----------
        horizon : int, optional
            By default the fitted one. Past that, the forecasts are fed back.
        history : panel, optional
            Newer data or unseen series, to forecast in place of the fitted ones.
        future : panel, optional
            The `known_future` columns for the steps being forecast.

        Returns
        -------
        DataFrame
            Indexed like the panel, with a column for each target and, with `levels`, the
            bounds `<target>_lo_<level>` and `<target>_hi_<level>`.
        """
        check_is_fitted(self)
        check_count("horizon", horizon, also=[None], most=MAX_STEPS)
        n_steps = int(horizon or self._horizon)
        past = self._history
        if history is not None:
            past = self._as_history(history).after(past, self._kept)
        n_values = len(past.rows.starts) * n_steps * len(self.targets_)
        allowed = f"short enough for at most {MAX_FORECAST_VALUES:,} values over series and targets"
        require(n_values <= MAX_FORECAST_VALUES, "horizon", allowed, n_steps)
        index = past.next_index(n_steps)
        known = known_values(future, index, self._rollout.known, slice(None), past.calendar)
        results = self._project(past, past.rows.lasts, n_steps, known)
        columns = {
            name if kind == "forecast" else f"{name}_{kind}": values[:, :, place].ravel()
            for place, name in enumerate(self.targets_)
            for kind, values in results.items()
        }
        return pd.DataFrame(columns, index=index)

    def predict(self, X: Any) -> np.ndarray:
        """One forecast for each future row of `X`, from its index and `known_future` columns."""
        check_is_fitted(self)
        past, names = self._history, self._rollout.known
        series, steps, past = steps_ahead(past, X)
        used, series = np.unique(series, return_inverse=True)
        origins, n_steps = past.rows.lasts[used], int(steps.max())
        known = None
        if names:
            offsets = np.tile(np.arange(1, n_steps + 1), len(used))
            index = past.index(np.repeat(origins, n_steps), offsets)
            furthest = np.zeros(len(used), int)
            np.maximum.at(furthest, series, steps)
            # A splitter leaves out a gap and unobserved rows; those few steps count as missing.
            needed = series * n_steps + steps - 1
            if 2 * len(steps) < furthest.sum():
                needed = np.flatnonzero(offsets <= np.repeat(furthest, n_steps))
            known = known_values(X, index, names, needed, past.calendar)
        out = self._project(past, origins, n_steps, known, bounds=False)["forecast"]
        return out[series, steps - 1, 0 if len(self.targets_) == 1 else slice(None)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² of the forecasts for `X`'s rows, against `y` or else `X`'s own targets."""
        predicted = self.predict(X)
        actual = numbers_of(as_panel(X, self.targets_)).reshape(predicted.shape) if y is None else y
        return skip_missing(r2_score, actual, predicted, sample_weight=sample_weight)

    def _check_parameters(self) -> tuple:
        check_count("horizon", self.horizon, most=MAX_STEPS)
        check_choice("strategy", self.strategy, ("direct", "recursive"))
        check_count("season", self.season, also=[None], most=MAX_STEPS)
        levels = tuple(as_names(self.levels))
        ok = all(isinstance(level, Real) and 1 <= float(level) < 100 for level in levels)
        require(ok, "levels", "percentages from 1 to below 100, such as (80, 95)", self.levels)
        return levels

    def _history_of(self, panel: pd.DataFrame) -> History:
        freq = None if self.estimator is None else find_windowers(self.estimator)[0].freq
        return History.of(panel, "infer" if freq is None else freq)

    def _check_targets(self, history: History, reach: int) -> np.ndarray:
        longest = history.rows.lengths.max()
        if longest <= reach:
            raise ValueError(
                f"Training {reach} steps ahead needs a longer series than that; the longest has "
                f'{longest} sample(s). Use a shorter horizon, or strategy="recursive".'
            )
        values = numbers_of(history.panel[self.targets_])
        for name, empty in zip(self.targets_, np.isnan(values).all(axis=0), strict=True):
            require(not empty, "Each target", "observed at least once", name)
        return values

    def _choose_estimator(self, history: History, known: list, reach: int) -> tuple[History, Any]:
        """The rows to train on, and an unfitted, seeded pipeline."""
        if self.estimator is None:
            # Each row has `reach` targets, so from a huge panel the default takes the latest.
            most = _DEFAULT_MOST_TARGETS // (reach * len(self.targets_))
            if len(history.panel) > most:
                least = 4 * self.season_ + 4 * self._horizon
                history = history.last(max(most // len(history.rows.starts), least))
            horizon, season = self._horizon, self.season_
            estimator = default_pipeline(history, self.targets_, known, horizon, reach, season)
        else:
            estimator = clone(self.estimator)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return history, estimator.set_params(**dict.fromkeys(unseeded, self.random_state))

    def _as_history(self, panel: Any) -> History:
        panel = as_panel(panel, self._columns, "history")
        return self._history.on_same_calendar(panel)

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
    ) -> dict[str, np.ndarray]:
        """The forecast and each bound, as `(origins, steps, targets)`."""
        self._require_covariates(history, n_steps, self._rollout.reach)
        out = {"forecast": self._rollout.forecast(history, origins, n_steps, known)}
        if bounds and self._intervals:
            out |= self._intervals.bounds(history, origins, out["forecast"], self._never_negative)
        return out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        tags.target_tags.required = False
        return tags
