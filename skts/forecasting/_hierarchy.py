"""Forecasts of series and of their totals, which add up."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, check_choice, check_count, require
from ..data._calendar import carry
from ..stats._paths import moments
from ..stats._reconciling import error_weights, min_trace
from ._base import BaseForecaster
from ._distribution import forecast_frame, name_quantiles
from ._forecaster import Forecaster
from ._future import Ahead, known_on_the_way, steps_ahead
from ._history import History
from ._joint import Joint, Outlook
from ._pipeline import aims_at_median
from ._sampling import generator, paths_frame
from ._stale import recent_values
from ._totals import Totals, read_totals
from ._unobserved import name_series

# How steady a series is, is judged by this many of its latest seasonal changes.
_MEASURED_CHANGES = 96


class HierarchicalForecaster(BaseForecaster):
    """Forecast a panel's series and their totals, so that the forecasts add up.

    The forecasts are means, since medians do not add up. A total's quantiles come from sample
    paths of its series, and are set by the `quantiles` and `levels` of `forecaster`.

    Parameters
    ----------
    forecaster : Forecaster, optional
        One clone is fitted on the series, and another on the totals.
    totals : list of lists of id names
        Each inner list has the ids that one level of totals keeps. `["store"]` gives a total for
        each store, and `[]` the grand total. An id that is summed over has the label `"all"`.
    method : {"min_trace", "bottom_up"}
        "min_trace" combines the forecasts of all levels, and trusts each as far as its series is
        steady. "bottom_up" sums the forecasts of the series.

    Attributes
    ----------
    forecaster_ : Forecaster
        The forecaster of the series.
    totals_forecaster_ : Forecaster or None
        That of the totals. "bottom_up" needs it only for the spread of a distribution.
    targets_ : list

    Examples
    --------
    >>> import pandas as pd, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> sales = [1, 2, 3, 5, 7, 6]
    >>> table = pd.DataFrame({"shop": [*"aaabbb"], "week": [1, 2, 3] * 2, "sales": sales})
    >>> naive = skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()))
    >>> panel = skts.to_panel(table, series="shop", time="week")
    >>> skts.HierarchicalForecaster(naive, totals=[[]]).fit(panel).forecast()
               sales
    shop week
    all  4       9.0
    a    4       3.0
    b    4       6.0
    """

    def __init__(self, forecaster: Any = None, totals: Any = ((),), method: str = "min_trace"):
        self.forecaster = forecaster
        self.totals = totals
        self.method = method

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on a panel `X` of the series alone, which must all run to its last time."""
        check_choice("method", self.method, ("min_trace", "bottom_up"))
        template = Forecaster() if self.forecaster is None else self.forecaster
        require(isinstance(template, Forecaster), "forecaster", "a skts.Forecaster", template)
        self._bounds, own = name_quantiles(template.levels, template.quantiles), clone(template)
        if own.estimator is not None and aims_at_median(own.estimator) and not self._bounds:
            own.set_params(quantiles=(0.5,))  # Its means are read from a distribution.
        history, self.targets_, _ = own._read_training(X, y)
        self._levels = read_totals(self.totals, list(history.panel.index.names[:-1]))
        totals = Totals.of(history, self._levels, self.targets_)
        series = self.forecaster_ = clone(own).fit(X, y)
        self.n_features_in_, self._reconciles = series.n_features_in_, self.method == "min_trace"
        self.totals_forecaster_ = None
        if self._reconciles or series._distribution:
            sums = totals.history(history, self.targets_)
            own.set_params(target=self.targets_, season=series.season_, verbose=0)
            self.totals_forecaster_ = own.fit(carry(sums.panel, sums.calendar, has_gaps=True))
            # The totals' history is summed anew for each forecast, from that of the series.
            self._measured_steps = series.season_ + _MEASURED_CHANGES
            series._keep(history, max(series._kept, own._kept, self._measured_steps))
        return self

    def update(self, X: Any) -> Self:
        """Add rows of the series to the history, as `Forecaster.update` does."""
        check_is_fitted(self)
        self.forecaster_.update(X)
        return self

    def forecast(
        self, horizon: int | None = None, *, history: Any = None, future: Any = None
    ) -> pd.DataFrame:
        """Like `Forecaster.forecast`, with rows for the totals too.

        `history` and `future` have the series alone. Totals are over the series being forecast.
        """
        check_is_fitted(self)
        ahead, totals = self._ahead(horizon, history, future, 1 + len(self._bounds))
        means, joints = self._reconciled(ahead, totals, bool(self._bounds))
        results = {"forecast": totals.with_sums(means)}
        if self._bounds:
            levels = np.array(list(self._bounds.values()))
            quantiles = np.stack([joint.at(levels) for joint in joints], axis=2)
            results |= {name: quantiles[..., i] for i, name in enumerate(self._bounds)}
        order, index = totals.in_order(ahead)
        return forecast_frame({k: v[order] for k, v in results.items()}, index, self.targets_)

    def sample(
        self,
        n: int,
        horizon: int | None = None,
        history: Any = None,
        future: Any = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Like `Forecaster.sample`. Every path adds up, and series share their totals' errors."""
        check_is_fitted(self)
        check_count("n", n)
        self.forecaster_._whole_distribution()
        ahead, totals = self._ahead(horizon, history, future, int(n))
        sampler = self.forecaster_._sampler(ahead.history, ahead.n_steps)
        (order, index), rng, paths = totals.in_order(ahead), generator(random_state), []
        for place, joint in enumerate(self._reconciled(ahead, totals, True)[1]):
            shocks = joint.shocks(rng, (int(n), 1 + ahead.n_steps))
            paths.append(totals.with_sums(sampler.draw(place, joint.quantiles, shocks))[order])
        return paths_frame(paths, index, self.targets_)

    def predict(self, X: Any) -> np.ndarray:
        """One reconciled forecast for each future row of a series in `X`."""
        check_is_fitted(self)
        series, steps, past = steps_ahead(self.forecaster_._history, X)
        n_steps, names = int(steps.max()), self.forecaster_._rollout.known
        absent = past.rows.names.delete(np.unique(series))
        if names and len(absent) and self._reconciles:
            raise ValueError(
                f"Reconciling needs the known_future columns {names} of every series, and X has no "
                f"row of {name_series(absent)}."
            )
        known = known_on_the_way(past, X, past.rows.lasts, series, steps, names)
        self.forecaster_._require_covariates(past, n_steps, self.forecaster_._rollout.reach)
        ahead = Ahead(past, n_steps, X.index, known)
        means, _ = self._reconciled(ahead, Totals.of(past, self._levels, self.targets_), False)
        return self._at(means, series, steps)

    def _ahead(
        self, horizon: Any, history: Any, future: Any, n_values: int
    ) -> tuple[Ahead, Totals]:
        ahead = self.forecaster_._ahead(horizon, history, future, n_values)
        return ahead, Totals.of(ahead.history, self._levels, self.targets_)

    def _reconciled(self, ahead: Ahead, totals: Totals, joint: bool) -> tuple[np.ndarray, list]:
        """The series' means and, if they are asked for, each target's joint distribution."""
        history, n_steps, _, known = ahead
        series, summed = self.forecaster_, self.totals_forecaster_
        below = _outlook(series, history, n_steps, known, joint)
        if summed is None or not (self._reconciles or joint):
            return below.means, []
        sums = totals.history(history, self.targets_).last(series._kept)
        if known is not None:
            known = totals.combine(known, np.full(len(below.means), n_steps))[0]
        above, means = _outlook(summed, sums, n_steps, known, joint), below.means.copy()
        for place, name in enumerate(self.targets_ if self._reconciles else ()):
            size, season = self._measured_steps, series.season_
            recent = [recent_values(h, name, h.rows.lasts, size, season) for h in (sums, history)]
            forecasts = np.vstack([above.means[..., place], below.means[..., place]])
            moved = min_trace(totals.members, forecasts, error_weights(np.vstack(recent), season))
            floors = np.where((recent[1] < 0).any(axis=1, keepdims=True), -np.inf, 0)
            means[..., place] = np.maximum(moved, np.minimum(floors, below.means[..., place]))
        if above.quantiles is None or below.quantiles is None:
            return means, []
        parts = zip(
            *(np.moveaxis(x, 2, 0) for x in (above.quantiles, below.quantiles, means)), strict=True
        )
        return means, [Joint.of(totals, *part) for part in parts]


def _outlook(
    forecaster: Forecaster, history: History, n_steps: int, known: Any, whole: bool
) -> Outlook:
    rollout, origins = forecaster._rollout, history.rows.lasts
    is_median = aims_at_median(forecaster.estimator_)
    if not (whole or is_median):
        return Outlook(rollout.forecast(history, origins, n_steps, known)[0], None)
    distribution = forecaster._whole_distribution()
    point, quantiles = distribution.tabulate(rollout, history, origins, n_steps, known)
    return Outlook(moments(quantiles)[0] if is_median else point, quantiles if whole else None)
