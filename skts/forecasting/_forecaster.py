"""Dated forecasts of many series, many steps ahead."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_STEPS, atomic, check_choice, check_count
from ..data._xy import choose_columns
from ._choosing import choose_estimator, read_targets
from ._default import training_rows
from ._distribution import Distribution, forecast_frame, name_quantiles
from ._explanation import explain
from ._fitted import FittedForecaster
from ._future import known_on_the_way, steps_ahead
from ._history import History, as_panel
from ._joining import updated
from ._pipeline import find_windowers, learns_quantiles
from ._refreshing import can_refresh, refresh, replayed_rows
from ._rollout import Rollout
from ._sampling import Shocks, generator, paths_frame
from ._season import infer_season
from ._target import join_target
from ._unobserved import require_observed, warn_unobserved
from ._weights import read_weights

# `update` cuts the history back only once it has grown by this factor, since that copies it all.
_MOST_GROWTH = 1.25


class Forecaster(FittedForecaster):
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
        Percentages, such as `(80, 95)`, for bounds. They are read from the same distribution as
        the quantiles, so `_hi_80` equals `_q0.9`.
    quantiles : tuple of float, optional
        Levels between 0 and 1, such as `(0.1, 0.5, 0.9)`. A pipeline that learns no quantiles
        gets conformal ones, which cost a second fit.
    holidays : str, optional
        A country, such as `"US"`, or a subdivision, such as `"DE-BY"`. It is given to the default
        pipeline, or to each step of yours whose `holidays` is None.
    pretrained : bool, str or path
        Blend the default with the pretrained `ChronosRegressor`, which is downloaded on first use.
        A string or a path names its checkpoint.
    random_state : int, RandomState or None
        Given to each step of the pipeline that has no seed of its own.
    verbose : int
        With 1, one progress bar shows the training of the pipeline's network.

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
        quantiles: Any = None,
        holidays: str | None = None,
        pretrained: Any = False,
        random_state: Any = None,
        verbose: int = 0,
    ):
        self.estimator = estimator
        self.horizon = horizon
        self.strategy = strategy
        self.target = target
        self.known_future = known_future
        self.season = season
        self.levels = levels
        self.quantiles = quantiles
        self.holidays = holidays
        self.pretrained = pretrained
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on a panel.

        Parameters
        ----------
        X : panel
        y : array-like, optional
            The target at the same rows as `X`, if it is not one of its columns.
        sample_weight : array-like, optional
            How much it matters to forecast each row of `X` well. A value of no weight is never a
            target, but it stays in the windows of later rows, and may widen their bounds.
        """
        check_choice("verbose", self.verbose, (0, 1))
        check_count("horizon", self.horizon, most=MAX_STEPS)
        check_choice("strategy", self.strategy, ("direct", "recursive"))
        check_count("season", self.season, also=[None], most=MAX_STEPS)
        columns = name_quantiles(self.levels, self.quantiles)
        history, self.targets_, known = self._read_training(X, y)
        self._columns, self._horizon = list(history.panel.columns), int(self.horizon)
        self.n_features_in_ = 1 if X.ndim == 1 else X.shape[1]
        self.freq_, self.calendar_ = history.calendar.freq, history.calendar.describe()
        reach = self._horizon if self.strategy == "direct" else 1
        values = read_targets(history, self.targets_, reach)
        covariates = [c for c in self._columns if c not in (*self.targets_, *known)]
        self._covariates, self._static = covariates, history.constant_columns(covariates)
        self._require_covariates(history, self._horizon, reach)
        self.season_ = int(self.season or infer_season(history, self.targets_))

        weights = read_weights(sample_weight, X, history)
        never_negative = np.nanmin(values, axis=0) >= 0
        training, estimator = choose_estimator(self, history, known, reach)
        floored = never_negative & (self.estimator is None)
        rollout = Rollout(estimator, self.targets_, known, reach, floored, self.season_)
        self._rollout, self.estimator_ = rollout, rollout.fit(training, weights).estimator
        self._distribution, needed = None, rollout.context
        if columns or learns_quantiles(self.estimator_):
            self._distribution = Distribution.of(
                columns, rollout, training, self._horizon, never_negative, weights
            )
            needed = max(needed, self._distribution.memory)
        self._replayed, self._weights = replayed_rows(self.estimator_, history, reach), weights
        self._keep(history, needed + self.season_)  # A stale series moves back by up to a season.
        return self

    def update(self, X: Any) -> Self:
        """Add newer rows, corrected rows and new series to the history, without training.

        `X` is a panel with the columns of `fit`. Its values replace those at the same times, but
        NaN replaces nothing. If it is refused, the forecaster stays as it was.
        """
        check_is_fitted(self)
        history = updated(self._history, as_panel(X, self._columns), self.targets_)
        needed = self._needed(history)
        grown = len(history.panel) > _MOST_GROWTH * np.minimum(needed, history.rows.lengths).sum()
        self._history = history.tail(needed) if grown else history
        return self

    @available_if(lambda self: self.estimator is None or can_refresh(self.estimator))
    @atomic
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Do as `update` does, then train briefly on the latest rows. At first, this is `fit`.

        The pipeline must end in a network, or in a regressor that has `partial_fit`. Its scales and
        the calibration of its bounds stay those of `fit`. A row that is given no weight takes the
        latest weight of its series.
        """
        if not hasattr(self, "estimator_"):
            return self.fit(X, y, sample_weight)
        panel = as_panel(X) if y is None else join_target(as_panel(X), y, self.targets_, ())[0]
        history = updated(self._history, as_panel(panel, self._columns), self.targets_)
        if (given := read_weights(sample_weight, X, history)) is not None:
            ones = pd.Series(1.0, self._history.panel.index)
            self._weights = given.combine_first(ones if self._weights is None else self._weights)
        rollout = self._rollout
        n_replayed = max(self._replayed, 2 * rollout.reach)
        row_targets, least = rollout.reach * len(self.targets_), rollout.context + n_replayed
        refresh(rollout, training_rows(history, row_targets, least), n_replayed, self._weights)
        self._keep(history, self._kept)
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
            Newer data or unseen series, to forecast in place of the fitted ones. It is not kept,
            and may leave no hole in the window of a fitted series: see `update`.
        future : panel, optional
            The `known_future` columns for the steps being forecast.

        Returns
        -------
        DataFrame
            Indexed like the panel, with a column for each target, its bounds such as
            `<target>_lo_80` and `<target>_hi_80`, and its quantiles such as `<target>_q0.1`.
            They are NaN, with a warning, where a fitted series never had a value of the target.
        """
        check_is_fitted(self)
        n_columns = 1 + len(self._distribution.columns if self._distribution else ())
        past, n_steps, index, known = self._ahead(horizon, history, future, n_columns)
        results, empty = self._project(past, past.rows.lasts, n_steps, known)
        warn_unobserved(past.rows.names[empty], "its forecast is NaN")
        return forecast_frame(results, index, self.targets_)

    def sample(
        self,
        n: int,
        horizon: int | None = None,
        history: Any = None,
        future: Any = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Draw `n` paths that the future may take, for quantiles of sums over several steps.

        Each step has the distribution that the quantiles describe, and the steps are correlated
        as the errors of past forecasts were. Series and targets are drawn independently; for sums
        over series, use `HierarchicalForecaster`. The other parameters are those of `forecast`.

        Returns
        -------
        DataFrame
            A column for each target, on the forecast's index with a last level, `sample`.
        """
        check_count("n", n)
        distribution = self._whole_distribution()
        past, n_steps, index, known = self._ahead(horizon, history, future, int(n))
        _, quantiles = distribution.tabulate(self._rollout, past, past.rows.lasts, n_steps, known)
        quantiles = self._blanked(quantiles.swapaxes(2, 3), past, "its paths are NaN")
        sampler = self._sampler(past, n_steps)
        shocks = Shocks(generator(random_state), (int(n), 1 + n_steps))
        paths = [sampler.draw(i, quantiles[..., i], shocks) for i in range(len(self.targets_))]
        return paths_frame(paths, index, self.targets_)

    def explain(
        self, horizon: int | None = None, history: Any = None, future: Any = None
    ) -> pd.DataFrame:
        """Split the forecast into parts that sum to it. The parameters are those of `forecast`.

        The parts come from what-if runs, so they say what the model does, and not what causes what.

        Returns
        -------
        DataFrame
            Indexed like the forecast. With several targets, its columns are `(target, part)`.

            - `base`: the level and trend, if nothing special happens.
            - Each `known_future` column: the effect of its differing from its usual value. That
              is off for a flag, and otherwise the median or the commonest text of the window.
            - `calendar`: the pattern over one season, such as that of the weekdays.
            - `holidays`: the effect of the coming public holidays.
        """
        check_is_fitted(self)
        n_parts = 3 + len(self._rollout.known)
        past, _, index, _ = ahead = self._ahead(horizon, history, future, n_parts)
        parts = explain(self._rollout, self._history, ahead, self.season_)
        values = self._blanked(np.stack(list(parts.values()), axis=2), past, "its parts are NaN")
        columns = pd.MultiIndex.from_product([self.targets_, parts], names=["target", "part"])
        frame = pd.DataFrame(values.swapaxes(2, 3).reshape(len(index), -1), index, columns)
        return frame if len(self.targets_) > 1 else frame.droplevel(0, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """One forecast for each future row of `X`, from its index and `known_future` columns."""
        check_is_fitted(self)
        series, steps, past = steps_ahead(self._history, X)
        used, series = np.unique(series, return_inverse=True)
        origins = past.rows.lasts[used]
        if self._rollout.season:
            require_observed(past, origins, self.targets_)
        known = known_on_the_way(past, X, origins, series, steps, self._rollout.known)
        results, empty = self._project(past, origins, int(steps.max()), known, bounds=False)
        warn_unobserved(past.rows.names[used[empty]], "its forecast is NaN")
        return self._at(results["forecast"], series, steps)

    def _read_training(self, X: Any, y: Any) -> tuple[History, list, list]:
        """The history with `y` in it, and the names of its targets and known columns."""
        panel, target = as_panel(X), self.target
        if y is not None:
            panel, target = join_target(panel, y, target, self.known_future)
        targets, known = choose_columns(panel, target, self.known_future)
        return self._history_of(panel), targets, known

    def _history_of(self, panel: pd.DataFrame) -> History:
        freq = None if self.estimator is None else find_windowers(self.estimator)[0].freq
        return History.of(panel, "infer" if freq is None else freq)
