"""`compare`, refitting at intervals, and backtests of other forecasters and in plots."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skts
from panels import seasonal
from skts import metrics

matplotlib.use("Agg")
PANEL = seasonal(3, 72).assign(news=lambda p: np.sin(3 * p.y))
CV = skts.RollingOriginSplit(5, 3, step=1, partial=True)


def ridge(**params):
    pipe = make_pipeline(skts.Windower(12), skts.RelativeRegressor(Ridge()))
    return skts.Forecaster(pipe, **{"horizon": 3, "known_future": "news"} | params)


class Wrapper(BaseEstimator):
    """A forecaster of which only the public methods are known."""

    def __init__(self, inner):
        self.inner = inner

    def fit(self, X):
        self.inner_ = clone(self.inner).fit(X)
        return self

    def forecast(self, horizon=None, *, history=None, future=None):
        return self.inner_.forecast(horizon, history=history, future=future)[::-1]


@pytest.mark.parametrize("every", [1, 2, 7])
def test_refit_fits_at_every_nth_origin(every):
    expected = []
    for number, (train, test) in enumerate(skts.RollingOriginSplit(5, 3, step=1).split(PANEL)):
        if number % every == 0:
            fitted = ridge().fit(PANEL.iloc[train])
        expected += list(fitted.forecast(history=PANEL.iloc[train], future=PANEL.iloc[test]).y)
    result = skts.backtest(ridge(), PANEL, skts.RollingOriginSplit(5, 3, step=1), refit=every)
    assert_allclose(result.forecast, expected, rtol=1e-6)


@pytest.mark.parametrize("refit", [0, -1, 2.0, "weekly", None, [7]])
def test_any_other_refit_is_refused(refit):
    with pytest.raises(ValueError, match="refit must be"):
        skts.backtest(ridge(), PANEL, refit=refit)


@pytest.mark.parametrize(("cv", "refit"), [(CV, 3), (2, True), (skts.SeriesTimeSplit(2, 3), True)])
def test_any_forecaster_is_tested_through_its_public_methods(cv, refit):
    model = ridge(levels=80, quantiles=0.9)
    result = skts.backtest(Wrapper(model), PANEL, cv, refit)
    pd.testing.assert_frame_equal(result, skts.backtest(model, PANEL, cv, refit), rtol=1e-6)


def test_compare_scores_each_model_and_the_baselines_on_the_same_splits():
    models = {"point": ridge(), "wide": ridge(levels=(80, 95)), "own": Wrapper(ridge(levels=80))}
    table = skts.compare(models, PANEL, cv=CV.split(PANEL), refit=False)
    assert list(table)[:4] == ["mase", "wape", "bias", "scaled_pinball"]
    assert set(table.index) == {*models, "last value", "seasonal naive"}
    assert table.mase.is_monotonic_increasing
    assert table.attrs["season"] == 12
    assert (table.seconds > 0).all()
    assert table.coverage_95.dropna().index.tolist() == ["wide"]

    result = skts.backtest(models["wide"], PANEL, CV, refit=False)
    pinball = metrics.scaled_pinball(result, PANEL, quantiles=(0.1, 0.9), season=12)
    assert_allclose(table.scaled_pinball[["wide", "own"]], pinball, rtol=1e-6)
    assert table.coverage_80["wide"] == metrics.coverage(result, level=80)
    for name, times in ("last value", result.origin), ("seasonal naive", result.time - 12):
        naive = result.assign(forecast=PANEL.y[zip(result.series, times, strict=True)].to_numpy())
        expected = metrics.mase(naive, PANEL, season=12), metrics.wape(naive), metrics.bias(naive)
        assert_allclose(table.loc[name, ["mase", "wape", "bias"]], expected)


def test_a_model_named_like_a_baseline_keeps_its_row():
    table = skts.compare({"last value": ridge(season=6)}, PANEL, cv=1)
    assert list(table) == ["mase", "wape", "bias", "seconds"]
    assert table.mase["last value"] < table.mase["last value (baseline)"]
    assert table.attrs["season"] == 6


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({}, "must be a dict"),
        ([ridge()], "must be a dict"),
        ({"a": Ridge()}, r"forecasters\['a'\]"),
        ({"a": ridge(), "b": ridge(horizon=4)}, "different horizons"),
        ({"a": ridge(), "b": ridge(known_future=())}, "different targets"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(models, message):
    with pytest.raises(ValueError, match=message):
        skts.compare(models, PANEL)


def test_plots_take_a_backtest():
    result = skts.backtest(ridge(levels=80), PANEL, skts.RollingOriginSplit(2, 3, step=1), False)
    points = skts.plotting.plot_predictions(result).collections[0].get_offsets()
    assert_array_equal(points, result[["actual", "forecast"]])
    ax = skts.plotting.plot_forecast(result, PANEL, series="s1")
    history, actual, *forecasts = (line.get_ydata() for line in ax.lines)
    assert_array_equal(np.append(history, actual), PANEL.y["s1"])
    assert_array_equal(np.concatenate(forecasts), result.forecast[result.series == "s1"])
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert (legend, len(ax.collections)) == (["history", "actual", "forecast", "80%"], 2)

    single = skts.backtest(ridge(horizon=1), PANEL.loc["s0"], cv=4, refit=False)
    ax = skts.plotting.plot_forecast(single)
    assert_array_equal(ax.lines[-1].get_ydata(), single.forecast)
    assert not ax.get_title()
    with pytest.raises(ValueError, match="series must be"):
        skts.plotting.plot_forecast(result, series="s9")
    matplotlib.pyplot.close("all")
