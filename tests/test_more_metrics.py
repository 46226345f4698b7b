"""WAPE, bias, RMSSE and the pinball loss; and every metric on a backtest."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import mean_pinball_loss
from sklearn.pipeline import make_pipeline

import skts
from panels import seasonal
from skts.metrics import bias, coverage, mase, rmsse, scaled_pinball, smape, wape

PANEL = seasonal(3, 60).assign(z=lambda p: 5 + np.cos(p.y))
LATE = PANEL.index.get_level_values("t") >= 54
TRAIN, TEST = PANEL[~LATE], PANEL[LATE]
NAIVE = skts.Forecaster(
    make_pipeline(skts.Windower(2), skts.NaiveRegressor()), horizon=6, quantiles=0.3, levels=80
)
COLUMNS = {0.1: "lo_80", 0.3: "q0.3", 0.9: "hi_80"}


@pytest.fixture(scope="module")
def forecast():
    return NAIVE.fit(TRAIN).forecast()


@pytest.fixture(scope="module")
def result():
    return skts.backtest(NAIVE, PANEL, cv=skts.RollingOriginSplit(3, 6, step=2), refit=False)


def test_wape_and_bias_pool_the_series_of_each_target(forecast):
    actual = TEST.copy()
    actual.iloc[3, 0] = np.nan
    weights = np.arange(len(TEST), dtype=float)
    errors = (forecast[["y", "z"]] - actual).mul(weights, axis=0)
    sizes = actual.abs().mul(weights, axis=0).sum()
    given = {"y_true": actual, "y_pred": forecast[::-1], "sample_weight": weights}
    assert wape(**given) == pytest.approx((errors.abs().sum() / sizes).mean())
    assert bias(**given) == pytest.approx((errors.sum() / sizes).mean())
    assert bias(TEST, 1.1 * TEST) == pytest.approx(0.1)


def test_rmsse_is_the_mean_of_each_series_root(forecast):
    squares = ((forecast[["y", "z"]] - TEST) ** 2).groupby("id").mean()
    scales = (TRAIN.groupby("id").diff(12) ** 2).groupby("id").mean()
    expected = np.sqrt(squares / scales).mean(axis=None)
    assert rmsse(TEST, forecast, TRAIN, season=12) == pytest.approx(expected)


def test_the_pinball_loss_is_scikit_learns_in_every_form(forecast):
    losses = {
        (target, level, name): mean_pinball_loss(
            TEST[target][name], forecast[f"{target}_{column}"][name], alpha=level
        )
        / TRAIN[target][name].diff().abs().mean()
        for target in "yz"
        for level, column in COLUMNS.items()
        for name in ("s0", "s1", "s2")
    }
    losses = pd.Series(losses)
    assert scaled_pinball(TEST, forecast[::-1], TRAIN) == pytest.approx(losses.mean())
    array = forecast[[f"z_{column}" for column in COLUMNS.values()]].to_numpy()
    for y_pred, levels in (forecast, None), (array, COLUMNS), (array[:, ::-1], (0.9, 0.3, 0.1)):
        score = scaled_pinball(TEST.z, y_pred, TRAIN, quantiles=levels)
        assert score == pytest.approx(losses["z"].mean())
    for y_pred in forecast, forecast["z_q0.3"], array[:, 1:2]:
        score = scaled_pinball(TEST.z, y_pred, TRAIN, quantiles=0.3)
        assert score == pytest.approx(losses["z"][0.3].mean())


def test_each_metric_takes_a_backtest(result):
    rows = result.sample(frac=0.7, random_state=0)
    error, groups = rows.forecast - rows.actual, [rows.series, rows.target]
    changes = [
        PANEL[row.target][row.series].loc[: row.origin].diff(12).abs() for row in rows.itertuples()
    ]
    scale, square = ([(change**power).mean() for change in changes] for power in (1, 2))
    sizes = rows.actual.abs().groupby(rows.target).sum()
    misses = {level: rows.actual - rows[column] for level, column in COLUMNS.items()}
    pinball = sum(np.where(e > 0, level * e, (level - 1) * e) for level, e in misses.items()) / 3

    def averaged(values, power=1):
        return pytest.approx((pd.Series(values, rows.index).groupby(groups).mean() ** power).mean())

    assert mase(rows, PANEL, season=12) == averaged(error.abs() / scale)
    assert rmsse(rows, y_train=PANEL[::-1], season=12) == averaged(error**2 / square, 0.5)
    assert scaled_pinball(rows, PANEL, season=12) == averaged(pinball / scale)
    assert smape(rows) == averaged(200 * error.abs() / (rows.actual + rows.forecast))
    assert coverage(rows) == averaged(rows.actual.between(rows.lo_80, rows.hi_80))
    assert wape(rows) == pytest.approx((error.abs().groupby(rows.target).sum() / sizes).mean())
    assert bias(rows) == pytest.approx((error.groupby(rows.target).sum() / sizes).mean())


@pytest.mark.parametrize("ids", [[], ["id"], ["shop", "id"]])
def test_a_backtest_of_one_split_scores_as_its_forecast(ids):
    table = PANEL.reset_index().assign(shop="a")
    table["t"] = pd.Timestamp("2024-03-01", tz="Europe/Rome") + table.t * pd.Timedelta(hours=1)
    table = table if ids else table[table.id == "s1"]
    panel = table.set_index([*ids, "t"])[["y"]]
    train, test = (panel.iloc[rows] for rows in next(skts.RollingOriginSplit(1, 6).split(panel)))
    expected = mase(test, NAIVE.fit(train).forecast(), train)
    assert mase(skts.backtest(NAIVE, panel, cv=1), panel["y"]) == pytest.approx(expected)


def test_origins_without_a_scale_are_left_out_with_a_warning(result):
    flat = PANEL.copy()
    flat.loc["s1"] = 1.0
    with pytest.warns(UndefinedMetricWarning, match="s1"):
        score = rmsse(result, flat)
    assert score == pytest.approx(rmsse(result[result.series != "s1"], PANEL))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: wape([0, 0], [1, 2]), "every actual value"),
        (lambda r: wape(TEST), "y_pred must be given"),
        (lambda r: bias(r, r.forecast), "leave y_pred out"),
        (lambda r: mase(r), "y_train must be given"),
        (lambda r: mase(r, PANEL.drop("s1")), "lacks"),
        (lambda r: mase(r, PANEL[["y"]]), "no column 'z'"),
        (lambda r: coverage(r, level=95), "level must be one of"),
        (lambda r: coverage(r.assign(lo_50=0, hi_50=1)), "level must be one of"),
        (lambda r: coverage(r.drop(columns="lo_80")), "no bounds"),
        (lambda r: scaled_pinball(r.iloc[:, :7], PANEL), "no column such as"),
        (lambda r: scaled_pinball(r, PANEL, quantiles=0.5), "must be among"),
        (lambda r: scaled_pinball([1], [[1, 2]], [1, 2]), "quantiles must be"),
        (lambda r: scaled_pinball([1], [[1, 2, 3]], [1, 2], quantiles=(0.1, 0.9)), "last axis"),
    ],
)
def test_what_cannot_be_scored_is_refused(call, message, result):
    with pytest.raises(ValueError, match=message):
        call(result)


def test_a_pickle_names_a_metric_by_its_public_place():
    assert all(b"._" not in pickle.dumps(f) for f in (wape, bias, rmsse, scaled_pinball))
