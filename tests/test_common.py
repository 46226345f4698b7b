"""What every public estimator must do."""

import pickle
from contextlib import suppress
from unittest import SkipTest

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted

import skts
from networks import NETWORKS, outputs, small, small_data
from skts.estimators._base import NeuralEstimator

ROWS_MATTER = "A window is made of the rows before it, so the order and choice of rows matter."
WINDOW_FAILURES = {
    "check_methods_sample_order_invariance": ROWS_MATTER,
    "check_methods_subset_invariance": ROWS_MATTER,
}
SCIKERAS_FAILURES = {
    "check_mixin_order": "scikeras puts its BaseWrapper before scikit-learn's mixins.",
    "check_estimator_tags_renamed": "scikeras still defines _more_tags.",
    "check_sample_weight_equivalence_on_dense_data": (
        "As in scikeras, a weight multiplies a row's loss; repeating the row changes the batches."
    ),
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


# These checks score the fit. For one, a network must remember a step from mid-sequence.
STEPS = {"check_regressors_train": 1000, "check_classifiers_train": 120}
STEPS |= {"check_classifiers_classes": 120, "check_class_weight_classifiers": 120}
CASES = [
    (skts.LogTransformer(), {}),
    (skts.MinMaxScaler(), {}),
    (skts.StandardScaler(), {}),
    (skts.Windower(2, flatten=True, single_series=True), WINDOW_FAILURES),
    (DatedCalendar(), WINDOW_FAILURES),
    (skts.NaiveRegressor(), {}),
    (DatedForecaster(make_pipeline(skts.Windower(1, flatten=True), Ridge())), WINDOW_FAILURES),
    *[(small(name, learning_rate=0.02), SCIKERAS_FAILURES) for name in NETWORKS],
]


def test_every_public_estimator_is_checked():
    public = [getattr(skts, name) for name in skts.__all__]
    classes = [c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)]
    assert [c for c in classes if not any(isinstance(e, c) for e, _ in CASES)] == []


@pytest.fixture
def one_length(monkeypatch):
    """Pads what a network has read and checked, so that twenty widths share one compilation."""
    read = NeuralEstimator._read
    monkeypatch.setattr(NeuralEstimator, "_read", lambda *a, **k: read(*a, **k).resized(10))
    monkeypatch.setattr(NeuralEstimator, "_steps", 10)


@pytest.mark.usefixtures("one_length")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "expected"), CASES, ids=[type(e).__name__ for e, _ in CASES])
def test_scikit_learns_checks(estimator, expected):
    checks = estimator_checks_generator(estimator, expected_failed_checks=expected, mark="skip")
    passed = 0
    for instance, check in checks:
        name = getattr(check, "func", check).__name__
        if name in STEPS and isinstance(instance, NeuralEstimator):
            instance = clone(instance).set_params(max_steps=STEPS[name])
        with suppress(SkipTest):
            check(instance)
            passed += 1
    assert passed > 30


@pytest.mark.parametrize("name", NETWORKS)
def test_the_seed_fixes_the_model_and_a_pickle_holds_no_keras_object(name):
    estimator = small(name, dropout=0.2)
    X, y = small_data(estimator)
    first = clone(estimator).fit(X, y)
    other = clone(estimator).set_params(random_state=1).fit(X, y)
    again = clone(estimator).fit(X, y)
    assert isinstance(first.model_, keras.Model)
    assert is_classifier(first) == name.endswith("Classifier")
    assert_array_equal(outputs(first, X), outputs(again, X))
    assert not np.array_equal(outputs(first, X), outputs(other, X))

    saved = pickle.dumps(first)
    assert b"keras" not in saved
    loaded = pickle.loads(saved)
    assert_array_equal(outputs(loaded, X), outputs(first, X))
    assert_array_equal(outputs(loaded.partial_fit(X, y), X), outputs(first.partial_fit(X, y), X))

    X[:5], X[5:10, :6], X[10:15, 3, 0] = np.nan, np.nan, np.nan
    assert np.isfinite(outputs(again.fit(X, y), X)).all()
