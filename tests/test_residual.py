import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skts
from skts.estimators._smoothing import smooth

PROFILE = np.array([0.0, 3.0, -1.0, 5.0, -4.0, -3.0])


def residual(size, **params):
    regressor = skts.ResidualRegressor(units=(16, 16), random_state=0, **params)
    return make_pipeline(skts.Windower(size), regressor)


def logistic_map(n):
    values = [0.3]
    for _ in range(n - 1):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


@pytest.mark.parametrize("absent", [0, 17])
def test_the_baseline_continues_a_season_on_a_line(absent):
    truth = 0.25 * np.arange(58) + np.resize(PROFILE, 58)
    window = truth[None, :48].astype(np.float32)
    window[:, :absent] = np.nan
    np.testing.assert_allclose(smooth(window, 10, 6).forecast[0], truth[48:], atol=0.05)


def test_the_baseline_averages_noise_and_follows_a_random_walk():
    noise = np.random.default_rng(0).normal(size=(500, 48)).astype(np.float32)
    assert smooth(noise, 6, 6).forecast.std() < 0.4
    walk = noise.cumsum(axis=1)
    assert np.abs(smooth(walk, 1, 1).forecast[:, 0] - walk[:, -1]).mean() < 0.25


def test_the_baseline_keeps_a_long_smooth_season_despite_noise():
    wave = np.sin(2 * np.pi * np.arange(500) / 100)
    windows = wave[:400] + np.random.default_rng(0).normal(size=(50, 400))
    forecast = smooth(windows.astype(np.float32), 100, 100).forecast
    assert np.sqrt(np.mean((forecast - wave[400:]) ** 2)) < 0.4  # A mean over cycles has 0.5.


def test_the_networks_get_the_share_that_they_earn():
    X, y = skts.make_xy(skts.to_panel(logistic_map(1500)))
    pipe = residual(16).fit(X[:1300], y[:1300])
    assert pipe[-1].shares_[:2].sum() > 0.8
    assert pipe.score(X[1300:], y[1300:]) > 0.8  # No linear forecast reaches 0.4.
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipe)).predict(X), pipe.predict(X))


def test_a_short_noisy_series_is_left_to_the_baseline():
    X, y = skts.make_xy(skts.to_panel(np.random.default_rng(0).normal(size=48)), horizon=12)
    assert residual(16).fit(X, y)[-1].shares_.sum() < 0.25


def test_a_stated_length_is_one_stage_with_equal_shares():
    X, y = skts.make_xy(skts.to_panel(logistic_map(100)))
    regressor = residual(16, max_steps=7).fit(X, y)[-1]
    assert int(regressor.model_.optimizer.iterations.numpy()) == 7
    np.testing.assert_allclose(regressor.shares_, 1 / 3)


def test_columns_of_y_may_be_any_steps_of_any_targets():
    steps = np.arange(90)
    panel = skts.to_panel(
        pd.DataFrame({"a": np.resize(PROFILE, 90), "b": 100 + steps - 2 * np.resize(PROFILE, 90)})
    )
    X, y = skts.make_xy(panel, horizon=4)
    y = y[[("b", 4), ("a", 1), ("b", 2)]]
    predicted = residual(24, season=6).fit(X, y).predict(X)
    np.testing.assert_allclose(predicted[24:], y[24:], atol=0.3)


@pytest.mark.parametrize("params", [{"season": 0}, {"season": 2.5}, {"units": ()}])
def test_bad_parameters_are_refused_by_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        skts.ResidualRegressor(**params).fit(np.ones((5, 3)), np.arange(5))
