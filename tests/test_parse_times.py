"""A column of times gets one reading, or a refusal whose remedy works."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skts
from skts.data._parse import BadValue, plain
from skts.data._parse_times import looks_like_dates, order_times, parse_times, times_from_parts

DAYS = pd.date_range("2023-12-01", "2024-03-31")
HOURS = pd.date_range("2024-01-12", periods=60, freq="h")
WEEKS = pd.date_range("2019-01-07", periods=130, freq="7D")
MONTHS = pd.date_range("2021-01", periods=40, freq="MS")
QUARTERS = pd.period_range("2015Q1", periods=14, freq="Q")
HALVES = pd.date_range("2020-01", periods=6, freq="6MS")
BERLIN = pd.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Berlin")
TICKS = pd.date_range("2024-01-13 23:59:58", periods=12, freq="250ms")


def parse(values, time_format=None):
    return parse_times(pd.Index(list(values)), time_format).tolist()


def suggested(refusal):
    return re.findall(r"time_format='(.*?)'", refusal.reason)


def ordinal(n):
    return f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"


SPELLINGS = [
    *((DAYS, form) for form in ["%a %d/%m/%Y", "%A, %B %d, %Y", "%d%b%Y", "%d-%b-%y", "%m/%d/%y"]),
    *((DAYS, form) for form in ["%Y/%m/%d", "%d.%m.%y", "%G-W%V-%u", "%Y%m%d", "%Y%m%d.0"]),
    (DAYS[31:43], "%a %d/%m/%Y"),  # The weekdays tell day-first from month-first.
    (DAYS, lambda t: f"{t.day}. {t.month}. {t.year}"),
    (DAYS, lambda t: f"{ordinal(t.day)} of {t:%B %Y}"),
    *((HOURS, form) for form in ["%m/%d/%Y %I:%M %p", "%d %b %Y %I%p", "%d/%m/%Y %H.%M.%S"]),
    *((HOURS, form) for form in ["%a %b %d %H:%M:%S %Y", "%H:%M %d.%m.%Y", "%d/%m/%Y %H"]),
    *((HOURS, form) for form in ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S"]),
    (HOURS, "%Y-%m-%d %H:%M IST"),
    (HOURS, lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:00".removesuffix(" 0:00")),
    (HOURS, lambda t: f"{t - pd.Timedelta('1h'):%Y-%m-%d} {t.hour or 24:02}:00"),
    (TICKS, str),
    (TICKS, lambda t: f"{t:%d.%m.%Y %H:%M:%S,%f}".removesuffix(",000000")),
    *((BERLIN, form) for form in ["%Y-%m-%d %H:%M %Z", "%d/%b/%Y:%H:%M:%S %z", "%FT%T%z"]),
    (BERLIN, "%a %b %d %H:%M:%S %Z %Y"),
    (BERLIN.tz_convert("UTC"), "%a, %d %b %Y %H:%M:%S GMT"),
    (BERLIN.tz_convert("Asia/Kolkata"), lambda t: t.isoformat()),
    *((WEEKS, form) for form in ["%G-W%V", "%GW%V", "Week %V %G"]),
    *((MONTHS, form) for form in ["%b %Y", "%B %Y", "%b-%y", "%m/%Y", "%YM%m", "%Y%m", "%Y-%m"]),
    (MONTHS, "%d-%b-%y"),
    (MONTHS[-4:], "%b-%y"),
    *((QUARTERS, form) for form in ["Q%q %Y", "%Y Q%q", "Q%q-%y", "%Y-Q%q", "%qQ%y", "%YQ%q"]),
    (HALVES, lambda t: f"{t.year}-H{t.month // 6 + 1}"),
    (HALVES, lambda t: f"H{t.month // 6 + 1} {t.year}"),
]


@pytest.mark.parametrize(("times", "spell"), SPELLINGS)
def test_a_spelling_gives_the_true_times(times, spell):
    text = times.strftime(spell) if isinstance(spell, str) else [spell(t) for t in times]
    assert parse(text) == times.tolist()
    numeric = re.fullmatch(r"[\d]+(\.0)?", text[0])
    assert looks_like_dates(pd.Series(text)) == (not numeric)


UNCLEAR = [
    *((DAYS[31:43], form) for form in ["%d/%m/%Y", "%m-%d-%y", "%d. %m. %Y", "%y-%m-%d"]),
    *((DAYS, form) for form in ["%y/%m/%d", "%Y%j", "%Y-%j", "%y%m%d", "%d%m%Y", "%m%d%Y"]),
    (DAYS[31:50], "%d%m%Y"),
    (HOURS[:24], "%d/%m/%Y %I:%M %p"),
    (HOURS[:24], "%y-%m-%d %H:%M"),
    (MONTHS[:8], "%y-%m-%d"),
    (pd.bdate_range("2014-11-19", "2014-12-24"), "%y-%m-%d"),
    (pd.date_range("2003-01-01", periods=7, freq="QS"), "%y/%m/%d"),
    *((WEEKS, form) for form in ["%G%V", "%Y%W", "%G-%V"]),
    *((MONTHS, form) for form in ["%m/%y", "%y-%m-%d", "%m%Y", "%y%m"]),
    *((QUARTERS, form) for form in ["%Y%q", "%Y-%q", "FY%y Q%q"]),
    (pd.date_range("2000-01-01", "2000-12-31"), "%b %d"),
]


@pytest.mark.parametrize(("times", "form"), UNCLEAR)
def test_a_refusal_suggests_formats_that_work(times, form):
    text = times.strftime(form)
    for values in [text, *([text.astype(int), text.astype(float)] if text[0].isdigit() else [])]:
        with pytest.raises(BadValue) as refusal:
            parse(values)
        assert times.tolist() in [parse(values, choice) for choice in suggested(refusal.value)]


@pytest.mark.parametrize(
    ("times", "form", "shift"),
    [(WEEKS, "%Y-%U", -1), (WEEKS, "%Y%W", 2), (WEEKS, "%G%V", 0)],
)
def test_a_week_is_its_first_day(times, form, shift):
    text = (times + pd.Timedelta(days=shift)).strftime(form)
    assert parse(text, form) == (times + pd.Timedelta(days=min(shift, 0))).tolist()


@pytest.mark.parametrize(
    ("values", "position", "reason"),
    [
        ([*DAYS.strftime("%Y%m%d").astype(int), 20230229], len(DAYS), "not a valid date"),
        ([20230227, 20230228, 20230229], 2, "not a valid date"),
        ([*DAYS.strftime("%d/%m/%y"), "31/02/24"], len(DAYS), "not a valid date"),
        (["2024-01-13", "2024-01-14", "15/01/2024"], 2, "format of the others"),
        (["2024-01-13", "2024-01-14", "2024"], 2, "format of the others"),
        (["2024-01-13", "2024-01-14", "today"], 2, "format of the others"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], 2, "another order"),
        (["Sat 13/01/2024", "Sat 14/01/2024"], 1, "weekday"),
        (["2024-01-13 10:00", "2024-01-13 25:00"], 1, "time of day"),
        (["2024-01-13 10:00Z", "2024-01-13 11:00Z", "2024-01-13 12:00"], 2, "all or none"),
        (["2024-01-13 10:00 CET", "2024-07-13 11:00 XYZ"], 1, "unknown time zone"),
        (["Nov-49", "Dec-49", "Jan-50"], 2, "either century"),
        (["2021-W51", "2021-W52", "2021-W60"], 2, "not a valid date"),
        (["1", "2", "x"], 2, "integer step"),
    ],
)
def test_the_odd_value_is_named(values, position, reason):
    with pytest.raises(BadValue) as refusal:
        parse(values)
    assert refusal.value.position == position
    assert reason in refusal.value.reason


@pytest.mark.parametrize(
    ("value", "form"),
    [("2023366", "%Y%j"), ("2024111", "%Y%m%d"), ("202153", "%G%V"), ("20245", "%Y%q")],
)
def test_a_stated_format_reads_no_impossible_date(value, form):
    with pytest.raises(BadValue, match="does not match"):
        parse([value], form)


@pytest.mark.parametrize(
    "steps",
    [
        range(3000),
        range(1990, 2021),
        range(1900, 2021, 10),
        range(20150, 20190),
        range(202401, 202431),
        np.delete(np.arange(202401, 202700), [5, 70]),
        np.delete(np.arange(100101, 100130), 5),
        range(1_700_000_000, 1_700_900_000, 3600),
        range(1_700_000_000_000, 1_700_000_900_000, 1000),
        [day for day in range(45292, 45400) if day % 7 > 1],  # A spreadsheet's weekdays.
    ],
)
def test_true_steps_stay_steps(steps):
    assert parse(steps) == parse(map(str, steps)) == list(steps)


@pytest.mark.parametrize("form", ["{0}-{2:02}", "{0}/{2:02}", "{0}-{1}", "FY{0}", "FY {0}/{2:02}"])
def test_fiscal_years_are_years(form):
    years = list(range(2000, 2012))
    assert parse(form.format(year, year + 1, (year + 1) % 100) for year in years) == years


@pytest.mark.parametrize(
    ("times", "form", "options"),
    [
        (DAYS, "%a %d/%m/%Y", {}),
        (HOURS, "%Y%m%d%H", {}),
        (WEEKS, "%G-W%V", {}),
        (WEEKS, "%G%V", {"time_format": "%G%V"}),
        (QUARTERS, "Q%q %Y", {}),
    ],
)
def test_the_panel_has_the_true_times(times, form, options):
    table = pd.DataFrame({"t": times.strftime(form), "y": 1.0})
    assert skts.to_panel(table, time="t", **options).index.tolist() == times.tolist()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    start=st.dates(dt.date(1971, 1, 1), dt.date(2035, 1, 1)),
    freq=st.sampled_from(["5h", "D", "B", "7D", "MS", "ME"]),
    count=st.integers(4, 60),
    fields=st.sampled_from(["dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "dbY", "BdY", "dby"]),
    separator=st.sampled_from(["/", "-", ".", ". ", " "]),
    weekday=st.sampled_from(["", "%a ", "%A, "]),
    clock=st.sampled_from([" %H:%M", "T%H:%M:%S", ", %I:%M %p"]),
    padded=st.booleans(),
)
def test_any_spelling_gives_the_true_dates_or_a_remedy(
    start, freq, count, fields, separator, weekday, clock, padded
):
    times = pd.date_range(start, periods=count, freq=freq)
    form = weekday + separator.join(f"%{field}" for field in fields) + clock * (freq == "5h")
    text = times.strftime(form)
    if not padded and "y" not in fields:
        text = text.str.replace(r"(^|[^:\d])0(\d)", r"\1\2", regex=True)
    try:
        readings = [parse(text)]
    except BadValue as refusal:
        readings = [parse(text, choice) for choice in suggested(refusal)]
    assert times.tolist() in readings


@pytest.mark.parametrize(
    "ordered",
    [
        [0.5, 2.25, 10.0],
        ["0.5", "2.25", "10"],
        ["10.20", "11.15", "12.10"],
        ["1.7000", "2.5000", "3.3000"],
        pd.to_timedelta([1, 5, 30], "h"),
        ["90s", "5min", "2 days"],
        [dt.time(9), dt.time(10, 30), dt.time(23)],
        ["9:30", "10:00", "23:00:01"],
        ["12:30 AM", "9:00 AM", "1:00 PM"],
        ["d_2", "d_10", "d_100"],
        [20230228, 20230229, 20230301],
        [202351, 202352, 202401],
        ["1999/00", "2000/01", "2019/20"],
        ["FY99", "FY00", "FY01"],
        ["Q4 FY2020", "Q1 FY2021", "Q2 FY2021"],
        ["01/02/2023", "01/03/2023", "01/01/2024"],
        ["31/12/2023", "1/1/2024", "13/1/2024"],
        pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True),
    ],
)
def test_times_are_put_in_order(ordered):
    assert order_times(pd.Index(ordered)[[2, 0, 1]], None).argsort().tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "values",
    [["01/02/2024", "02/01/2024"], ["Jan", "Feb"], [30122023, 31122023, 1012024], ["a", "b"]],
)
def test_an_uncertain_order_is_refused(values):
    with pytest.raises(BadValue, match="time_format"):
        order_times(pd.Index(values), None)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (DAYS.date, True),
        (QUARTERS, True),
        (["01/02/2024", None, "02/02/2024"], True),
        (["2019/20", "2020/21"], True),
        *((words.split(), False) for words in ["sun rain", "May June", "Mon Tue", "S001 S002"]),
        *((words.split(), False) for words in ["4711-03 4712-01", "Q1 Q2", "2024.1 2024.2"]),
        ([20240101, 20240102], False),
        ([None, ""], False),
    ],
)
def test_what_looks_like_dates(values, expected):
    assert looks_like_dates(pd.Series(values)) is expected


@pytest.mark.parametrize(
    ("times", "columns"),
    [
        (HOURS, {" Year": "%Y", "MONTH": "%B", "days": "%d.0", "hour": "%H"}),
        (HOURS, {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"}),
        (HOURS, {"date": "%Y%m%d", "hour": "%H"}),
        (MONTHS, {"month": "%b", "year": "%Y"}),
        (QUARTERS, {"year": "%Y", "quarter": "Q%q"}),
        (WEEKS, {"year": "%G", "week": "%V"}),
    ],
)
def test_times_from_their_parts(times, columns):
    parts = pd.DataFrame({name: times.strftime(form) for name, form in columns.items()})
    assert times_from_parts(parts).tolist() == times.tolist()


@pytest.mark.parametrize("bad", [{"day": 30}, {"day": 1.5}, {"month": np.nan}, {"year": 24}])
def test_a_bad_part_names_its_row(bad):
    good = {"year": 2024, "month": 2, "day": 1}
    with pytest.raises(BadValue) as refusal:
        times_from_parts(pd.DataFrame([good, good, good | bad]))
    assert refusal.value.position == 2


@pytest.mark.parametrize("names", ["yr month", "year day", "month day", "year month hour"])
def test_parts_that_make_no_time_are_refused(names):
    with pytest.raises(ValueError, match="year, month and day"):
        times_from_parts(pd.DataFrame(1, [0], names.split()))


@pytest.mark.parametrize("ids", [[18000000000000000001, 1], [10**30 + 1, 1], [1e30, 1.0]])
def test_large_ids_stay_exact(ids):
    assert plain(pd.Index(ids)).tolist() == plain(pd.Index(ids, dtype=object)).tolist() == ids
