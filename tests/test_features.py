"""RollingFeatures and ChangeFeatures, and how regressors scale the channels that they add."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, preprocessing
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts
from networks import small
from panels import loop_windows, ragged, seasonal
from skts.data._windows import as_windows
from skts.encoding._scaling import InputScaler

STATS = ["mean", "std", "min", "max", "sum"]
PANEL = seasonal(3, 70)
TIME = PANEL.index.get_level_values("t")


def features(**options):
    return make_pipeline(
        skts.RollingFeatures([3, 9], STATS, **options),
        skts.ChangeFeatures([1, 5], columns=options.get("columns")),
    )


def test_the_values_are_those_of_pandas():
    panel = PANEL.assign(kind="shop").copy()
    panel.iloc[[7, 90], 0] = np.nan
    panel.iloc[20, 0] = 0
    groups = panel.groupby("id").y
    for least in None, 2:
        out = skts.RollingFeatures(4, STATS, min_periods=least).fit_transform(panel)
        assert list(out) == ["y", "kind", *(f"y_{stat}_4" for stat in STATS)]
        pd.testing.assert_frame_equal(out[["y", "kind"]], panel)
        assert_allclose(out.iloc[:, 2:], groups.rolling(4, min_periods=least).agg(STATS))
    assert_allclose(skts.ChangeFeatures(3).fit_transform(panel).y_diff_3, groups.diff(3))
    returns = skts.ChangeFeatures(3, relative=True).fit_transform(panel).y_return_3
    assert_allclose(returns, (panel.y / groups.shift(3) - 1).replace(np.inf, np.nan))


@settings(max_examples=25)
@given(ragged(), st.integers(2, 12))
def test_steps_are_those_of_the_calendar_in_any_order_of_rows(drawn, size):
    panel, steps = drawn
    windows = loop_windows(panel, steps, size)[:, :, 1]
    out = skts.RollingFeatures(size, STATS, "v").fit_transform(panel)
    for stat in STATS:
        expected = getattr(pd.DataFrame(windows), stat)(axis=1, skipna=False)
        assert_allclose(out[f"v_{stat}_{size}"], expected, atol=1e-9)
    changes = skts.ChangeFeatures(size - 1, columns="v").fit_transform(panel).iloc[:, -1]
    assert_allclose(changes, windows[:, -1] - windows[:, 0])
    in_order = skts.ChangeFeatures(size - 1, columns="v").fit_transform(panel.sort_index())
    assert_array_equal(in_order.iloc[:, -1], changes.sort_index())


@settings(max_examples=25)
@given(ragged(), st.integers(0, 60), st.sampled_from([None, 1]))
def test_no_value_comes_from_a_later_time_or_from_another_series(drawn, cut, least):
    panel, steps = drawn
    names = panel.index.get_level_values("id")
    safe = (names == names[0]) & (steps <= cut)
    changed = panel.copy()
    changed[~safe] = 1e12 * changed[~safe]
    model = features(columns=["u", "v"], min_periods=least)
    expected = clone(model).fit_transform(panel)[safe]
    assert_array_equal(clone(model).fit_transform(changed)[safe], expected)
    # Nor do the rows that fit keeps reach earlier rows.
    assert_array_equal(model.fit(changed).transform(panel)[safe], expected)


def test_the_training_tail_completes_later_rows_also_after_saving(tmp_path):
    expected = features().fit_transform(PANEL)[TIME >= 50]
    joblib.dump(features().fit(PANEL[TIME < 50]), tmp_path / "model")
    loaded = joblib.load(tmp_path / "model")
    assert expected.notna().all(axis=None)
    assert_allclose(loaded.transform(PANEL[TIME >= 50]), expected, atol=1e-9)
    assert list(loaded.get_feature_names_out()) == list(expected)
    unseen = PANEL[TIME >= 50].rename(index=str.upper, level="id")
    assert loaded.transform(unseen).y_mean_9.isna().sum() == 3 * 8


def ridge(kind):
    steps = [skts.RollingFeatures(9, ["mean", "max"], "y"), skts.ChangeFeatures(5, columns="y")]
    tail = [skts.Windower(3, flatten=True), Ridge()]
    if kind == "in a column transformer":
        steps = [make_column_transformer((make_pipeline(*steps), ["y"]))]
    if kind == "before scikit-learn's scaler":
        steps.append(preprocessing.StandardScaler())
    pipe = make_pipeline(*steps, *tail).set_output(transform="pandas")
    return TransformedTargetRegressor(pipe) if kind == "wrapped" else pipe


@pytest.mark.parametrize(
    "kind", ["plain", "in a column transformer", "before scikit-learn's scaler"]
)
def test_a_recursive_forecast_computes_the_features_of_its_own_forecasts(kind):
    forecaster = skts.Forecaster(ridge(kind), horizon=4, strategy="recursive").fit(PANEL[TIME < 40])
    grown = PANEL[TIME < 60]
    forecast = forecaster.update(PANEL[(TIME >= 40) & (TIME < 60)]).forecast()
    for step in range(60, 64):
        values = pd.Series(forecaster.estimator_.predict(grown), grown.index).groupby("id").last()
        index = pd.MultiIndex.from_product([values.index, [step]], names=["id", "t"])
        grown = pd.concat([grown, pd.DataFrame({"y": values.to_numpy()}, index)]).sort_index()
    assert_allclose(forecast, grown.loc[forecast.index])


@pytest.mark.parametrize("kind", ["plain", "in a column transformer", "wrapped"])
def test_a_direct_backtest_has_the_features_of_the_whole_history(kind):
    forecaster = skts.Forecaster(ridge(kind), horizon=2)
    cv = skts.RollingOriginSplit(6, 2, step=1)
    result = skts.backtest(forecaster, PANEL, cv=cv, refit=False)
    fitted = forecaster.fit(PANEL[result.origin.min() >= TIME]).estimator_
    rows = PANEL.index.get_indexer(list(zip(result.series, result.origin, strict=True)))
    assert_allclose(result.forecast, fitted.predict(PANEL)[rows, result.step - 1])


def test_the_features_of_a_known_column_are_known_too():
    rng = np.random.default_rng(0)
    panel = PANEL.assign(ads=rng.random(len(PANEL)))
    panel["y"] = panel.ads.groupby("id").rolling(6).max().to_numpy()
    pipe = make_pipeline(
        skts.RollingFeatures(6, "max"), skts.Windower(2, flatten=True), Ridge(1e-9)
    )
    forecaster = skts.Forecaster(pipe, horizon=2, known_future="ads")
    assert skts.metrics.wape(skts.backtest(forecaster, panel[TIME > 5], refit=False)) < 0.02


def test_a_search_tunes_the_windows():
    X, y = skts.make_xy(PANEL)
    pipe = make_pipeline(skts.ChangeFeatures(), skts.Windower(1, flatten=True), Ridge())
    grid = {"changefeatures__lags": [2, 11]}
    search = GridSearchCV(pipe, grid, cv=skts.RollingOriginSplit(2, 5), error_score="raise")
    assert search.fit(X, y).best_params_ == {"changefeatures__lags": 11}


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("scaler", ["passthrough", preprocessing.MinMaxScaler()])
def test_channels_in_the_targets_units_are_scaled_with_it(scaler, flatten):
    plain = features().fit_transform(PANEL)
    pipe = make_pipeline(features(), clone(scaler, safe=False), skts.Windower(4, flatten=flatten))
    windows = as_windows(pipe.set_output(transform="pandas").fit_transform(PANEL))
    x = InputScaler.fit(windows, "window", [0], padded=False)(windows, [100]).x[0]
    window = plain.iloc[97:101]
    level, spread = window.y.iloc[-1], window.y.std(ddof=0)
    expected = {
        "y_mean_9": window.y_mean_9 - level,
        "y_min_3": window.y_min_3 - level,
        "y_sum_9": window.y_sum_9 / 9 - level,
        "y_std_9": window.y_std_9,
        "y_diff_5": window.y_diff_5,
        "y_mean_3_diff_1": window.y_mean_3_diff_1,
    }
    for name, values in expected.items():
        got = x[:, plain.columns.get_loc(name)]
        assert_allclose(got, np.arcsinh(values / spread), atol=1e-5, err_msg=name)


def test_a_channel_that_only_has_the_name_of_a_statistic_is_scaled_by_its_own_window():
    other = np.random.default_rng(0).normal(size=len(PANEL))
    windows = skts.Windower(4).fit_transform(PANEL.assign(y_mean_3=other))
    x = InputScaler.fit(windows, "window", [0], padded=False)(windows, [100]).x[0, :, 1]
    assert_allclose(x, (other[97:101] - other[100]) / other[97:101].std(), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DenseRegressor", "StepRegressor", "ResidualRegressor"])
def test_a_network_with_features_forecasts_at_another_level(name):
    X, y = skts.make_xy(PANEL)
    pipe = make_pipeline(features(), skts.Windower(6), small(name)).fit(X, y)
    later = TIME[TIME < 69] > 20
    assert_allclose(pipe.predict(X + 1e4)[later] - 1e4, pipe.predict(X)[later], rtol=0.01)


@pytest.mark.parametrize(
    ("step", "X", "message"),
    [
        (skts.RollingFeatures(0), PANEL, "windows must be"),
        (skts.RollingFeatures("7D"), PANEL, "windows must be"),
        (skts.RollingFeatures(10**9), PANEL, "1,000,000"),
        (skts.RollingFeatures(3, "median"), PANEL, "stats must be"),
        (skts.RollingFeatures(1, "std"), PANEL, "over 1"),
        (skts.RollingFeatures(3, columns="sales"), PANEL, "no column"),
        (skts.RollingFeatures(3, columns="kind"), PANEL.assign(kind="a"), "not numeric"),
        (skts.ChangeFeatures(-1), PANEL, "lags must be"),
        (skts.ChangeFeatures(1, "yes"), PANEL, "relative must be"),
        (skts.ChangeFeatures(), PANEL.assign(y_diff_1=0), "already has"),
        (skts.ChangeFeatures(), PANEL.to_numpy(), "pandas index"),
        (skts.ChangeFeatures(), PANEL.sample(frac=0.6, random_state=0), "at random"),
        (skts.ChangeFeatures(), skts.Windower(2).fit_transform(PANEL), "before the Windower"),
    ],
)
def test_bad_input_is_refused(step, X, message):
    with pytest.raises(ValueError, match=message):
        step.fit(X)
