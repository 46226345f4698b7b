import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skts
from panels import panel_of, seasonal

STRATEGIES = ["direct", "recursive"]


def naive(season=1, **params):
    return skts.Forecaster(
        make_pipeline(skts.Windower(season), skts.NaiveRegressor(season)), **params
    )


def ridge(size=12, *before, **params):
    pipe = make_pipeline(*before, skts.Windower(size, flatten=True), Ridge(1e-6))
    return skts.Forecaster(pipe, **params)


def split(panel, n):
    late = (panel.groupby("id").cumcount(ascending=False) < n).to_numpy()
    return panel[~late], panel[late]


@given(
    st.lists(st.integers(14, 30), min_size=1, max_size=4),
    st.integers(1, 5),
    st.integers(1, 9),
    st.sampled_from(STRATEGIES),
)
def test_seasonal_naive_equals_a_plain_loop_from_each_series_own_end(
    lengths, season, steps, strategy
):
    rng = np.random.default_rng(sum(lengths))
    series = {f"s{i}": rng.normal(size=(n, 2)) for i, n in enumerate(lengths)}
    panel = pd.concat({k: pd.DataFrame(v, columns=["u", "v"]) for k, v in series.items()})
    forecaster = naive(season, horizon=4, strategy=strategy).fit(
        panel.sample(frac=1, random_state=0)
    )
    forecast = forecaster.forecast(steps)
    for name, values in series.items():
        assert forecast.loc[name].index.tolist() == list(range(len(values), len(values) + steps))
        assert_array_equal(forecast.loc[name], [values[k % season - season] for k in range(steps)])
    shuffled = forecast.sample(frac=1, random_state=0)
    assert_array_equal(forecaster.predict(shuffled[[]]), shuffled)


def test_a_recursive_forecast_equals_a_loop_of_one_step_predictions():
    panel = seasonal(3, 50)
    forecaster = ridge(5, skts.StandardScaler(), horizon=7, strategy="recursive").fit(panel)
    for name in panel.index.unique("id"):
        values = panel.loc[name].y.tolist()
        for _ in range(7):
            values.append(forecaster.estimator_.predict(panel_of({"new": values}))[-1])
        assert_allclose(forecaster.forecast().loc[name].y, values[-7:])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-03-26", periods=56, freq="h", tz="Europe/Rome"),
        pd.date_range("2021-10-29", periods=56, freq="h", tz="Europe/Rome"),
        pd.date_range("2021-02-01", periods=60, freq="D", tz="Europe/Rome"),
        *[
            pd.date_range("2020-01-01", periods=40, freq=f)
            for f in ("15min", "B", "W-WED", "MS", "ME")
        ],
        *[pd.date_range("2020-01-01", periods=40, freq=f) for f in ("QS", "QE-FEB", "YS", "BME")],
        pd.period_range("2020Q1", periods=40, freq="Q"),
        pd.period_range("2020-01-01", periods=40, freq="W"),
        pd.RangeIndex(3, 43, name="t"),
        pd.RangeIndex(1900, 2100, 5, name="year"),
    ],
    ids=lambda index: str(getattr(index, "freqstr", "steps")),
)
def test_future_dates_go_on_as_the_index_would(index):
    past = pd.Index(index[:-10].tolist(), name=index.name)
    panel = skts.to_panel(pd.Series(np.arange(len(past), dtype=float) ** 2, past))
    assert naive(horizon=10).fit(panel).forecast().index.tolist() == index[-10:].tolist()


def test_future_trading_days_skip_known_holidays_and_follow_a_given_offset():
    offset = pd.offsets.CustomBusinessDay(holidays=["2024-01-15", "2024-02-19"])
    days = pd.date_range("2024-01-02", periods=36, freq=offset)
    table = panel_of({"a": np.arange(32) ** 2, "b": np.arange(8) ** 2}, days).reset_index()
    inferred = naive(horizon=4).fit(skts.to_panel(table, series="id", time="t")).forecast()
    assert inferred.loc["a"].index.equals(pd.bdate_range(days[32], periods=4))
    assert inferred.loc["b"].index.equals(days[8:12])
    stated = naive(horizon=4).fit(skts.to_panel(table, series="id", time="t", freq=offset))
    assert stated.forecast().loc["a"].index.equals(days[32:])


@pytest.mark.parametrize("freq", ["D", "MS"])
def test_history_at_another_frequency_is_refused(freq):
    def panel(freq):
        return panel_of(
            {"a": np.arange(30) ** 2}, pd.date_range("2024-01-01", periods=30, freq=freq)
        )

    with pytest.raises(ValueError, match="frequency"):
        naive().fit(panel("W")).forecast(history=panel(freq))


def test_history_gives_unseen_series_and_newer_rows_without_refitting():
    panel = seasonal()
    old, new = split(panel.loc[["s0", "s1"]], 3)
    forecaster = ridge(horizon=4).fit(old)
    before, everything = forecaster.forecast(), forecaster.forecast(history=panel)
    assert everything.index.unique("id").size == 6
    assert_allclose(forecaster.forecast(history=new), everything.loc[["s0", "s1"]])
    assert_frame_equal(forecaster.forecast(), before)
    with pytest.raises(ValueError, match=r"'s2' was not seen.*history=.*backtest"):
        forecaster.predict(everything)
    with pytest.raises(ValueError, match=r"within the fitted history.*backtest"):
        forecaster.predict(old)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(skts.Windower(12, flatten=True), StandardScaler(), Ridge()),
        make_pipeline(
            skts.Windower(12, flatten=True),
            HistGradientBoostingRegressor(max_iter=30, learning_rate=0.3),
        ),
        make_pipeline(
            make_pipeline(skts.LogTransformer(), skts.Windower(12)), skts.DenseRegressor(units=16)
        ),
        TransformedTargetRegressor(
            make_pipeline(skts.Windower(12, flatten=True), Ridge()), transformer=StandardScaler()
        ),
    ],
    ids=["ridge", "trees", "nested", "wrapped"],
)
def test_any_regressor_can_end_the_pipeline_despite_gaps(estimator, strategy):
    train, test = split(seasonal(3, 200, noise=0.05), 3)
    train = train.mask(np.arange(len(train))[:, None] % 150 == 40)
    forecaster = skts.Forecaster(estimator, horizon=3, strategy=strategy, random_state=0).fit(train)
    assert np.abs(forecaster.predict(test) / test.y - 1).mean() < 0.05


def test_a_table_regressor_without_flatten_is_told_so():
    with pytest.raises(ValueError, match="flatten=True"):
        skts.Forecaster(make_pipeline(skts.Windower(3), Ridge())).fit(seasonal())


def sales(n_steps=200):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=n_steps)
    panel = panel_of({name: rng.random(n_steps) < 0.25 for name in "abc"}, days, "promo")
    return panel.assign(sales=50 + 30 * panel.promo + rng.normal(size=len(panel)))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_known_promotion_reaches_the_right_step(strategy):
    train, test = split(sales(), 12)
    forecaster = ridge(5, horizon=5, known_future=["promo"], strategy=strategy).fit(train)
    forecast = forecaster.forecast(12, future=test[["promo"]][::-1])
    assert np.abs(forecast.sales - test.sales).max() < 4
    assert_array_equal(forecaster.predict(test.assign(sales=1e9)), forecast.sales)
    assert_frame_equal(forecaster.forecast(12, future=test.reset_index()), forecast)
    for future in (None, test[["sales"]], test[1:], test.assign(promo=np.nan)):
        with pytest.raises(ValueError, match=r"known_future.*'promo'"):
            forecaster.forecast(future=future)


def test_static_covariates_are_carried_on_and_past_only_ones_are_not_invented():
    panel = seasonal(2).assign(kind=lambda p: p.index.get_level_values("id"))
    panel.iloc[-1] = np.nan
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), remainder="passthrough"
    )
    encode.set_output(transform="pandas")
    static = ridge(12, encode, horizon=2, target="y").fit(panel)
    assert_allclose(static.forecast(12).loc["s0"].y, panel.loc["s0"].y[-12:], rtol=0.2)

    moving = ridge(horizon=2, target="sales").fit(sales())
    assert list(moving.forecast()) == ["sales"]
    with pytest.raises(ValueError, match=r"past-only covariates \['promo'\]"):
        moving.forecast(3)
    with pytest.raises(ValueError, match="past-only"):
        moving.set_params(strategy="recursive").fit(sales())


def test_calendar_features_follow_the_future_rows():
    days = pd.date_range("2024-01-01", periods=70)
    train, test = split(panel_of({"a": np.cos(2 * np.pi * days.day_of_week / 7)}, days), 9)
    forecaster = ridge(1, skts.CalendarFeatures(), horizon=9, strategy="recursive").fit(train)
    assert_allclose(forecaster.predict(test), test.y, atol=1e-4)


def test_y_is_the_target_at_the_same_rows():
    panel = sales()
    expected = ridge(horizon=2, target="sales").fit(panel).forecast()
    for X, y in (
        (panel, panel.sales),
        (panel, panel.sales.to_numpy()),
        (panel[["promo"]], panel.sales),
    ):
        assert_frame_equal(ridge(horizon=2).fit(X, y).forecast(), expected)
    for horizon in (1, 2):
        with pytest.raises(ValueError, match="shift every forecast"):
            ridge().fit(*skts.make_xy(panel, "sales", horizon))
    X, y = skts.make_xy(panel, "sales")
    with pytest.raises(ValueError, match="shift every forecast"):
        ridge().fit(X, y.to_numpy())


def test_a_search_reaches_nested_parameters_with_stock_scorers():
    panel = seasonal()
    panel.iloc[117] = np.nan
    cv, scoring = skts.RollingOriginSplit(3, 6), "neg_mean_absolute_error"
    grid = {"estimator__windower__size": [1, 12], "strategy": STRATEGIES}
    search = GridSearchCV(ridge(horizon=6), grid, cv=cv, scoring=scoring, error_score="raise")
    assert search.fit(panel, panel.y).best_params_["estimator__windower__size"] == 12
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert cross_val_score(ridge(horizon=6), panel, cv=cv).min() > 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 500}, "shorter horizon"),
        ({"strategy": "both"}, "strategy"),
        ({"levels": (0.8,)}, "percentages"),
        ({"season": 0}, "season"),
        ({"target": "why"}, r"no column 'why' among \['y'\]"),
        ({"estimator": Ridge()}, "pipeline with a Windower"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_fit_alone(params, message):
    forecaster = naive().fit(seasonal())
    before = forecaster.forecast()
    with pytest.raises(ValueError, match=message):
        forecaster.set_params(**params).fit(seasonal())
    assert_frame_equal(forecaster.forecast(), before)


def test_rows_split_at_random_are_refused():
    with pytest.raises(ValueError, match="at random"):
        naive().fit(seasonal().sample(frac=0.7, random_state=0))


@pytest.mark.parametrize(
    ("freq", "season"),
    [
        ("h", 24),
        ("15min", 96),
        ("min", 60),
        ("D", 7),
        ("B", 5),
        ("W", 52),
        ("ME", 12),
        ("QS", 4),
        ("YS", 1),
    ],
)
def test_the_season_of_dates_comes_from_their_frequency(freq, season):
    panel = panel_of({"a": np.arange(30) ** 2}, pd.date_range("2000-01-03", periods=30, freq=freq))
    assert naive().fit(panel).season_ == season


@pytest.mark.parametrize("season", [4, 7, 12, 24])
def test_the_season_of_integer_steps_comes_from_the_values(season):
    assert naive().fit(seasonal(season=season)).season_ == season
    walks = np.random.default_rng(season).normal(size=(6, 120)).cumsum(axis=1)
    assert naive().fit(panel_of(dict(enumerate(walks)))).season_ == 1


def walks(n_series=300, n_steps=80):
    rng = np.random.default_rng(0)
    return panel_of({i: 10 ** (i % 4) * rng.normal(size=n_steps).cumsum() for i in range(n_series)})


def test_bounds_follow_each_series_scale_and_each_steps_error():
    train, test = split(walks(), 6)
    forecast = naive(horizon=6, levels=(95, 80)).fit(train).forecast()
    scale = 10.0 ** (test.index.get_level_values("id") % 4)
    exact = 1.2816 * np.sqrt(test.index.get_level_values("t") - 73) * scale
    ratio = (forecast.y_hi_80 - forecast.y) / exact
    assert ratio.groupby("t").mean().between(0.9, 1.15).all()
    assert ratio.groupby(scale).mean().between(0.9, 1.15).all()
    for level in (80, 95):
        inside = test.y.between(forecast[f"y_lo_{level}"], forecast[f"y_hi_{level}"])
        assert abs(100 * inside.mean() - level) < 4


def test_bounds_come_from_errors_out_of_sample():
    from sklearn.neighbors import KNeighborsRegressor

    noise = panel_of({"a": np.random.default_rng(0).normal(size=300)})
    memoriser = make_pipeline(skts.Windower(5, flatten=True), KNeighborsRegressor(1))
    forecast = skts.Forecaster(memoriser, levels=80).fit(noise).forecast()
    assert (forecast.y_hi_80 - forecast.y).item() > 1


def test_a_short_series_gets_ordered_bounds_that_stay_above_zero():
    panel = panel_of({"a": np.random.default_rng(0).exponential(size=36)})
    bounds = naive(horizon=12, levels=(80, 95)).fit(panel).forecast(15)
    ordered = bounds[["y_lo_95", "y_lo_80", "y", "y_hi_80", "y_hi_95"]].to_numpy()
    assert (np.diff(ordered, axis=1, prepend=0) >= 0).all()
    assert (bounds.y_hi_80 > bounds.y).all()


def test_network_calls_grow_with_the_steps_and_not_the_series(monkeypatch):
    forecaster = naive(horizon=5, strategy="recursive").fit(walks())
    sizes, predict = [], skts.NaiveRegressor.predict
    monkeypatch.setattr(
        skts.NaiveRegressor, "predict", lambda m, X: sizes.append(len(X)) or predict(m, X)
    )
    forecaster.forecast()
    assert sizes == [300] * 5


def ramp(days):
    return skts.to_panel(pd.Series(np.arange(len(days), dtype=float), days, name="y"))


def test_weekdays_that_are_not_asked_for_are_no_holidays_and_real_ones_are():
    days = pd.bdate_range("2024-01-01", periods=62).delete([50, 53])
    panel = ramp(days)
    forecaster = ridge(2, horizon=5).fit(panel[:50])
    assert_allclose(forecaster.predict(panel.iloc[[50, 52, 54]]), [50, 52, 54], atol=0.1)
    forecast = forecaster.forecast()
    assert_array_equal(forecaster.predict(forecast.iloc[[0, 4]]), forecast.y.iloc[[0, 4]])


def test_a_weekday_model_refuses_weekly_history():
    daily = panel_of({"a": range(30), "b": range(30)}, pd.bdate_range("2024-01-01", periods=30))
    weekly = panel_of({"a": range(30)}, pd.date_range("2025-01-01", periods=30, freq="W-FRI"))
    with pytest.raises(ValueError, match="frequency"):
        naive().fit(daily).forecast(history=weekly)


def test_known_values_are_needed_on_the_way_and_may_be_shared_by_all_series():
    train, test = split(sales(), 5)
    forecaster = ridge(5, horizon=5, known_future="promo").fit(train)
    with pytest.raises(ValueError, match="'promo' has no value"):
        forecaster.predict(test[4:5])
    shared = forecaster.forecast(future=test.loc["a"])
    assert_frame_equal(shared.loc["a"], forecaster.forecast(future=test).loc["a"])
    drop = make_column_transformer(("passthrough", ["sales", "promo"])).set_output(
        transform="pandas"
    )
    with pytest.raises(ValueError, match="promo_lead"):
        ridge(5, drop, known_future="promo").fit(train)


@pytest.mark.parametrize(
    "feature", [lambda by: by.shift(11), lambda by: by.cumsum()], ids=["lag", "running total"]
)
def test_a_step_that_looks_at_earlier_rows_is_given_them(feature):
    from sklearn.preprocessing import FunctionTransformer

    panel = seasonal()
    add = FunctionTransformer(lambda X: X.assign(extra=feature(X.y.groupby("id"))))
    forecaster = ridge(2, add).fit(panel)
    assert_allclose(forecaster.forecast().y, forecaster.estimator_.predict(panel)[119::120])


def test_a_wrapped_single_output_pipeline_is_cloned_for_each_step():
    from sklearn.svm import SVR

    train, test = split(seasonal(1, noise=0.05), 3)
    wrapped = TransformedTargetRegressor(make_pipeline(skts.Windower(12, flatten=True), SVR()))
    assert_allclose(skts.Forecaster(wrapped, horizon=3).fit(train).predict(test), test.y, rtol=0.05)


def test_a_series_that_has_lately_been_flat_still_gets_bounds():
    counts = np.random.default_rng(0).poisson(0.5, size=(8, 150))
    counts[0, -60:] = 0
    bounds = ridge(3, levels=95).fit(panel_of(dict(enumerate(counts)))).forecast()
    assert (bounds.y_hi_95 > bounds.y + 0.1).all()


def test_the_zone_of_new_history_does_not_change_the_forecast():
    hours = pd.date_range("2024-01-01", periods=100, freq="h", tz="America/New_York")
    panel = skts.to_panel(pd.Series(np.sin(2 * np.pi * hours.hour / 24), hours))
    forecaster = ridge(1, skts.CalendarFeatures(), horizon=3).fit(panel)
    assert_array_equal(forecaster.forecast(history=panel.tz_convert("UTC")), forecaster.forecast())


def test_the_default_encodes_text_covariates():
    panel = sales().assign(region=lambda p: p.index.get_level_values("id"))
    train, test = split(panel.assign(promo=np.where(panel.promo, "on", "off")), 7)
    forecaster = skts.Forecaster(horizon=7, target="sales", known_future="promo", random_state=0)
    assert np.abs(forecaster.fit(train).predict(test) - test.sales).mean() < 2
