import joblib
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import skts
from panels import panel_of, seasonal

PANEL = seasonal(3, 80)


def relative(estimator, *steps, size=12, **options):
    return make_pipeline(*steps, skts.Windower(size, **options), skts.RelativeRegressor(estimator))


def test_it_is_the_regression_of_scaled_changes_on_scaled_windows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)).cumsum(axis=1) * rng.lognormal(size=(200, 1))
    y, weights = X[:, -2] + rng.normal(size=200), rng.random(200)
    model = skts.RelativeRegressor(Ridge(), target_channel=0).fit(X, y, sample_weight=weights)
    level, spread = X[:, -1], X.std(axis=1)
    table = (X - level[:, None]) / spread[:, None]
    ridge = Ridge().fit(table, (y - level) / spread, sample_weight=weights)
    assert_allclose(model.predict(X), level + spread * ridge.predict(table), atol=1e-4)


def test_trees_forecast_at_levels_that_they_have_not_seen():
    X, y = skts.make_xy(PANEL)
    steps = skts.RollingFeatures(6, ["mean", "std"]), skts.ChangeFeatures(columns="y")
    pipe = relative(HistGradientBoostingRegressor(max_iter=30, min_samples_leaf=5), *steps).fit(
        X, y
    )
    X, y = skts.make_xy(100 * seasonal(3, 80, seed=1).rename(index=str.upper, level="id"))
    late = X.index.get_level_values("t") > 20
    assert np.abs(pipe.predict(X) - y)[late].mean() < 0.6 * np.abs(X.y - y)[late].mean()


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
@pytest.mark.parametrize(("estimator", "n_clones"), [(Ridge(), 1), (SVR(), 8)])
def test_several_targets_and_steps_with_gaps_in_a_forecaster(estimator, n_clones, strategy):
    panel = PANEL.assign(z=seasonal(3, 80, season=6, seed=1).y - 500)
    train, test = (panel.iloc[rows] for rows in next(skts.RollingOriginSplit(1, 4).split(panel)))
    train = train.mask(np.random.default_rng(0).random(train.shape) < 0.01)
    pipe = relative(estimator, skts.StandardScaler())
    forecaster = skts.Forecaster(pipe, horizon=4, strategy=strategy).fit(train)
    assert skts.metrics.mase(test, forecaster.forecast(), train) < 0.8
    fitted = forecaster.estimator_[-1]
    assert len(fitted.estimators_) == (n_clones if strategy == "direct" else min(n_clones, 2))
    assert set(fitted.target_channels_) == {0, 1}


@pytest.mark.parametrize(
    "estimator",
    [
        DummyRegressor(),
        make_pipeline(StandardScaler(), DummyRegressor()),
        GridSearchCV(DummyRegressor(), {"strategy": ["mean"]}, cv=2),
    ],
)
def test_weights_choose_the_series_to_learn_from(estimator):
    X, y = skts.make_xy(panel_of({"up": np.arange(30), "down": -np.arange(30)}))
    rising = X.index.get_level_values("id") == "up"
    pipe = relative(estimator, size=2)
    pipe.fit(X, y, relativeregressor__sample_weight=np.where(rising, 3, 1))
    assert_allclose((pipe.predict(X) - X.y)[X.y != 0], 0.5)


def test_a_regressor_without_weights_works_unless_it_is_given_some():
    X, y = skts.make_xy(PANEL)
    pipe = relative(KNeighborsRegressor())
    assert pipe.fit(X, y).score(X, y) > 0.99
    with pytest.raises(ValueError, match="sample_weight"):
        pipe.fit(X, y, relativeregressor__sample_weight=np.ones(len(y)))


def test_a_window_that_is_calm_by_chance_does_not_rule_the_fit():
    walk = np.random.default_rng(0).normal(size=500).cumsum()
    walk[100:103] = walk[100] + [0, 1e-7, 0]
    X, y = skts.make_xy(skts.to_panel(walk))
    for estimator in LinearRegression(), KNeighborsRegressor(200):
        error = np.abs(relative(estimator, size=3).fit(X, y).predict(X) - y).mean()
        assert error < 1.02 * np.abs(X.value - y).mean()


def test_flat_series_are_forecast_as_they_are():
    forecaster = skts.Forecaster(relative(Ridge(), size=3), horizon=2)
    forecast = forecaster.fit(panel_of({"a": [0] * 9, "b": [7] * 9})).forecast()
    assert_array_equal(forecast.y, [0, 0, 7, 7])


def test_flattened_and_ready_made_windows_give_the_same_model():
    values = PANEL.y["s0"].to_numpy()
    X, y = sliding_window_view(values[:-1], 4), values[4:]
    expected = skts.RelativeRegressor(Ridge()).fit(X, y).predict(X)
    X, y = skts.make_xy(skts.to_panel(values))
    flat = skts.Windower(4, flatten=True).fit_transform(X)[3:]
    assert_allclose(skts.RelativeRegressor(Ridge()).fit(flat, y[3:]).predict(flat), expected)


def test_it_is_tuned_and_saved(tmp_path):
    X, y = skts.make_xy(PANEL)
    grid = {"relativeregressor__estimator__alpha": [1e9, 1]}
    search = GridSearchCV(relative(Ridge()), grid, cv=skts.SeriesKFold(3), error_score="raise")
    assert search.fit(X, y).best_index_ == 1
    joblib.dump(search, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model").predict(X), search.predict(X))


@pytest.mark.parametrize("estimator", [None, "ridge", Ridge])
def test_anything_but_a_regressor_is_refused(estimator):
    with pytest.raises(ValueError, match="estimator must be"):
        relative(estimator).fit(*skts.make_xy(PANEL))
