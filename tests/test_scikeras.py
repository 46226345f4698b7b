"""The habits of scikeras's users."""

import pickle

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

import skts

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4))
Y = X @ [1, -2, 3, 0.5]


def dense(**params):
    return skts.DenseRegressor(**{"units": 4, "epochs": 3, "random_state": 0} | params)


def test_routed_parameters_reach_their_objects_through_a_grid_in_a_pipeline():
    model = dense(optimizer="sgd", loss="huber", callbacks=[keras.callbacks.EarlyStopping])
    routed = {"optimizer__momentum": [0.9], "optimizer__learning_rate": [1e-9, 0.05]}
    routed |= {"loss__delta": [0.5], "callbacks__0__patience": [7]}
    grid = {f"denseregressor__{name}": values for name, values in routed.items()}
    search = GridSearchCV(make_pipeline(model), grid, cv=2, error_score="raise").fit(X, Y)
    best = search.best_estimator_[-1]
    for each in (best, pickle.loads(pickle.dumps(best))):
        assert each.model_.optimizer.momentum == 0.9
        assert each.model_.optimizer.learning_rate.numpy() == pytest.approx(0.05)
        assert each.model_.loss.get_config()["delta"] == 0.5
    assert best.callbacks_[0].patience == 7
    assert "optimizer__momentum=0.9" in repr(clone(best))
    assert "optimizer__momentum" in estimator_html_repr(best)
    assert "loss__delta" not in model.get_params()


@pytest.mark.parametrize(
    "params",
    [
        {"optimizer": keras.optimizers.SGD, "optimizer__momentum": 0.9, "loss": keras.losses.Huber},
        {"optimizer": keras.optimizers.SGD(), "optimizer__momentum": 0.9, "loss": "Huber"},
        {"optimizer": "SGD", "optimizer__momentum": 0.9, "loss": keras.losses.Huber(9.0)},
    ],
)
def test_classes_names_and_objects_take_routed_options_alike(params):
    expected = dense(optimizer=keras.optimizers.SGD(0.02, 0.9), loss=keras.losses.Huber(0.5))
    routed = dense(optimizer__learning_rate=0.02, loss__delta=0.5, **params)
    assert_array_equal(routed.fit(X, Y).predict(X), expected.fit(X, Y).predict(X))


def test_callbacks_may_be_named_in_a_dict():
    stop = {"callbacks": {"stop": keras.callbacks.EarlyStopping}, "callbacks__stop__min_delta": 9}
    assert len(dense(epochs=9, **stop).fit(X, Y).history_["val_loss"]) == 2


def test_decay_exclusions_outlive_a_pickle():
    optimizer = keras.optimizers.AdamW(0.1, weight_decay=9)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    loaded = pickle.loads(pickle.dumps(dense(optimizer=optimizer)))
    assert_array_equal(loaded.fit(X, Y).predict(X), dense(optimizer=optimizer).fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"validation_split": 0.1}, "validation_fraction"),
        ({"fit__batch_size": 4}, "has batch_size"),
        ({"model__width": 4}, "Invalid parameter 'model__width'"),
    ],
)
def test_what_differs_is_refused_with_what_to_use(params, message):
    with pytest.raises(TypeError, match=message):
        dense(**params)
    with pytest.raises(ValueError, match=message):
        dense().set_params(**params)


def test_a_misspelt_routed_option_is_named():
    with pytest.raises(ValueError, match="optimizer__momentun"):
        dense(optimizer__momentun=0.9).fit(X, Y)


def test_validation_data_is_scored_and_no_training_row_is_held_out():
    model = dense(normalize=None, metrics=["mse"]).fit(
        X[:64], Y[:64], validation_data=(X[64:], Y[64:])
    )
    errors = model.predict(X[64:]) - Y[64:]
    assert model.history_["val_loss"][-1] == pytest.approx(np.abs(errors).mean(), rel=1e-5)
    assert model.history_["val_mean_squared_error"][-1] == pytest.approx(
        np.mean(errors**2), rel=1e-5
    )
    assert_array_equal(model.predict(X), dense(normalize=None).fit(X[:64], Y[:64]).predict(X))
    routed = clone(model).set_params(fit__validation_data=(X[64:], Y[64:]))
    assert routed.fit(X[:64], Y[:64]).history_ == model.history_


@pytest.mark.parametrize("name", ["ResidualRegressor", "ConvClassifier"])
def test_ensembles_log_metrics_too(name, xy):
    X, y = (part.iloc[:100] for part in xy)
    options = {"metrics": ["mae"], "season": 2}
    if name == "ConvClassifier":
        y, options = y > y.median(), {"metrics": ["accuracy"], "fixed_features": 100}
    model, windows = (
        getattr(skts, name)(units=4, epochs=2, **options),
        skts.Windower(6).fit_transform(X),
    )
    history = model.fit(windows, y, validation_data=(windows, y)).history_
    assert np.isfinite(list(history.values())).all()
    assert np.shape(list(history.values())) == (4, 2)


def test_an_eager_network_runs_python_on_real_tensors():
    seen = []

    class Peek(layers.Layer):
        def call(self, x):
            if hasattr(x, "numpy"):
                seen.append(len(x))
            return x

    skts.NetworkRegressor(network=lambda x: Peek()(x), epochs=1, run_eagerly=True).fit(X, Y)
    assert seen == [32, 32, 26]


def whole(meta, width=3, outputs=1, activation=None):
    hidden = layers.Dense(width, "tanh")
    inputs = keras.Input((meta["n_features_in_"],))
    return keras.Sequential([inputs, hidden, layers.Dense(outputs, activation)])


def self_compiled(meta, compile_kwargs):
    model = whole(meta)
    model.compile(optimizer=compile_kwargs["optimizer"], loss="mse")
    return model


class Subclassed(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.linear = layers.Dense(1)

    def call(self, x):
        return self.linear(x)[:, 0]


def test_a_whole_model_is_tuned_through_its_routed_parameters_and_saved():
    model = skts.NetworkRegressor(model=whole, epochs=10, learning_rate=0.1, random_state=0)
    search = GridSearchCV(model, {"model__width": [5]}, cv=2, error_score="raise").fit(X, Y)
    best = search.best_estimator_
    assert [layer.units for layer in best.model_.layers] == [5, 1]
    assert best.score(X, Y) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(best)).predict(X), best.predict(X))


@pytest.mark.parametrize("made", ["compiled", "without an input", "subclassed"])
def test_a_model_object_is_copied_and_keeps_what_it_was_compiled_with(made):
    given = Subclassed() if made == "subclassed" else keras.Sequential([layers.Dense(1)])
    options = {"loss": "mse", "optimizer": keras.optimizers.SGD(0.2), "metrics": ["mae"]}
    if made == "compiled":
        given.build((None, 4))
        given.compile(**options)
        options = {}
    start = given.get_weights()
    model = clone(skts.NetworkRegressor(model=given, epochs=20, normalize=None, **options)).fit(
        X, Y
    )
    assert_allclose(model.predict(X), Y, atol=0.05)
    assert len(model.history_) == 2
    assert len(given.get_weights()) == len(start)
    assert all(map(np.array_equal, given.get_weights(), start))


def test_a_model_may_compile_itself_but_routed_options_are_never_ignored():
    model = skts.NetworkRegressor(model=self_compiled, epochs=1, optimizer__beta_1=0.5).fit(X, Y)
    assert (model.model_.loss, model.model_.optimizer.beta_1) == ("mse", 0.5)
    with pytest.raises(ValueError, match=r"already compiled.*beta_1"):
        model.set_params(model=model.model_).fit(X, Y)


@pytest.mark.parametrize(
    ("outputs", "activation", "loss"),
    [
        (2, "softmax", "categorical_crossentropy"),
        (1, "sigmoid", "binary_crossentropy"),
        (2, None, keras.losses.SparseCategoricalCrossentropy(from_logits=True)),
    ],
)
def test_a_whole_classifier_may_end_in_any_usual_way(outputs, activation, loss):
    labels = np.where(Y > 0, "up", "down")
    ending = {"model__outputs": outputs, "model__activation": activation, "loss": loss}
    model = skts.NetworkClassifier(
        model=whole, epochs=10, learning_rate=0.1, random_state=0, **ending
    )
    assert model.fit(X, labels).score(X, labels) > 0.9
    assert ((model.predict_proba(X) >= 0) & (model.predict_proba(X) <= 1)).all()


def test_a_whole_model_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"1 value.*\(None, 2\)"):
        skts.NetworkRegressor(model=whole, model__outputs=2).fit(X, Y)
    with pytest.raises(ValueError, match="binary_crossentropy"):
        skts.NetworkClassifier(model=whole).fit(X, Y > 0)


class ScaledLoss(keras.losses.Loss):
    """Not registered with Keras, and with no get_config."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, actual, predicted):
        return self.factor * keras.ops.mean(keras.ops.abs(actual - predicted), axis=-1)


class OwnMetric(keras.metrics.MeanSquaredError):
    pass


class OwnOptimizer(keras.optimizers.SGD):
    pass


def test_objects_of_a_users_own_classes_are_cloned_and_saved_without_being_registered():
    options = {"loss": ScaledLoss(3), "metrics": [OwnMetric()], "optimizer": OwnOptimizer(0.02)}
    model = clone(skts.DenseRegressor(units=2, max_steps=2, random_state=0, **options)).fit(X, Y)
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.loss.factor, type(loaded.metrics[0])) == (3, OwnMetric)
    assert type(loaded.model_.optimizer) is OwnOptimizer
    assert_allclose(loaded.partial_fit(X, Y).predict(X), model.partial_fit(X, Y).predict(X))
