"""The anomaly detector finds planted faults, and little else."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_outlier_detector
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import skts
from panels import panel_of

HOURS = pd.date_range("2024-01-01", periods=24 * 80, freq="h")
NEW = 24 * 40
BUSY, QUIET = 14, 2


def traffic(n_series=4, seed=0):
    """From 10 at night to 100 by day, with noise of 8%."""
    profile = 55 + 45 * np.sin(2 * np.pi * (HOURS.hour - 8) / 24)
    noise = np.random.default_rng(seed).lognormal(0, 0.08, (n_series, len(HOURS)))
    panel = panel_of(dict(enumerate(noise * profile.to_numpy())), HOURS)
    is_new = panel.index.get_level_values("t") >= HOURS[NEW]
    return panel[~is_new].copy(), panel[is_new].copy()


def linear(regressor=None):
    return skts.Forecaster(make_pipeline(skts.Windower(48, flatten=True), regressor or Ridge()))


@pytest.fixture(scope="module")
def detector():
    return skts.AnomalyDetector(linear()).fit(traffic()[0])


@pytest.mark.parametrize("forecaster", [None, linear()], ids=["default", "linear"])
def test_an_outage_and_a_surge_are_flagged_and_spoil_no_later_row(forecaster):
    past, new = traffic(12)
    detector = skts.AnomalyDetector(forecaster, random_state=0).fit(past)
    clean = detector.decision_function(new)
    assert 0.01 / 1.5 < np.mean(clean < 0) < 0.01 * 1.5
    outage, surge = 24 * 3 + BUSY + np.arange(3), 24 * 9 + QUIET
    new.iloc[outage], new.iloc[surge] = 0, 25
    spoiled = detector.decision_function(new)
    assert (spoiled[[*outage, surge]] < 0).all()
    others = np.delete(np.arange(len(new)), [*outage, surge])
    assert not ((spoiled < -1) & (clean > 1))[others].any()


def test_a_huge_spike_does_not_hide_a_smaller_one(detector):
    new = traffic()[1]
    new.iloc[100], new.iloc[24 * 4 + BUSY] = 1e6, 160
    assert_array_equal(detector.predict(new)[[100, 101, 24 * 4 + BUSY, 124]], [-1, 1, -1, 1])


def test_a_lasting_jump_in_a_random_walk_is_flagged_once():
    walk = np.random.default_rng(0).normal(size=900).cumsum()
    walk[800:] += 8
    naive = skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()))
    panel = skts.to_panel(walk)
    detector = skts.AnomalyDetector(naive, 0.002).fit(panel[:700])
    flags = detector.predict(panel[700:])
    assert flags[100] == -1
    assert (flags[101:130] == 1).all()
    detector.update(panel[700:800])
    for step in range(800, 806):
        assert detector.predict(panel[step : step + 1]) == flags[step - 700]
        detector.update(panel[step : step + 1])


def test_training_rows_are_scored_by_a_model_that_did_not_learn_them():
    past, new = traffic(2)
    past.iloc[500] = 300
    # A tree with no limit has no error on the rows that it learned.
    detector = skts.AnomalyDetector(linear(DecisionTreeRegressor(max_features=6)), 0.05, 0)
    flags = detector.fit_predict(past)
    assert is_outlier_detector(detector)
    assert flags[500] == -1
    assert np.mean(flags == -1) == pytest.approx(0.05, abs=0.005)
    assert_allclose(
        detector.decision_function(past), detector.score_samples(past) - detector.offset_
    )
    assert 0.05 / 1.5 < np.mean(detector.predict(new) == -1) < 0.05 * 1.5


@settings(max_examples=5)
@given(st.integers(1, 200), st.integers(0, 10**6))
def test_a_score_reads_neither_later_rows_nor_other_series(detector, cut, seed):
    new = traffic()[1].groupby("id").head(200)
    rng = np.random.default_rng(seed)
    new.iloc[rng.integers(len(new), size=6)] = 500
    assert_allclose(detector.score_samples(new[:cut]), detector.score_samples(new)[:cut])


def test_rows_are_scored_alike_in_any_order_in_turn_and_after_saving(detector, tmp_path):
    past, new = traffic()
    new = new.groupby("id").head(72)
    new.iloc[23] = 900
    expected = pd.Series(detector.score_samples(new), new.index)
    both = pd.concat([past, new]).sample(frac=1, random_state=0)
    scores = pd.Series(detector.score_samples(both), both.index)
    assert_allclose(scores[past.index], detector.score_samples(past))
    assert_allclose(scores[new.index], expected, atol=0.3)
    joblib.dump(detector, tmp_path / "detector")
    copy = joblib.load(tmp_path / "detector")
    for _, day in new.groupby(new.index.get_level_values("t").date):
        assert_allclose(copy.score_samples(day), expected[day.index])
        copy.update(day)


def test_any_channel_may_be_the_odd_one_and_a_missing_value_is_normal():
    past, new = (
        a.assign(other=1000 * b["y"]) for a, b in zip(traffic(), traffic(seed=1), strict=True)
    )
    new.iloc[50, 1], new.iloc[80] = 0, np.nan
    detector = skts.AnomalyDetector(linear()).fit(past)
    assert detector.predict(new)[50] == -1
    assert detector.score_samples(new)[80] == 0


def test_a_change_in_a_constant_series_has_a_finite_score():
    panel = panel_of({"a": np.zeros(60), "b": np.r_[np.ones(55), 2, np.ones(4)]})
    naive = skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()))
    detector = skts.AnomalyDetector(naive).fit(panel.groupby("id").head(50))
    new = panel.groupby("id").tail(10)
    assert np.isfinite(detector.score_samples(new)).all()
    assert np.flatnonzero(detector.predict(new) == -1).tolist() == [15]


def test_bad_input_is_refused(detector):
    past, new = traffic()
    with pytest.raises(ValueError, match="contamination must be"):
        skts.AnomalyDetector(contamination=0.6).fit(past)
    with pytest.raises(ValueError, match=r"a skts\.Forecaster"):
        skts.AnomalyDetector(Ridge()).fit(past)
    with pytest.raises(ValueError, match=r"hole.*update"):
        detector.predict(new[5:8])


def test_the_plot_marks_the_flagged_rows_of_the_first_series_that_has_any():
    panel = panel_of({"a": [1, 2, 3], "$b$": [4, 9, 6]})
    ax = skts.plotting.plot_anomalies(panel, [1, 1, 1, 1, -1, 1])
    assert ax.get_title() == "$b$"
    assert ax.collections[0].get_offsets().tolist() == [[1, 9]]
    with pytest.raises(ValueError, match="-1 or 1 for each"):
        skts.plotting.plot_anomalies(panel, [0.5] * 6)


def test_old_rows_keep_their_scores_and_changed_ones_need_their_past():
    past, new = traffic(1)
    new.iloc[3] = 900
    detector = skts.AnomalyDetector(linear()).fit(past)
    scores = detector.score_samples(new)
    assert_array_equal(detector.update(new).score_samples(new), scores)
    with pytest.raises(ValueError, match="50 steps before it"):
        detector.predict(past[500:507] + 900)
    past.iloc[500] = 900
    assert detector.predict(past[450:507])[50] == -1
