"""Keeping a forecaster fresh: weights for rows, further training, and its progress bar."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, seasonal


def autoregression(factor, n_steps=300, seed=0):
    values = np.random.default_rng(seed).normal(size=n_steps)
    for step in range(1, n_steps):
        values[step] += factor * values[step - 1]
    return values


def flat(regressor, size=1, **params):
    pipe = make_pipeline(skts.Windower(size, flatten=True), regressor)
    return skts.Forecaster(pipe, season=1, **params)


def dense(**params):
    network = skts.DenseRegressor(units=(), normalize="global", max_steps=400, learning_rate=0.03)
    return skts.Forecaster(make_pipeline(skts.Windower(2), network), random_state=0, **params)


def response(forecaster):
    """The forecast after a last value of one, less that after a zero."""
    forecasts = forecaster.forecast(history=panel_of({"one": [0, 1], "zero": [0, 0]}))["y"]
    return forecasts["one"].iloc[0] - forecasts["zero"].iloc[0]


def test_a_rows_weight_goes_to_the_example_that_forecasts_it():
    values = autoregression(0.5)
    weights = np.random.default_rng(0).integers(0, 4, len(values))
    order = np.random.default_rng(0).permutation(len(values))
    panel = panel_of({"a": values}).iloc[order]
    model = flat(LinearRegression()).fit(panel, sample_weight=weights[order])
    expected = LinearRegression().fit(values[:-1, None], values[1:], weights[1:])
    assert_allclose(model.estimator_[-1].coef_, expected.coef_)


@pytest.mark.parametrize(
    "model",
    [
        dense(),
        flat(SGDRegressor(random_state=0), horizon=2),
        flat(GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1]}), levels=(80,)),
        skts.Forecaster(make_pipeline(skts.Windower(2), skts.RelativeRegressor(Ridge()))),
    ],
    ids=["network", "a clone for each step", "search", "relative"],
)
def test_weights_choose_the_series_to_learn_from(model):
    panel = panel_of({"a": autoregression(0.8), "b": autoregression(-0.8)})
    is_a = panel.index.get_level_values("id") == "a"
    for own in is_a, ~is_a:
        expected = response(model.fit(panel[own]))
        weighted = response(model.fit(panel, sample_weight=np.where(own, 100, 0.1)))
        assert weighted == pytest.approx(expected, abs=0.15)
        assert abs(response(model.fit(panel)) - expected) > 0.25


def test_a_regressor_that_takes_no_weights_takes_only_zeros_and_ones():
    panel, model = panel_of({"a": autoregression(0.8)}), flat(KNeighborsRegressor())
    model.fit(panel, sample_weight=np.arange(300) >= 100)
    assert model.estimator_[-1].n_samples_fit_ == 200
    with pytest.raises(ValueError, match="With sample_weight, the last step"):
        model.fit(panel, sample_weight=np.arange(300))
    with pytest.raises(ValueError, match=r"shape \(300,\)"):
        model.fit(panel, sample_weight=[1, 2])


@pytest.mark.parametrize(
    "model", [dense(), flat(SGDRegressor(eta0=0.02), horizon=2, random_state=0)]
)
def test_further_training_follows_a_change_and_extends_the_history(model):
    panel = panel_of({"a": np.r_[autoregression(0.8), autoregression(-0.8, 900)]})
    updated = copy.deepcopy(model.partial_fit(panel[:300])).update(panel[300:])
    assert model.partial_fit(panel[300:]) is model
    assert model.forecast().index.equals(updated.forecast().index)
    assert response(updated) > 0.6
    assert response(model) < response(updated) - 0.5


def test_rows_of_no_weight_stay_out_of_further_training():
    panel = panel_of({"a": autoregression(0.8), "b": 3 * autoregression(-0.8)})
    steps, is_a = panel.index.get_level_values("t"), panel.index.get_level_values("id") == "a"
    model = dense().fit(panel[steps < 200], sample_weight=is_a[steps < 200])
    assert response(model.partial_fit(panel[steps >= 200])) > 0.6


def test_the_default_stays_as_good_after_each_new_day():
    panel = seasonal(n_steps=132)
    steps = panel.index.get_level_values("t")
    model = skts.Forecaster(horizon=6, random_state=0).fit(panel[steps < 120])
    updated = copy.deepcopy(model).update(panel[steps < 126])
    for step in range(120, 126):
        model.partial_fit(panel[steps == step])
    after, before = (
        abs(m.forecast() / panel[steps >= 126] - 1).mean().item() for m in (model, updated)
    )
    assert after != before
    assert after < 1.1 * before


def test_further_training_needs_a_regressor_that_can_go_on_and_a_refusal_changes_nothing():
    assert not hasattr(flat(Ridge()), "partial_fit")
    model = dense().fit(panel_of({"a": autoregression(0.8)}))
    before = model.forecast()
    with pytest.raises(ValueError, match="no column 'y'"):
        model.partial_fit(panel_of({"a": [1.0]}, pd.RangeIndex(300, 301), name="z"))
    assert model.forecast().equals(before)


@pytest.mark.parametrize("model", [dense(levels=(80,)), skts.Forecaster(random_state=0)])
def test_verbose_shows_one_bar(model, capsys):
    panel = seasonal(2, 60)
    model.set_params(verbose=1).fit(panel)
    counts = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "/" in line]
    steps, totals = np.array([count.split("\x1b")[1][3:].split("/") for count in counts], int).T
    assert (np.diff(steps) >= 0).all()
    assert steps[-1] == totals[0]
    model.set_params(verbose=0).fit(panel)
    assert not capsys.readouterr().out


def test_earlier_rows_have_a_weight_of_one_if_fit_gave_none():
    panel = panel_of({"a": np.r_[autoregression(0.8), autoregression(-0.8, 100)]})
    fitted = flat(SGDRegressor(random_state=0)).fit(panel[:300])
    light, heavy = (copy.deepcopy(fitted).partial_fit(panel[300:], None, w) for w in (1e-3, 1))
    assert response(light) == pytest.approx(response(fitted), abs=0.08)
    assert response(heavy) < response(light) - 0.1
