"""An outlier detector on a forecaster's distribution."""

from __future__ import annotations

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, require
from .._saving import Saved
from ..data._columns import numbers_of
from ..data._rows import find_series, rows_of
from ..forecasting import Forecaster
from ..forecasting._history import History, as_panel
from ..forecasting._joining import lead_in, updated
from ..forecasting._season import infer_season
from ._rarity import Rarity, spread_of
from ._surprise import Judged, Surprise, SurpriseSettings

# Each series is cut into this many stretches, which two models take turns to leave out. So each
# model sees all parts of the year, and a long anomaly mostly lies within one stretch.
_N_STRETCHES = 8
# A series is judged once it has shown its season twice, or after a quarter of the usual length.
_WARM_UP_SEASONS = 2


class AnomalyDetector(Saved, OutlierMixin, BaseEstimator):
    """Flag the rows of a panel that were improbable, given their past.

    Each row is forecast from the rows before it, and scored by how far it lies from that forecast,
    for the spread that was expected at that time. An odd value is replaced by its forecast in the
    past of later rows, so it neither makes them look odd nor hides them.

    Parameters
    ----------
    forecaster : Forecaster, optional
        It names the targets and the covariates, and may have any pipeline. It is fitted for one
        step ahead, whatever its `horizon`. By default every column is a target.
    contamination : float
        The share of the training rows that are to be flagged, up to 0.5.
    random_state : int, RandomState or None
        Given to the forecaster, if it has no seed of its own.

    Attributes
    ----------
    forecaster_ : Forecaster
        The model that scores new rows.
    offset_ : float
        The score below which a row is flagged.

    Notes
    -----
    The score is `-z**2 / 2`, the log of a normal density relative to its peak. Here `z` is the
    largest distance of a target from its median forecast, in deviations of the forecast on that
    side. A series with 200 training rows or more is also held to its own record: to the size of
    its past errors, and to how far it has strayed from its recent median.

    `fit` trains two models. Each learns from half of the rows and scores the other half, so no
    training row is scored by a model that learned to forecast it. New rows go to the one that
    learned from the latest rows, whose scores are thus known to suit the threshold.

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> values = np.tile([1.0, 5.0], 50) + np.random.default_rng(0).normal(0, 0.1, 100)
    >>> values[71] = 1
    >>> naive = skts.Forecaster(make_pipeline(skts.Windower(2), skts.NaiveRegressor(season=2)))
    >>> flags = skts.AnomalyDetector(naive).fit_predict(skts.to_panel(values))
    >>> np.flatnonzero(flags == -1).tolist()
    [71]
    """

    def __init__(
        self, forecaster: Any = None, contamination: float = 0.01, random_state: Any = None
    ):
        self.forecaster = forecaster
        self.contamination = contamination
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on a panel, score its rows, and set the threshold. `y` is ignored."""
        ok = isinstance(self.contamination, Real) and 0 < float(self.contamination) <= 0.5
        require(ok, "contamination", "a number above 0 and at most 0.5", self.contamination)
        template, panel = self._template(), as_panel(X)
        history, targets, _ = template._read_training(panel, None)
        season = template.season or infer_season(history, targets)
        template.set_params(season=season)

        rows, places = history.rows, _places(history, panel)
        warm_up = min(_WARM_UP_SEASONS * (season + 1), np.median(rows.lengths) // 4)
        self._settings = SurpriseSettings(warm_up=max(int(warm_up), 1))
        stretches = (history.depth(np.arange(len(rows))) - 1) * _N_STRETCHES
        is_odd = stretches // rows.spread(rows.lengths) % 2 == 1
        cleaned = numbers_of(history.panel[targets]).copy()
        halves = []
        for left_out in is_odd, ~is_odd:  # The second model learns from the end of each series.
            self.forecaster_ = clone(template).fit(panel, sample_weight=~left_out[places])
            half = Surprise(self.forecaster_, history, cleaned, self._settings).judge(left_out)
            self._spread = spread_of(half)
            halves.append(half._replace(distances=half.distances / self._spread))
        self.n_features_in_ = self.forecaster_.n_features_in_
        judged = Judged(*map(np.fmax, *halves))
        self._rarity = Rarity.fit(history, judged)
        distances = self._rarity.distances(history, judged)[places]
        scores, scored = _scores(distances), ~np.isnan(distances)
        require(scored.any(), "X", "long enough for a row to have a past", f"{len(panel)} rows")
        self.offset_ = float(np.quantile(scores[scored], self.contamination))
        self._known_scores = pd.Series(scores, _fingerprints(history)[places])
        self._starts = pd.Series(history.ticks[rows.starts], rows.names)
        self._keep(history.with_values(self._cleaned_names, cleaned))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """A score of at most zero for each row of a panel. The lower it is, the odder the row.

        New rows of a fitted series continue its stored history. A row that was given to `fit` or
        `update` has the score that it got there. A row with no value scores zero, and so do the
        first two seasons of a series.
        """
        check_is_fitted(self)
        panel = as_panel(X, self.forecaster_._columns)
        later = self._history.on_same_calendar(panel)
        scores = self._known_scores.reindex(_fingerprints(later)[_places(later, panel)])
        if not scores.hasnans:
            return scores.to_numpy(copy=True)
        history, fresh = self._judged(later)
        places = _places(history, panel)
        self._require_past(history, places[scores.isna()])
        return np.where(scores.isna(), fresh[places], scores)

    def decision_function(self, X: Any) -> np.ndarray:
        """The score less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for each row that is an anomaly, and 1 for each other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def update(self, X: Any) -> Self:
        """Add rows to the stored history once they are scored, so that later rows continue them."""
        check_is_fitted(self)
        panel = as_panel(X, self.forecaster_._columns)
        later = self._history.on_same_calendar(panel)
        history, fresh = self._judged(later)
        places = _places(history, panel)
        scores = pd.Series(fresh[places], _fingerprints(later)[_places(later, panel)])
        self._keep(updated(self._history, history.panel.take(places), self.forecaster_.targets_))
        unknown = self._known_scores.index.get_indexer(scores.index) < 0
        self._known_scores = pd.concat([self._known_scores, scores[unknown]])
        return self

    def _template(self) -> Forecaster:
        given = Forecaster() if self.forecaster is None else self.forecaster
        require(isinstance(given, Forecaster), "forecaster", "a skts.Forecaster", given)
        seed = self.random_state if given.random_state is None else given.random_state
        return clone(given).set_params(horizon=1, levels=(95,), quantiles=None, random_state=seed)

    @property
    def _cleaned_names(self) -> list:
        """The history has a column for each target with its odd values replaced."""
        return [f"\0cleaned {place}" for place in range(len(self.forecaster_.targets_))]

    @property
    def _kept(self) -> int:
        """How many rows before its own a score may read."""
        own = 2 * self._settings.longest_run, self._settings.warm_up, self._rarity.n_steps
        return max(self.forecaster_._kept, *own)

    def _keep(self, history: History) -> None:
        self._history = history.tail(
            self._kept + history.unobserved_ends(self.forecaster_.targets_)
        )

    def _judged(self, later: History) -> tuple[History, np.ndarray]:
        """`later` with its stored past and its cleaned values, and the scores of its rows."""
        whole, names = self.forecaster_, self._cleaned_names
        own = later.with_values(names, numbers_of(later.panel[whole.targets_]))
        history = lead_in(self._history, own, whole.targets_, self._kept, whole._rollout.window)
        wanted = np.zeros(len(history.panel), bool)
        wanted[_places(history, later.panel)] = True
        cleaned = numbers_of(history.panel[names]).copy()
        plain = History(history.panel[whole._columns], history.calendar)
        judged = Surprise(whole, plain, cleaned, self._settings).judge(wanted)
        judged = judged._replace(distances=judged.distances / self._spread)
        return history.with_values(names, cleaned), _scores(self._rarity.distances(history, judged))

    def _require_past(self, history: History, rows: np.ndarray) -> None:
        """Refuse old rows of a fitted series that come without the window before them."""
        stored, series = self._history, history.series_of(rows)
        fitted = find_series(self._starts.index, history.rows.names)[series]
        ends = stored.ticks[stored.rows.lasts][find_series(stored.rows.names, history.rows.names)]
        is_cut = history.ticks[history.rows.starts][series] > self._starts.to_numpy()[fitted]
        needed = max(self.forecaster_._rollout.window, self._settings.warm_up)
        is_early = (history.depth(rows) <= needed) & (history.ticks[rows] <= ends[series])
        if len(lacking := rows[(fitted >= 0) & is_cut & is_early]):
            raise ValueError(
                f"The row at {history.rows.describe(lacking[0])} is older than the end of the "
                f"detector's history, which no longer holds the {needed:,} steps before it. Pass "
                "those rows too."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _scores(distances: np.ndarray) -> np.ndarray:
    return -np.square(np.nan_to_num(distances)) / 2


def _places(history: History, panel: pd.DataFrame) -> np.ndarray:
    """The row of `history` that each row of `panel` has become."""
    rows, calendar = rows_of(panel), history.calendar
    starts = history.rows.starts[find_series(history.rows.names, rows.names)]
    first_steps = calendar.steps(history.ticks[starts])
    return rows.unsort(rows.spread(starts - first_steps) + calendar.steps(calendar.ticks(rows)))


def _fingerprints(history: History) -> np.ndarray:
    """A 64-bit hash of each row's series, time and values, whatever their dtypes."""
    rows, hashed = history.rows, pd.util.hash_pandas_object
    parts = [rows.spread(hashed(rows.names.to_frame().astype(str), index=False).to_numpy())]
    parts.append(history.ticks)
    for name, column in history.panel.items():
        is_number = column.dtype.kind in "biuf"
        parts.append(numbers_of(history.panel[[name]])[:, 0] if is_number else column.to_numpy(str))
    return hashed(pd.DataFrame(dict(enumerate(parts))), index=False).to_numpy()
