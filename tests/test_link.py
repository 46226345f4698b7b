"""The link from y to X, seen through the baseline: it is right if the last value comes back."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn import preprocessing as stock
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, seasonal

LOG, MINMAX, STANDARD = skts.LogTransformer(), skts.MinMaxScaler(), skts.StandardScaler()
WINDOW, FLAT, NAIVE = skts.Windower(4), skts.Windower(4, flatten=True), skts.NaiveRegressor()


def framed(transformer):
    return transformer.set_output(transform="pandas")


def target(**options):
    return TransformedTargetRegressor(NAIVE, **options)


PIPELINES = {
    "plain": [WINDOW, NAIVE],
    "log, scale": [LOG, MINMAX, WINDOW, NAIVE],
    "min-max, log": [MINMAX, LOG, WINDOW, NAIVE],
    "standard, log, min-max": [WINDOW, STANDARD, LOG, MINMAX, NAIVE],
    "natural log": [skts.LogTransformer("log"), STANDARD, WINDOW, NAIVE],
    "stock scaler": [framed(stock.RobustScaler()), LOG, WINDOW, NAIVE],
    "columns": [framed(make_column_transformer((LOG, ["close"]))), WINDOW, NAIVE],
    "scaled lags": [LOG, FLAT, stock.StandardScaler(), NAIVE],
    "scaled lags and target": [
        FLAT,
        stock.MaxAbsScaler(),
        target(transformer=stock.MinMaxScaler()),
    ],
    "scaled target": [LOG, WINDOW, target(transformer=stock.StandardScaler())],
    "logged target": [MINMAX, WINDOW, target(func=np.log, inverse_func=np.exp)],
}


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("name", PIPELINES)
def test_the_link_is_exact_far_outside_the_training_range(prices, name, horizon):
    X, y = skts.make_xy(prices.ffill(), "close", horizon)
    pipe = clone(make_pipeline(*PIPELINES[name])).fit(X, y)
    predicted = pipe.predict(1000 * X).reshape(len(X), -1)
    assert_allclose(predicted, np.tile(1000 * X, horizon), rtol=1e-6)


def test_float32_data_is_linked(prices):
    X, y = skts.make_xy(prices.ffill().astype("float32"), "close")
    pipe = clone(make_pipeline(framed(stock.MinMaxScaler()), LOG, WINDOW, NAIVE)).fit(X, y)
    assert_allclose(pipe.predict(X), X.close, rtol=1e-3)


def test_each_target_finds_its_own_channel_without_labels():
    line = np.arange(40.0)
    X, y = skts.make_xy(
        skts.to_panel(np.column_stack([line, 5 * line + 2, line**2])), ["x2", "x1"], 2
    )
    model = clone(make_pipeline(WINDOW, NAIVE)).fit(X, y.to_numpy())
    assert model[-1].target_channels_ == [2, 2, 1, 1]
    assert_array_equal(model.predict(X), X[["x2", "x2", "x1", "x1"]])


def test_a_target_further_ahead_is_found_with_its_lead():
    X, y = skts.make_xy(seasonal(), horizon=5)
    pipe = make_pipeline(clone(LOG), skts.Windower(12), skts.NaiveRegressor(12)).fit(
        X, y.iloc[:, 4]
    )
    assert_allclose(pipe.predict(X.loc[["s0"]])[12:], X.loc["s0"].y.shift(7)[12:])


def test_steps_beyond_a_short_series_are_linked_through_the_step_before():
    rng = np.random.default_rng(0)
    X, y = skts.make_xy(panel_of({i: rng.random(14) + i for i in range(9)}), horizon=10)
    pipe = clone(make_pipeline(LOG, WINDOW, NAIVE)).fit(X, y)
    assert_allclose(pipe.predict(X), np.tile(X, 10))


def test_ready_made_windows_are_linked_by_their_overlap_or_by_statement():
    walk = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
    windows, y = sliding_window_view(walk[:-1], 5, axis=0).transpose(0, 2, 1), walk[5:, 1]
    assert_allclose(clone(NAIVE).fit(windows / 7, y).predict(windows / 7), windows[:, -1, 1])
    order = np.random.default_rng(1).permutation(len(y))
    with pytest.raises(ValueError, match="target_channel"):
        clone(NAIVE).fit(windows[order], y[order])
    stated = skts.NaiveRegressor(target_channel=1)
    assert_array_equal(stated.fit(windows[order], y[order]).predict(windows), windows[:, -1, 1])
    with pytest.raises(ValueError, match="same units"):
        stated.fit(windows[order], y[order] + 1000)


@pytest.mark.parametrize(
    "curve", [stock.PowerTransformer(), stock.QuantileTransformer(n_quantiles=50)]
)
def test_a_transform_that_cannot_be_inverted_is_refused_with_ways_out(xy, curve):
    pipe = make_pipeline(framed(curve), clone(WINDOW), skts.DenseRegressor(max_steps=1))
    with pytest.raises(ValueError, match=r"cannot be inverted.*normalize='global'"):
        pipe.fit(*xy)
    assert np.isfinite(
        pipe.set_params(denseregressor__normalize="global").fit(*xy).predict(xy[0])
    ).all()


def test_another_quantity_is_regressed_as_usual():
    X = seasonal(2, 400)
    y = pd.Series(1e6 + 50 * np.sqrt(X.y.to_numpy()), X.index)
    pipe = make_pipeline(clone(WINDOW), skts.DenseRegressor(random_state=0)).fit(X, y)
    assert pipe[-1].target_channels_ == [None]
    assert pipe.score(X, y) > 0.99


def test_the_seasonal_baseline_looks_further_back_for_a_missing_value():
    panel = skts.to_panel([1, 2, 3, 4, np.nan, 6, 7, 8, 9, 5, 3.0])
    X, y = skts.make_xy(panel, dropna=False)
    predicted = make_pipeline(skts.Windower(6), skts.NaiveRegressor(3)).fit(X, y).predict(X)
    assert_array_equal(predicted, [1, 2, 1, 2, 3, 4, 2, 6, 7, 8])
    with pytest.raises(ValueError, match="Scale before"):
        clone(make_pipeline(FLAT, STANDARD, skts.NaiveRegressor(3))).fit(X, y.ffill())
    with pytest.raises(ValueError, match="season=3 needs windows"):
        make_pipeline(skts.Windower(2), skts.NaiveRegressor(3)).fit(X, y)
