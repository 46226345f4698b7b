"""One model never changes another, although equal ones share compiled code."""

import pickle

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_array_equal
from sklearn import clone

import skts
from skts.training import _predictor, _sharing, _steps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 4))
Y = X @ [1, -2, 3, 0.5]
PLAIN = {"normalize": None, "learning_rate_schedule": "constant", "random_state": 0}
BACKBONE = keras.Sequential([keras.Input((4, 1)), layers.Dense(4), layers.Dropout(0.1)])


def adapted(data):
    def body(x):
        scale = layers.Normalization()
        scale.adapt(data[..., None])
        return layers.Dense(8, "relu")(layers.Flatten()(scale(x)))

    return body


def with_backbone(x):
    return BACKBONE(x)


def relu(x):  # Keras's config would take this for its own function of that name.
    return -x


def excluding(*names):
    optimizer = keras.optimizers.AdamW(0.01, weight_decay=9)
    optimizer.exclude_from_weight_decay(var_names=list(names))
    return optimizer


def own(network, **params):
    return skts.NetworkRegressor(network=network, **{"max_steps": 6} | PLAIN | params)


def lookalikes():
    """Models that differ only in what a Keras config leaves out."""
    return [
        own(adapted(X)),
        own(adapted(9 * X + 1)),
        own(with_backbone),
        own(with_backbone, random_state=1),
        own(lambda x: layers.Dense(4, "relu")(x)),
        own(lambda x: layers.Dense(4, relu)(x)),
        own(lambda x: layers.Dense(4, "relu", trainable=False)(x)),
        own(lambda x: layers.Dense(4, "relu")(x * np.float32([2]))),
        own(lambda x: layers.Dense(4, "relu")(x * np.float32([3]))),
        skts.DenseRegressor(units=4, max_steps=6, optimizer=excluding("bias"), **PLAIN),
        skts.DenseRegressor(units=4, max_steps=6, optimizer=excluding("kernel"), **PLAIN),
        skts.DenseRegressor(units=4, max_steps=6, loss="huber", loss__delta=0.1, **PLAIN),
        skts.DenseRegressor(units=4, max_steps=6, loss="huber", loss__delta=9.0, **PLAIN),
    ]


def test_models_come_out_the_same_in_any_order(monkeypatch):
    models, results = lookalikes(), []
    orders = np.arange(len(models)), np.arange(len(models))[::-1], RNG.permutation(len(models))
    for order in orders:
        for module in (_steps, _predictor):
            monkeypatch.setattr(module, "_CACHE", _sharing.LRUCache(32))
        fitted = {place: clone(models[place]).fit(X, Y) for place in order}
        predicted = {place: model.predict(X) for place, model in fitted.items()}
        results.append([predicted[place] for place in range(len(models))])
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])
    assert len(np.unique(results[0], axis=0)) == len(models)


def test_constants_of_one_body_do_not_reach_another():
    options = {"max_steps": 200, "learning_rate": 0.02}
    own(adapted(X), **options).fit(X, Y)
    far = 100 * X + 1000
    assert own(adapted(far), **options).fit(far, Y).score(far, Y) > 0.99


def test_each_fit_trains_its_own_copy_of_a_backbone():
    start = BACKBONE.get_weights()[0]
    first = own(with_backbone).fit(X, Y)
    before = first.predict(X)
    own(with_backbone).fit(X, -Y)
    assert_array_equal(first.predict(X), before)
    assert_array_equal(BACKBONE.get_weights()[0], start)
    assert not np.array_equal(first.model_.get_weights()[0], start)
    assert_array_equal(own(with_backbone).initialize(X, Y).model_.get_weights()[0], start)
    assert_array_equal(pickle.loads(pickle.dumps(first)).predict(X), before)


def test_a_frozen_layer_stays_frozen_through_a_pickle_until_it_is_unfrozen():
    model = skts.DenseRegressor(units=(5, 5), epochs=5, **PLAIN).fit(X, Y)
    before, layer = model.predict(X), model.model_.layers[2]
    layer.trainable, weights = False, layer.get_weights()[0]
    assert_array_equal(model.predict(X), before)
    loaded = pickle.loads(pickle.dumps(model))
    for each in (model, loaded):
        assert_array_equal(each.partial_fit(X, Y).model_.layers[2].get_weights()[0], weights)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert not np.array_equal(model.predict(X), before)
    loaded.model_.layers[2].trainable = True
    assert not np.array_equal(loaded.partial_fit(X, Y).model_.layers[2].get_weights()[0], weights)


def test_a_change_to_one_fitted_model_reaches_no_other():
    model = skts.DenseRegressor(units=7, max_steps=4, **PLAIN)
    changed = clone(model).fit(X, Y)
    changed.model_.layers[2].activation = keras.activations.tanh
    changed.predict(X)
    fresh = clone(model).fit(X, Y)
    expected = fresh.model_(X[..., None].astype("float32"))[:, 0]
    assert fresh.predict(X) == pytest.approx(expected.numpy(), abs=1e-5)


def test_a_callback_keeps_its_own_model():
    watched = skts.DenseRegressor(max_steps=4, callbacks=[keras.callbacks.History()]).fit(X, Y)
    before = watched.callbacks_[0].model.get_weights()[0]
    skts.DenseRegressor(max_steps=4, random_state=1).fit(X, Y)
    assert watched.callbacks_[0].model is watched.model_
    assert_array_equal(watched.model_.get_weights()[0], before)


def test_a_warm_start_keeps_frozen_layers_and_refuses_a_new_season():
    model = skts.DenseRegressor(units=[5], max_steps=3, warm_start=True, **PLAIN).fit(X, Y)
    model.model_.layers[2].trainable, weights = False, model.model_.get_weights()[0]
    assert_array_equal(model.set_params(loss="mse").fit(X, Y).model_.get_weights()[0], weights)
    model.units.append(5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    seasonal = skts.ResidualRegressor(units=4, max_steps=1, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match=r"'season'.*warm_start=False"):
        seasonal.set_params(season=2).fit(X, Y)


def test_a_layer_with_a_numbered_name_keeps_its_own_weights_when_loaded():
    name = f"dense_{int(layers.Dense(1).name.partition('_')[2] or 0) + 12}"
    network = NumberedLayer(name)
    model = own(network).fit(X, Y)
    for _ in range(20):
        layers.Dense(1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


class NumberedLayer:
    def __init__(self, name):
        self.name = name

    def __call__(self, x):
        return layers.Dense(1, "tanh")(layers.Dense(1, name=self.name)(x))


def test_a_shared_graph_outlives_the_model_that_it_was_traced_on():
    import gc

    model = skts.ResidualRegressor(units=4, max_steps=40, random_state=0)
    expected = clone(model).fit(X, Y).predict(X)
    gc.collect()
    other = clone(model).set_params(random_state=1).fit(X, -Y)
    before = other.predict(X)
    assert_array_equal(clone(model).fit(X, Y).predict(X), expected)
    assert_array_equal(other.predict(X), before)
