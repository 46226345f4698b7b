import numpy as np
import pandas as pd
import pytest

import skts

STEPS = np.arange(84)
WAVE = np.sin(2 * np.pi * STEPS / 12)


def panel_of(**columns):
    n_series, n_steps = next(iter(columns.values())).shape
    index = pd.MultiIndex.from_product([range(n_series), range(n_steps)], names=["series", "step"])
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)


def split(panel, horizon):
    steps = panel.index.get_level_values("step")
    return panel[steps <= steps.max() - horizon], panel[steps > steps.max() - horizon]


def error(panel, horizon, season, **params):
    train, test = split(panel, horizon)
    model = skts.Forecaster(horizon=horizon, season=season, target="y", random_state=0, **params)
    return np.abs(model.fit(train).predict(test) - test["y"]).mean()


def fitted(values, horizon=12, season=12):
    model = skts.Forecaster(horizon=horizon, season=season, random_state=0)
    return model.fit(skts.to_panel(np.asarray(values, float)))


@pytest.mark.parametrize(
    ("truth", "logged"),
    [
        (20 + STEPS + 10 * WAVE, False),
        (50 * 1.03**STEPS * (1 + 0.3 * WAVE), True),
        (0.5 * STEPS - 30 + 10 * WAVE, False),
    ],
    ids=["additive", "multiplicative", "negative"],
)
def test_one_series_of_36_points_is_continued_in_its_own_form(truth, logged):
    model = fitted(truth[:36] + np.random.default_rng(0).normal(0, 0.3, 36))
    assert ("logtransformer" in model.estimator_.named_steps) == logged
    seasonal_naive = np.abs(truth[24:36] - truth[36:48]).mean()
    assert np.abs(model.forecast()["value"] - truth[36:48]).mean() < 0.3 * seasonal_naive


@pytest.mark.parametrize("value", [0.0, 7.0, -3.0])
def test_a_constant_series_stays_constant(value):
    np.testing.assert_allclose(fitted([value] * 36).forecast(), value, atol=1e-9)


def test_a_past_jump_is_not_taken_for_growth():
    values = np.repeat([1, 1000], 18) * np.random.default_rng(0).normal(1, 0.002, 36)
    np.testing.assert_allclose(fitted(values, season=1).forecast(), 1000, rtol=0.1)


def test_mostly_zero_counts_are_forecast_near_their_mean():
    rng = np.random.default_rng(0)
    counts = rng.poisson(4, (20, 120)) * (rng.random((20, 120)) < 0.15)
    model = skts.Forecaster(horizon=7, season=7, random_state=0).fit(panel_of(y=counts))
    forecast = model.forecast()["y"]
    assert forecast.min() >= 0
    assert forecast.mean() == pytest.approx(4 * 0.15, rel=0.3)


def test_naming_a_promotion_cuts_the_error_threefold():
    rng = np.random.default_rng(0)
    promotion = (rng.random((8, 150)) < 0.2).astype(float)
    week = 1 + 0.2 * np.sin(2 * np.pi * np.arange(150) / 7)
    sales = rng.uniform(30, 200, (8, 1)) * week * (1 + promotion) * rng.normal(1, 0.03, (8, 150))
    panel = panel_of(y=sales, promotion=promotion)
    assert error(panel, 14, 7, known_future="promotion") < error(panel, 14, 7) / 3


def test_a_leading_indicator_is_used():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(8, 200))
    y = 5 * np.roll(signal, 3, axis=1) + rng.normal(0, 0.5, signal.shape)
    assert error(panel_of(y=y, signal=signal), 3, 1) < 0.4 * np.abs(y).mean()


def test_a_static_column_is_used():
    # Every series is flat until it steps up or down, as its kind alone foretells.
    rng = np.random.default_rng(0)
    kind = np.repeat(np.resize([-1.0, 1.0], 800)[:, None], 24, axis=1)
    y = 10 * kind * (np.arange(24) >= rng.integers(8, 24, (800, 1))) + rng.normal(size=kind.shape)
    model = skts.Forecaster(horizon=6, season=1, target="y", random_state=0)
    model.fit(panel_of(y=y, kind=kind))
    flat = np.tile(rng.normal(size=16), (2, 1))
    forecast = model.forecast(history=panel_of(y=flat, kind=kind[:2, :16]))["y"]
    assert forecast[1].iloc[-1] - forecast[0].iloc[-1] > 3
