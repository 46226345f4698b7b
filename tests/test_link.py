"""The link from y to X, seen through the baseline: it is right if the last value comes back."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn import preprocessing as stock
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, seasonal
from skts.data._roles import twins_of
from skts.data._timeline import Timeline
from skts.data._windows import as_windows
from skts.encoding._link import find_links
from skts.encoding._link_search import Search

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


def links_of(X, y, *steps, stated=None, required=False):
    windows = clone(make_pipeline(*steps, WINDOW)).fit_transform(X, y)
    values = np.asarray(y, float).reshape(len(y), -1)
    return find_links(windows, Timeline.of(windows, y), y, values, stated, required)


def edited(y, share):
    rng = np.random.default_rng(0)
    return y * np.where(rng.random(y.shape) < share, rng.uniform(0.5, 2, y.shape), 1)


def to_digits(y, digits):
    unit = 10 ** (np.floor(np.log10(y)) + 1 - digits)
    return (y / unit).round() * unit


def with_one_typo(y):
    y = y.copy()
    y.iloc[len(y) // 2] *= 1000
    return y


EDITS = {
    "one corrected target": lambda X, y: (X, with_one_typo(y)),
    "edited targets": lambda X, y: (X, edited(y, 0.04)),
    "cents": lambda X, y: (X, y.round(2)),
    "integers": lambda X, y: (X, y.round()),
    "digits": lambda X, y: (X, to_digits(y, 3)),
    "rounded and edited": lambda X, y: (X, edited(y, 0.03).round(1)),
    "imputed": lambda X, y: (X.mask(edited(X, 0.03) != X, X.close.mean()), y),
    "winsorised": lambda X, y: (X.clip(*X.close.quantile([0.05, 0.95])), y),
    "float32": lambda X, y: (X.astype("float32"), edited(y, 0.01).astype("float32")),
}
SCALINGS = {"plain": [], "log, scale": [LOG, STANDARD], "scale, log": [MINMAX, LOG]}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("edit", EDITS)
def test_small_edits_keep_a_link_that_extrapolates(prices, edit, scaling):
    X, y = skts.make_xy(prices.ffill() * np.pi / 3, "close", 2)
    inputs, targets = EDITS[edit](X, y)
    targets = targets if scaling == "log, scale" else targets.to_numpy()
    pipe = clone(make_pipeline(*SCALINGS[scaling], WINDOW, NAIVE)).fit(inputs, targets)
    exact = edit in ("one corrected target", "edited targets", "imputed", "winsorised")
    rtol = 1e-6 if exact else 1e-2
    assert_allclose(pipe.predict(100 * X), np.tile(100 * X, 2), rtol=rtol)
    assert [link.lead for link in pipe[-1]._links] == [1, 2]


def unrelated_pairs():
    rng, t = np.random.default_rng(0), np.arange(300.0)
    walk, wave = rng.normal(size=300).cumsum(), 100 * np.sin(t / 200)
    events = 1.0 * (rng.random((2, 300)) < 0.02)
    return {
        "life and wear": (rng.random(300).cumsum(), t[::-1]),
        "life and age": (t, t[::-1]),
        "two totals": (rng.random(300).cumsum(), rng.random(300).cumsum()),
        "two growths": (1.01**t, 3 * t + 7),
        "two seasons": (np.sin(t) + rng.normal(0, 0.01, 300), np.sin(t + 1).round(2)),
        "noisy copy": (walk, walk + rng.normal(0, 0.01, 300)),
        "rounded copy of a smooth series": (wave, wave.round()),
        "past of a smooth series": (wave, (100 * np.sin((t - 1) / 200)).round(1)),
        "mostly zero": tuple(events),
        "two switches": (1.0 * (t > 120), 1.0 * (t > 100)),
        "few values": tuple(rng.integers(0, 2, (2, 14)) * 1.0),
    }


@pytest.mark.parametrize("name", unrelated_pairs())
def test_no_link_is_claimed_between_different_series(name):
    x, y = unrelated_pairs()[name]
    X = skts.to_panel(x)
    assert links_of(X, pd.Series(y, X.index), required=True) == [None]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(-1, 6), st.sampled_from([None, 0, 2]), st.booleans())
def test_a_link_is_the_true_one_or_absent(seed, lead, decimals, logged):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rng.integers(20, 200), 3))
    kinds = [noise, noise.cumsum(0), noise.cumsum(0).cumsum(0), np.abs(noise).cumsum(0)]
    data = 10 * [*kinds, 1.0 * (noise > 1.3)][rng.integers(5)]
    X = skts.to_panel(data[1:-6, :2])
    source = rng.integers(3)
    y = edited(data[1 + lead :][: len(X), source], rng.choice([0, 0.03]))
    (link,) = links_of(X, y if decimals is None else y.round(decimals), *[LOG] * logged)
    if link:
        assert (link.channel, link.lead) == (source, lead)
        far = np.array([10 * np.abs(data).max()])
        assert_allclose(link.formula.to_y(np.log1p(far) if logged else far), far, rtol=0.05)


def by_series(change):
    return stock.FunctionTransformer(lambda X: X.groupby(level=0).transform(change))


HIDING = {
    "differences": [by_series("diff"), WINDOW],
    "PCA": [framed(PCA(2)), WINDOW],
    "each series apart": [by_series(lambda x: x / x.mean()), WINDOW],
    "one series apart": [by_series(lambda x: x / (2 if x.index[0][0] == 0 else 1)), WINDOW],
    "lags in an array": [FLAT, stock.StandardScaler()],
}


@pytest.fixture(scope="module")
def two():
    walks = 100 + np.random.default_rng(0).normal(size=(2, 12, 40)).cumsum(axis=2)
    index = pd.MultiIndex.from_product([range(12), range(40)], names=["series", "time"])
    return pd.DataFrame({"a": walks[0].ravel(), "b": walks[1].ravel()}, index)


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("steps", HIDING)
def test_a_hidden_target_is_refused_by_name(two, steps, name):
    pipe = clone(make_pipeline(*HIDING[steps], NAIVE))
    message = rf"'{name}' continues.*normalize='global'.*target_channel='none'"
    with pytest.raises(ValueError, match=message):
        pipe.fit(*skts.make_xy(two, name))
    with pytest.raises(ValueError, match=message):
        skts.Forecaster(pipe, horizon=2, target=name).fit(two)


def test_only_a_target_that_is_known_to_continue_x_needs_a_link(two):
    X, y = skts.make_xy(two, "a")
    hide = by_series("diff")
    for derived in (y - X.a, y / X.a - 1):
        assert links_of(X, derived, required=True) == [None]
    assert links_of(X[["b"]], y, framed(stock.StandardScaler()), required=True) == [None]
    assert links_of(X, y, hide) == links_of(X, y, hide, stated="a") == [None]
    assert links_of(X, y, stated="none", required=True) == [None]
    with pytest.raises(ValueError, match="not the future of channel 'a'"):
        links_of(X, y.to_numpy(), hide, stated="a", required=True)


@pytest.mark.parametrize("scaler", [skts.MinMaxScaler, stock.MinMaxScaler])
def test_a_clipped_series_is_refused(xy, scaler):
    X, y = xy
    pipe = make_pipeline(framed(scaler(clip=True)), clone(WINDOW), clone(NAIVE)).fit(X, y)
    assert_allclose(pipe.predict(X), clone(make_pipeline(WINDOW, NAIVE)).fit(X, y).predict(X))
    for factor in (1000, 0.001):
        with pytest.raises(ValueError, match=r"'close' stays at.*clip=False"):
            pipe.predict(factor * X)


def test_a_series_may_stay_at_its_highest_value_where_nothing_scales_it():
    X, y = skts.make_xy(skts.to_panel(np.r_[1.0:31, 5]))
    pipe = clone(make_pipeline(LOG, WINDOW, NAIVE)).fit(X, y)
    assert_allclose(pipe.predict(0 * X + 30), 30)


def test_a_forecast_that_is_fed_back_may_stay_at_the_highest_value():
    forecaster = skts.Forecaster(make_pipeline(MINMAX, WINDOW, NAIVE), horizon=1)
    assert_allclose(forecaster.fit(skts.to_panel(np.arange(1.0, 31))).forecast(6), 30)


@pytest.mark.parametrize("named", [True, False])
def test_many_targets_are_not_each_compared_with_every_channel(named, monkeypatch):
    walks = np.random.default_rng(0).normal(size=(40, 200)).cumsum(axis=0)
    X, y = skts.make_xy(skts.to_panel(walks), horizon=3)
    screened, screen = [], Search.candidates
    monkeypatch.setattr(Search, "candidates", lambda *a: screened.append(1) or screen(*a))
    links = links_of(X, y if named else y.to_numpy(), STANDARD)
    assert [(link.channel, link.lead) for link in links] == list(product(range(200), (1, 2, 3)))
    assert len(screened) <= 1


def test_twins_are_declared_and_not_read_from_names(two):
    panel = two.assign(**{"b_lead+2": 1.0, "day": np.resize(["x", "y"], len(two))})
    X, y = skts.make_xy(panel, "a", 2, known_future=["b", "day"])
    assert list(X.columns[-2:]) == ["b_lead+2_", "day_lead+2"]
    assert (X["b_lead+2"] == 1).all()
    encode = stock.OneHotEncoder(sparse_output=False), ["day", "day_lead+2"]
    columns = framed(make_column_transformer(encode, remainder="passthrough"))
    expected = {2: (0, 2), 3: (1, 2), 7: (5, 2)}
    for windower in (WINDOW, FLAT):
        windows = as_windows(clone(make_pipeline(columns, windower)).fit_transform(X, y))
        assert twins_of(windows, y) == expected
    assert clone(WINDOW).fit_transform(X[["a", "b_lead+2_"]]).leads == {1: (None, 2)}
    assert skts.Windower(1).fit_transform(panel[["a", "b_lead+2"]]).leads == {}


def test_a_series_may_stay_at_its_extreme_under_our_scaler_that_does_not_clip(xy):
    X, y = xy
    at_top = X.iloc[:9] * 0 + X.max()
    for steps in ([MINMAX, WINDOW], [WINDOW, MINMAX]):
        pipe = clone(make_pipeline(*steps, NAIVE)).fit(X, y)
        assert_allclose(pipe.predict(at_top), at_top.close)
