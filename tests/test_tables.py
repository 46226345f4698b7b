"""Tables as people bring them: several ids, dates in parts, lists of sales and untidy names."""

import io

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skts

matplotlib.use("Agg")
DAYS = pd.date_range("2024-01-01", periods=60)
RNG = np.random.default_rng(0)
TABLE = pd.MultiIndex.from_product([[1, 2], list("ab"), DAYS], names=["store", "item", "t"])
TABLE = TABLE.to_frame(index=False).assign(y=RNG.random(240), promo=RNG.random(240)).drop(7)
SEVERAL = skts.to_panel(TABLE[::-1], series=["store", "item"], time="t")
JOINED = TABLE.assign(id=TABLE.store.astype(str) + TABLE.item).drop(columns=["store", "item"])
JOINED = skts.to_panel(JOINED, series="id", time="t")
PIPE = make_pipeline(skts.CalendarFeatures(), skts.Windower(4, flatten=True), Ridge())


def test_several_ids_each_get_a_level():
    assert SEVERAL.index.names == ["store", "item", "t"]
    assert SEVERAL.index.is_monotonic_increasing
    assert_array_equal(SEVERAL, JOINED)
    assert_frame_equal(skts.to_panel(SEVERAL), SEVERAL)
    steps = skts.to_panel(TABLE, series=["store", "item"], time="t", freq=None)
    assert steps.loc[(2, "b")].index.tolist() == list(range(60))


@pytest.mark.parametrize(
    "cv",
    [
        skts.SeriesKFold(4),
        skts.SeriesShuffleSplit(2, random_state=0),
        skts.SeriesTimeSplit(2),
        skts.RollingOriginSplit(2, 3),
    ],
    ids=repr,
)
def test_several_ids_score_as_one_joined_id_does(cv):
    pairs = [skts.make_xy(data.fillna(0), "y") for data in (SEVERAL, JOINED)]
    assert_allclose(*(cross_val_score(PIPE, *xy, cv=cv, error_score="raise") for xy in pairs))
    lanes = {text.get_text() for text in skts.plotting.plot_folds(cv, *pairs[0]).texts}
    assert lanes == {"1, a", "1, b", "2, a", "2, b"}


def test_several_ids_are_forecast_scored_and_plotted_as_one_joined_id_is():
    results = []
    for data in (SEVERAL, JOINED):
        late = data.index.get_level_values("t") >= DAYS[-3]
        train, test = data[~late], data[late]
        model = skts.Forecaster(PIPE, horizon=3, known_future="promo", levels=80)
        forecast = model.fit(train).forecast(future=test.reset_index())
        assert forecast.index.equals(test.index)
        newer = model.forecast(2, history=test[::3], future=test)
        scores = [
            skts.metrics.mase(test.y, forecast.y, train.y),
            skts.metrics.smape(test.y, forecast.y),
            skts.metrics.coverage(test.y, forecast.y_lo_80, forecast.y_hi_80),
        ]
        tested = skts.backtest(model, data, cv=2)
        results.append([*forecast.y, *newer.y, *model.predict(test), *scores, *tested.forecast])
        ax = skts.plotting.plot_forecast(forecast, train, series=data.index.droplevel(-1)[-1])
        assert_array_equal(ax.lines[0].get_ydata(), train.y[-57:])
    assert_allclose(*results)


def test_ids_may_come_in_another_order_and_future_values_may_lack_some():
    train, test = (SEVERAL.loc[:, :, days] for days in (slice(DAYS[-3]), slice(DAYS[-2], None)))
    model = skts.Forecaster(PIPE, horizon=2, known_future="promo").fit(train)
    assert_array_equal(model.predict(test.swaplevel(0, 1)), model.predict(test))
    by_store = model.forecast(future=test.xs("a", level="item"))
    assert_frame_equal(by_store.loc[:, "a", :], model.forecast(future=test).loc[:, "a", :])
    row = skts.backtest(model, SEVERAL, cv=1).iloc[-1]
    assert (row["series"], row["store"], row["item"]) == ((2, "b"), 2, "b")


def test_a_date_over_several_columns():
    table = pd.DataFrame({"Year": DAYS.year, "month": DAYS.month, "day": DAYS.day, "y": 1.0})
    assert skts.to_panel(table, time=["year", "month", "day"]).index.equals(DAYS)
    table.loc[40, "day"] = 31
    with pytest.raises(ValueError, match="'2024 2 31'"):
        skts.to_panel(table, time=["year", "month", "day"])


def sales(rate=0.25, n_items=5, days=None):
    days = pd.date_range("2024-01-01", periods=200) if days is None else days
    sold = np.random.default_rng(0).poisson(rate, (n_items, len(days))) * 4
    rows = [(i, days[k], sold[i, k]) for i, k in np.argwhere(sold)]
    return pd.DataFrame(rows, columns=["id", "t", "y"])


LISTS = {
    "daily": sales(),
    "one item": sales(n_items=1),
    "very rare": sales(0.04, 2),
    "most days": sales(1.2),
    "weekdays": sales(0.7, 1, pd.bdate_range("2024-01-01", periods=200)),
    "monthly": sales(days=pd.date_range("2000", periods=99, freq="MS")),
    "integer steps": sales(0.1, days=range(200)),
    "with a flag": sales().assign(promo=lambda t: t.index % 2),
    "with a discount": sales().assign(discount=lambda t: t.index % 3 / 10),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_of_sales_must_say_what_an_absent_step_means(name):
    table = LISTS[name]
    with pytest.raises(ValueError, match=r"fill=0.*fill=np.nan"):
        skts.to_panel(table, series="id", time="t")
    data = skts.to_panel(table, series="id", time="t", fill=0)
    assert data.y.sum() == table.y.sum()
    assert data.notna().all(axis=None)
    times = data.reset_index().groupby("id").t
    assert times.min().equals(table.groupby("id").t.min().astype(times.min().dtype))
    assert (times.max() == table.t.max()).all()
    unknown = skts.to_panel(table, series="id", time="t", fill=np.nan)
    assert_frame_equal(unknown.fillna(0), data)
    assert unknown.y.count() == len(table)
    if name == "weekdays":
        assert data.loc[0].index.equals(pd.bdate_range(table.t.min(), table.t.max()))


def test_tables_with_zeros_outages_or_few_gaps_are_no_lists_of_sales():
    with_zero = sales().assign(y=lambda t: t.y.mask(t.index == 3, 0))
    outage = sales(9).query("not '2024-02-01' < t < '2024-05-01'")
    for table in (with_zero, outage, sales(3)):
        assert skts.to_panel(table, series="id", time="t").y.count() == len(table)


def test_fill_reaches_only_absent_steps_of_the_named_columns():
    table = pd.DataFrame({"t": [1, 2, 4], "y": [5, np.nan, 7], "price": 2.0, "kind": "toy"})
    data = skts.to_panel(table, time="t", fill={"Y": 0})
    assert_array_equal(data[["y", "price"]], [[5, 2], [np.nan, 2], [0, np.nan], [7, 2]])
    assert skts.to_panel(table, time="t", fill=0).kind.tolist() == ["toy"] * 4
    for fill, message in (("zero", "fill must be"), ({"z": 0}, "no column 'z'")):
        with pytest.raises(ValueError, match=message):
            skts.to_panel(table, time="t", fill=fill)


def test_a_tiny_list_takes_its_step_from_all_series():
    table = pd.DataFrame({"id": list("aab"), "t": DAYS[[0, 2, 1]], "y": [4, 2, 5]})
    assert skts.to_panel(table, series="id", time="t", fill=0).y.tolist() == [4, 0, 2, 5, 0]


def test_a_mistyped_year_is_refused_with_fill_too():
    table = sales(n_items=60)
    table.loc[9, "t"] = pd.Timestamp("2204-01-01")
    with pytest.raises(ValueError, match=r"2204-01-01.*mistyped"):
        skts.to_panel(table, series="id", time="t", fill=0)


def test_a_column_is_found_whatever_its_case_or_spaces_if_only_one_fits():
    table = TABLE.rename(columns={"store": " Store", "t": "T ", "y": "Y "})
    data = skts.to_panel(table, series=["store", "ITEM"], time="t")
    assert data.index.names == ["Store", "item", "T"]
    assert_array_equal(skts.make_xy(data, "y")[1], skts.make_xy(SEVERAL, "y")[1])
    assert skts.Forecaster(PIPE, target="y").fit(data).targets_ == ["Y "]
    with pytest.raises(ValueError, match=r"'t' could mean any of \['T ', 'T'\]"):
        skts.to_panel(table.assign(T=1), time="t")


def test_spaces_round_an_id_make_no_new_series():
    spaced = TABLE.assign(item=TABLE.item.mask(TABLE.index % 3 == 0, " " + TABLE.item + " "))
    assert_frame_equal(skts.to_panel(spaced, series=["store", "item"], time="t"), SEVERAL)


def test_large_ids_keep_every_digit():
    table = pd.read_csv(io.StringIO("id,t,y\n18000000000000000001,1,1\n18000000000000000001,2,2\n"))
    assert skts.to_panel(table, series="id", time="t").index[0][0] == 18000000000000000001


def test_a_lazy_frame_is_collected():
    lazy = pl.from_pandas(TABLE).lazy()
    assert_array_equal(skts.to_panel(lazy, series=["store", "item"], time="t"), SEVERAL)


@pytest.mark.parametrize("dates", [DAYS.astype(str), DAYS.strftime("%d/%m/%Y"), DAYS.date])
def test_a_table_with_a_column_of_dates_is_not_taken_for_one_undated_series(dates):
    table = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 60), "ds": np.tile(dates, 2), "y": 1})
    with pytest.raises(ValueError, match="time='ds'"):
        skts.to_panel(table)


def test_a_text_column_points_to_target():
    table = pd.DataFrame({"t": DAYS, "y": np.arange(60.0), "sky": np.resize(["sun", "rain"], 60)})
    with pytest.raises(ValueError, match=r"'sky'.*target="):
        skts.Forecaster(horizon=7).fit(skts.to_panel(table, time="t"))
