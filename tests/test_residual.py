import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skts
from skts.stats import _seasonal, _smoothing

PROFILE = np.array([0.0, 3.0, -1.0, 5.0, -4.0, -3.0])


def smooth(x, leads, season):
    return _smoothing.smooth(x, leads, season, _smoothing.SmoothingSettings())


def repeat_cycle(x, leads, cycle):
    return _seasonal.repeat_cycle(x, leads, cycle, _seasonal.SeasonalSettings())


def leads(horizon):
    return np.arange(1, horizon + 1)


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
    np.testing.assert_allclose(smooth(window, leads(10), 6).forecast[0], truth[48:], atol=0.05)


def test_the_baseline_averages_noise_and_follows_a_random_walk():
    noise = np.random.default_rng(0).normal(size=(500, 48)).astype(np.float32)
    assert smooth(noise, leads(6), 6).forecast.std() < 0.4
    walk = noise.cumsum(axis=1)
    assert np.abs(smooth(walk, leads(1), 1).forecast[:, 0] - walk[:, -1]).mean() < 0.25


def test_the_baseline_keeps_a_long_smooth_season_despite_noise():
    wave = np.sin(2 * np.pi * np.arange(500) / 100)
    windows = wave[:400] + np.random.default_rng(0).normal(size=(50, 400))
    forecast = smooth(windows.astype(np.float32), leads(100), 100).forecast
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


@pytest.mark.parametrize("params", [{"season": 0}, {"season": 2.5}, {"cycle": 1}, {"units": ()}])
def test_bad_parameters_are_refused_by_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        skts.ResidualRegressor(**params).fit(np.ones((5, 3)), np.arange(5))


def test_one_layer_size_gives_a_network_that_is_not_linear():
    X, y = skts.make_xy(skts.to_panel(logistic_map(1500)))
    pipe = residual(16).set_params(residualregressor__units=16)
    assert pipe.fit(X[:1300], y[:1300]).score(X[1300:], y[1300:]) > 0.7


def test_the_last_rows_of_a_call_are_rounded_like_the_others():
    X = np.random.default_rng(0).normal(size=(40, 10))
    model = skts.ResidualRegressor(units=8, max_steps=12, random_state=0).fit(X, X[:, 0])
    for n_rows in range(2, 40):
        assert np.ptp(model.predict(np.tile(X[n_rows], (n_rows, 1)))) == 0


def test_training_on_keeps_the_shares():
    X, y = skts.make_xy(skts.to_panel(np.random.default_rng(0).normal(size=48)), horizon=12)
    pipe = residual(16, warm_start=True)
    before = pipe.fit(X, y).predict(X)
    assert np.abs(pipe.fit(X, y).predict(X) - before).mean() < 0.1


def test_two_stages_show_one_bar(capsys):
    residual(16, verbose=1).fit(*skts.make_xy(skts.to_panel(logistic_map(100))))
    out = capsys.readouterr().out
    assert (out.count("200/200"), out.count("/80")) == (1, 0)


def test_optimizer_params_add_to_the_defaults():
    pipe = residual(4, max_steps=1, optimizer_params={"beta_2": 0.9})
    optimizer = pipe.fit(*skts.make_xy(skts.to_panel(logistic_map(20))))[-1].model_.optimizer
    assert (optimizer.beta_2, optimizer.weight_decay) == (0.9, 0.15)


def test_the_repeated_cycle_is_the_mean_one_at_the_latest_level():
    cycles = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
    window = np.concatenate([[np.nan] * 2, cycles.ravel()], dtype=np.float32)[None]
    expected = cycles.mean(axis=0) - cycles.mean() + cycles[-1].mean()
    np.testing.assert_allclose(
        repeat_cycle(window, leads(7), 5)[0][0], np.resize(expected, 7), atol=1e-6
    )
