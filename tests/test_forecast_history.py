"""The history of a Forecaster: updates, holes, and series with stale or no values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skts
from panels import FREQUENCIES, panel_of, times

DAYS = pd.date_range("2024-01-01", periods=140)
WEEK = np.resize([80.0, 90, 95, 100, 130, 160, 120], len(DAYS))


def naive(season=7, size=None, **params):
    pipe = make_pipeline(skts.Windower(size or season), skts.NaiveRegressor(season))
    return skts.Forecaster(pipe, **{"horizon": 7, "season": season} | params)


def ridge(**params):
    return skts.Forecaster(make_pipeline(skts.Windower(4, flatten=True), Ridge()), **params)


def between(panel, start, stop):
    days = panel.index.get_level_values("t")
    return panel[days.isin(DAYS[start:stop])]


@settings(max_examples=25)
@given(st.sampled_from([*FREQUENCIES, "B"]), st.integers(0, 10**6), st.sampled_from([None, 80]))
def test_updates_equal_a_forecast_from_all_the_history(freq, seed, levels):
    rng = np.random.default_rng(seed)
    values = {name: rng.normal(size=rng.integers(70, 130)) for name in "bdac"}
    values["d"][rng.integers(20, 69) :] = np.nan
    everything = panel_of(values, times(freq, 130))
    step = everything.groupby("id").cumcount().to_numpy()
    everything = everything.assign(z=rng.normal(size=len(step)))
    everything = everything.mask((rng.random(everything.shape) < 0.05) & (step > 0)[:, None])
    # Each series arrives in up to four parts, and the last two series only after the fit.
    cuts = {name: np.sort(rng.integers(40, 130, 3)) for name in values}
    part = np.concatenate([cuts[k].searchsorted(np.arange(len(v))) for k, v in values.items()])
    part = np.maximum(part, everything.index.get_level_values("id").isin(["a", "c"]))
    wrong = (rng.random(len(step)) < 0.1) & (part < 3)
    first_seen = everything.add(wrong * 9.0, axis=0)

    model = ridge(horizon=2, season=3, levels=levels).fit(first_seen[part == 0])
    expected = model.forecast(5, history=everything).sort_index()
    for rows in (first_seen[part == 1], first_seen[part == 2], everything[wrong | (part == 3)]):
        assert model.update(rows.sample(frac=1, random_state=0)) is model
    assert_frame_equal(model.forecast(5).sort_index(), expected)


def test_daily_updates_keep_a_bounded_history_and_the_fitted_pipeline():
    panel = panel_of({"a": np.arange(140.0) ** 2}, DAYS).loc["a"]
    model = naive().fit(panel[:100])
    pipe, size = model.estimator_, len(pickle.dumps(model))
    for day in range(100, 140):
        model.update(panel[day : day + 1])
    assert_array_equal(model.forecast().y, panel.y[-7:])
    assert model.estimator_ is pipe
    assert len(pickle.dumps(model)) < size + 200


def test_an_update_takes_several_ids_in_any_order_and_nan_replaces_nothing():
    panel = pd.concat({k: panel_of({"b": k * WEEK, "a": k + WEEK}, DAYS) for k in (3, 1, 2)})
    panel = panel.rename_axis(["store", "id", "t"])
    model = naive().fit(between(panel.loc[[3]], 0, 100))
    model.update(between(panel, 90, 140).reorder_levels(["id", "store", "t"]))
    got = model.update(between(panel, 135, 140) * np.nan).forecast()
    assert_array_equal(got.sort_index().y, between(panel, 133, 140).sort_index().y)


def test_a_day_that_one_series_skips_is_a_holiday_until_another_has_it():
    days = pd.bdate_range("2024-01-01", periods=43)
    panel = panel_of({"a": np.arange(43.0) ** 2, "b": np.arange(43.0) ** 3}, days)
    model = ridge().fit(panel_of({name: panel.y[name].to_numpy()[:40] for name in "ab"}, days))
    skipping = panel.drop(("a", days[40]))
    expected = model.forecast(history=skipping)
    alone = panel_of({"a": skipping.y.to_numpy()[:42]}, days.delete(40))
    latest = panel_of({"a": alone.y.to_numpy()[40:]}, days[41:])
    after_holiday = model.forecast(history=alone)
    assert_frame_equal(model.forecast(history=latest), after_holiday)
    assert_frame_equal(model.update(latest).forecast().loc[["a"]], after_holiday)
    assert_frame_equal(model.update(panel.iloc[-3:]).forecast(), expected)


@pytest.mark.parametrize("day", [28, 30, 31])
def test_an_update_at_the_end_of_february_keeps_the_day_of_the_month(day):
    start = pd.Timestamp(2021, 1, day)
    months = pd.DatetimeIndex([start + pd.DateOffset(months=k) for k in range(28)], name="t")
    panel = pd.DataFrame({"y": np.arange(28.0) ** 2}, months)
    model = naive(1, horizon=2).fit(panel[:25]).update(panel[25:26])
    assert model.forecast().index.tolist() == months[26:].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.rename(columns={"y": "z"}), "no column 'y'"),
        (lambda rows: rows.assign(y="many"), "not numeric"),
        (lambda rows: rows.assign(y=np.inf), "infinity"),
        (lambda rows: rows.loc["a"], "indexed as in fit"),
        (lambda rows: rows[::7], "frequency"),
        (lambda rows: rows.rename(index=lambda t: t + pd.Timedelta("5h"), level="t"), "grid"),
        (lambda rows: (rows * np.nan).rename(index={"a": "new"}), "series 'new'"),
    ],
)
def test_a_refused_update_changes_nothing(change, message):
    panel = panel_of({"a": WEEK}, DAYS)
    model = naive().fit(panel[:100])
    before = model.forecast()
    with pytest.raises(ValueError, match=message):
        model.update(change(panel[100:]))
    assert_frame_equal(model.forecast(), before)


def test_history_that_leaves_a_hole_in_the_window_is_refused():
    panel = panel_of({"a": WEEK + np.arange(140)}, DAYS)
    model = naive().fit(panel[:50])
    for start, stop in [(51, 52), (51, 57), (130, 131)]:
        with pytest.raises(ValueError, match=rf"series 'a': {start - 50} step.*update"):
            model.forecast(history=panel[start:stop])
    for start, stop in [(50, 51), (45, 52), (51, 58), (130, 137)]:
        assert_array_equal(model.forecast(history=panel[start:stop]).y, panel.y[stop - 7 : stop])
    assert len(model.forecast(history=panel[130:131].rename(index={"a": "unseen"}))) == 7


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
@pytest.mark.parametrize("last", [20, 45, 96])
def test_a_stale_series_keeps_its_own_level_and_season(strategy, last):
    own = np.where(np.arange(140) < last, WEEK, np.nan)
    panel = panel_of({"own": own, "big": 1000 * WEEK + np.arange(140)}, DAYS)
    model = naive(strategy=strategy, levels=80)
    tested = skts.backtest(model, panel, cv=1, dropna=False)
    assert_array_equal(tested.forecast[tested.series == "own"], WEEK[:7])
    forecasts = [
        model.fit(panel).forecast(),
        model.fit(between(panel, 0, 105)).forecast(history=between(panel, 105, 140)),
        model.fit(between(panel, 0, 18)).forecast(history=panel),
        model.update(between(panel, 18, 110)).update(between(panel, 110, 140)).forecast(),
    ]
    for forecast in forecasts:
        assert_array_equal(forecast.loc["own"].y, WEEK[:7])
        assert forecast.loc["own"].y_hi_80.max() < 500


def test_a_stale_series_keeps_its_weekdays_over_a_holiday():
    days = pd.bdate_range("2024-01-01", periods=61).delete(42)
    own = np.where(np.arange(60) < 30, days.day_of_week, np.nan)
    forecast = naive(5).fit(panel_of({"own": own, "b": np.arange(60) ** 2}, days)).forecast()
    assert_array_equal(forecast.loc["own"].y, forecast.loc["own"].index.day_of_week)


def test_a_stale_series_keeps_its_static_covariate_and_its_only_value():
    panel = panel_of({"a": np.full(140, 3.0), "b": 1000 + WEEK, "c": 5000 + WEEK}, DAYS)
    panel["size"] = panel.y.groupby("id").transform("mean")
    model = ridge(target="y", season=7).fit(panel)
    expected = model.forecast().y.iloc[0]
    for last in (1, 2, 3, 50):
        stale = panel.rename(index={"a": "new"})
        stale.iloc[last:140] = np.nan
        assert_allclose(model.forecast(history=stale).loc["new"].y, expected)


def test_a_series_with_no_value_is_named_and_stops_no_other():
    panel = panel_of({"a": WEEK, "empty": WEEK * np.nan}, DAYS)
    model = naive(levels=80).fit(panel)
    with pytest.warns(UserWarning, match="series 'empty'"):
        forecast = model.forecast()
    assert forecast.loc["empty"].isna().all(axis=None)
    assert_array_equal(model.predict(forecast.loc[["a"]]), WEEK[:7])
    for refused in (lambda: model.predict(forecast), lambda: model.forecast(history=panel)):
        with pytest.raises(ValueError, match=r"no observed value.*series 'empty'"):
            refused()
    model.update(panel_of({"empty": [5.0]}, DAYS[-1:]))
    assert_array_equal(model.forecast().loc["empty"].y, 5)

    launched = panel.copy()
    launched.iloc[-7:] = 1.0
    for data in (panel, launched):
        with pytest.warns(UserWarning, match="series 'empty'"):
            assert set(skts.backtest(naive(), data, cv=1).series) == {"a"}


def test_a_series_that_is_only_in_future_is_refused_unless_history_chooses():
    panel = panel_of({"a": WEEK, "new": WEEK}, DAYS).assign(price=lambda p: np.cos(p.y))
    past = panel[:100]
    model = ridge(known_future="price").fit(past)
    with pytest.raises(ValueError, match="future has series 'new'"):
        model.forecast(future=panel)
    assert_frame_equal(
        model.forecast(history=past, future=panel), model.forecast(future=panel[:140])
    )


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_an_update_takes_text_covariates_and_another_zone(dtype):
    hours = pd.date_range("2024-10-25", periods=90, freq="h", tz="Europe/Rome")
    panel = panel_of({"a": WEEK[:90], "b": 2 * WEEK[:90], "c": 3 * WEEK[:90]}, hours)
    panel["kind"] = pd.array(panel.index.get_level_values("id"), dtype=dtype)
    panel.iloc[30:90] = np.nan
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encode = make_column_transformer((encoder, ["kind"]), remainder="passthrough")
    steps = encode.set_output(transform="pandas"), skts.Windower(4, flatten=True), Ridge()
    early = (panel.index.get_level_values("t") < hours[25]) & (np.arange(270) < 180)
    model = skts.Forecaster(make_pipeline(*steps), target="y", season=7).fit(panel[early])
    expected = model.forecast(3, history=panel)
    assert_frame_equal(
        model.update(panel[~early].tz_convert("UTC", level="t")).forecast(3), expected
    )
