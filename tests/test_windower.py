import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from panels import loop_windows, panel_of, ragged


@given(ragged(), st.integers(1, 12))
def test_windows_equal_a_plain_loop(case, size):
    panel, steps = case
    windows = skts.Windower(size).fit_transform(panel)
    assert windows.shape == (len(panel), size, 2)
    assert_array_equal(np.asarray(windows), loop_windows(panel, steps, size))


@given(ragged(), st.integers(1, 12), st.integers(0, 3))
def test_later_rows_are_completed_from_training_and_a_removed_step_stays_empty(case, size, gap):
    panel, steps = case
    cut = np.sort(steps)[-8]
    train, test = steps < cut - gap, steps >= cut
    windows = skts.Windower(size).fit(panel[train]).transform(panel[test])
    kept = train | test
    assert_array_equal(
        np.asarray(windows), loop_windows(panel[kept], steps[kept], size)[test[kept]]
    )


@given(ragged(), st.integers(1, 6))
def test_flat_lags_are_filled_from_within_the_window_or_with_the_mean(case, size):
    panel, steps = case
    flat = skts.Windower(size, flatten=True).fit_transform(panel)
    windows = loop_windows(panel, steps, size)
    by_column = pd.DataFrame(windows.transpose(1, 0, 2).reshape(size, -1)).ffill().bfill()
    filled = by_column.to_numpy().reshape(size, -1, 2).transpose(1, 0, 2)
    expected = np.where(np.isnan(filled), panel.mean().to_numpy(), filled)
    np.testing.assert_allclose(flat, expected.reshape(len(panel), -1))
    assert flat.index.equals(panel.index)
    assert list(flat.columns[-2:]) == ["u_lag0", "v_lag0"]


def test_windows_index_like_an_array(prices):
    windows = skts.Windower(5).fit_transform(prices)
    array = np.asarray(windows)
    for key in (3, slice(2, 9), [5, 1], (slice(None), -1, 0), (Ellipsis, 0), array[:, -1, 0] > 50):
        assert_array_equal(np.asarray(windows[key]), array[key])


def test_the_panel_is_stored_once(prices):
    assert skts.Windower(100).fit_transform(prices).values.size < 1.1 * prices.size


def test_one_company_alone_keeps_the_market_calendar():
    days = pd.bdate_range("2024-01-01", periods=40).delete(10)
    panel = panel_of({"a": np.arange(39), "b": np.arange(39)}, days)
    windower = skts.Windower(3).fit(panel.loc[["a"]])
    alone = skts.to_panel(
        panel.loc[["b"]].drop(days[20], level="t").reset_index(), series="id", time="t"
    )
    windows = np.asarray(windower.transform(alone))[:, :, 0]
    assert_array_equal(windows[10], [8, 9, 10])
    assert_array_equal(windows[20], [19, np.nan, 21])


@pytest.mark.parametrize("lose", [np.asarray, lambda X: X.reset_index(drop=True)])
def test_a_lost_index_is_refused(prices, lose):
    with pytest.raises(ValueError, match=r"to_panel.*set_output.*single_series=True"):
        skts.Windower(3).fit(lose(prices))
    windows = skts.Windower(2, single_series=True).fit_transform(lose(prices))
    assert_array_equal(windows[1], prices[:2])


def test_rows_split_at_random_are_refused(prices):
    single = pd.DataFrame({"x": 1.0}, pd.bdate_range("2020-01-01", periods=400))
    for panel in (prices, single):
        train, test = train_test_split(panel, random_state=0)
        fold = next(KFold(5, shuffle=True, random_state=0).split(panel))[0]
        for rows in (train, panel.iloc[fold]):
            with pytest.raises(ValueError, match=r"at random.*SeriesKFold"):
                skts.Windower(3).fit(rows)
        with pytest.raises(ValueError, match="at random"):
            skts.Windower(3).fit(panel).transform(test)


@pytest.mark.parametrize(
    ("fitted", "other"), [("W", "D"), ("D", "W"), ("D", "MS"), ("B", "D"), ("MS", "QS"), ("h", "D")]
)
def test_another_frequency_is_refused(fitted, other):
    def panel(freq):
        return pd.DataFrame({"x": 1.0}, pd.date_range("2024-01-01", periods=30, freq=freq))

    windower = skts.Windower(3).fit(panel(fitted))
    assert windower.freq_ == panel(fitted).index.freq
    with pytest.raises(ValueError, match="frequency"):
        windower.transform(panel(other))


def test_freq_states_the_step_or_ignores_the_times():
    panel = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, pd.Index([0, 2, 4], name="t"))
    for freq, last in (("infer", [2, 3]), (None, [2, 3])):
        assert_array_equal(skts.Windower(2, freq=freq).fit_transform(panel)[2].ravel(), last)
    assert_array_equal(skts.Windower(2, freq=1).fit_transform(panel[:2])[1].ravel(), [np.nan, 2])


def test_bad_columns_are_named_and_leave_the_fit_alone(prices):
    windower = skts.Windower(3).fit(prices)
    before = np.asarray(windower.transform(prices))
    with pytest.raises(ValueError, match=r"Missing: \['close'\]. New: \['open'\]"):
        windower.transform(prices.rename(columns={"close": "open"}))
    with pytest.raises(ValueError, match=r"'sector' is not numeric.*'oil'"):
        windower.fit(prices.assign(sector="oil"))
    with pytest.raises(ValueError, match="no rows"):
        windower.fit(prices[:0])
    with pytest.raises(ValueError, match="repeated"):
        windower.fit(prices.assign(other=1.0).iloc[[0, 1, 1]])
    assert_array_equal(np.asarray(windower.transform(prices)), before)


def test_a_window_shorter_than_a_lead_is_refused(prices):
    X, _ = skts.make_xy(prices.assign(news=0.0), "close", 4, known_future="news")
    with pytest.raises(ValueError, match="size >= 4"):
        skts.Windower(3).fit(X)


def test_pandas_output_leaves_windows_lazy(prices):
    steps = StandardScaler(), skts.Windower(3), skts.MinMaxScaler(), skts.LogTransformer()
    by_pipeline = make_pipeline(*steps).set_output(transform="pandas").fit_transform(prices)
    with sklearn.config_context(transform_output="pandas"):
        by_config = sklearn.clone(make_pipeline(StandardScaler(), *steps[1:])).fit_transform(prices)
    assert by_pipeline.shape == by_config.shape == (len(prices), 3, 1)
    assert_array_equal(np.asarray(by_pipeline), np.asarray(by_config))


def test_one_weekday_series_tells_dropped_rows_from_holidays():
    days = pd.bdate_range("2024-01-01", periods=61).delete(40)
    values = pd.Series(np.arange(60.0), days).mask(days == days[30])
    X, _ = skts.make_xy(skts.to_panel(values))
    pipe = make_pipeline(skts.MinMaxScaler((0, 58)), skts.Windower(4))
    np.testing.assert_allclose(pipe.fit_transform(X)[30].ravel(), [28, np.nan, np.nan, 31])
    later = skts.Windower(3).fit(X[:39]).transform(X[39:])
    assert_array_equal(later[0].ravel(), [38, 39, 40])


def test_breaks_that_make_xy_leaves_are_not_taken_for_sampling():
    panel = panel_of({name: np.arange(70) for name in "abcd"})
    panel.iloc[3:70:6] = np.nan
    X, _ = skts.make_xy(panel)
    assert len(skts.Windower(3).fit(X).transform(X.loc[["a"]])) == len(X.loc["a"])


def test_the_order_of_rows_counts_and_not_a_leftover_default_index():
    frame = pd.DataFrame({"x": [3.0, 2.0, 9.0, 1.0]}).sort_values("x")[:3]
    assert skts.to_panel(frame).x.tolist() == [1, 2, 3]
    assert_array_equal(
        skts.Windower(3, single_series=True).fit_transform(frame)[2].ravel(), [1, 2, 3]
    )
