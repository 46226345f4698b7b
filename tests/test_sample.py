"""Sample paths: their marginals, and the sums over several steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of
from skts.stats._copula import ErrorProcess
from skts.stats._paths import SCORES, moments, scores_of, values_at

RNG = np.random.default_rng(0)
WALKS = {f"walk {i}": RNG.normal(size=80).cumsum() for i in range(300)}
NOISE = {f"noise {i}": RNG.normal(size=80) for i in range(300)}


def naive(**params):
    pipe = make_pipeline(skts.Windower(1), skts.NaiveRegressor())
    return skts.Forecaster(pipe, **{"horizon": 8, "season": 1, "levels": (80,)} | params)


def deviations_of_totals(paths):
    return paths["y"].groupby(["id", "sample"]).sum().groupby("id").std()


def test_the_total_of_a_random_walk_has_its_known_variance():
    paths = naive().fit(panel_of(WALKS)).sample(300, random_state=0)
    # The shock of step k is in the last 9 - k steps.
    expected = np.sqrt(np.square(np.arange(1, 9)).sum())
    assert deviations_of_totals(paths).mean() == pytest.approx(expected, rel=0.1)


def test_noisy_and_smooth_series_in_one_panel_get_their_own_correlation():
    pipe = make_pipeline(skts.Windower(24), skts.StepRegressor(random_state=0))
    panel = panel_of(WALKS | NOISE)
    late = panel.index.get_level_values("t") >= 72
    paths = skts.Forecaster(pipe, horizon=8, season=1).fit(panel[~late]).sample(200, random_state=0)
    bounds = paths["y"].groupby(["id", "sample"]).sum().groupby("id").quantile([0.1, 0.9]).unstack()
    covered = panel["y"][late].groupby("id").sum().between(bounds[0.1], bounds[0.9])
    for kind in ("walk", "noise"):
        assert 0.7 < covered.filter(like=kind).mean() < 0.9


def test_each_step_keeps_the_distribution_of_the_forecast():
    model = naive().fit(panel_of(dict(list(WALKS.items())[:20])))
    paths, forecast = model.sample(4000, random_state=0)["y"], model.forecast()
    width = forecast["y_hi_80"] - forecast["y_lo_80"]
    for level, column in (0.1, "y_lo_80"), (0.9, "y_hi_80"):
        errors = (paths.groupby(["id", "t"]).quantile(level) - forecast[column]) / width
        assert errors.abs().mean() < 0.02


def test_paths_are_indexed_like_the_forecast_and_follow_the_seed():
    days = pd.date_range("2024-01-01", periods=80, name="day")
    panel = pd.DataFrame({"u": WALKS["walk 0"], "v": 1000 + NOISE["noise 0"]}, days)
    model = naive().fit(panel)
    paths = model.sample(5, 11, random_state=1)
    assert paths.index.names == ["day", "sample"]
    assert paths.xs(4, level="sample").index.equals(model.forecast(11).index)
    assert paths["v"].between(950, 1050).all()
    assert paths["u"].between(-50, 50).all()
    assert paths.equals(model.sample(5, 11, random_state=1))
    assert not paths.equals(model.sample(5, 11, random_state=2))
    moved = model.sample(5, 11, history=panel + 7, random_state=1)
    assert_allclose(moved["u"], paths["u"] + 7, atol=1e-6)


def test_what_cannot_be_drawn_is_refused():
    panel = panel_of(dict(list(WALKS.items())[:3]))
    with pytest.raises(ValueError, match="quantiles= or levels="):
        naive(levels=None).fit(panel).sample(10)
    with pytest.raises(ValueError, match="limit is 500,000,000"):
        naive().fit(panel).sample(10**9)
    with pytest.raises(ValueError, match="n must be"):
        naive().fit(panel).sample(0)


def test_a_series_that_was_never_observed_has_no_paths():
    model = naive().fit(panel_of({"a": WALKS["walk 0"], "b": np.full(80, np.nan)}))
    with pytest.warns(UserWarning, match="'b'"):
        paths = model.sample(3)["y"]
    assert paths["a"].notna().all()
    assert paths["b"].isna().all()


@given(st.integers(1, 5), *[st.floats(0, 0.9)] * 6)
def test_drawn_scores_have_the_stated_correlation(season, a, b, c, d, e, f):
    process = ErrorProcess(season, a, b, c, d, e, f)
    # The response to each shock in turn gives the exact covariance.
    responses = process.correlate(np.eye(13)[None])[0]
    assert_allclose(responses.T @ responses, process.correlation(12), atol=1e-9)


@pytest.mark.parametrize("level", [0, 0.4, 1])
def test_a_fitted_process_finds_how_long_shocks_last(level):
    shocks = np.random.default_rng(0).normal(size=(4000, 10))
    errors = (1 - level) * shocks + level * shocks.cumsum(axis=1)
    scores = errors / errors.std(axis=0)
    fitted = ErrorProcess.fit(scores, 1, len(scores))
    assert fitted.correlation(10).sum() == pytest.approx(np.corrcoef(scores.T).sum(), rel=0.1)


@given(st.floats(-2.9, 2.9), st.floats(0.1, 0.5))
def test_a_table_of_quantiles_reads_like_the_distribution(score, shape):
    table = np.exp(shape * SCORES)[None]
    value = values_at(table, np.array([[score]]))[0]
    assert value == pytest.approx(np.exp(shape * score), rel=0.01)
    assert scores_of(table, value) == pytest.approx(score)
    assert moments(table)[0] == pytest.approx(np.exp(shape**2 / 2), rel=0.01)


def test_a_value_that_many_quantiles_share_gets_their_middle_level():
    table = np.maximum(SCORES - 0.15, 0)[None]
    assert scores_of(table, np.zeros(1)) == pytest.approx(norm.ppf(norm.cdf(0.15) / 2))
