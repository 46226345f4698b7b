"""Each option of Keras gives what stock `fit` gives, or is refused by name."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, losses, optimizers, regularizers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.base import is_classifier

import skts
from skts.training import _loop, _network

RNG = np.random.default_rng(0)
X = RNG.normal(size=(110, 4, 2)).astype("float32")
Y = X[:, -1] + 0.1 * RNG.normal(size=(110, 2)).astype("float32")
WEIGHTS = np.linspace(0.5, 2, 110, dtype="float32")
TRAIN, HELD = slice(70), slice(70, None)  # Neither is a whole number of batches.
PLAIN = {"normalize": None, "learning_rate_schedule": "constant", "random_state": 0}


def body(*made):
    """A network of a dense layer, and then layers from these functions."""

    def network(x):
        x = layers.Dense(4, "tanh")(x)
        for make in made:
            x = make()(x)
        return x

    return network


def without_decay():
    optimizer = optimizers.AdamW(0.01, weight_decay=5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def batch_spread(y, output):
    return keras.ops.std(y - output)


def dense(**options):
    return lambda: layers.Dense(3, **options)


OPTIONS = {
    "loss scale": {"optimizer": lambda: optimizers.SGD(0.05, loss_scale_factor=1024.0)},
    "dynamic loss scale": {
        "optimizer": lambda: optimizers.LossScaleOptimizer(optimizers.SGD(0.05))
    },
    "averaging": {"optimizer": lambda: optimizers.Adam(0.01, use_ema=True, ema_momentum=0.7)},
    "overwriting average": {
        "optimizer": lambda: optimizers.Adam(0.01, use_ema=True, ema_overwrite_frequency=4)
    },
    "accumulation": {"optimizer": lambda: optimizers.SGD(0.05, gradient_accumulation_steps=2)},
    "clipping": {"optimizer": lambda: optimizers.SGD(0.05, global_clipnorm=0.1)},
    "other decays": {
        "optimizer": lambda: optimizers.Adam(0.01, 0.5, 0.9, epsilon=0.01, clipnorm=0.1)
    },
    "amsgrad": {"optimizer": lambda: optimizers.Adam(0.01, beta_2=0.5, amsgrad=True)},
    "decay exclusion": {"optimizer": without_decay},
    "schedule": {"optimizer": lambda: optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 9))},
    "sum": {"loss": losses.MeanSquaredError(reduction="sum")},
    "weighted mean": {"loss": losses.Huber(0.3, reduction="mean_with_sample_weight")},
    "loss of a batch": {"loss": batch_spread},
    "weight penalty": {"network": body(dense(kernel_regularizer=regularizers.L2(0.1)))},
    "activity penalty": {"network": body(dense(activity_regularizer=regularizers.L1(0.1)))},
    "constraint": {"network": body(dense(kernel_constraint=keras.constraints.MaxNorm(0.5)))},
    "frozen": {"network": body(dense(trainable=False))},
    "batch statistics": {"network": body(layers.BatchNormalization)},
    "mixed precision": {"network": body(dense(dtype="mixed_bfloat16")), "tolerance": 2e-2},
    "metrics": {"metrics": ["mae", keras.metrics.RootMeanSquaredError()]},
    "eager": {"run_eagerly": True},
    "cross-entropy": {"loss": "categorical_crossentropy", "metrics": ["accuracy"]},
    "saturated cross-entropy": {
        "loss": "sparse_categorical_crossentropy",
        "network": body(lambda: layers.Dense(3, kernel_initializer=keras.initializers.Constant(9))),
        "tolerance": 1e-3,
    },
}


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", OPTIONS)
def test_weights_and_logs_are_those_of_stock_fit(name, compiled, monkeypatch):
    batches, in_order = _loop.Batches, SimpleNamespace(permutation=np.arange)
    monkeypatch.setattr(_loop, "Batches", lambda *a: batches(*a[:3], in_order, *a[4:]))
    monkeypatch.setattr(_network, "FEWEST_XLA_STEPS", 0 if compiled else 99)
    options = {"network": body(), "loss": "mse", "optimizer": lambda: optimizers.Adam(0.01)}
    options |= OPTIONS[name]
    optimizer, tolerance = options.pop("optimizer"), options.pop("tolerance", 2e-5)
    kind = skts.NetworkClassifier if "entropy" in name else skts.NetworkRegressor
    ours = clone(kind(optimizer=optimizer(), epochs=3, batch_size=32, **options, **PLAIN))
    y = targets = Y
    if is_classifier(ours):
        y = Y.argmax(axis=1)
        targets = y if "sparse" in ours.loss else np.eye(2)[y]

    stock = clone(ours).initialize(X[TRAIN], y[TRAIN]).model_
    metrics = [m if m == "accuracy" else keras.metrics.get(m) for m in ours.metrics or ()]
    stock.compile(optimizer(), ours.loss, metrics=metrics, run_eagerly=True)
    data, held = ((X[rows], targets[rows], WEIGHTS[rows]) for rows in (TRAIN, HELD))
    settings = {"batch_size": 32, "epochs": 3, "shuffle": False, "verbose": 0}
    logs = stock.fit(*data[:2], sample_weight=data[2], validation_data=held, **settings).history

    ours.fit(X[TRAIN], y[TRAIN], WEIGHTS[TRAIN], (X[HELD], y[HELD], WEIGHTS[HELD]))
    assert ours.history_.keys() == logs.keys()
    for key, expected in logs.items():
        assert_allclose(ours.history_[key], expected, rtol=10 * tolerance, err_msg=key)
    for found, expected in zip(ours.model_.get_weights(), stock.get_weights(), strict=True):
        assert_allclose(found, expected, atol=tolerance)


def regressor(**params):
    return skts.DenseRegressor(**{"units": 4, "epochs": 3, "random_state": 0} | params)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float64"])
def test_a_global_precision_is_refused_and_changes_no_saved_model(policy):
    import pickle

    fitted = regressor().fit(X, Y)
    expected = fitted.predict(X)
    keras.config.set_dtype_policy(policy)
    try:
        with pytest.raises(ValueError, match=f"{policy}.*Mixed precision"):
            regressor().fit(X, Y)
        assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), expected)
        assert keras.config.dtype_policy().name == policy
    finally:
        keras.config.set_dtype_policy("float32")


def test_what_the_loop_cannot_honour_is_refused_by_name():
    class OwnStep(keras.Sequential):
        def train_step(self, data):
            return {}

    foreign = optimizers.AdamW()
    foreign.exclude_from_weight_decay(var_list=[keras.Variable(1.0)])
    for message, model in {
        "reduction": regressor(loss=losses.Huber(reduction=None)),
        "var_list": regressor(optimizer=foreign),
        "train_step": skts.NetworkRegressor(model=lambda: OwnStep([layers.Flatten(), dense()()])),
    }.items():
        with pytest.raises(ValueError, match=message):
            model.fit(X, Y)


def test_cross_entropy_keeps_its_gradient_on_unscaled_data():
    data = np.random.default_rng(1).normal(100, 10, (300, 4))
    labels = data[:, 0] > data[:, 1]
    model = skts.DenseClassifier(units=(), epochs=100, learning_rate=0.01, **PLAIN)
    assert model.fit(data, labels).score(data, labels) > 0.85


def test_early_stopping_judges_and_keeps_the_averaged_weights():
    model = regressor(epochs=8, early_stopping=True, optimizer__use_ema=True, loss="mse", **PLAIN)
    model.fit(X[TRAIN], Y[TRAIN], validation_data=(X[HELD], Y[HELD]))
    error = np.square(model.predict(X[HELD]) - Y[HELD]).mean()
    assert error == pytest.approx(min(model.history_["val_loss"]), rel=1e-5)
    plain = clone(model).set_params(optimizer__use_ema=False)
    plain.fit(X[TRAIN], Y[TRAIN], validation_data=(X[HELD], Y[HELD]))
    assert min(plain.history_["val_loss"]) < 0.95 * error  # The average lags behind.


class Crash(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 4:
            raise RuntimeError("The power failed.")


def test_a_backup_goes_on_from_its_epoch_to_the_weights_of_an_unbroken_fit(tmp_path):
    backup = keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))
    with pytest.raises(RuntimeError, match="power"):
        regressor(epochs=7, callbacks=[backup, Crash()]).fit(X, Y)
    resumed, unbroken = regressor(epochs=7, callbacks=[backup]).fit(X, Y), regressor(epochs=7)
    assert_allclose(resumed.history_["loss"], unbroken.fit(X, Y).history_["loss"][4:], rtol=1e-6)
    assert_array_equal(resumed.predict(X), unbroken.predict(X))


def test_tensorboard_logs_the_rate_that_was_used(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    regressor(epochs=5, learning_rate=0.018, callbacks=[keras.callbacks.TensorBoard(tmp_path)]).fit(
        X, Y
    )
    events = EventAccumulator(str(tmp_path / "train")).Reload().Tensors("epoch_learning_rate")
    # Of 20 updates, two warm up. The rate then falls by an eighteenth at each.
    assert_allclose(
        [tf.make_ndarray(e.tensor_proto) for e in events], [0.017, 0.013, 0.009, 0.005, 0.001], 1e-5
    )


def test_a_checkpoint_may_be_named_by_the_validation_loss(tmp_path):
    save = keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}-{val_loss:.2f}.keras"))
    losses = regressor(epochs=2, callbacks=[save]).fit(X, Y).history_["val_loss"]
    expected = [f"{epoch}-{loss:.2f}.keras" for epoch, loss in enumerate(losses, 1)]
    assert sorted(path.name for path in tmp_path.iterdir()) == expected
