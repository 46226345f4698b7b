"""A column of numbers is read in one notation, or refused with a remedy that works."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skts.data._parse_numbers import parse_channel


def parse(values):
    return parse_channel(pd.Series(values, name="x"), "row {}".format)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["1,919.14", "1,200", "7"], [1919.14, 1200, 7]),
        (["1.919,14", "1.200", "-7"], [1919.14, 1200, -7]),
        (["1 919,14", "1\u202f200", "\u22127"], [1919.14, 1200, -7]),
        (["1'919.14", "1\u2019200"], [1919.14, 1200]),
        (["1,5", "1,200", "", None], [1.5, 1.2, np.nan, np.nan]),
        (["0,125", "1,200"], [0.125, 1.2]),
        (["1,5E-03", "2"], [0.0015, 2]),
        (["1,200,300", "1,200"], [1200300, 1200]),
        (["1.200.300", "1.200"], [1200300, 1200]),
        (["12,34,567.5", "1,200"], [1234567.5, 1200]),
        (["1.200", "3.400"], [1.2, 3.4]),
    ],
)
def test_the_column_settles_the_notation(text, expected):
    assert_array_equal(parse(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (["950", "1,200"], "'1,200' at row 1, which may be 1200 or 1.2"),
        (["1,5", "2,5", "n.a."], "the text 'n.a.' at row 2"),
        (["1.5", "2.5", "3,5"], "the text '3,5' at row 2"),
        (["$5", "$6"], r"the text '\$5' at row 0"),
        (["5%", "6%"], "the text '5%' at row 0"),
    ],
)
def test_unclear_numbers_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize(("option", "expected"), [("thousands", 1200), ("decimal", 1.2)])
def test_the_remedy_for_an_unclear_comma_works(option, expected):
    with pytest.raises(ValueError, match=f"{option}=','"):
        parse(["1,200"])
    assert parse(pd.read_csv(io.StringIO('x\n"1,200"'), **{option: ","}).x) == [expected]


@pytest.mark.parametrize(
    "text", [["13.01.2024", "14.01.2024"], ["2024-01", "2024-02"], ["A1", "B2"], ["1.2.3", "1.2.4"]]
)
def test_dates_and_codes_stay_text(text):
    assert list(parse(text)) == text


def test_points_that_may_group_thousands_are_refused():
    with pytest.raises(ValueError, match=r"may be 1\.2 or 1200"):
        parse(["950", "1.200", "1.350"])
    for text in ["9.500", "1.200"], ["9", "1.234"], ["9", "0.200"]:
        assert parse(text).tolist() == list(map(float, text))
