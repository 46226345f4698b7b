import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score

from skts.metrics import (
    coverage,
    mase,
    nan_scorer,
    neg_mae_scorer,
    neg_rmse_scorer,
    neg_smape_scorer,
    skip_missing,
    smape,
)

nan = np.nan


def panel(start=0, **series):
    parts = {name: pd.Series(v, range(start, start + len(v))) for name, v in series.items()}
    return pd.concat(parts, names=["id", "t"]).astype(float)


def shuffled(data, seed=0):
    return data.sample(frac=1, random_state=seed)


@pytest.fixture
def ragged():
    """History, actual values and forecasts of three series of unlike lengths and sizes."""
    rng = np.random.default_rng(0)
    sizes = {"b": (9, 3, 1), "a": (20, 7, 100), "c": (14, 5, 1e4)}
    train = panel(**{name: rng.random(n) * size for name, (n, _, size) in sizes.items()})
    actual = panel(20, **{name: rng.random(n) * size for name, (_, n, size) in sizes.items()})
    forecast = actual * rng.uniform(0.5, 1.5, len(actual))
    train.iloc[4] = actual.iloc[5] = nan
    return train, actual, forecast


def test_panels_score_as_a_loop_over_series_in_any_row_order(ragged):
    train, actual, forecast = ragged
    expected = []
    for name in "abc":
        past, a, f = train[name].to_numpy(), actual[name].to_numpy(), forecast[name].to_numpy()
        a, f = a[~np.isnan(a)], f[~np.isnan(a)]
        scale = np.nanmean(abs(past[3:] - past[:-3]))
        inside = (0.8 * f <= a) & (a <= 1.2 * f)
        expected.append(np.mean([200 * abs(a - f) / (a + f), abs(a - f) / scale, inside], axis=1))

    train, actual, forecast = (shuffled(data, seed) for seed, data in enumerate(ragged))
    scores = [
        smape(actual, forecast),
        mase(actual, forecast, train, season=3),
        coverage(actual, 0.8 * forecast, shuffled(1.2 * forecast)),
    ]
    assert scores == approx(np.mean(expected, axis=0))


def test_one_labelled_argument_is_enough_to_tell_the_series(ragged):
    _, actual, forecast = ragged
    expected = smape(actual, forecast)
    assert smape(actual, forecast.to_numpy()) == smape(actual.to_numpy(), forecast) == expected
    assert smape(actual.to_numpy(), forecast.to_numpy()) != approx(expected)


def test_columns_are_paired_by_name():
    actual = pd.DataFrame({"a": [1.0, 1], "b": [10.0, nan]})
    forecast = pd.DataFrame({"b": [30, 0], "a_lo_80": 0, "a": [1, 1]})
    train = pd.DataFrame({"other": 0, "b": [0, 5], "a": [0, 1]})
    lower = pd.DataFrame({"b_lo_80": [9, 9], "a_lo_80": [0, 2]})
    upper = pd.DataFrame({"a_hi_80": [1, 3], "b_hi_80": [11, 11]})

    assert smape(actual, forecast) == 50
    assert smape(actual["b"], forecast) == 100
    assert mase(actual, forecast, train) == 2
    assert coverage(actual, lower, upper) == 0.75


def test_smape_of_zeros_negatives_and_nullable_values():
    assert smape([0, 0, -1, -1], [0, 5, 1, -3]) == (0 + 200 + 200 + 100) / 4
    assert smape(pd.Series([1, None], dtype="Int64"), [[3], [7]]) == 100


def test_smape_weights_rows_and_series():
    actual, forecast = panel(a=[1, 1], b=[1]), panel(a=[1, 3], b=[3])
    assert smape(actual, forecast, sample_weight=[1.5, 0.5, 1]) == approx((25 + 100) / 2)
    assert smape(actual, forecast, sample_weight=panel(b=[3], a=[1, 1])) == approx(350 / 4)


def test_mase_does_not_take_a_change_across_an_absent_step():
    train = pd.Series([0, 2, 100, 102], pd.date_range("2024-01-01", periods=5, freq="MS").delete(2))
    assert mase([1], [2], train) == mase([1], [2], [0, 2, nan, 100, 102]) == 0.5


def test_mase_leaves_out_a_series_with_no_scale():
    actual, train = panel(3, a=[5], b=[5], c=[5]), panel(a=[0, 2, 4], b=[1, 1, 1], c=[1])
    with pytest.warns(UndefinedMetricWarning, match=r"2 series, such as \['b', 'c'\]"):
        assert mase(actual, actual + 1, train) == 0.5


TWO = panel(a=[1, 2], b=[3, 5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smape([1, 2], [1, nan]), "y_pred must not be NaN.*row 1"),
        (lambda: smape([1, 2], [1, np.inf]), "y_pred must not be infinite"),
        (lambda: smape([1, np.inf], [1, 2]), "y_true must not be infinite"),
        (lambda: smape(TWO, TWO.iloc[:3]), r"absent.*\('b', 1\)"),
        (lambda: smape(TWO, TWO.reset_index(drop=True)), "indexed like y_true"),
        (lambda: smape(TWO, TWO.iloc[[0, 0, 2, 3]]), "1 repeated"),
        (lambda: smape(TWO.rename("y"), pd.DataFrame({"p": TWO, "q": TWO})), r"columns \['y'\]"),
        (lambda: smape([1, 2], [1, 2, 3]), "shape"),
        (lambda: smape(np.ones((2, 3, 4)), np.ones((2, 4, 3))), "shape"),
        (lambda: smape([], []), "at least one row"),
        (lambda: smape([nan], [1]), "only NaN"),
        (lambda: smape(["x"], [1]), "y_true must hold numbers"),
        (lambda: smape([1], [1], sample_weight=[-1]), "not negative"),
        (lambda: smape([1], [1], sample_weight=[0]), "only zeros"),
        (lambda: mase(TWO, TWO, TWO.loc[["a"]]), r"lacks \['b'\]"),
        (lambda: mase(TWO.to_numpy(), TWO.to_numpy(), TWO), "several series"),
        (lambda: mase(TWO, TWO, TWO.to_numpy()), "several series"),
        (lambda: mase([1], [1], [[1, 2], [3, 4]]), "1 column"),
        (lambda: mase([1], [1], [2, 2]), "undefined"),
        (lambda: mase([1], [1], [1, 2], season=0), "season"),
        (lambda: coverage([1], [2], [0]), "lower must not exceed upper"),
        (lambda: coverage([1], [0], [nan]), "upper must not be NaN"),
        (lambda: skip_missing(r2_score, [1, 2], [1, nan]), "y_pred must not be NaN"),
        (lambda: skip_missing(r2_score, [1, 2], [1, 2], [1]), "sample_weight must have shape"),
        (lambda: nan_scorer("neg_mean_absolute_eror"), "neg_mean_absolute_eror"),
        (lambda: nan_scorer("r2", greater_is_better=False), "go with a metric function"),
        (lambda: nan_scorer(mean_absolute_error), "greater_is_better must be given"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("shape", [(30,), (30, 2), (30, 3, 2)])
def test_skip_missing_scores_each_output_on_its_own_rows(shape):
    rng = np.random.default_rng(0)
    actual, predicted, weights = rng.random(shape), rng.random(shape), rng.random(30)
    actual[rng.random(shape) < 0.3] = nan
    expected = [
        r2_score(a[a >= 0], p[a >= 0], sample_weight=weights[a >= 0])
        for a, p in zip(actual.reshape(30, -1).T, predicted.reshape(30, -1).T, strict=True)
    ]
    assert skip_missing(r2_score, actual, predicted, weights) == approx(np.mean(expected))


def test_skip_missing_leaves_out_outputs_that_cannot_be_scored():
    actual = [[1, nan, 1], [3, nan, nan]]
    with pytest.warns(UndefinedMetricWarning):
        assert skip_missing(r2_score, actual, [[1, 0, 0], [2, 0, 0]]) == 0.5


@pytest.mark.parametrize(
    ("scorer", "plain", "weighted"),
    [
        (neg_mae_scorer, -3, -14 / 3),
        (neg_rmse_scorer, -((41 / 3) ** 0.5), -((76 / 3) ** 0.5)),
        (neg_smape_scorer, -(100 + (150 + 200 / 3) / 2) / 2, -(100 + 2 * 150) / 3),
        (nan_scorer(mean_pinball_loss, greater_is_better=False, alpha=1), -3, -14 / 3),
    ],
)
def test_scorers_skip_nan_and_survive_pickle(scorer, plain, weighted):
    scorer = pickle.loads(pickle.dumps(scorer))
    X, y = np.zeros((4, 1)), panel(a=[3, nan], b=[7, 2])
    model = DummyRegressor(strategy="constant", constant=1).fit(X, np.ones(4))
    assert scorer(model, X, y) == approx(plain)
    assert scorer(model, X, y, sample_weight=[1, 9, 2, 0]) == approx(weighted)


def test_a_search_finds_the_best_candidate_despite_nan_targets():
    X, y = np.zeros((6, 1)), np.array([1, 1, 1, 5, nan, 5])
    search = GridSearchCV(
        DummyRegressor(strategy="constant"),
        {"constant": [0, 5, 9]},
        cv=[([0, 1, 2], [3, 4, 5])],
        scoring=neg_mae_scorer,
        refit=False,
    )
    assert search.fit(X, y).cv_results_["mean_test_score"].tolist() == [-5, 0, -4]


def test_sample_weight_is_routed_to_a_scorer():
    X, y = np.zeros((4, 1)), np.array([0, 2, nan, 6])
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            DummyRegressor().set_fit_request(sample_weight=False),
            X,
            y,
            cv=[([0], [1, 2, 3])],
            scoring=nan_scorer("neg_mean_absolute_error").set_score_request(sample_weight=True),
            params={"sample_weight": np.array([1, 3, 1, 1])},
        )
    assert scores.tolist() == [-3]
