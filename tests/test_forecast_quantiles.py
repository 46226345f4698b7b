"""Quantiles and bounds of a Forecaster: the pipeline's own, and conformal ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import HuberRegressor, Ridge
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, seasonal

SHARES = (0.1, 0.5, 0.9)
COLUMNS = ["y_q0.1", "y_q0.5", "y_q0.9"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pipeline(kind, season=7):
    if kind == "naive":
        return make_pipeline(skts.Windower(season), skts.NaiveRegressor(season))
    return make_pipeline(skts.Windower(4 * season, flatten=True), Ridge(fit_intercept=False))


def split(values, horizon):
    panel = panel_of(dict(enumerate(values)))
    late = panel.index.get_level_values("t") >= values.shape[1] - horizon
    return panel[~late], panel[late]


class Walk(RegressorMixin, BaseEstimator):
    """The last value, with normal quantiles whose deviation at each step is given."""

    fits = 0

    def __init__(self, deviations=(1.0,)):
        self.deviations = deviations

    def fit(self, X, y):
        Walk.fits += 1
        self.quantiles_ = SHARES
        return self

    def predict(self, X):
        return np.repeat(np.asarray(X)[:, -1], len(self.deviations), axis=1)

    def predict_quantiles(self, X, quantiles=None):
        point = self.predict(X)
        deviations = np.resize(self.deviations, point.shape[1])
        return point[..., None] + np.outer(deviations, stats.norm.ppf(quantiles))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class OnePassWalk(Walk):
    def predict_quantiles(self, X, quantiles=None):
        raise AssertionError("This would be a second pass.")

    def _predict_with_quantiles(self, X, quantiles):
        return self.predict(X), super().predict_quantiles(X, quantiles)


@pytest.mark.parametrize("regressor", [Walk, OnePassWalk])
@pytest.mark.parametrize(("strategy", "reach"), [("direct", 3), ("recursive", 1)])
def test_learned_quantiles_need_one_fit_and_widen_as_a_walk(regressor, strategy, reach):
    panel = seasonal(2).assign(z=lambda p: -p.y)
    pipe = make_pipeline(skts.Windower(2), regressor(np.sqrt(np.arange(1, reach + 1))))
    options = {"horizon": 3, "season": 2, "strategy": strategy, "levels": 80}
    Walk.fits = 0
    got = skts.Forecaster(pipe, quantiles=(0.9, 0.25), **options).fit(panel).forecast(8)
    assert Walk.fits == 1
    assert list(got)[:5] == ["y", "y_lo_80", "y_hi_80", "y_q0.9", "y_q0.25"]
    deviations = np.tile(np.sqrt(np.arange(1, 9)), 2)
    for name in "yz":
        assert_array_equal(got[name], panel[name].groupby("id").last().repeat(8))
        assert_array_equal(got[f"{name}_hi_80"], got[f"{name}_q0.9"])
        for share in (0.25, 0.9):
            assert_allclose(got[f"{name}_q{share}"] - got[name], stats.norm.ppf(share) * deviations)


def test_learned_quantiles_keep_their_season_and_their_floor():
    pipe = make_pipeline(skts.Windower(2), Walk((50.0, 1.0)))
    model = skts.Forecaster(pipe, horizon=2, season=2, quantiles=SHARES).fit(seasonal(1))
    got = model.forecast(6)
    widths = (got["y_q0.9"] - got["y"]).to_numpy().reshape(3, 2)
    assert (np.diff(widths, axis=0) > 0).all()
    assert (widths[:, 0] > 20 * widths[:, 1]).all()
    assert_array_equal(got["y_q0.1"][::2], 0)
    assert (model.forecast(history=-seasonal(1))["y_q0.5"] < 0).all()


def test_conformal_quantiles_are_skewed_as_the_errors_are(rng):
    past, _ = split(100 + (rng.exponential(size=(300, 90)) - 1).cumsum(axis=1) / 10, 1)
    model = skts.Forecaster(pipeline("naive", 1), season=1, quantiles=SHARES, levels=80).fit(past)
    got = model.forecast()
    offsets = got[COLUMNS].sub(got.y, axis=0).mean()
    assert_allclose(10 * offsets, stats.expon.ppf(SHARES) - 1, atol=0.12)
    assert_array_equal(got[["y_lo_80", "y_hi_80"]], got[["y_q0.1", "y_q0.9"]])
    assert_frame_equal(pickle.loads(pickle.dumps(model)).forecast(), got)
    assert skts.metrics.coverage(got[["y"]], got[COLUMNS[:1]], got[COLUMNS[2:]]) == 1


@pytest.mark.parametrize("kind", ["naive", "ridge"])
def test_bounds_follow_the_level(rng, kind):
    mean = np.where(np.arange(214) % 7 == 5, 500, 20)
    past, future = split(mean * rng.normal(1, 0.1, (40, 214)), 14)
    got = skts.Forecaster(pipeline(kind), horizon=14, season=7, levels=95).fit(past).forecast()
    peak = future.y > 100
    assert future.y.between(got.y_lo_95, got.y_hi_95)[peak].mean() > 0.85
    assert (got.y_hi_95 - got.y_lo_95)[~peak].median() < 16


def test_bounds_follow_the_place_in_the_season_where_the_level_does_not(rng):
    noisy = np.arange(140) % 7 == 2
    past, future = split(rng.normal(0, np.where(noisy, 10, 1), (200, 140)), 7)
    got = skts.Forecaster(pipeline("naive"), horizon=7, season=7, levels=80).fit(past).forecast()
    inside = future.y.between(got.y_lo_80, got.y_hi_80)
    assert inside.groupby("t").mean().between(0.7, 0.9).all()


@pytest.mark.parametrize("kind", ["naive", "ridge"])
def test_bounds_are_in_each_series_own_units(rng, kind):
    large = 1e6 + rng.normal(0, 1e4, (3, 200))
    large[0, :170] = 0
    panel = panel_of(dict(enumerate([np.zeros(200), [3.0], np.full(200, 3.0), *large])))
    got = skts.Forecaster(pipeline(kind), horizon=14, season=7, levels=95).fit(panel).forecast()
    assert got.loc[[0, 1, 2], "y_hi_95"].max() < 100
    assert (got.y_hi_95 > got.y_lo_95).loc[[1, 2]].all()


@pytest.mark.parametrize("length", [8, 12, 30])
def test_a_level_that_the_data_cannot_support_is_wider(rng, length):
    shares = (0.0001, 0.001, 0.01, 0.05, 0.5, 0.95, 0.99, 0.999, 0.9999)
    model = skts.Forecaster(pipeline("naive", 1), horizon=3, season=1, quantiles=shares)
    got = model.fit(panel_of({"a": rng.normal(size=length) - 5})).forecast(5)
    assert (np.diff(got.drop(columns="y")) > 0).all()
    assert list(got)[1] == "y_q0.0001"


@pytest.mark.parametrize("quantiles", [(0, 0.5), 1, (10, 90), "0.5", (np.nan,)])
def test_bad_quantiles_are_refused(quantiles):
    with pytest.raises(ValueError, match="quantiles must be numbers between 0 and 1"):
        skts.Forecaster(pipeline("naive"), quantiles=quantiles).fit(seasonal())


def test_a_backtest_has_the_quantiles_of_a_forecast():
    model, panel = skts.Forecaster(pipeline("naive"), horizon=3, quantiles=SHARES), seasonal()
    result = skts.backtest(model, panel, cv=1)
    expected = model.fit(panel.groupby("id").head(-3)).forecast()
    assert_array_equal(result[["q0.1", "q0.5", "q0.9"]], expected[COLUMNS])


def test_pairs_of_quantiles_are_drawn_as_bands():
    names = ["y", "y_q0.9", "y_q0.5", "y_q0.1", "y_q0.025", "y_q0.975", "y_lo_80", "y_hi_80"]
    forecast = pd.DataFrame([[5, 7, 5, 3, 1, 9, 3, 7]] * 2, columns=names)
    bands = skts.plotting.plot_forecast(forecast).collections
    heights = {band.get_label(): set(band.get_paths()[0].vertices[:, 1]) for band in bands}
    assert (len(bands), heights) == (2, {"80%": {3, 7}, "95%": {1, 9}})


def test_a_regressor_with_one_output_gets_bounds_for_several_steps():
    panel = skts.to_panel(np.random.default_rng(0).normal(size=600))
    pipe = make_pipeline(skts.Windower(2, flatten=True), HuberRegressor())
    forecast = skts.Forecaster(pipe, horizon=3, levels=80).fit(panel).forecast()
    np.testing.assert_allclose(forecast["value_hi_80"], 1.28, atol=0.4)
