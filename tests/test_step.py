import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skts
from skts.encoding._candidates import from_seasons
from skts.networks._step import StepHead, StepSettings
from skts.stats._blending import blend_weights
from skts.stats._cleaning import CleaningSettings, regime_starts, remove_spikes
from skts.stats._periods import long_period


def pairs(horizon=10, targets=("a", "b")):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=120)
    week = np.resize([3.0, 4, 4, 5, 9, 12, 7], 120)
    frame = pd.DataFrame({"a": 20 + week, "b": 900 - 50 * week}, days) + rng.normal(
        0, 0.1, (120, 2)
    )
    return skts.make_xy(skts.to_panel(frame), list(targets), horizon=horizon)


def pipeline(*steps, **params):
    regressor = skts.StepRegressor(season=7, units=(8, 8), random_state=0, **params)
    return make_pipeline(*steps, skts.Windower(28), regressor)


def test_columns_of_y_may_come_in_any_order_and_in_other_units():
    X, y = pairs()
    y = y.iloc[:, [13, 0, 19, 4]]
    model = pipeline(skts.LogTransformer(), skts.StandardScaler(), max_steps=20).fit(X, y)
    np.testing.assert_allclose(model.predict(X)[40:100], y[40:100], rtol=0.03)


def test_no_prediction_depends_on_a_later_row():
    X, y = pairs()
    model = pipeline(max_steps=20).fit(X, y)
    changed = X.copy()
    changed.iloc[60:] *= 3
    np.testing.assert_array_equal(model.predict(changed)[:60], model.predict(X)[:60])


def test_windows_that_have_lost_their_dates_are_refused():
    X, y = pairs()
    model = pipeline(max_steps=2).fit(X, y)
    with pytest.raises(ValueError, match="dates"):
        model[-1].predict(np.asarray(model[0].transform(X)))


def test_it_trains_on_and_validates_like_any_network():
    X, y = pairs()
    model = pipeline(epochs=2, early_stopping=True, validation_fraction=0.3, metrics=["mae"])
    regressor = model.fit(X, y)[-1].partial_fit(model[0].transform(X), y)
    assert len(regressor.history_["loss"]) == 3
    assert np.isfinite(regressor.history_["val_loss"][:2]).all()


@pytest.mark.parametrize(
    ("params", "message"), [({"loss": "huber"}, "loss"), ({"year": 1}, "year")]
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        pipeline(**params).fit(*pairs())


def test_the_loss_is_the_pinball_loss_of_quantiles_raised_to_the_floor():
    rng, levels = np.random.default_rng(0), (0.1, 0.5, 0.8)
    target, quantiles = rng.normal(size=(4, 5)), rng.normal(size=(4, 5, 3))
    floor, target[0, 0] = target - rng.random((4, 5)), np.nan
    y = np.dstack([target, target, target, target - floor, np.ones((4, 5))]).astype("f4")
    total = 0
    for row, step, place in np.ndindex(quantiles.shape):
        error = target[row, step] - max(quantiles[row, step, place], floor[row, step])
        total += np.nan_to_num(2 * error * (levels[place] - (error < 0)))
    head = StepHead(levels, 5, 0, False, StepSettings())
    loss = head.loss(None, y, quantiles.astype("f4"), np.ones(4, "f4"), 4)
    assert float(loss) == pytest.approx(total / quantiles.size, rel=1e-5)


def test_the_first_candidates_repeat_earlier_seasons():
    x = np.arange(20, dtype=np.float32)[None]
    forecasts, _ = from_seasons(x, np.array([[1, 4, 5, 7]]), 4, 2)
    np.testing.assert_array_equal(np.vstack(forecasts[:2]), [[16, 19, 16, 18], [12, 15, 12, 14]])


def test_only_an_unlikely_run_of_zeros_starts_a_regime():
    steady, sparse = np.ones(60), np.resize([1.0, 0, 0, 0, 0, 0], 60)
    late, early = np.arange(60) >= 20, np.arange(60) < 45
    x = np.stack([steady, steady * late, steady * early, sparse * late, sparse * early])
    assert regime_starts(x, np.zeros(5), 7, CleaningSettings()).tolist() == [0, 20, 45, 0, 0]


def test_a_spike_that_recurs_each_season_and_a_jump_are_kept():
    x = np.random.default_rng(0).normal(size=(3, 200))
    x[0, 150], x[1, [100, 150]], x[2, 150:] = 99, 99, 99
    remove_spikes(x, 50, CleaningSettings())
    assert np.argwhere(np.isnan(x)).tolist() == [[0, 150]]


def test_the_blend_finds_useful_forecasts_and_ignores_wild_errors():
    rng = np.random.default_rng(0)
    departures = rng.normal(size=(2000, 3))
    errors = departures @ [0.7, 0, -0.2] + rng.normal(0, 0.1, 2000) + 50 * (rng.random(2000) < 0.02)
    np.testing.assert_allclose(blend_weights(departures, errors, 2000), [0.7, 0, 0], atol=0.03)


def test_a_long_period_is_found_only_where_there_is_one():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(20, 160, 1))
    assert long_period(noise + 3 * np.resize(rng.normal(size=52), 160)[:, None], 1, 400) == 52
    assert long_period(noise, 1, 400) is None
    assert long_period(noise.cumsum(axis=1), 1, 400) is None


@pytest.mark.parametrize(("year", "patterns"), [(None, ()), (52.18, ("year",))])
def test_the_time_of_year_is_read_only_where_there_is_a_period(year, patterns, xy):
    model = skts.StepRegressor(year=year).initialize(skts.Windower(8).fit_transform(xy[0]), xy[1])
    assert getattr(model._encoder.features.covariates.dates, "patterns", ()) == patterns
