"""Forecasts of series and totals add up, and agree with the dense formulas."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts
from skts.stats._reconciling import min_trace

TOTALS = [[], ["store"], ["item"]]


def sales(n_steps=60, common=0.0, stores="ab", n_items=3, seed=0):
    rng = np.random.default_rng(seed)
    months = pd.date_range("2015-01-01", periods=n_steps, freq="MS")
    index = pd.MultiIndex.from_product(
        [list(stores), range(n_items), months], names=["store", "item", "month"]
    )
    shape = len(stores) * n_items, n_steps
    values = rng.uniform(20, 60, (shape[0], 1)) + rng.normal(size=shape)
    return pd.DataFrame({"y": (values + common * rng.normal(size=n_steps)).ravel()}, index)


def ridge(**params):
    pipe = make_pipeline(skts.Windower(6, flatten=True), Ridge())
    return skts.Forecaster(**{"estimator": pipe, "horizon": 3, "season": 1} | params)


def assert_adds_up(frame):
    rows = frame.reset_index()
    others = [name for name in frame.index.names if name not in ("store", "item")]
    series = rows[(rows["store"] != "all") & (rows["item"] != "all")]
    for kept in TOTALS:
        own = (rows[["store", "item"]] != "all") == [name in kept for name in ("store", "item")]
        summed = series.groupby([*kept, *others])["y"].sum()
        assert_allclose(rows["y"][own.all(axis=1)], summed, rtol=1e-12)


@given(st.integers(0, 10**6))
def test_the_sparse_solution_is_the_dense_formulas(seed):
    rng = np.random.default_rng(seed)
    members = np.vstack([np.ones((2, 7)), rng.random((4, 7)) < 0.5])
    forecasts, variances = rng.normal(size=(13, 2)), rng.uniform(0.1, 9, 13)
    summing, precision = np.vstack([members, np.eye(7)]), np.diag(1 / variances)
    expected = np.linalg.solve(summing.T @ precision @ summing, summing.T @ precision @ forecasts)
    assert_allclose(min_trace(sparse.csr_array(members), forecasts, variances), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["min_trace", "bottom_up"])
def test_forecasts_and_every_path_add_up(method):
    panel = sales()
    model = skts.HierarchicalForecaster(ridge(levels=(80,)), TOTALS, method).fit(panel)
    forecast, paths = model.forecast(), model.sample(2000, random_state=0)
    assert len(forecast) == (1 + 2 + 3 + 6) * 3
    assert_adds_up(forecast)
    assert_adds_up(paths)
    by_row = paths["y"].to_numpy().reshape(len(forecast), -1)
    assert_allclose(by_row.mean(axis=1), forecast["y"], atol=0.3)
    assert_allclose(np.quantile(by_row, 0.9, axis=1), forecast["y_hi_80"], atol=0.5)
    alone = ridge().fit(panel).forecast()["y"]
    assert np.allclose(forecast["y"][alone.index], alone) == (method == "bottom_up")


@pytest.mark.parametrize("common", [0, 1])
def test_the_bounds_of_a_total_allow_for_errors_that_its_series_share(common):
    model = skts.HierarchicalForecaster(ridge(horizon=1, levels=(80,)), [[]])
    panels = (sales(400, common, "abcd", 5, seed) for seed in range(8))
    totals = pd.concat([model.fit(panel).forecast().loc["all", "all"] for panel in panels])
    expected = 2 * 1.28 * np.sqrt(20 + (20 * common) ** 2)
    assert (totals["y_hi_80"] - totals["y_lo_80"]).mean() == pytest.approx(expected, rel=0.2)


def test_the_default_sums_means_and_not_medians():
    panel = sales(150, stores="abcde", n_items=20)
    panel["y"] = np.random.default_rng(0).lognormal(0, 0.8, len(panel))
    forecaster = skts.Forecaster(horizon=3, random_state=0)
    model = skts.HierarchicalForecaster(forecaster, [[]], "bottom_up").fit(panel)
    mean = 100 * np.exp(0.8**2 / 2)
    assert model.forecast().loc["all", "all"]["y"].mean() == pytest.approx(mean, rel=0.1)
    assert model.forecaster_.forecast()["y"].sum() / 3 < 0.8 * mean


def test_the_history_of_a_total_is_that_of_all_its_series():
    panel = sales().drop([("a", 0, month) for month in sales().index.levels[2][:55]])
    panel.loc[("b", 2, "2019-12-01"), "y"] = np.nan
    naive = skts.Forecaster(make_pipeline(skts.Windower(9), skts.NaiveRegressor()))
    model = skts.HierarchicalForecaster(naive, TOTALS).fit(panel)
    expected = panel["y"].groupby(["store", "item"]).ffill().groupby("month").sum()
    expected.iloc[:55] += panel["y"]["a", 0].mean()
    totals = model.totals_forecaster_._history.panel["y"]["all", "all"]
    assert_allclose(totals, expected[totals.index])
    assert model.forecast()["y"].iloc[0] == pytest.approx(expected.iloc[-1])


@pytest.mark.parametrize("absent", [slice(0, 59), slice(10, 59)], ids=["new", "back after a gap"])
def test_a_series_with_one_recent_value_keeps_its_level(absent):
    panel = sales(400).groupby(["store", "item"]).tail(60)
    panel.iloc[absent] = np.nan
    pipe = make_pipeline(skts.Windower(12), skts.RelativeRegressor(Ridge()))
    forecast = skts.HierarchicalForecaster(skts.Forecaster(pipe), TOTALS).fit(panel).forecast()
    assert forecast.loc["a", 0]["y"].item() == pytest.approx(panel["y"].iloc[59], rel=0.1)


@pytest.mark.parametrize("kind", [bool, "category", str])
def test_flags_and_labels_with_an_absent_row_are_combined(kind):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    panel = sales().assign(promo=np.arange(360) % 7 == 0).astype({"promo": kind})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer(
        (encoder, make_column_selector("promo")), remainder="passthrough"
    )
    pipe = make_pipeline(steps.set_output(transform="pandas"), *ridge().estimator)
    model = skts.HierarchicalForecaster(ridge(estimator=pipe, target="y"), TOTALS)
    assert_adds_up(model.fit(panel.drop(panel.index[50])).forecast())


def test_known_columns_reach_the_totals():
    panel = sales(80)
    panel["promo"] = np.tile(np.random.default_rng(0).random(80) < 0.3, 6)
    panel["y"] += 10 * panel["promo"]
    model = skts.HierarchicalForecaster(ridge(horizon=1, known_future=["promo"]), TOTALS).fit(panel)
    month = pd.DatetimeIndex(["2021-09-01"], name="month")
    on, off = (model.forecast(future=pd.DataFrame({"promo": on}, month)) for on in (True, False))
    assert (on - off)["y"].iloc[0] == pytest.approx(60, rel=0.1)
    with pytest.raises(ValueError, match="of every series"):
        model.predict(pd.concat({("a", 0): pd.DataFrame({"promo": True}, month)}))


def test_update_history_predict_and_a_saved_copy_agree(tmp_path):
    panel = sales()
    months = panel.index.get_level_values("month")
    model = skts.HierarchicalForecaster(ridge(), TOTALS).fit(panel[months < "2019-01-01"])
    expected = model.forecast(history=panel[months < "2019-10-01"])
    for store in "ab":
        model.update(panel[months < "2019-10-01"].loc[[store]])
    joblib.dump(model, tmp_path / "model")
    assert_allclose(joblib.load(tmp_path / "model").forecast(), expected)
    later = panel[months >= "2019-10-01"].sample(frac=0.8, random_state=0)
    assert_allclose(model.predict(later), expected["y"][later.index])


def test_it_is_tuned_and_backtested():
    model, panel = skts.HierarchicalForecaster(ridge(), TOTALS), sales()
    grid = {"method": ["min_trace", "bottom_up"], "forecaster__estimator__ridge__alpha": [1, 1e9]}
    cv = skts.RollingOriginSplit(2, horizon=3)
    search = GridSearchCV(model, grid, cv=cv, error_score="raise").fit(panel, panel["y"])
    assert search.best_params_["forecaster__estimator__ridge__alpha"] == 1
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    ("change", "params", "message"),
    [
        (lambda panel: panel.iloc[:-1], {}, r"'b, 2' ended earlier.*fill=0"),
        (lambda panel: panel.rename({"a": "all"}), {}, "label of a total"),
        (lambda panel: panel.loc["a", 0], {}, "several series"),
        (lambda panel: panel, {"totals": [["shop"]]}, "no column 'shop'"),
        (lambda panel: panel, {"totals": [["store", "item"]]}, "more than the series"),
        (lambda panel: panel, {"totals": "store"}, "list of lists"),
        (lambda panel: panel, {"method": "top_down"}, "method must be"),
        (lambda panel: panel, {"forecaster": Ridge()}, "a skts.Forecaster"),
    ],
)
def test_what_cannot_add_up_is_refused(change, params, message):
    model = skts.HierarchicalForecaster(ridge(), TOTALS).set_params(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(change(sales()))
