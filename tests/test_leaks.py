"""Splits by position with calendar features, and labels that look ahead."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of

pytestmark = pytest.mark.filterwarnings("error")
DAYS = pd.date_range("2023-01-01", periods=61)


def walks(n_series, market=1.0, weekly=0.0):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(n_series, 61)) + market * rng.normal(size=61)).cumsum(axis=1)
    values += weekly * DAYS.day_of_week.to_numpy()
    return panel_of({f"s{i:02}": row for i, row in enumerate(values)}, DAYS)


def dated(*steps):
    steps = steps or [skts.CalendarFeatures(["dayofyear"])]
    return make_pipeline(*steps, skts.Windower(2, flatten=True), Ridge())


def scores(pipe, panel, cv):
    return cross_val_score(pipe, *skts.make_xy(panel), cv=cv, error_score="raise")


@pytest.mark.parametrize(
    ("n_series", "market", "cv"),
    [
        (12, 0, KFold(5)),
        (12, 1, KFold(5)),
        (3, 3, KFold(5)),
        (20, 1, KFold(5)),  # Each fold is four whole series.
        (13, 0, TimeSeriesSplit(5)),
        (20, 1, TimeSeriesSplit(4)),
    ],
)
def test_a_split_by_position_is_refused(n_series, market, cv):
    X, y = skts.make_xy(walks(n_series, market))
    # With few series in training, neighbours may be chance; one refusal voids the score.
    for train, test in list(cv.split(X))[-2:]:
        fitted = dated().fit(X.iloc[train], y.iloc[train])
        with pytest.raises(ValueError, match=r"by position.*RollingOriginSplit"):
            fitted.predict(X.iloc[test])


def test_it_is_refused_after_the_windower_and_with_several_ids():
    panel = pd.concat({"x": walks(3), "y": walks(4)}, names=["shop"])
    last = skts.RelativeRegressor(Ridge())
    with pytest.raises(ValueError, match="by position"):
        scores(make_pipeline(skts.Windower(3), skts.CalendarFeatures(), last), panel, 5)


@pytest.mark.parametrize("n_series", [2, 20])
def test_sound_splits_and_training_rows_pass(n_series):
    panel = walks(n_series)
    ragged = panel.drop([("s00", day) for day in DAYS[40:]] + [("s01", day) for day in DAYS[:9]])
    for data in panel, ragged:
        for cv in skts.RollingOriginSplit(2, 5), skts.RollingOriginSplit(2, 5, align="end"):
            assert np.isfinite(scores(dated(), data, cv)).all()
    assert np.isfinite(scores(dated(), panel, skts.SeriesTimeSplit(2))).all()
    fitted = dated().fit(*skts.make_xy(ragged))
    for rows in ragged, panel, panel.loc[["s00"]], panel.loc[["s00"]][45:], panel[30:100]:
        assert len(fitted.predict(rows)) == len(rows)


def test_a_split_by_company_passes_with_a_warning_if_the_series_move_together():
    for cv in skts.SeriesKFold(5), skts.SeriesShuffleSplit(2, random_state=0), KFold(5):
        assert np.isfinite(scores(dated(), walks(20, market=0, weekly=3), cv)).all()
    with pytest.warns(UserWarning, match="move together"):
        assert np.isfinite(scores(dated(), walks(20), skts.SeriesKFold(5))).all()


@pytest.mark.parametrize("nested", [False, True])
def test_a_forecaster_takes_unseen_series_and_backtests(nested):
    step = skts.CalendarFeatures()
    step = make_column_transformer((step, ["y"])).set_output(transform="pandas") if nested else step
    panel, forecaster = walks(20), skts.Forecaster(dated(step), horizon=2)
    forecaster.fit(panel.loc[:"s15"])
    assert len(forecaster.forecast(history=panel.loc["s16":].groupby("id").head(30))) == 8
    assert len(skts.backtest(forecaster, panel, refit=False)) == 20 * 3 * 2


@pytest.mark.parametrize(
    "cv", [skts.RollingOriginSplit(2, 5, gap=19), skts.SeriesTimeSplit(2, gap=19)]
)
def test_the_documented_gap_keeps_training_labels_out_of_the_test_period(cv):
    panel = walks(4)
    days = panel.index.get_level_values("t")
    for train, test in cv.split(panel):
        assert days[train].max() + pd.Timedelta(days=20) == days[test].min()
