"""Pipelines among scikit-learn's and joblib's own tools."""

import re
import time
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr

import skts

MAE = "neg_mean_absolute_error"
GRID = {"windower__size": [4, 6], "denseregressor__learning_rate": [0.001, 0.01]}


def network():
    return skts.DenseRegressor(units=8, dropout=0.1, max_steps=30, batch_size=32, random_state=0)


def pipeline(**options):
    steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(6), network()
    return make_pipeline(*steps, **options)


def scores(xy, cv=None, groups=None, **options):
    cv = cv or skts.SeriesKFold(3)
    search = GridSearchCV(pipeline(), GRID, cv=cv, scoring=MAE, error_score="raise", **options)
    return search.fit(*xy, groups=groups).cv_results_["mean_test_score"]


@pytest.mark.parametrize(
    "cv", [GroupKFold(3), skts.SeriesKFold(3), skts.SeriesTimeSplit(3)], ids=repr
)
def test_a_search_over_window_sizes_equals_a_plain_loop(xy, cv):
    X, y = xy
    groups = X.index.get_level_values("ticker") if isinstance(cv, GroupKFold) else None
    errors = [
        np.abs(
            pipeline()
            .set_params(denseregressor__learning_rate=0.01)
            .fit(X.iloc[a], y.iloc[a])
            .predict(X.iloc[b])
            - y.iloc[b]
        ).mean()
        for a, b in cv.split(X, y, groups)
    ]
    found = scores(xy, cv, groups)
    assert len(set(found)) == 4
    assert found[-1] == pytest.approx(-np.mean(errors))


def test_cross_val_predict_agrees_with_cross_val_score(xy):
    X, y = xy
    cv = skts.SeriesKFold(3)
    errors = np.abs(cross_val_predict(pipeline(), X, y, cv=cv) - y)
    expected = [-errors.iloc[test].mean() for _, test in cv.split(X)]
    assert_allclose(cross_val_score(pipeline(), X, y, cv=cv, scoring=MAE), expected)


@pytest.mark.parametrize("backend", [pytest.param("loky", marks=pytest.mark.slow), "threading"])
def test_parallel_searches_give_the_serial_scores_twice_in_a_row(xy, backend):
    expected = scores(xy)
    with joblib.parallel_config(backend=backend):
        for _ in range(2):
            assert_allclose(scores(xy, n_jobs=2), expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_results_even_if_it_loses_a_worker(xy, prices, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    forecaster = skts.Forecaster(pipeline(), horizon=2)
    expected, expected_backtest = scores(xy), skts.backtest(forecaster, prices)

    manual = (Path(__file__).parents[1] / "docs" / "saving.md").read_text("utf-8")
    recipe = {"joblib": joblib}
    exec(re.search(r"^class OnCluster.*?(?=^```)", manual, re.S | re.M)[0], recipe)

    def lose_a_busy_worker():
        for _ in range(2000):
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if busy:
                nanny = next(w for w in cluster.workers.values() if w.worker_address == busy[0])
                psutil.Process(nanny.pid).kill()
                return busy[0]
            time.sleep(0.02)

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
        ThreadPoolExecutor(1) as pool,
    ):
        result = skts.backtest(forecaster, prices, n_jobs=2)
        assert_allclose(result.forecast, expected_backtest.forecast, rtol=1e-6)
        assert_allclose(scores(xy, n_jobs=2), expected, rtol=1e-6)
        lost = pool.submit(lose_a_busy_worker)
        with joblib.parallel_config(backend=recipe["OnCluster"](client)):
            assert_allclose(scores(xy, n_jobs=2), expected, rtol=1e-6)
        assert lost.result() is not None
        assert lost.result() not in client.nthreads()


def test_randomised_and_halving_searches(xy):
    options = {"cv": skts.SeriesKFold(3), "scoring": MAE, "error_score": "raise", "random_state": 0}
    drawn = RandomizedSearchCV(pipeline(), GRID, n_iter=4, **options).fit(*xy)
    assert_allclose(np.sort(drawn.cv_results_["mean_test_score"]), np.sort(scores(xy)))
    steps = {"resource": "denseregressor__max_steps", "min_resources": 10, "max_resources": 30}
    halving = HalvingGridSearchCV(pipeline(), GRID, **steps, **options).fit(*xy)
    assert halving.n_resources_ == [10, 30]
    assert halving.best_estimator_[-1].model_.optimizer.iterations.numpy() == 30


def test_a_cached_pipeline_gives_the_same_predictions(xy, tmp_path):
    expected = pipeline().fit(*xy).predict(xy[0])
    for _ in range(2):
        assert_array_equal(pipeline(memory=str(tmp_path)).fit(*xy).predict(xy[0]), expected)


def test_column_transformer_and_transformed_target_keep_the_link(xy):
    X, y = xy
    X = X.assign(kind=np.where(X.index.codes[0] % 2, "oil", "gas"))
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), (skts.LogTransformer(), ["close"])
    )
    last = TransformedTargetRegressor(network(), transformer=StandardScaler())
    pipe = make_pipeline(columns.set_output(transform="pandas"), skts.Windower(6), last).fit(X, y)
    assert pipe[-1].regressor_.target_channels_ == [2]
    assert np.nanmedian(np.abs(pipe.predict(X) / X.close - 1)) < 0.01


def test_sample_weight_is_routed(xy):
    X, y = xy
    weights, cv = np.random.default_rng(0).random(len(y)), skts.SeriesKFold(3)
    train, test = next(cv.split(X))
    direct = pipeline().fit(
        X.iloc[train], y.iloc[train], denseregressor__sample_weight=weights[train]
    )
    errors = np.abs(direct.predict(X.iloc[test]) - y.iloc[test])
    with sklearn.config_context(enable_metadata_routing=True):
        pipe = pipeline()
        pipe[-1].set_fit_request(sample_weight=True)
        scorer = sklearn.metrics.get_scorer(MAE).set_score_request(sample_weight=True)
        result = cross_validate(
            pipe, X, y, cv=cv, scoring=scorer, params={"sample_weight": weights}
        )
    assert result["test_score"][0] == pytest.approx(-np.average(errors, weights=weights[test]))


def test_reprs_show_the_changed_parameters(xy, prices):
    assert repr(skts.LSTMRegressor(units=3)) == "LSTMRegressor(units=3)"
    for model in (pipeline(), pipeline().fit(*xy), skts.Forecaster(pipeline()).fit(prices)):
        assert "DenseRegressor" in estimator_html_repr(model)
