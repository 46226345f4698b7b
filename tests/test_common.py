"""What every public estimator must do."""

import pickle
from contextlib import suppress
from unittest import SkipTest

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted

import skts
from networks import NETWORKS, small, small_data
from skts.base import check_network

ROWS_MATTER = "A window is made of the rows before it, so the order and choice of rows matter."
WINDOW_FAILURES = {
    "check_methods_sample_order_invariance": ROWS_MATTER,
    "check_methods_subset_invariance": ROWS_MATTER,
}
UNSCORED_FAILURES = dict.fromkeys(
    ["check_outliers_fit_predict", "check_outliers_train"],
    "contamination is a share of the rows that have a past, and not of all rows.",
)
RANDOM_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Repeating a row changes the random draws."
}


def dated(estimator, X, reset, start="2024-01-01"):
    """scikit-learn's checks pass bare arrays, so this gives their rows an index of days."""
    if not reset:
        check_is_fitted(estimator)
    array = check_array(X, dtype=float, ensure_all_finite="allow-nan")
    expected = getattr(estimator, "n_features_in_", None)
    if not reset and array.shape[1] != expected:
        name = type(estimator).__name__
        raise ValueError(
            f"X has {array.shape[1]} features, but {name} is expecting {expected} features as input"
        )
    return pd.DataFrame(array, pd.date_range(start, periods=len(array))).add_prefix("x")


class DatedCalendar(skts.CalendarFeatures):
    def fit(self, X, y=None):
        return super().fit(dated(self, X, reset=True))

    def transform(self, X):
        return super().transform(dated(self, X, reset=False)).to_numpy()


class OnDays:
    def fit_transform(self, X, y=None):
        return super().fit_transform(dated(self, X, reset=True)).to_numpy()

    def transform(self, X):
        return super().transform(dated(self, X, reset=False)).to_numpy()


class DatedRolling(OnDays, skts.RollingFeatures):
    pass


class DatedChanges(OnDays, skts.ChangeFeatures):
    pass


class DatedForecaster(skts.Forecaster):
    """Takes the columns of X as known in advance, and the rows to predict as the next days."""

    def fit(self, X, y=None):
        panel = dated(self, X, reset=True)
        self.known_future = list(panel)
        try:
            return super().fit(panel, y)
        finally:
            self.known_future = ()

    def predict(self, X):
        check_is_fitted(self)
        start = self._history.panel.index[-1] + pd.Timedelta(days=1)
        return super().predict(dated(self, X, reset=False, start=start).fillna(0))


class DatedDetector(skts.AnomalyDetector):
    """Takes each table as a series of its own that starts on the same day."""

    def fit(self, X, y=None):
        return super().fit(dated(self, X, reset=True))

    def score_samples(self, X):
        return super().score_samples(dated(self, X, reset=False))


class DatedHierarchy(skts.HierarchicalForecaster):
    """Like DatedForecaster, for a panel with one series and its total."""

    def fit(self, X, y=None):
        panel, given = pd.concat({"only": dated(self, X, reset=True)}), self.forecaster
        self.forecaster = clone(given).set_params(known_future=list(panel))
        try:
            return super().fit(panel, y)
        finally:
            self.forecaster = given

    def predict(self, X):
        check_is_fitted(self)
        start = self.forecaster_._history.panel.index[-1][1] + pd.Timedelta(days=1)
        return super().predict(pd.concat({"only": dated(self, X, False, start).fillna(0)}))


LINEAR = make_pipeline(skts.Windower(1, flatten=True), Ridge())
CASES = [
    (skts.LogTransformer(), {}),
    (skts.MinMaxScaler(), {}),
    (skts.StandardScaler(), {}),
    (skts.Windower(2, flatten=True, single_series=True), WINDOW_FAILURES),
    (DatedCalendar(), WINDOW_FAILURES),
    (DatedRolling(2, min_periods=1), WINDOW_FAILURES),
    (DatedChanges(), WINDOW_FAILURES),
    (skts.NaiveRegressor(), {}),
    (skts.BlendRegressor([("a", skts.NaiveRegressor()), ("b", skts.NaiveRegressor())]), {}),
    (skts.RelativeRegressor(Ridge()), {}),
    (DatedForecaster(LINEAR), WINDOW_FAILURES),
    (DatedHierarchy(skts.Forecaster(LINEAR)), WINDOW_FAILURES),
    (
        DatedDetector(skts.Forecaster(LINEAR), contamination=0.1),
        WINDOW_FAILURES | UNSCORED_FAILURES,
    ),
    (skts.FilterBankFeatures(100), {}),
    (skts.IntervalFeatures(), {}),
    (skts.NetworkEmbedder(small("DenseRegressor")), {}),
    (skts.SequenceClassifier(), RANDOM_FAILURES),
    (skts.SequenceRegressor(), RANDOM_FAILURES),
]


def test_every_public_estimator_is_checked():
    public = [getattr(skts, name) for name in skts.__all__]
    classes = [c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)]
    checked = [*(estimator for estimator, _ in CASES), *map(small, NETWORKS)]
    checked.append(skts.ChronosRegressor())  # In test_chronos.py.
    assert [c for c in classes if not any(isinstance(e, c) for e in checked)] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "expected"), CASES, ids=[type(e).__name__ for e, _ in CASES])
def test_scikit_learns_checks(estimator, expected, monkeypatch):
    # The checks fit an ensemble some seventy times, so it is made small.
    monkeypatch.setattr("skts.sequences._defaults._N_FILTER_FEATURES", 300)
    monkeypatch.setattr("skts.sequences._trees.ForestMember._n_folds", 2)
    monkeypatch.setattr("skts.sequences._trees.ForestMember.__init__.__defaults__", (10, None))
    checks = estimator_checks_generator(estimator, expected_failed_checks=expected, mark="skip")
    passed = 0
    for instance, check in checks:
        with suppress(SkipTest):
            check(instance)
            passed += 1
    assert passed > 30


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_scikit_learns_checks_on_a_network(name):
    assert len(check_network(small(name, learning_rate=0.02))) > 34


@pytest.mark.parametrize("name", NETWORKS)
def test_the_seed_fixes_the_model_and_a_pickle_holds_no_keras_object(name):
    estimator = small(name, dropout=0.2)
    assert len(check_network(estimator, sklearn_checks=False)) == 4
    fitted = estimator.fit(*small_data(estimator))
    assert isinstance(fitted.model_, keras.Model)
    assert is_classifier(fitted) == name.endswith("Classifier")
    assert b"keras" not in pickle.dumps(fitted)


def test_the_common_checks_catch_a_network_that_ignores_its_seed():
    def unseeded(x):
        start = keras.initializers.RandomNormal(seed=int(np.random.default_rng().integers(10**9)))
        return keras.layers.Dense(2, kernel_initializer=start)(x)

    with pytest.raises(AssertionError, match="same random_state"):
        check_network(small("NetworkRegressor", network=unseeded))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda panel: skts.Windower(10**9).fit(panel),
        lambda panel: skts.Windower(10**6, flatten=True).fit_transform(panel),
        lambda panel: skts.Forecaster(horizon=10**9, strategy="recursive").fit(panel),
        lambda panel: skts.Forecaster(season=10**9).fit(panel),
        lambda panel: naive().fit(panel).forecast(10**9),
        lambda panel: skts.NaiveRegressor(10**9).fit(np.ones((9, 3)), np.ones(9)),
        lambda panel: skts.ResidualRegressor(season=10**9).fit(np.ones((9, 3)), np.ones(9)),
        lambda panel: skts.DenseRegressor(units=10**9).fit(np.ones((9, 3)), np.ones(9)),
    ],
)
def test_an_absurd_size_is_refused_with_its_limit(attempt, prices):
    with pytest.raises(ValueError, match=r"00,000"):
        attempt(prices)


def naive():
    return skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()))
