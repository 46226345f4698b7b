"""A copy from `to_onnx` predicts the same, and needs no TensorFlow."""

import pickle

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts
from networks import NETWORKS, outputs, small, small_data
from panels import seasonal

CLOSE = {"rtol": 1e-4, "atol": 1e-5}
QUICK = {"DenseRegressor", "LSTMClassifier"}


def exported(fitted):
    saved = pickle.dumps(skts.to_onnx(fitted))
    assert b"keras.src" not in saved
    return pickle.loads(saved)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in NETWORKS],
)
def test_each_network_predicts_the_same_on_sequences_of_any_length(name):
    network = small(name, max_steps=3)
    X, y = small_data(network)
    ragged = [x[place % 5 :] for place, x in enumerate(X)]
    copy = exported(network.fit(ragged, y))
    for data in ragged, ragged[:1], [np.tile(X[0], (3, 1))]:
        assert_allclose(outputs(copy, data), outputs(network, data), **CLOSE)
    assert copy.score(ragged, y) == pytest.approx(network.score(ragged, y), abs=1e-4)


def test_a_forecaster_keeps_all_its_calls():
    panel = seasonal(3, 60)
    model = skts.Forecaster(horizon=4, levels=(80,), random_state=0).fit(
        panel.groupby("id").head(50)
    )
    copy = exported(model)
    for call in (
        lambda m: m.forecast(9),
        lambda m: m.explain(),
        lambda m: m.update(panel).forecast(),
    ):
        assert_allclose(call(copy), call(model), rtol=1e-4, atol=1e-3)
    assert_allclose(copy.sample(5, random_state=0), model.sample(5, random_state=0), rtol=1e-2)
    with pytest.raises(TypeError, match=r"StepRegressor.*can only predict"):
        copy.partial_fit(panel)


def test_a_search_loses_its_keras_objects_and_the_original_stays_as_it_was(xy):
    pipe = make_pipeline(skts.Windower(4), small("DenseRegressor", quantiles=(0.2, 0.8)))
    grid = {"denseregressor__optimizer": [keras.optimizers.SGD(0.01)]}
    search = GridSearchCV(pipe, grid, cv=skts.SeriesKFold(2)).fit(*xy)
    copy, windows = exported(search), search.best_estimator_[0].transform(xy[0])
    assert_allclose(copy.predict(xy[0]), search.predict(xy[0]), **CLOSE)
    last, original = copy.best_estimator_[-1], search.best_estimator_[-1]
    assert_allclose(last.predict_quantiles(windows), original.predict_quantiles(windows), **CLOSE)
    assert isinstance(original.model_, keras.Model)
    with pytest.raises(TypeError, match="can only predict"):
        last.fit(windows, xy[1])
    with pytest.raises(NotFittedError):
        skts.to_onnx(pipe)


def test_an_embedder_and_a_whole_model_that_gives_logits():
    def whole():
        return keras.Sequential([keras.Input((20,)), keras.layers.Dense(4), keras.layers.Dense(1)])

    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    network = skts.NetworkClassifier(model=whole, loss=loss, max_steps=3)
    X, y = small_data(network)
    for model in network, make_pipeline(skts.NetworkEmbedder(network), LogisticRegression()):
        assert_allclose(exported(model.fit(X, y)).predict_proba(X), model.predict_proba(X), **CLOSE)


@pytest.mark.slow
def test_the_pretrained_blend(checkpoint):
    panel = seasonal(2, 50).assign(other=lambda frame: frame["y"].shift(3))
    model = skts.Forecaster(horizon=3, target="y", pretrained=str(checkpoint), levels=(80,))
    assert_allclose(exported(model.fit(panel)).forecast(), model.forecast(), **CLOSE)


def test_a_layer_that_onnx_lacks_is_refused():
    def body(x):
        import tensorflow as tf

        return keras.layers.Lambda(lambda x: tf.math.bessel_i0e(x), x.shape[1:])(x)

    network = small("NetworkRegressor", network=body)
    with pytest.raises(ValueError, match="could not be exported"):
        skts.to_onnx(network.fit(*small_data(network)))
