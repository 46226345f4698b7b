import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import skts
from panels import lookup, ragged

DAYS = pd.date_range("2024-01-10", periods=8)
TABLE = pd.DataFrame({"id": list("aaaaaaaabbbbbbbb"), "t": [*DAYS, *DAYS], "x": np.arange(16.0)})
CLEAN = TABLE.set_index(["id", "t"])


def read(table, **options):
    return skts.to_panel(table, series="id", time="t", **options)


def dated(layout):
    return TABLE.assign(t=TABLE.t.dt.strftime(layout))


MESSY = {
    "newest first": lambda: TABLE[::-1],
    "ISO text": lambda: dated("%Y-%m-%d"),
    "padded text": lambda: dated(" %Y/%m/%d "),
    "day first": lambda: dated("%d/%m/%Y"),
    "month first": lambda: dated("%m/%d/%Y"),
    "dots and short years": lambda: dated("%d.%m.%y"),
    "twelve-hour clock": lambda: dated("%m/%d/%Y %I:%M %p"),
    "month names": lambda: dated("%d %b %Y"),
    "short month names": lambda: dated("%d-%b-%y"),
    "compact": lambda: dated("%Y%m%d").astype({"t": int}),
    "date objects": lambda: TABLE.assign(t=TABLE.t.dt.date),
    "numbers as text": lambda: TABLE.assign(x=TABLE.x.map(" {} ".format)),
    "nullable": lambda: TABLE.convert_dtypes(),
    "arrow": lambda: TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda: TABLE.astype("category"),
    "polars": lambda: pl.from_pandas(TABLE),
    "empty rows": lambda: TABLE.reindex(range(-2, 19)),
    "empty column": lambda: TABLE.assign(spare=np.nan, blank=" "),
    "already indexed": lambda: TABLE.set_index(["t", "id"]),
}


@pytest.mark.parametrize("form", MESSY)
def test_messy_data_gives_the_clean_panel(form):
    panel = read(MESSY[form]())
    assert panel.index.tolist() == CLEAN.index.tolist()
    assert panel.to_dict("list") == CLEAN.to_dict("list")


def changed(column, row, value, table=TABLE):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


BROKEN = [
    (changed("x", 9, "n.a."), r"'x'.*'n.a.'.*2024-01-11.*'b'"),
    (changed("x", 9, np.inf), r"'x'.*infinite.*'b'"),
    (changed("t", 9, DAYS[0]), r"2024-01-10.*'b' is repeated"),
    (changed("t", 9, "soon", dated("%Y-%m-%d")), r"'t'.*'soon' of series 'b'"),
    (changed("t", 9, DAYS[1] + pd.Timedelta("7min")), r"no regular step.*00:07.*'b'"),
    (changed("t", 4, "01/14/2024", dated("%d/%m/%Y")), r"'01/14/2024'.*another order"),
    (TABLE.reindex(range(17)).fillna({"id": "Total", "x": 120}), r"'t': id=Total.*footer"),
    (TABLE.rename(columns={"t": "date"}), r"no column 't' among \['id', 'date', 'x'\]"),
    (TABLE[:0], "no rows"),
    (dated("%y-%m-%d"), "year first"),
    (dated("%d/%m/55"), "either century"),
    (TABLE.assign(t=[202251, 202252, *range(202301, 202315)]), "year and a week"),
    (TABLE.assign(x=["0"] * 14 + ["-", "n/a"]), "'x' holds numbers.*'-'"),
    (TABLE.assign(x="1,200"), "'1,200'.*thousands"),
    (dated("%d/%m/%Y")[:3], "day-first and month-first.*time_format"),
    (TABLE.assign(t=np.arange(16) / 7), "freq=None"),
]


@pytest.mark.parametrize(("table", "message"), BROKEN)
def test_broken_data_is_refused_by_name(table, message):
    with pytest.raises(ValueError, match=message):
        read(table)


def test_time_format_settles_ambiguous_dates():
    assert read(dated("%d/%m/%Y")[:3], time_format="%d/%m/%Y").index.equals(CLEAN.index[:3])


def test_a_mistyped_year_is_refused_before_the_grid_is_built():
    stamps = pd.date_range("2024-01-01", periods=50, freq="s").astype(str).tolist()
    stamps[7] = "2204-01-01 00:00:07"
    with pytest.raises(ValueError, match="2204-01-01 00:00:07"):
        skts.to_panel(pd.DataFrame({"t": stamps, "x": 1.0}), time="t")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["1949-01", "1949-02", "1949-04"], pd.date_range("1949-01", periods=4, freq="MS")),
        (["2020Q3", "2020Q4", "2021Q2"], pd.period_range("2020Q3", periods=4, freq="Q")),
        (["1990", "1991", "1993"], pd.RangeIndex(1990, 1994)),
        (
            ["2021-03-28T00:00+01:00", "2021-03-28T01:00+01:00", "2021-03-28T04:00+02:00"],
            pd.date_range("2021-03-27 23:00", periods=4, freq="h", tz="UTC"),
        ),
        (
            ["2021-03-27T00:00+01:00", "2021-03-28T00:00+01:00", "2021-03-30T00:00+02:00"],
            pd.date_range("2021-03-27", periods=4),
        ),
    ],
)
def test_text_times_are_put_on_their_grid(text, expected):
    panel = skts.to_panel(pd.DataFrame({"t": text, "x": [1, 2, 4]}), time="t")
    assert panel.index.tolist() == expected.tolist()
    assert_array_equal(panel.x, [1, 2, np.nan, 4])


@pytest.mark.parametrize(
    ("freq", "start", "zone"),
    [
        ("h", "2021-10-30", "Europe/Rome"),
        ("D", "2021-03-10", "America/New_York"),
        ("BME", "2020-01-01", None),
        ("SMS", "2020-01-01", None),
        ("YE", "1950-01-01", None),
        ("4W", "2020-01-01", None),
    ],
)
def test_an_absent_step_is_restored_and_a_clock_change_is_no_gap(freq, start, zone):
    index = pd.date_range(start, periods=60, freq=freq, tz=zone)
    panel = skts.to_panel(pd.Series(1.0, index.delete(20)))
    assert panel.index.equals(index)
    assert np.flatnonzero(panel.value.isna()).tolist() == [20]


def test_holidays_are_no_gaps_but_longer_or_private_absences_are():
    days = pd.bdate_range("2024-01-01", periods=60)
    trading = days.delete([10, 20, 21, 22, 23])
    open_days = trading.drop(days[40:45])
    table = pd.concat(
        pd.DataFrame({"id": name, "t": own, "x": 1.0})
        for name, own in (("a", open_days), ("b", open_days.drop(days[5])))
    )
    panel = read(table)
    assert panel.loc["a"].index.tolist() == panel.loc["b"].index.tolist() == trading.tolist()
    assert panel.x.isna().groupby("id").sum().tolist() == [5, 6]


def test_series_keep_their_own_weekday():
    starts = {"a": "2024-01-01", "b": "2024-01-05"}
    table = pd.concat(
        pd.DataFrame(
            {"id": name, "t": pd.date_range(start, periods=6, freq="7D").delete(2), "x": 1}
        )
        for name, start in starts.items()
    )
    weekdays = read(table).reset_index().t.dt.day_of_week
    assert weekdays.tolist() == [0] * 6 + [4] * 6


def test_without_a_frequency_rows_are_consecutive_steps():
    table = pd.DataFrame({"id": list("abab"), "t": [3.7, 0.2, 1.1, 9.0], "x": [2, 3, 1, 4]})
    assert read(table, freq=None).x.to_dict() == {
        ("a", 0): 1,
        ("a", 1): 2,
        ("b", 0): 3,
        ("b", 1): 4,
    }


def test_text_columns_are_kept_and_the_input_is_not_altered():
    table = TABLE.assign(kind="shop")[::-1]
    before = table.copy()
    panel = read(table)
    panel.iloc[0, 0] = -1.0
    assert set(panel.kind) == {"shop"}
    assert_frame_equal(table, before)


def test_a_date_column_must_be_named():
    with pytest.raises(ValueError, match="time='t'"):
        skts.to_panel(
            pd.DataFrame({"t": [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 1)], "x": 1})
        )


@given(ragged(), st.integers(1, 5))
def test_targets_equal_a_plain_loop(case, horizon):
    panel, steps = case
    X, y = skts.make_xy(panel, "u", horizon, known_future="v", dropna=False)
    at, expected_X, expected_y = lookup(panel, steps), [], []
    for name in sorted(panel.index.unique(0)):
        own = steps[panel.index.get_level_values(0) == name]
        for step in range(own.min(), own.max() + 1 - horizon):
            expected_X.append([*at(name, step), at(name, step + horizon)[1]])
            expected_y.append([at(name, step + k)[0] for k in range(1, horizon + 1)])
    assert_array_equal(X, expected_X)
    assert_array_equal(y.to_numpy().reshape(len(y), -1), expected_y)
    assert X.index.equals(y.index)


def test_columns_of_y_are_target_then_step():
    _, y = skts.make_xy(CLEAN.assign(z=-CLEAN.x), horizon=2)
    assert y.iloc[0].to_dict() == {("x", 1): 1, ("x", 2): 2, ("z", 1): -1, ("z", 2): -2}


def test_dropna_drops_a_few_rows_and_refuses_to_drop_many():
    values = np.arange(100.0)
    values[50] = np.nan
    X, y = skts.make_xy(skts.to_panel(values))
    assert X.index.tolist() == [t for t in range(99) if t != 49]
    assert y.notna().all()
    values[::5] = np.nan
    with pytest.raises(ValueError, match=r"dropna=False.*skts\.metrics"):
        skts.make_xy(skts.to_panel(values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "xx"}, "Did you mean 'x'"),
        ({"horizon": 8}, "leaves no rows"),
        ({"horizon": 0}, "horizon"),
        ({"target": "x", "known_future": ["x"]}, "not in known_future"),
    ],
)
def test_make_xy_names_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        skts.make_xy(CLEAN, **options)
