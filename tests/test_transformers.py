import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context, preprocessing
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, ragged

TRANSFORMERS = [skts.LogTransformer(), skts.MinMaxScaler(), skts.StandardScaler()]
DATA = np.random.default_rng(0).normal(3, 5, size=(6, 7, 2))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("MinMaxScaler", {"feature_range": (-2, 3), "clip": True}),
        ("StandardScaler", {}),
        ("StandardScaler", {"with_mean": False}),
    ],
)
def test_scalers_give_scikit_learns_numbers_for_each_channel(name, params):
    table = DATA.reshape(-1, 2)
    expected = getattr(preprocessing, name)(**params).fit(table).transform(2 * table)
    ours = getattr(skts, name)(**params)
    assert_array_equal(ours.fit(table).transform(2 * table), expected)
    assert_array_equal(ours.fit(DATA).transform(2 * DATA), expected.reshape(DATA.shape))
    pieces = np.split(table, [5, 20])
    assert_array_equal(np.vstack(ours.fit(pieces).transform([2 * p for p in pieces])), expected)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
@given(case=ragged(), size=st.integers(1, 5))
def test_order_around_the_windower_makes_no_difference(transformer, case, size):
    panel, _ = case
    first = make_pipeline(clone(transformer), skts.Windower(size)).fit_transform(panel)
    second = make_pipeline(skts.Windower(size), clone(transformer)).fit_transform(panel)
    assert_allclose(np.asarray(first), np.asarray(second), atol=1e-12)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_index_and_nan_pass_through_and_come_back(transformer, prices):
    panel = prices - 40
    before = panel.copy()
    fitted = clone(transformer).fit(panel)
    pd.testing.assert_frame_equal(fitted.inverse_transform(fitted.transform(panel)), before)
    pd.testing.assert_frame_equal(panel, before)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_bad_input_is_named_and_leaves_the_fit_alone(transformer, prices):
    fitted = clone(transformer).fit(prices)
    before = fitted.transform(prices)
    with pytest.raises(ValueError, match="'sector' is not numeric"):
        fitted.fit(prices.assign(sector="oil"))
    with pytest.raises(ValueError, match="open"):
        fitted.transform(prices.rename(columns={"close": "open"}))
    pd.testing.assert_frame_equal(fitted.transform(prices), before)


def test_log_methods_and_columns():
    frame = pd.DataFrame({"a": [1.0, 9.0], "b": [-3.0, 0.0], "c": ["x", "y"]})
    for method, expected in (("log", np.log(frame.a)), ("log1p", np.log1p(frame.a))):
        out = skts.LogTransformer(method, columns=["a"]).fit_transform(frame)
        pd.testing.assert_frame_equal(out, frame.assign(a=expected))
        with pytest.raises(ValueError, match=r"column 'b' has -3\.0"):
            skts.LogTransformer(method, columns=[1]).fit(frame)
    assert_allclose(skts.LogTransformer(columns="b").fit_transform(frame).b, [-np.log(4), 0])


def test_calendar_features_use_local_time_in_any_order():
    hours = pd.date_range("2021-03-20", periods=24 * 15, freq="h", tz="Europe/Rome")
    panel = panel_of({"a": np.zeros(len(hours)), "b": np.zeros(200)}, hours).drop(
        hours[30], level=1
    )
    out = skts.CalendarFeatures().fit_transform(panel)
    assert list(out) == ["y", "hour_sin", "hour_cos", "weekday_sin", "weekday_cos"]
    times = panel.index.get_level_values("t")
    assert_allclose(out.hour_sin, np.sin(2 * np.pi * times.hour / 24))
    assert_allclose(out.weekday_cos, np.cos(2 * np.pi * times.day_of_week / 7))

    steps = [skts.CalendarFeatures(["hour", "day"]), skts.Windower(4)]
    early, late = panel[times < hours[100]], panel[times >= hours[100]]
    first, second = (
        make_pipeline(*clone(s)).fit(early).transform(late) for s in (steps, steps[::-1])
    )
    assert first.channels[-1] == "day_cos"
    assert_array_equal(np.asarray(first), np.asarray(second))


def test_calendar_features_need_dates():
    with pytest.raises(ValueError, match="datetimes or periods"):
        skts.CalendarFeatures().fit(skts.to_panel([1.0, 2.0]))


@pytest.mark.parametrize("step", [*TRANSFORMERS, skts.Windower(2), skts.CalendarFeatures()])
def test_polars_output_is_refused_by_name(step):
    panel = pd.DataFrame({"x": np.arange(9.0)}, pd.date_range("2024-01-01", periods=9))
    message = f"{type(step).__name__} cannot give 'polars' output"
    with pytest.raises(ValueError, match=message):
        make_pipeline(clone(step)).set_output(transform="polars")
    fitted = clone(step).fit(panel)
    with config_context(transform_output="polars"):
        with pytest.raises(ValueError, match=message):
            fitted.transform(panel)
        assert len(fitted.set_output(transform="pandas").transform(panel)) == len(panel)
