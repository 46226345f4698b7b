"""ChronosRegressor: what it computes, and its fine-tuning."""

import pickle
import re
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import skts
from panels import seasonal
from pretrained.cases import CASES, DECILES, STORED


def pipeline(checkpoint, *steps, size=32, **params):
    regressor = skts.ChronosRegressor(checkpoint=checkpoint, random_state=0, **params)
    return make_pipeline(*steps, skts.Windower(size), regressor)


def deciles(pipe, table, horizon, targets, known):
    """The forecast of a table's last rows, as `(targets, steps, 9)`."""
    model = skts.Forecaster(
        pipe, horizon=horizon, target=targets, known_future=known, quantiles=DECILES, season=1
    )
    table = table.rename_axis("step")
    future = table.iloc[-horizon:][known] if known else None
    forecast = model.fit(table.iloc[:-horizon]).forecast(future=future)
    return np.stack([forecast[[f"{name}_q{q}" for q in DECILES]] for name in targets])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", ["tiny", pytest.param("real", marks=pytest.mark.pretrained)])
def test_the_deciles_are_those_of_the_authors_implementation(kind, case, checkpoint):
    table, _, targets, _ = CASES[case]
    pipe = pipeline(checkpoint if kind == "tiny" else "amazon/chronos-2", size=2048)
    errors = np.abs(deciles(pipe, *CASES[case]) - np.load(STORED)[f"{kind}: {case}"])
    # The reference gives a constant series a deviation of 1e-5, and so bounds of about that.
    assert (errors.max(axis=(1, 2)) < 1e-4 * table[targets].std().replace(0, 1)).all()


@pytest.mark.pretrained
def test_the_real_weights_forecast_a_season_past_their_reach_and_are_saved_by_name():
    wave = 10 + np.sin(np.arange(1800) * np.pi / 12)
    table = pd.DataFrame(
        {"y": wave + np.random.default_rng(0).normal(0, 0.1, len(wave))}
    ).rename_axis("step")
    pipe = pipeline("amazon/chronos-2", size=512)
    model = skts.Forecaster(pipe, horizon=600, season=24).fit(table.iloc[:700])
    saved = pickle.dumps(model)
    assert len(saved) < 200_000 and len(model.estimator_[-1].checkpoint_.revision) == 40
    assert pickle.loads(saved).forecast().equals(model.forecast())
    X, y = table.y.to_numpy()[None, :700], wave[None, 700:]
    regressor = skts.ChronosRegressor(target_channel=0).fit(X, y)
    assert np.abs(regressor.predict(X) - y)[0, 1024:].mean() < 0.15


@pytest.mark.pretrained
def test_the_manuals_page_runs_and_its_forecast_finds_the_promotions(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    page = (Path(__file__).parents[1] / "docs" / "pretrained.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"^```py\n(.*?)^```", page, re.S | re.M)), names)
    for name in "forecast", "blended":
        errors = (names[name]["sales"] - names["shop"]["sales"][35:]).abs()
        assert errors.max() < 15  # A promotion adds 30.


@pytest.fixture(scope="module")
def one_channel(checkpoint):
    rows = np.random.default_rng(0).normal(size=(3, 33))
    model = skts.ChronosRegressor(checkpoint=checkpoint, target_channel=0)
    return model.fit(rows[:, :30], rows[:, 30:])


@settings(max_examples=12)
@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.floats(1e-6, 1e9))
def test_a_series_is_forecast_alike_in_any_company_and_any_units(one_channel, lengths, factor):
    rng = np.random.default_rng(0)
    X = np.where(
        np.arange(30, 0, -1) <= np.c_[lengths], rng.normal(size=(len(lengths), 30)), np.nan
    )
    together = one_channel.predict_quantiles(X, (0.001, 0.33, 0.5, 0.9))
    alone = one_channel.predict_quantiles(factor * (X[:1] + 7), (0.001, 0.33, 0.5, 0.9))
    assert_allclose(alone / factor - 7, together[:1], atol=1e-4)
    assert (np.diff(together) >= 0).all()
    assert_array_equal(together[..., 2], one_channel.predict(X))


def test_the_mean_is_that_of_the_quantiles(one_channel):
    X = np.random.default_rng(1).normal(size=(2, 30))
    mean = clone(one_channel).set_params(loss="mse").fit(X, X[:, :3]).predict(X)
    fine = one_channel.predict_quantiles(X, (np.arange(2000) + 0.5) / 2000).mean(axis=-1)
    assert_allclose(mean, fine, atol=3e-3)
    assert np.abs(mean - one_channel.predict(X)).max() > 0.01


def test_a_long_horizon_starts_as_a_short_one_and_grows_less_certain(checkpoint):
    table, _, *roles = CASES["covariates"]
    table = pd.concat([table, table], ignore_index=True)
    long = deciles(pipeline(checkpoint, size=100), table, 100, *roles)
    short = deciles(pipeline(checkpoint, size=100), table.iloc[:-60], 40, *roles)
    assert_allclose(long[:, :40], short, rtol=1e-5)
    widths = long[0, :, -1] - long[0, :, 0]
    assert widths[:40].max() < widths[40:80].min() and widths[40:80].max() < widths[80:].min()


def test_a_scaler_changes_nothing_though_it_scales_a_twin_otherwise_than_its_source(checkpoint):
    table, *rest = CASES["covariates"]
    table = table.assign(price=table.price + table.index / 5)
    plain = deciles(pipeline(checkpoint, size=150), table, *rest)
    scaled = deciles(pipeline(checkpoint, skts.StandardScaler(), size=150), table, *rest)
    # A twin's window lacks the first steps of its source.
    table.loc[:19, "price"] = np.nan
    assert_allclose(scaled, deciles(pipeline(checkpoint, size=150), table, *rest), rtol=1e-5)
    assert not np.allclose(scaled, plain, rtol=1e-5)


@pytest.mark.parametrize("method", ["signed", "log"])
def test_undo_log_gives_the_forecast_without_the_logarithm(method, checkpoint):
    steps = skts.LogTransformer(method), skts.MinMaxScaler()
    plain, logged, undone = (
        deciles(pipe, *CASES["one channel"])
        for pipe in (
            pipeline(checkpoint),
            pipeline(checkpoint, *steps),
            pipeline(checkpoint, *steps, undo_log=True),
        )
    )
    assert_allclose(undone, plain, rtol=1e-5)
    assert not np.allclose(logged, plain, rtol=1e-3)


def test_a_static_covariate_is_left_out_and_a_constant_target_stays(checkpoint):
    panel = seasonal(3, 20).assign(fixed=0.1)
    with_static = panel.assign(area=panel.index.codes[0] * 10.0)
    model = skts.Forecaster(pipeline(checkpoint), horizon=2, target=["y", "fixed"], levels=80)
    forecast = model.fit(with_static).forecast()
    assert forecast.equals(model.fit(panel).forecast())
    assert_allclose(forecast.filter(like="fixed"), 0.1, rtol=1e-12)


@pytest.mark.parametrize("values", [[9, 5, 5, 5, 5], [4, 5, np.nan, np.nan]])
def test_a_target_with_one_value_to_learn_from_keeps_it_after_a_scaler(values, checkpoint):
    model = skts.Forecaster(pipeline(checkpoint, skts.StandardScaler()), horizon=2, levels=80)
    assert_array_equal(model.fit(skts.to_panel(np.array(values, float))).forecast(), 5)


def test_it_works_in_stock_searches(checkpoint):
    X, y = skts.make_xy(seasonal(2, 30), horizon=2)
    cv, pipe = skts.RollingOriginSplit(2), pipeline(checkpoint)
    search = GridSearchCV(pipe, {"windower__size": [8, 32]}, cv=cv, error_score="raise").fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert scores[0] != scores[1] == pytest.approx(cross_val_score(pipe, X, y, cv=cv).mean())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(checkpoint):
    by_design = "Its y must be the future of a channel, in that channel's units."
    names = "regressors_train regressor_data_not_an_array regressor_multioutput fit_idempotent"
    names += " fit_check_is_fitted n_features_in"
    expected = {f"check_{name}": by_design for name in names.split()}
    estimator = skts.ChronosRegressor(checkpoint=checkpoint, target_channel=0)
    expected |= skts.base._checks._EXPECTED_FAILURES
    passed = 0
    for instance, check in estimator_checks_generator(
        estimator, expected_failed_checks=expected, mark="skip"
    ):
        with suppress(SkipTest):
            check(instance)
            passed += 1
    assert passed > 30


def rising():
    """Series that go on rising, which a random network does not expect."""
    table = pd.DataFrame({"y": np.arange(60.0), "x": np.random.default_rng(0).normal(size=60)})
    return skts.make_xy(table.rename_axis("step"), "y", horizon=3, known_future="x")


def test_fine_tuning_learns_and_touches_no_other_model(checkpoint):
    X, y = rising()
    plain = pipeline(checkpoint, size=12).fit(X, y)
    before = plain.predict(X)
    error = np.abs(before - y)[12:].mean(axis=None)
    options = {"max_steps": 40, "learning_rate": 0.02, "batch_size": 8, "units": 2, "size": 12}
    tuned = pipeline(checkpoint, **options).fit(X, y)
    assert np.abs(tuned.predict(X) - y)[12:].mean(axis=None) < error / 4
    assert_array_equal(plain.predict(X), before)
    assert_array_equal(clone(tuned).fit(X, y).predict(X), tuned.predict(X))
    assert plain[-1].model_.weights == [] and plain[-1].history_["loss"] == []
    assert all(2 in weight.shape for weight in tuned[-1].model_.weights)
    loaded = pickle.loads(pickle.dumps(tuned))
    assert_array_equal(loaded.predict(X), tuned.predict(X))
    windows = tuned[0].transform(X)
    trained_on = [m[-1].partial_fit(windows, y).predict(windows) for m in (loaded, tuned)]
    assert_array_equal(*trained_on)


@pytest.mark.slow
def test_tuning_all_weights_can_start_later_and_stop_early(checkpoint):
    X, y = skts.make_xy(skts.to_panel(np.arange(120.0)), horizon=3)
    options = {"units": "all", "learning_rate": 0.01, "metrics": ["mae"], "size": 12}
    pipe = pipeline(checkpoint, early_stopping=True, warm_start=True, **options).fit(X, y)
    before = pipe.score(X, y)
    pipe.set_params(chronosregressor__max_steps=30).fit(X, y)
    errors = pipe[-1].history_["val_mean_absolute_error"]
    assert min(errors) < errors[0] / 2 and pipe.score(X, y) > before


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_steps": -1}, "max_steps must be an int of at least 0"),
        ({"max_steps": None}, "Unless epochs is given"),
        ({"epochs": 2}, "max_steps=0, which trains nothing"),
        ({"units": 10**6}, "units must be an int from 1 to 384 or 'all'"),
        ({"normalize": None}, "normalize must be"),
        ({"loss": "huber"}, "loss must be"),
        ({"checkpoint": None}, "checkpoint must be"),
        ({"target_channel": "none"}, "not the future of any channel"),
    ],
)
def test_bad_parameters_are_refused(params, message, checkpoint):
    with pytest.raises(ValueError, match=message):
        pipeline(**{"checkpoint": checkpoint} | params).fit(*rising())


def test_too_many_channels_are_refused(checkpoint):
    with pytest.raises(ValueError, match=r"600 channels.*limits are 512"):
        model = skts.ChronosRegressor(checkpoint=checkpoint, target_channel=0)
        model.fit(np.random.default_rng(0).normal(size=(2, 4, 600)), [0, 1])


def test_two_unrelated_windows_are_not_taken_for_steps_of_one_series(one_channel):
    X = np.random.default_rng(2).normal(size=(2, 30))
    assert_array_equal(clone(one_channel).fit(X, X[:, :3]).predict(X), one_channel.predict(X))
