"""The default forecaster on series that mislead a model, but not a person."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skts

pytestmark = pytest.mark.slow

SHAPE = np.array([40.0, 45, 45, 50, 65, 80, 60])
PAST, AHEAD = 140, 7


def shops(start="2021-03-01", **columns):
    n_shops, n_days = columns["y"].shape
    days = pd.date_range(start, periods=n_days)
    index = pd.MultiIndex.from_product([range(n_shops), days], names=["shop", "day"])
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)


def weeks(n_shops, seed=0):
    noise = np.random.default_rng(seed).normal(size=(n_shops, PAST + AHEAD))
    return np.resize(SHAPE, PAST + AHEAD) + noise


def cut(panel, n=AHEAD):
    return panel.groupby("shop").head(-n), panel.groupby("shop").tail(n)


def fit(panel, horizon=AHEAD, **options):
    return skts.Forecaster(horizon=horizon, target="y", random_state=0, **options).fit(panel)


def miss(forecast, future):
    return np.abs(forecast["y"].to_numpy() - future["y"].to_numpy()).mean()


@pytest.fixture(scope="module")
def ordinary():
    """Fitted on clean shops, with a covariate of no use and a price that never changes."""
    y = weeks(12)
    panel = shops(y=y, noise=np.random.default_rng(1).normal(size=y.shape), price=0 * y + 500)
    past, future = cut(panel)
    return fit(past, known_future="price", quantiles=(0.01, 0.5, 0.99)), past, future


@pytest.mark.parametrize(("ago", "value"), [(1, 1e4), (2, 1e4), (9, 1e6), (3, 0.0)])
def test_a_lone_spike_is_passed_over(ordinary, ago, value):
    model, past, future = ordinary
    past = past.assign(y=past["y"] + 1000)
    past.loc[past.groupby("shop").nth(-ago).index, "y"] = 20 * value
    assert miss(model.forecast(history=past, future=future) - 1000, future) < 3


def test_covariates_outside_their_range_move_nothing(ordinary):
    model, past, future = ordinary
    past = past.copy()
    past.loc[past.groupby("shop").tail(1).index, "noise"] = 1e9
    assert miss(model.forecast(history=past, future=future.assign(price=3.0)), future) < 1.5


def test_a_launch_and_a_discontinuation_are_followed():
    y, day = weeks(2), np.arange(PAST + AHEAD)
    y[0, day < PAST - 20], y[1, day > PAST - 25] = 0, 0
    past, future = cut(shops(y=y))
    forecast = fit(past).forecast()
    assert miss(forecast.loc[0], future.loc[0]) < 4
    assert forecast.loc[1, "y"].max() < 1


def test_two_steps_of_a_new_series_are_no_trend(ordinary):
    model = ordinary[0]
    new = shops(y=np.array([[10.0, 300]]), noise=np.zeros(2), price=np.full(2, 500.0))
    ahead = shops("2021-03-03", y=np.zeros((1, AHEAD)), price=np.full(AHEAD, 500.0))
    new, ahead = (part.rename(index={0: 99}, level="shop") for part in (new, ahead))
    # The line through the two would be at 590 after one step, and at 2,330 after a week.
    forecast = model.forecast(history=new, future=ahead)["y"]
    assert forecast.max() < 590
    assert 10 < forecast.median() < 300


def test_a_season_and_a_half_is_enough_for_a_clear_pattern():
    year = np.array([30.0, 28, 35, 42, 50, 61, 70, 66, 48, 39, 55, 95])
    values = np.resize(year, 24) + np.random.default_rng(0).normal(0, 0.4, 24)
    months = pd.DataFrame({"y": values[:18]}, pd.date_range("2022", periods=18, freq="MS"))
    assert np.abs(fit(months, 6).forecast()["y"] - values[18:]).mean() < 5


@pytest.mark.parametrize("effect", [np.positive, np.abs], ids=["line", "fold"])
def test_an_indicator_with_a_long_lead_is_found(effect):
    signal = np.random.default_rng(0).normal(size=(15, 230))
    y = 50 + 5 * effect(signal[:, :200])
    past, future = cut(shops(y=y, signal=signal[:, 30:]), 3)
    assert miss(fit(past, 3).forecast(), future) < 0.3 * np.abs(y - y.mean()).mean()


def test_one_target_leads_another():
    signal = np.random.default_rng(0).normal(size=(15, 204))
    past, future = cut(shops(y=50 + 5 * signal[:, :200], orders=signal[:, 4:]), 3)
    model = skts.Forecaster(horizon=3, random_state=0).fit(past)
    assert miss(model.forecast(), future) < 1


def test_a_known_covariate_may_act_in_any_shape():
    heat = np.random.default_rng(0).uniform(-1, 1, (12, PAST + AHEAD))
    past, future = cut(shops(y=weeks(12) + 30 * heat**2, heat=heat))
    assert miss(fit(past, known_future="heat").forecast(future=future), future) < 3


def dated(rule, end, n_days):
    days = pd.date_range(end=end, periods=n_days)
    y = 100 + 80 * rule(days) + np.random.default_rng(0).normal(0, 2, (1, n_days))
    return shops(days[0], y=y)


def test_a_peak_of_each_december_is_foreseen():
    past, future = cut(dated(lambda days: days.day_of_year > 340, "2022-12-28", 1800), 28)
    assert miss(fit(past, 28).forecast(), future) < 15


def test_payday_is_foreseen():
    past, _ = cut(dated(lambda days: days.day == 1, "2022-03-03", 350))
    assert fit(past, season=7).forecast()["y"].iloc[-3] > 150


def test_a_moving_holiday_is_foreseen():
    calendar = pytest.importorskip("holidays").country_holidays("DE", years=range(2019, 2024))
    closed = pd.to_datetime(list(calendar))
    past, future = cut(dated(lambda days: -1.0 * days.isin(closed), "2023-04-12", 1000))
    assert (future["y"] < 50).sum() == 2  # Good Friday and Easter Monday
    assert miss(fit(past, holidays="DE").forecast(), future) < 6


def test_bounds_follow_the_level_of_each_weekday():
    mean = np.resize([10.0, 10, 10, 10, 10, 300, 10], PAST + AHEAD)
    past, future = cut(shops(y=mean * np.random.default_rng(0).normal(1, 0.1, (30, len(mean)))))
    forecast = fit(past, levels=80).forecast()
    widths = (forecast["y_hi_80"] - forecast["y_lo_80"]).groupby(future["y"] > 100).median()
    # The central 80% of a normal distribution is 2.56 deviations wide.
    np.testing.assert_allclose(widths, [2.56, 76.9], rtol=0.3)


def hostile(rng, kind, n_steps):
    steps, noise = np.arange(n_steps), rng.normal(size=n_steps)
    values = {
        "flat": 0 * noise + rng.integers(-1, 2),
        "explosive": 3.0 ** np.minimum(steps, 30),
        "sparse": rng.poisson(5, n_steps) * (noise > 1.5),
        "wild": noise / rng.normal(size=n_steps) ** 2,
        "jump": np.abs(noise) + 1e7 * (steps >= n_steps - rng.integers(1, 4)),
        "collapse": np.abs(noise) + 1e7 * (steps < n_steps - rng.integers(1, 4)),
    }[kind] * 10.0 ** rng.integers(-6, 9)
    return np.where((rng.random(n_steps) < rng.choice([0, 0.6])) & (steps > 0), np.nan, values)


def hostile_panel(seed, kinds, lengths):
    rng = np.random.default_rng(seed)
    parts = [pd.DataFrame({"y": hostile(rng, *own)}) for own in zip(kinds, lengths, strict=False)]
    return pd.concat(dict(enumerate(parts)), names=["series", "step"])


def assert_sane(forecast, panel):
    """Finite, ordered, and outside a series' range by at most ten times its size."""
    assert np.isfinite(forecast).all(axis=None)
    assert (np.diff(forecast.filter(like="_q")) >= 0).all()
    low, high = (panel["y"].groupby("series").agg(name) for name in ("min", "max"))
    margin = 10.001 * np.maximum(high - low, np.maximum(high, -low))
    assert (forecast.min(axis=1).groupby("series").min() >= low - margin).all()
    assert (forecast.max(axis=1).groupby("series").max() <= high + margin).all()


KINDS = st.lists(
    st.sampled_from(["flat", "explosive", "sparse", "wild", "jump", "collapse"]),
    min_size=1,
    max_size=5,
)
LENGTHS = st.lists(st.integers(1, 60), min_size=5, max_size=5)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), KINDS, LENGTHS, st.sampled_from([1, 4]))
def test_hostile_panels_get_sane_forecasts(seed, kinds, lengths, season):
    panel = hostile_panel(seed, kinds, [40, *lengths])
    model = fit(panel, 5, season=season, quantiles=(0.001, 0.2, 0.5, 0.999))
    assert_sane(model.forecast(), panel)
    for other in range(10):
        kinds = np.random.default_rng(other).permutation(["flat", "explosive", "wild", "collapse"])
        unseen = hostile_panel(seed + other, kinds, lengths).rename(index=lambda n: n + 9, level=0)
        assert_sane(model.forecast(history=unseen), unseen)


def test_three_points_have_bounds_of_some_width():
    forecast = fit(shops(y=np.array([[10.0, 14, 9]])), 1, levels=80).forecast().iloc[0]
    assert forecast["y_hi_80"] - forecast["y_lo_80"] > 3


def test_six_points_on_a_line_are_a_trend():
    forecast = fit(shops(y=10.0 * np.arange(1, 7)[None]), 3, season=1).forecast()
    np.testing.assert_allclose(forecast["y"], [70, 80, 90], rtol=0.05)


def test_each_series_may_have_a_period_of_its_own():
    rng = np.random.default_rng(0)
    y = np.stack([np.resize(rng.normal(50, 5, period), 150) for period in range(5, 25)])
    past, future = cut(shops(y=y + rng.normal(0, 0.3, y.shape)))
    assert miss(fit(past, season=1).forecast(), future) < 1.5
