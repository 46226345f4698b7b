import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.tseries.holiday import USFederalHolidayCalendar
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skts
from skts.data._holidays import holiday_dates

FLAGS = ["holiday", "before_holiday", "after_holiday"]


def flags(times, code="US"):
    panel = pd.DataFrame({"y": np.arange(len(times), dtype=float)}, times)
    return skts.CalendarFeatures([], holidays=code).fit_transform(panel)[FLAGS]


def test_the_flags_are_those_of_pandas_own_federal_calendar():
    days = pd.date_range("2024-01-01", "2025-12-31")
    known = USFederalHolidayCalendar().holidays("2023-12-01", "2026-01-31")
    expected = [(days + pd.Timedelta(days=shift)).isin(known) for shift in (0, 1, -1)]
    assert_array_equal(flags(days), np.column_stack(expected))
    assert np.datetime64("2021-07-05") in holiday_dates("US", 2021, 2021)  # In lieu of a Sunday.


def test_a_subdivision_has_its_own_holidays_on_the_local_clock():
    hours = pd.date_range("2024-01-05", periods=72, freq="h", tz="Europe/Berlin")
    assert_array_equal(flags(hours, "DE-BY"), np.repeat([[0, 1, 0], [1, 0, 0], [0, 0, 1]], 24, 0))
    assert not flags(hours, "DE").any(axis=None)


@pytest.mark.parametrize("freq", ["MS", "ME", "BME", "period"])
def test_a_month_is_flagged_if_it_contains_a_holiday(freq):
    months = pd.period_range("2023-01", periods=12, freq="M")
    times = months if freq == "period" else pd.date_range("2023-01-01", periods=12, freq=freq)
    assert months.month[flags(times).holiday == 0].tolist() == [3, 4, 8]


def test_a_week_runs_from_its_date():
    weeks = pd.date_range("2024-06-24", periods=4, freq="W-MON")
    assert flags(weeks).holiday.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(("code", "message"), [("XX", "country"), ("DE-X", "'BY'"), (1, "code")])
def test_an_unknown_code_is_refused(code, message):
    with pytest.raises(ValueError, match=message):
        flags(pd.date_range("2024", periods=3), code)


def test_the_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(ImportError, match=r"skts\[holidays\]"):
        holiday_dates("NZ", 2001, 2001)


def test_a_forecaster_gives_its_holidays_to_the_pipeline():
    days = pd.date_range("2022-01-01", "2024-07-08")
    panel = (100 - 60 * flags(days)[["holiday"]]).set_axis(["y"], axis=1)
    steps = skts.Windower(1, flatten=True), Ridge(1e-6)
    pipe = make_pipeline(skts.CalendarFeatures(), *steps)
    model = skts.Forecaster(pipe, horizon=7, strategy="recursive", holidays="US")
    assert_allclose(
        model.fit(panel[:-7]).forecast().y, [100, 100, 40, 100, 100, 100, 100], atol=0.1
    )
    assert pipe[0].holidays is None
    with pytest.raises(ValueError, match="integer steps"):
        model.fit(skts.to_panel(panel.to_numpy()))
    with pytest.raises(ValueError, match="CalendarFeatures"):
        model.set_params(estimator=make_pipeline(*steps)).fit(panel)
