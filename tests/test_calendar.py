"""Calendars: offsets, closed times, holidays, zones, and times that are a little off."""

import pickle

import numpy as np
import pandas as pd
import pytest
from dateutil.relativedelta import MO
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas import Timestamp, offsets
from pandas.tseries.holiday import USFederalHolidayCalendar
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts

WEEKDAYS = pd.bdate_range("2024-01-01", "2024-05-31")
PATTERN = np.array([200.0, 100, 110, 120, 40])
HOLIDAYS = ["2021-03-29", "2021-04-02", "2021-04-05", "2021-05-03", "2021-05-31"]
RETAIL = {"weekday": 5, "startingMonth": 1, "variation": "nearest"}
INFERRED = ["20min", "h", "6h", "D", "3D", "B", "W-WED", "2W-FRI", "MS", "ME", "QS", "QE-FEB", "YS"]
INFERRED += ["BME", "BMS", "BQE", "BQS-FEB", "BYE", "SME", "SMS-16", "WOM-2TUE"]
INFERRED += [offsets.LastWeekOfMonth(weekday=4)]
STATED = [*INFERRED, "2B", "3BME", "2SMS", "bh", "2bh", "CBME"]
STATED += [
    offsets.CustomBusinessDay(holidays=HOLIDAYS),
    offsets.CustomBusinessDay(2, weekmask="Sun Mon Tue Wed Thu", holidays=HOLIDAYS),
    offsets.CustomBusinessHour(start="08:30", end="15:00", holidays=HOLIDAYS),
    offsets.BusinessHour(start=["09:00", "14:00"], end=["12:00", "18:00"]),
    offsets.CustomBusinessMonthEnd(holidays=HOLIDAYS),
    offsets.FY5253Quarter(**RETAIL),
    offsets.FY5253(**RETAIL),
    offsets.LastWeekOfMonth(2, weekday=5),
    offsets.Easter(),
    pd.DateOffset(months=2),
    pd.DateOffset(days=10),
    pd.DateOffset(months=1, day=1, weekday=MO(2)),
]
ZONES = [None, "UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]


def panel(times, y=None, **options):
    y = np.arange(len(times), dtype=float) if y is None else y
    return skts.to_panel(pd.DataFrame({"t": list(times), "y": y}), time="t", **options)


def naive(size=2, season=1, **params):
    return skts.Forecaster(
        make_pipeline(skts.Windower(size), skts.NaiveRegressor(season)), **params
    )


def next_times(data, n=1):
    return naive().fit(data).forecast(n).index.get_level_values(-1).tolist()


@st.composite
def calendars(draw):
    """The times of a calendar as pandas gives them, `freq` to state, and the past's holidays."""
    zone = draw(st.sampled_from(ZONES))
    start = Timestamp("2021-02-20") + pd.Timedelta(days=draw(st.integers(0, 30)))
    kind = draw(st.sampled_from(["inferred", "stated", "closed"]))
    if kind != "closed":
        freq = draw(st.sampled_from(INFERRED if kind == "inferred" else STATED))
        times = pd.date_range(start, periods=90, freq=freq, tz=zone)
        return times, "infer" if kind == "inferred" else freq, times[:0]
    step = draw(st.sampled_from(["30min", "h", "D"]))
    times = pd.date_range(start, start + pd.Timedelta(weeks=16), freq=step, tz=zone)
    shut = draw(st.sampled_from([[], [6], [0], [5, 6], [4, 5], [1, 3, 5, 6]]))
    hours = draw(
        st.sampled_from([range(24), range(9, 17), [8, 9, 10, 14, 15], [22, 23, 0, 1, 2, 3]])
    )
    is_open = ~times.day_of_week.isin(shut) & ((step == "D") | times.hour.isin(hours))
    if step != "D" and draw(st.booleans()):
        is_open &= ~((times.day_of_week == 5) & (times.hour >= 12))
    times = times[is_open]
    days = times.normalize().unique()
    holidays = days[draw(st.lists(st.integers(8, 16), max_size=2))] if shut else days[:0]
    return times[~times.normalize().isin(holidays)], "infer", holidays


@settings(max_examples=120)
@given(calendars(), st.integers(1, 3), st.integers(0, 10**6))
def test_any_calendar_gives_the_dates_that_pandas_does(case, n_series, seed):
    (times, freq, _), rng, ahead = case, np.random.default_rng(seed), 7
    past = np.arange(len(times) - ahead)
    # A row that every series lacks could be a holiday, so the first series lacks none.
    absent = {name: rng.choice(past[3:-3], 2 * name, replace=False) for name in range(n_series)}
    parts = [np.setdiff1d(past, lacking) for lacking in absent.values()]
    table = pd.concat(
        pd.DataFrame({"id": name, "t": times[steps], "y": steps})
        for name, steps in enumerate(parts)
    )
    data = skts.to_panel(table.sample(frac=1, random_state=seed), series="id", time="t", freq=freq)
    values = {name: np.where(np.isin(past, parts[name]), past, np.nan) for name in absent}
    for name, expected in values.items():
        assert data.loc[name].index.tolist() == times[past].tolist()
        assert_array_equal(data.loc[name, "y"], expected)

    X, y = skts.make_xy(data, dropna=False)
    assert_array_equal(y, np.concatenate([v[1:] for v in values.values()]))
    late = X.groupby("id").cumcount(ascending=False).to_numpy() < 30
    windows = skts.Windower(3).fit(X[~late]).transform(X[late])
    lagged = [np.column_stack([v[-33:-3], v[-32:-2], v[-31:-1]]) for v in values.values()]
    assert_array_equal(np.asarray(windows)[:, :, 0], np.concatenate(lagged))

    forecaster = pickle.loads(pickle.dumps(naive(horizon=3).fit(data)))
    for history in (None, data.groupby("id").tail(1)):
        forecast = forecaster.forecast(ahead, history=history)
        assert forecast.index.get_level_values("t").tolist() == times[-ahead:].tolist() * n_series
    assert_array_equal(forecaster.predict(forecast), past[-1])


@pytest.mark.parametrize("freq", STATED, ids=str)
@pytest.mark.parametrize("how", ["own", "stated"])
def test_the_offset_of_one_series_outlives_a_split_and_a_stock_scaler(freq, how):
    times = pd.date_range("2021-03-01", periods=45, freq=freq)
    values = pd.Series(np.arange(40.0), times[:40], name="y")
    data = skts.to_panel(values) if how == "own" else panel(times[:40], freq=freq)
    assert next_times(data, 5) == times[40:].tolist()
    assert next_times(data.take(range(30)), 9) == times[30:39].tolist()
    X, y = skts.make_xy(data.mask(data == 20))
    scale = StandardScaler(with_mean=False, with_std=False).set_output(transform="pandas")
    windows = make_pipeline(scale, skts.Windower(3)).fit_transform(X, y)
    assert_array_equal(windows[20].ravel(), [np.nan, np.nan, 21])


def test_the_holidays_of_an_index_are_kept():
    trading = offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())
    days = pd.date_range("2024-04-01", "2024-07-03", freq=trading)
    data = pd.DataFrame({"y": np.arange(len(days), dtype=float)}, days)
    assert skts.to_panel(data).index.freq == trading
    for given_as in (data, skts.to_panel(data), skts.to_panel(data[::-1])):
        assert next_times(given_as) == [Timestamp("2024-07-05")]


def test_a_calendar_survives_a_parquet_file(tmp_path):
    times = pd.date_range("2015-01-01", periods=25, freq=offsets.FY5253Quarter(**RETAIL))
    panel(times[:24], freq=times.freq).to_parquet(tmp_path / "panel.parquet")
    assert next_times(pd.read_parquet(tmp_path / "panel.parquet")) == [times[24]]


def test_a_panel_that_is_resampled_or_filtered_gets_its_new_calendar():
    data = panel(pd.date_range("2024-01-01", "2024-03-29"))
    assert next_times(data.resample("W").sum()) == [Timestamp("2024-04-07")]
    assert next_times(data.take(range(0, 89, 2))) == [Timestamp("2024-03-31")]
    assert next_times(data[data.index.day_of_week < 5]) == [Timestamp("2024-04-01")]


def test_rows_that_make_xy_drops_every_week_are_no_closure():
    hours = pd.date_range("2024-01-01", periods=24 * 7 * 6, freq="h")
    y = np.where((hours.day_of_week == 2) & (hours.hour == 3), np.nan, np.arange(len(hours)))
    X, _ = skts.make_xy(panel(hours, y))
    assert_array_equal(skts.Windower(3).fit_transform(X)[51].ravel(), [np.nan, np.nan, 52])


@pytest.mark.parametrize("day", [29, 30, 31])
@pytest.mark.parametrize("n_months", [24, 26, 14])
def test_a_late_day_of_the_month_survives_february(day, n_months):
    times = [Timestamp(2018, 1, day) + pd.DateOffset(months=n) for n in range(n_months + 3)]
    forecaster = naive(1, horizon=3).fit(panel(times[:-3]))
    assert forecaster.forecast().index.tolist() == times[-3:]
    assert len(forecaster.predict(pd.DataFrame(index=pd.DatetimeIndex(times[-3:])))) == 3


def test_closed_times_are_shown_and_set_the_season():
    hours = [day + pd.Timedelta(hours=hour) for day in WEEKDAYS[:30] for hour in range(9, 17)]
    forecaster = naive().fit(panel(hours))
    assert forecaster.forecast().index[0] == Timestamp("2024-02-12 09:00")
    assert forecaster.season_ == 8
    assert "Fri 17:00 to Mon 09:00" in forecaster.calendar_
    with pytest.raises(ValueError, match=r"2024-02-12 20:00.*closed Mon 17:00 to Tue 09:00.*freq"):
        forecaster.forecast(history=panel(pd.to_datetime(["2024-02-12 20:00"])))


@pytest.mark.parametrize(
    ("times", "is_open", "season"),
    [
        (pd.date_range("2024-01-01", periods=60), lambda t: t.day_of_week != 0, 6),
        (pd.period_range("2024-01-01", periods=60, freq="D"), lambda t: t.day_of_week < 5, 5),
        (pd.date_range("2015", periods=96, freq="ME"), lambda t: t.month.isin(range(5, 10)), 5),
        (pd.period_range("2015", periods=96, freq="M"), lambda t: t.month != 8, 11),
        (pd.date_range("2024", periods=400, freq="h"), lambda t: t.hour.isin([7, 14, 21]), 3),
    ],
    ids=["Mondays", "daily periods", "a summer business", "monthly periods", "three a day"],
)
def test_any_regular_closure_is_skipped(times, is_open, season):
    times = times[is_open(times)]
    forecaster = naive().fit(panel(times[:-8]))
    assert forecaster.forecast(8).index.tolist() == times[-8:].tolist()
    assert forecaster.season_ == season


def test_a_stated_step_has_no_closed_times():
    assert panel(WEEKDAYS[:10], freq="D").y.isna().sum() == 2


def test_rows_absent_at_random_are_seldom_taken_for_closures():
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=500, freq="h")
    wrong = 0
    for share in rng.uniform(0, 0.1, 100):
        kept = rng.random(500) > share
        kept[[0, -1]] = True
        wrong += len(panel(hours[kept])) != 500
    assert wrong <= 2


@pytest.mark.parametrize("missed", ["2024-05-27", "2024-05-31", "2024-05-15"])
def test_a_holiday_does_not_shift_the_weekdays(missed):
    days = pd.bdate_range("2024-01-01", "2024-06-03").drop(Timestamp(missed))
    y = PATTERN[days.day_of_week] * np.random.default_rng(0).normal(1, 0.02, len(days))
    for forecaster in (skts.Forecaster(horizon=5, random_state=0), naive(10, 5, horizon=5)):
        forecast = forecaster.fit(panel(days, y)).forecast()["y"]
        assert_allclose(forecast, PATTERN[forecast.index.day_of_week], rtol=0.1)


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_a_holiday_ahead_does_not_shift_the_weekdays_or_a_known_effect(strategy):
    trading = offsets.CustomBusinessDay(holidays=["2024-03-29", "2024-05-20", "2024-05-27"])
    days = pd.date_range("2024-01-01", "2024-06-04", freq=trading)
    promo = 1.0 * (np.random.default_rng(0).random(len(days)) < 0.3)
    data = pd.DataFrame({"y": PATTERN[days.day_of_week] * (1 + promo / 2), "promo": promo}, days)
    model = skts.Forecaster(horizon=8, known_future="promo", strategy=strategy, random_state=0)
    forecast = model.fit(data[:-8]).forecast(future=data[-8:])
    assert_allclose(forecast["y"], data["y"][-8:], rtol=0.05)


@pytest.mark.parametrize(
    "end", ["2024-04-02", "2024-03-31 20:00", "2024-10-28", "2024-10-28 20:00"]
)
def test_a_clock_change_does_not_shift_the_hours(end):
    hours = pd.date_range(end=end, periods=1400, freq="h", tz="Europe/Berlin")
    truth = 20 + 80.0 * ((hours.hour >= 9) & (hours.hour < 17))
    y = truth + np.random.default_rng(0).normal(size=len(hours))
    for forecaster in (skts.Forecaster(horizon=24, random_state=0), naive(48, 24, horizon=24)):
        forecast = forecaster.fit(panel(hours[:-24], y[:-24])).forecast()["y"]
        assert np.abs(forecast - truth[-24:]).max() < 6


def test_one_season_of_window_is_enough_when_an_hour_occurs_twice():
    hours = pd.date_range("2024-10-24", periods=130, freq="h", tz="Europe/Berlin")
    X, y = skts.make_xy(panel(hours, 1.0 * hours.hour))
    pipe = make_pipeline(skts.Windower(24), skts.NaiveRegressor(24)).fit(X[:80], y[:80])
    assert_array_equal(pipe.predict(X)[24:], y[24:])
    assert_array_equal(pipe.predict(X[80:]), y[80:])


@pytest.mark.parametrize("freq", ["D", "B", "MS", "bh", "BME"])
@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
def test_the_same_instants_in_another_zone_give_the_same_windows_and_dates(freq, zone):
    times = pd.date_range("2024-03-20", periods=70, freq=freq, tz="Europe/Berlin")
    data = panel(times[:-3])
    expected = np.asarray(skts.Windower(3).fit_transform(data))
    later = skts.Windower(3).fit(data[:60]).transform(data[60:].tz_convert(zone))
    assert_array_equal(later, expected[60:])
    assert_array_equal(skts.Windower(3).fit_transform(data.tz_convert(zone)), expected)
    forecast = naive(horizon=3).fit(data[:60]).forecast(history=data[60:].tz_convert(zone))
    assert forecast.index.tolist() == times[-3:].tolist()


@pytest.mark.parametrize(
    ("freq", "start", "seconds"),
    [
        ("20min", "2024-01-01", (0, 3)),
        ("20min", "2024-01-01", (-200, 200)),
        ("h", "2024-01-01 00:30", (-9, 9)),
        ("D", "2024-01-01 20:00", (-600, 600)),
        ("B", "2024-01-01 16:00", (0, 60)),
        ("bh", "2024-01-01 09:00", (-5, 5)),
        ("MS", "2000-01-01", (0, 3 * 86400)),
        ("BME", "2000-01-01", (0, 600)),
    ],
)
def test_times_a_little_off_a_stated_grid_go_to_their_step(freq, start, seconds):
    times = pd.date_range(start, periods=201, freq=freq)
    late = pd.to_timedelta(np.random.default_rng(0).integers(*seconds, 200), "s")
    data = panel(times[:-1] + late, freq=freq)
    assert data.index.tolist() == times[:-1].tolist()
    assert_array_equal(data.y, np.arange(200))
    assert next_times(data) == [times[-1]]


def test_a_date_moved_by_a_holiday_goes_back_to_its_week():
    fridays = pd.date_range("2024-01-05", periods=20, freq="W-FRI")
    moved = fridays - pd.to_timedelta(1 * (np.arange(20) == 12), "D")
    with pytest.raises(ValueError, match=r"no regular step.*state `freq`"):
        panel(moved)
    assert panel(moved, freq="W-FRI").index.equals(fridays)


@pytest.mark.parametrize(("minutes", "message"), [(55, "same step"), (25, "a quarter of a step")])
def test_a_time_that_collides_or_is_far_off_is_refused(minutes, message):
    times = pd.date_range("2024-01-01", periods=30, freq="h")
    with pytest.raises(ValueError, match=message):
        panel(times + pd.to_timedelta(minutes * (np.arange(30) == 9), "min"), freq="h")


def test_a_repeated_local_hour_is_explained_and_the_remedy_works():
    hours = pd.date_range("2024-10-20", periods=300, freq="h", tz="Europe/Berlin")
    local = hours.tz_localize(None)
    with pytest.raises(ValueError, match=r'daylight saving.*ambiguous="infer"'):
        panel(local)
    assert len(panel(local.tz_localize("Europe/Berlin", ambiguous="infer"))) == 300


@pytest.mark.parametrize(("start", "freq"), [("2024-03-01 02:30", "D"), ("2024-03-25", "2h")])
@pytest.mark.parametrize("moved", ["shift_forward", pd.Timedelta(hours=1)])
def test_a_local_time_that_a_clock_change_skips_is_still_its_step(start, freq, moved):
    local = pd.date_range(start, periods=100, freq=freq)
    times = local.tz_localize("Europe/Berlin", nonexistent=moved)
    assert len(panel(times[:-3])) == 97
    assert next_times(panel(times[:-3]), 3) == times[-3:].tolist()
    if freq == "2h":  # Before any change, such steps are taken to run on through it, as in pandas.
        return
    skipped = np.flatnonzero(times.tz_localize(None) != local)[0]
    newest = pd.DataFrame({"y": [1.0]}, times[[skipped]])
    forecast = naive().fit(panel(times[:skipped])).forecast(history=newest)
    assert forecast.index[0] == times[skipped + 1]


def test_year_ends_stated_for_dates_at_the_start_of_a_month():
    assert next_times(panel(pd.to_datetime(["2021-02", "2022-02", "2023-02"]), freq="YE")) == [
        Timestamp("2024-02-01")
    ]
