import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import skts
from panels import seasonal

PIPE = make_pipeline(skts.StandardScaler(), skts.Windower(6, flatten=True), Ridge())
PANEL = seasonal(3, 60).assign(z=lambda p: np.cos(p.y), news=lambda p: np.sin(3 * p.y)).iloc[:-2]
CV = skts.RollingOriginSplit(3, 4, gap=1)


def forecaster(**params):
    return skts.Forecaster(PIPE, **{"horizon": 5, "known_future": "news"} | params)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_backtest_equals_a_loop_over_the_splits(refit, strategy):
    model, expected = forecaster(strategy=strategy, levels=80), []
    fitted = None
    cv = skts.RollingOriginSplit(3, 4, gap=1, align="end")
    for train, test in cv.split(PANEL):
        fitted = clone(model).fit(PANEL.iloc[train]) if refit or fitted is None else fitted
        forecast = fitted.forecast(history=PANEL.iloc[train], future=PANEL)
        expected.append(forecast.loc[PANEL.index[test]])
    expected = pd.concat(expected)
    result = skts.backtest(model, PANEL[::-1], cv=cv, refit=refit)
    assert list(result)[:7] == ["series", "origin", "time", "step", "target", "actual", "forecast"]
    assert (result.time - result.origin == result.step).all()
    assert set(result.step) == {2, 3, 4, 5}
    for name, rows in result.groupby("target"):
        assert list(zip(rows.series, rows.time, strict=True)) == expected.index.tolist()
        assert_allclose(rows[["forecast", "hi_80"]], expected[[name, f"{name}_hi_80"]])
        assert_array_equal(rows.actual, PANEL.loc[expected.index, name])
    assert not hasattr(model, "estimator_")


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("params", [{"strategy": "recursive"}, {"target": "y"}])
def test_values_after_the_origin_cannot_change_a_forecast(refit, params):
    model = forecaster(levels=80, **params)
    before = skts.backtest(model, PANEL, cv=CV, refit=refit)
    for origin in before.origin.unique():
        changed = PANEL.copy()
        changed.loc[changed.index.get_level_values("t") > origin, ["y", "z"]] = -1e6
        after = skts.backtest(model, changed, cv=CV, refit=refit)
        columns, rows = ["forecast", "lo_80"], before.origin <= origin
        assert_array_equal(after.loc[rows, columns], before.loc[rows, columns])


def test_scalers_are_fitted_again_in_each_fold():
    result = cross_validate(
        forecaster(), PANEL, cv=CV, return_estimator=True, return_indices=True, error_score="raise"
    )
    for fitted, train in zip(result["estimator"], result["indices"]["train"], strict=True):
        assert fitted.estimator_[0].mean_[0] == pytest.approx(PANEL.y.iloc[train].mean())


def test_unobserved_rows_are_forecast_only_on_request():
    panel = PANEL[["y"]].copy()
    panel.iloc[58] = np.nan
    model = forecaster(known_future=(), horizon=2)
    assert len(skts.backtest(model, panel, cv=2)) == 9
    everything = skts.backtest(model, panel, cv=2, dropna=False)
    assert (everything.actual.isna().sum(), everything.forecast.notna().sum()) == (1, 10)


def test_unseen_series_are_tested_by_series_and_time_but_not_by_series_alone():
    result = skts.backtest(forecaster(), PANEL, cv=skts.SeriesTimeSplit(3, test_size=5))
    assert set(result.origin) == {54}
    assert result.series.nunique() == 3
    with pytest.raises(ValueError, match="refit=False needs"):
        skts.backtest(forecaster(), PANEL, cv=skts.SeriesTimeSplit(3, test_size=5), refit=False)
    with pytest.raises(ValueError, match="splits by time"):
        skts.backtest(forecaster(), PANEL, cv=skts.SeriesKFold(3))
