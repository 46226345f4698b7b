import numpy as np
import pandas as pd
import pytest

import skts
from skts.forecasting import _default
from skts.forecasting._history import History
from skts.stats._periods import longer_cycle

pytestmark = pytest.mark.slow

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


WEEK = np.tile([8.0, 9, 9, 10, 13, 16, 12], 21)


def test_a_promotion_given_as_text_has_the_effect_of_one_given_as_a_number():
    rng = np.random.default_rng(0)
    promotion = rng.random((2, len(WEEK))) < 0.1
    promotion[:, -3] = True
    sales = WEEK * (1 + 0.6 * promotion) * rng.normal(1, 0.1, promotion.shape)
    number, text = (
        error(panel_of(y=sales, promotion=values), 7, 7, known_future="promotion")
        for values in (1.0 * promotion, np.where(promotion, "yes", "no"))
    )
    assert text == pytest.approx(number, rel=0.1)


@pytest.mark.parametrize("gaps", [[-1], [-1, -2, -3], [-2, -9, -12, -30]])
def test_gaps_near_the_end_do_not_shift_a_seasonal_forecast(gaps):
    values = WEEK + np.random.default_rng(0).normal(0, 0.1, len(WEEK))
    values[gaps] = np.nan
    np.testing.assert_allclose(fitted(values, 7, 7).forecast()["value"], WEEK[:7], atol=0.5)


def test_rare_sales_after_empty_windows_are_forecast_near_their_mean():
    sales = np.random.default_rng(0).random((20, 400)) < 0.01
    model = skts.Forecaster(horizon=7, season=7, random_state=0).fit(panel_of(y=1.0 * sales))
    assert model.forecast()["y"].mean() == pytest.approx(sales.mean(), rel=0.6)


@pytest.mark.parametrize("trend", [0, 10])
def test_a_constant_column_leaves_the_other_targets_their_season(trend):
    truth = WEEK[:49] + trend * np.arange(49)
    panel = skts.to_panel(pd.DataFrame({"y": truth[:42], "store": 3.0}))
    forecast = skts.Forecaster(horizon=7, season=7, random_state=0).fit(panel).forecast()
    np.testing.assert_allclose(forecast["y"], truth[42:], atol=0.3)
    np.testing.assert_allclose(forecast["store"], 3)


def test_an_unreported_latest_step_does_not_cost_the_networks_their_share():
    signal = np.random.default_rng(0).normal(size=(600, 12))
    y = 5 * np.roll(signal, 1, axis=1)
    y[:, -1] = np.nan
    model = skts.Forecaster(target="y", season=1, random_state=0).fit(panel_of(y=y, signal=signal))
    assert model.estimator_[-1].shares_.sum() > 0.8


def hours(weekend, n_days=35):
    """Six series of eight steps a day, whose level changes by `weekend` on two days in seven."""
    rng, steps = np.random.default_rng(0), np.arange(8 * n_days)
    shape = 10 + 3 * np.sin(np.pi * steps / 4) + weekend * (steps // 8 % 7 > 4)
    return panel_of(y=rng.uniform(1, 5, (6, 1)) * (shape + rng.normal(0, 0.2, (6, len(steps)))))


def test_a_week_of_days_is_found_and_followed():
    train, test = split(hours(weekend=-4), 16)
    model = skts.Forecaster(horizon=16, season=8, random_state=0).fit(train)
    assert model.estimator_[-1].cycle == 56
    assert np.abs(model.predict(test) / test["y"] - 1).mean() < 0.1


@pytest.mark.parametrize(("weekend", "n_days"), [(0, 35), (-4, 10)])
def test_no_longer_cycle_is_seen_where_it_is_absent_or_has_not_repeated(weekend, n_days):
    values = hours(weekend, n_days)["y"].to_numpy().reshape(6, -1, 1)
    assert longer_cycle(values, 8) is None


def test_a_huge_panel_is_forecast_whole_from_a_sample_of_its_series(monkeypatch):
    monkeypatch.setattr(_default, "_MOST_TARGETS", 400)
    monkeypatch.setattr(_default, "_LEAST_SERIES", 5)
    levels = np.arange(1.0, 61)
    panel = panel_of(y=np.repeat(levels[:, None], 30, axis=1))
    model = skts.Forecaster(horizon=2, season=1, random_state=0).fit(panel)
    np.testing.assert_allclose(model.forecast()["y"], np.repeat(levels, 2))
    # There is room for 200 rows, and each series gives four seasons and four horizons.
    lengths = _default.training_rows(History.of(panel), 2, 12).rows.lengths
    assert lengths.tolist() == [12] * 16
