import gzip
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skts.datasets import load_ucr, make_prices, make_seasonal_series, make_waveforms


def test_prices_are_weekly_walks_that_share_a_market():
    prices = make_prices(random_state=0)
    wide = prices.pivot(index="date", columns="ticker", values="close")
    returns = np.log(wide).diff()

    assert prices.equals(prices.sort_values(["ticker", "date"]))
    assert wide.shape == (260, 100)
    assert list(wide.index) == list(pd.date_range("2015-01-02", periods=260, freq="7D"))
    assert 0 < prices.close.min() < 5 and prices.close.max() > 1000
    assert wide.iloc[0].isna().sum() == 10 and wide.iloc[130:].notna().all(axis=None)
    assert 0.2 < returns.corr().mean(axis=None) < 0.6
    assert abs(returns.corrwith(returns.shift()).mean()) < 0.1


def test_missing_prices_are_absent_rows_between_the_same_ends():
    full, gapped = (make_prices(40, 100, missing=share, random_state=1) for share in (0, 0.2))

    assert len(gapped) / len(full) == pytest.approx(0.8, abs=0.03)
    assert len(gapped.merge(full)) == len(gapped)
    ends = [frame.groupby("ticker").date.agg(["min", "max"]) for frame in (full, gapped)]
    assert ends[0].equals(ends[1])


def test_prices_follow_freq():
    assert make_prices(1, 4, freq="B").date.dt.day.tolist() == [1, 2, 5, 6]
    assert len(make_prices(20, 1)) == 20


def test_default_seasonal_series_is_the_published_one():
    series = make_seasonal_series()
    last_value_errors = series.diff().iloc[1000:]

    assert (series.name, series.index.name, len(series)) == ("value", "step", 1461)
    assert (last_value_errors**2).mean() == pytest.approx(61.83, abs=0.005)
    assert last_value_errors.abs().mean() == pytest.approx(5.938, abs=0.0005)


def test_seasonal_series_parameters():
    series = make_seasonal_series(4, baseline=1, slope=2, period=4, amplitude=10, phase=1, noise=0)
    assert_allclose(series, [1, 3 + 10 * math.exp(-1.5), 5 + 10 * math.exp(-2.25), 17])


def test_waveforms_differ_by_shape_and_not_by_level_or_spread():
    X, y = make_waveforms(350, 64, n_channels=2, n_classes=7, random_state=0)

    def accuracy(features):
        return cross_val_score(KNeighborsClassifier(), features, y, cv=3).mean()

    assert X.shape == (350, 64, 2)
    assert_array_equal(np.bincount(y), [50] * 7)
    assert accuracy(np.abs(np.fft.rfft(X, axis=1)).mean(axis=2)) > 0.95
    assert accuracy(np.c_[X.mean(axis=1), X.std(axis=1)]) < 0.3


def test_waveform_noise_has_the_given_deviation():
    clean, noisy = (make_waveforms(noise=noise, random_state=0)[0] for noise in (0, 0.5))
    assert (noisy - clean).std() == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(
    "values",
    [
        lambda seed: make_prices(random_state=seed).close,
        lambda seed: make_seasonal_series(random_state=seed),
        lambda seed: make_waveforms(random_state=seed)[0],
    ],
)
def test_the_seed_decides_the_data(values):
    assert_array_equal(values(3), values(3))
    assert not np.array_equal(values(3), values(4))


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_prices, "n_series", 0),
        (make_prices, "missing", 1.0),
        (make_seasonal_series, "period", 0),
        (make_seasonal_series, "n_steps", 2.5),
        (make_waveforms, "noise", -1),
        (make_waveforms, "n_channels", 0),
    ],
)
def test_bad_parameters_are_named(make, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        make(**{name: value})


HEADER = "# Pogačnik\n@dimensions 2\n@equalLength true\n@classLabel true walk run\n@data\n"
TS = HEADER + "1,2,3:4,5,6:walk\n\n7,?,9:10,11,12:run\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, text):
        path = tmp_path / name
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return load_ucr(path)

    return write_and_load


@pytest.mark.parametrize("name", ["a.ts", "a.ts.gz"])
@pytest.mark.parametrize("text", [TS, "\ufeff" + TS.replace("\n", "\r\n"), TS.rstrip()])
def test_ts_puts_steps_before_channels(load, name, text):
    X, y = load(name, text)
    assert_array_equal(X, [[[1, 4], [2, 5], [3, 6]], [[7, 10], [np.nan, 11], [9, 12]]])
    assert y.tolist() == ["walk", "run"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ts", "@equalLength false\n@classLabel true -1 1\n@data\n1,?,3:-1\n4:1\n"),
        ("a.tsv.gz", "-1\t1\tNaN\t3\n1\t4\tNaN\tNaN\n"),
    ],
)
def test_unequal_lengths_give_a_list(load, name, text):
    X, y = load(name, text)
    assert isinstance(X, list)
    assert_array_equal(X[0], [[1], [np.nan], [3]])
    assert_array_equal(X[1], [[4]])
    assert y.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1.0000000e+00", "-2.0"], [1, -2]),
        (["1", "1.5"], ["1", "1.5"]),
        (["1", "nan"], ["1", "nan"]),
    ],
)
def test_only_whole_numbers_become_integer_labels(load, labels, expected):
    _, y = load("a.tsv", "".join(f"{label}\t0\t1\n" for label in labels))
    assert_array_equal(y, np.array(expected), strict=True)


def test_ts_with_numeric_targets_or_no_labels(load):
    assert load("a.ts", "@targetLabel true\n@data\n1,2:0.5\n")[1].tolist() == [0.5]
    X, y = load("a.ts", "@classLabel false\n@data\n1,2:3,4\n")
    assert X.shape == (1, 2, 2) and y is None


def test_unlabelled_rows_may_end_in_a_colon(load):
    X, y = load("a.ts", "@classLabel false\n@data\n1,2:3,4:\n5,6:7,8: \n")
    assert X.tolist() == [[[1, 3], [2, 4]], [[5, 7], [6, 8]]]
    assert y is None


def test_every_cut_within_the_last_case_is_refused(load):
    for end in range(TS.index("7,") + 1, len(TS) - 1):
        with pytest.raises(ValueError, match=r"a\.ts: line 8: .*truncated"):
            load("a.ts", TS[:end])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,2", r"must end in \.ts"),
        ("a.ts", "@univariate true\n", "no @data"),
        ("a.ts", HEADER, "no cases"),
        ("a.ts", "1,2:a\n", "line 1: expected an @ tag"),
        ("a.ts", "@timeStamps true\n@data\n(0,1):a", "timeStamps"),
        ("a.ts", "@dimensions two\n@data\n1", "dimensions must be an integer"),
        ("a.ts", TS + "1,x,3:4,5,6:run", "line 9: .*'x'"),
        ("a.ts", TS + "1,2,3:run", "line 9: expected 2 channels; got 1"),
        ("a.ts", TS + "1,2:4,5:run", "line 9: expected 3 values; got 2"),
        ("a.ts", TS + "1,2,3:4,5:run", "line 9: expected 3 values in each channel"),
        ("a.tsv", "", "no cases"),
        ("a.tsv", "1,2,3\n", "line 1: .*tab-separated"),
        ("a.tsv", "1\t2\t3\n1\t2", "line 2: expected 2 values; got 1"),
        ("a.tsv", "1\t2\tinf\n", "line 1: .*finite"),
        ("a.tsv", "1\tNaN\n", "line 1: every value is missing"),
    ],
)
def test_malformed_files_name_the_cause(load, name, text, message):
    with pytest.raises(ValueError, match=message):
        load(name, text)


def test_truncated_gzip_is_refused(tmp_path):
    path = tmp_path / "a.ts.gz"
    path.write_bytes(gzip.compress(TS.encode())[:-12])
    with pytest.raises(ValueError, match=r"line \d+: the gzip data is truncated"):
        load_ucr(path)


def test_a_label_may_start_like_a_comment(tmp_path):
    (tmp_path / "a.tsv").write_text("#1\t1\t2\na\t3\t4\n")
    assert load_ucr(tmp_path / "a.tsv")[1].tolist() == ["#1", "a"]
