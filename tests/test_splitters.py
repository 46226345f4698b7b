import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skts
from panels import panel_of, ragged


def names(X, rows):
    return set(X.index[rows].get_level_values(0))


def test_k_fold_tests_each_series_once_in_even_folds(prices):
    X = prices.sample(frac=1, random_state=0)
    splits = list(skts.SeriesKFold(4).split(X))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(X)))
    for train, test in splits:
        assert not names(X, train) & names(X, test)
        assert len(train) + len(test) == len(X)
        assert abs(len(test) / len(X) - 0.25) < 0.03


def test_groups_keep_several_series_together(prices):
    sectors = prices.index.codes[0] % 3
    for _, test in skts.SeriesKFold(3).split(prices, groups=sectors):
        assert len(set(sectors[test])) == 1


def test_shuffle_split_follows_its_seed_and_share(prices):
    def tested(seed):
        cv = skts.SeriesShuffleSplit(2, test_size=0.25, random_state=seed)
        splits = list(cv.split(prices))
        assert not any(names(prices, train) & names(prices, test) for train, test in splits)
        return [names(prices, test) for _, test in splits]

    assert tested(0) == tested(0) != tested(1)
    assert [len(group) for group in tested(0)] == [6, 6]


@pytest.mark.parametrize(("horizon", "gap"), [(1, 0), (4, 0), (4, 3)])
def test_series_time_split_parts_both_series_and_time(prices, horizon, gap):
    X, y = skts.make_xy(prices, "close", horizon, dropna=False)
    dates = X.index.get_level_values("date")
    for train, test in skts.SeriesTimeSplit(3, test_size=0.25, gap=gap).split(X, y):
        assert not names(X, train) & names(X, test)
        assert dates[test].min() - dates[train].max() == pd.Timedelta(weeks=horizon + gap)
        assert dates[test].nunique() == round(0.25 * dates.nunique())


@given(ragged(), st.integers(1, 3), st.integers(0, 2), st.sampled_from(["time", "end"]))
def test_rolling_origin_equals_a_plain_loop(case, horizon, gap, align):
    panel, steps = case
    series = panel.index.get_level_values(0)
    end = {n: steps[series == n].max() if align == "end" else steps.max() for n in set(series)}
    y = panel.u.fillna(0).mask(steps % 7 == 0) if horizon > 1 else panel.u.fillna(0)
    splits = list(skts.RollingOriginSplit(2, horizon, gap, align).split(panel, y))
    for back, (train, test) in zip((2, 1), splits, strict=True):
        first = np.array([end[name] - back * horizon + 1 for name in series])
        assert train.tolist() == np.flatnonzero(steps < first - gap).tolist()
        wanted = (
            (steps >= first) & (steps < first + horizon) & y.notna() & series.isin(series[train])
        )
        assert test.tolist() == np.flatnonzero(wanted).tolist()


def test_rolling_origin_leaves_out_rows_whose_targets_reach_the_test():
    X, y = skts.make_xy(skts.to_panel(np.arange(30.0)), horizon=3)
    train, test = next(skts.RollingOriginSplit(1, 4).split(X, y))
    assert y.iloc[train].max().max() == X.iloc[test[0], 0]


def test_step_and_partial_give_every_origin():
    cv = skts.RollingOriginSplit(3, 2, step=1, partial=True)
    assert [test.tolist() for _, test in cv.split(skts.to_panel(range(6)))] == [[3, 4], [4, 5], [5]]


def test_series_on_different_weekdays_share_one_cut():
    mondays = pd.date_range("2024-01-01", periods=10, freq="7D")
    fridays = mondays + pd.Timedelta(days=4)
    panel = pd.concat([panel_of({"a": range(10)}, mondays), panel_of({"b": range(9)}, fridays)])
    dates = panel.index.get_level_values("t")
    train, test = next(skts.RollingOriginSplit(1, 2).split(panel))
    assert dates[train].max() < dates[test].min()


@pytest.mark.parametrize(
    ("cv", "take", "message"),
    [
        (skts.SeriesKFold(30), lambda X: X, "at least 30 series; got 24"),
        (skts.SeriesKFold(1), lambda X: X, "n_splits"),
        (skts.SeriesKFold(), np.asarray, "to_panel"),
        (skts.SeriesTimeSplit(), lambda X: X.xs(X.index[0][0]), "RollingOriginSplit"),
        (skts.SeriesTimeSplit(test_size=1.5), lambda X: X, "test_size"),
        (skts.RollingOriginSplit(20, 10), lambda X: X, "too short"),
        (skts.RollingOriginSplit(align="left"), lambda X: X, "align"),
    ],
)
def test_bad_splits_are_named(prices, cv, take, message):
    with pytest.raises(ValueError, match=message):
        list(cv.split(take(prices)))
