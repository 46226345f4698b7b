"""Quantiles on every neural regressor."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skts
from networks import NETWORKS, small
from panels import panel_of, seasonal
from skts.stats._quantiles import Quantiles

LEVELS = (0.05, 0.5, 0.8)


@pytest.mark.parametrize("name", [name for name in NETWORKS if name.endswith("Regressor")])
def test_every_regressor_gives_ordered_quantiles_round_its_point(name):
    X, y = skts.make_xy(seasonal(2, 60).assign(z=lambda p: 1e4 - p.y), ["z", "y"], horizon=2)
    pipe = make_pipeline(skts.Windower(6), small(name, quantiles=LEVELS, metrics=["mae"]))
    windows = pipe.fit(X, y)[0].transform(X)
    quantiles = pipe[-1].predict_quantiles(windows)
    assert quantiles.shape == (len(X), 4, 3)
    assert (np.diff(quantiles[X.groupby("id").cumcount() > 0]) > 0).all()
    assert_allclose(quantiles[:, :, 1], pipe.predict(X))
    assert np.abs(quantiles[:, :, 1] - y).mean(axis=None) < 10
    assert_array_equal(pickle.loads(pickle.dumps(pipe[-1])).predict_quantiles(windows), quantiles)


def test_quantiles_follow_a_skewed_spread_that_depends_on_the_input():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 4, (6000, 1))
    model = skts.DenseRegressor(units=16, dropout=0, quantiles=LEVELS, random_state=0)
    model.fit(X, 100 + X[:, 0] * rng.exponential(size=6000))
    expected = np.array([[1.5], [3.5]]) * stats.expon.ppf(LEVELS)
    assert_allclose(model.predict_quantiles([[1.5], [3.5]]) - 100, expected, rtol=0.1, atol=0.1)


def test_held_out_rows_correct_a_network_that_has_hardly_trained():
    rng = np.random.default_rng(0)
    walks = panel_of({i: rng.normal(size=300).cumsum() for i in range(12)})
    X, y = skts.make_xy(walks, horizon=9)
    pipe = make_pipeline(skts.Windower(8), small("DenseRegressor", quantiles=(0.1, 0.9)))
    low, high = np.moveaxis(pipe.fit(X, y)[-1].predict_quantiles(pipe[0].transform(X)), -1, 0)
    assert_allclose(((low <= y) & (y <= high)).mean(), 0.8, atol=0.07)


def test_a_negated_channel_gives_the_same_side_of_y():
    rng = np.random.default_rng(0)
    X, y = skts.make_xy(panel_of({"a": rng.exponential(size=3000)}))
    model = skts.DenseRegressor(units=16, quantiles=(0.7,), random_state=0)
    pipe = make_pipeline(FunctionTransformer(np.negative), skts.Windower(20), model).fit(X, y)
    below = y <= model.predict_quantiles(pipe[:-1].transform(X))[:, 0]
    assert below.mean() == pytest.approx(0.7, abs=0.05)


def test_other_levels_of_a_normal_distribution_are_read_exactly():
    wanted, learned = np.array([0.001, 0.3, 0.5, 0.95]), stats.norm(3, 2).ppf([0.9, 0.1, 0.5])
    assert_allclose(Quantiles((0.1, 0.5, 0.9)).at(learned, wanted), stats.norm(3, 2).ppf(wanted))


def test_quantiles_that_cannot_be_had_are_refused():
    X, y = np.ones((9, 3)), np.arange(9.0)
    for params, message in [
        ({"quantiles": (10, 90)}, "between 0 and 1"),
        ({"quantiles": 0.9, "loss": "mse"}, "pinball"),
    ]:
        with pytest.raises(ValueError, match=message):
            small("DenseRegressor", **params).fit(X, y)
    with pytest.raises(ValueError, match="Fit it with quantiles="):
        small("DenseRegressor").fit(X, y).predict_quantiles(X)
