import gc
import random

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import skts
from skts.training import _batches, _network, _predictor, _steps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(70, 6, 2))
Y = X[:, -1] + 0.1 * RNG.normal(size=(70, 2))


def dense(**params):
    return skts.DenseRegressor(**{"units": 8, "epochs": 3, "random_state": 0} | params)


class Spy(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.start, self.events = self.model.get_weights(), []

    def on_epoch_end(self, epoch, logs=None):
        self.events.append(("epoch", epoch, self.model.optimizer.learning_rate.numpy()))


class BatchSpy(Spy):
    def on_train_batch_end(self, batch, logs=None):
        self.events.append(("batch", batch, logs["loss"]))


class WeightSpy(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.kept = []

    def on_epoch_end(self, epoch, logs=None):
        self.kept.append(self.model.get_weights())


def regularised(x):
    return keras.layers.Dense(4, kernel_regularizer=keras.regularizers.L2(0.1))(x)


@pytest.mark.parametrize(
    ("estimator", "optimizer"),
    [
        (
            dense(optimizer="sgd", optimizer_params={"momentum": 0.9}, loss="mse"),
            keras.optimizers.SGD(0.01, 0.9),
        ),
        (skts.LSTMRegressor(units=(5, 4), loss="huber"), keras.optimizers.Adam(0.01)),
        (
            skts.NetworkRegressor(network=regularised, optimizer=keras.optimizers.RMSprop),
            keras.optimizers.RMSprop(0.01),
        ),
    ],
    ids=["dense", "lstm", "own"],
)
def test_the_loop_gives_stock_keras_weights_from_the_same_start_and_batches(
    estimator, optimizer, monkeypatch
):
    drawn, draw = [], _batches.Batches._draw
    monkeypatch.setattr(_batches.Batches, "_draw", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    weights = np.linspace(0.5, 2, len(X))
    estimator = clone(estimator).set_params(
        epochs=3,
        batch_size=32,
        learning_rate=0.01,
        learning_rate_schedule="constant",
        normalize=None,
        callbacks=[Spy()],
        random_state=0,
    )
    estimator.fit(X, Y, sample_weight=weights)

    stock = keras.models.clone_model(estimator.model_)
    stock.set_weights(estimator.callbacks_[0].start)
    stock.compile(optimizer, estimator.loss)
    batches = [batch[batch >= 0] for batch in np.concatenate(drawn)]
    for rows in batches:
        stock.train_on_batch(X[rows], Y[rows], weights[rows])
    for ours, theirs in zip(estimator.model_.get_weights(), stock.get_weights(), strict=True):
        assert_allclose(ours, theirs, atol=2e-5)
    assert_allclose(estimator.predict(X), stock(X), atol=1e-4)
    passes = np.concatenate(batches).reshape(3, -1)
    assert (np.sort(passes) == np.arange(len(X))).all()
    assert not np.array_equal(passes[0], passes[1])


def test_callbacks_see_every_batch_and_do_not_change_the_result():
    spy = BatchSpy()
    watched = dense(callbacks=[spy]).fit(X, Y)
    events = watched.callbacks_[0].events
    one_epoch = [("batch", 0), ("batch", 1), ("batch", 2)]
    assert [e[:2] for e in events] == [e for i in range(3) for e in (*one_epoch, ("epoch", i))]
    assert events[2][2] == pytest.approx(watched.history_["loss"][0])
    assert not hasattr(spy, "events")
    assert_array_equal(watched.predict(X), dense().fit(X, Y).predict(X))


def test_a_scheduler_takes_over_the_rate():
    scheduler = keras.callbacks.LearningRateScheduler(lambda epoch: 0.02 if epoch < 2 else 0.0)
    scheduled = dense(epochs=5, callbacks=[scheduler]).fit(X, Y)
    plain = dense(epochs=2, learning_rate=0.02, learning_rate_schedule="constant").fit(X, Y)
    assert_allclose(scheduled.history_["learning_rate"], [0.02, 0.02, 0, 0, 0])
    assert_array_equal(scheduled.predict(X), plain.predict(X))


def test_keras_early_stopping_gets_a_validation_loss():
    stopper = keras.callbacks.EarlyStopping(patience=2, min_delta=10, restore_best_weights=True)
    model = dense(epochs=50, callbacks=[stopper]).fit(X, Y)
    assert len(model.history_["val_loss"]) == 3
    assert_array_equal(model.model_.get_weights()[0], model.callbacks_[0].best_weights[0])


def test_tensorboard_logs_hold_the_losses(tmp_path):
    import tensorflow as tf
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = dense(callbacks=[keras.callbacks.TensorBoard(tmp_path)]).fit(X, Y)
    events = EventAccumulator(str(tmp_path / "train")).Reload().Tensors("epoch_loss")
    assert_allclose([tf.make_ndarray(e.tensor_proto) for e in events], model.history_["loss"], 1e-6)


@pytest.mark.parametrize(
    ("params", "updates"),
    [
        ({"epochs": 4}, 12),
        ({"epochs": None, "max_steps": 200}, 200),
        ({"epochs": 9, "max_steps": 7}, 7),
    ],
)
def test_a_given_length_is_obeyed_exactly(params, updates):
    model = dense(**params).fit(X, Y)
    assert model.model_.optimizer.iterations.numpy() == updates
    assert list(model.history_) == ["loss"]


def test_early_stopping_keeps_the_best_weights():
    noise = np.random.default_rng(1).normal(size=len(X))
    options = {"epochs": 400, "learning_rate": 0.1}
    model = dense(early_stopping=True, patience=3, callbacks=[WeightSpy()], **options).fit(X, noise)
    best, kept = np.argmin(model.history_["val_loss"]), model.callbacks_[0].kept
    assert len(kept) == best + 4 < 100
    for weights, at_best, at_end in zip(
        model.model_.get_weights(), kept[best], kept[-1], strict=True
    ):
        assert_array_equal(weights, at_best)
        assert not np.array_equal(weights, at_end)
    assert model.score(X, noise) < dense(**options).fit(X, noise).score(X, noise)


def test_later_fits_reuse_the_compiled_step_whatever_their_length_seed_or_rate(monkeypatch):
    dense(epochs=11).fit(X, Y)
    monkeypatch.setattr(_steps.Compiled, "__init__", None)
    model = dense(epochs=17, random_state=5, learning_rate=0.05).fit(X[:50], Y[:50])
    assert len(model.history_["loss"]) == 17


def test_a_long_fit_under_xla_gives_the_weights_of_a_plain_graph(monkeypatch):
    plain = dense(epochs=12).fit(X, Y)
    assert plain._network.mode(36) == "plain graph"
    monkeypatch.setattr(_network, "FEWEST_XLA_STEPS", 0)
    compiled = dense(epochs=12).fit(X, Y)
    assert compiled._network.mode(36) == "xla"
    assert_allclose(compiled.predict(X), plain.predict(X), atol=1e-5)


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was_even_by_a_failed_fit(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(ZeroDivisionError):
            skts.NetworkRegressor(network=lambda x: 1 / 0).fit(X, Y)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_a_users_function_is_never_taken_for_an_earlier_one():
    factor = 1.0

    def body(x):
        return keras.layers.Lambda(lambda v: factor * v)(x)

    model = skts.NetworkRegressor(network=body, epochs=20, learning_rate=0.1, random_state=0)
    assert model.fit(X, Y).score(X, Y) > 0.5
    factor = 0.0
    assert np.ptp(model.fit(X, Y).predict(X), axis=0).max() == 0


@pytest.mark.parametrize("seed", [None, np.int64(3), np.random.RandomState(3)])
def test_no_global_seed_is_changed(seed):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    dense(random_state=seed).fit(X, Y).predict(X)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_random_states_and_unseeded_fits_differ():
    seeds = np.random.RandomState(1), np.random.RandomState(2), None, None
    assert len({dense(random_state=seed).fit(X, Y).history_["loss"][-1] for seed in seeds}) == 4


def test_divergence_raises_and_leaves_the_model_as_it_was():
    model = dense(optimizer="sgd", loss="mse").fit(X, Y)
    before = model.predict(X)
    for warm_start in (True, False):
        with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
            model.set_params(learning_rate=1e4, warm_start=warm_start).fit(X, Y)
        assert_array_equal(model.predict(X), before)
        assert len(model.history_["loss"]) == 3


def test_warm_start_and_partial_fit_go_on_from_the_weights_and_the_optimizer():
    whole = {"batch_size": 128, "learning_rate_schedule": "constant"}
    expected = dense(epochs=4, **whole).fit(X, Y)
    warm = dense(epochs=2, warm_start=True, **whole).fit(X, Y).fit(X, Y)
    partial = dense(**whole)
    for _ in range(4):
        partial.partial_fit(X, Y)
    for model in (warm, partial):
        assert_allclose(model.predict(X), expected.predict(X), atol=1e-5)
        assert_allclose(model.history_["loss"], expected.history_["loss"], rtol=1e-5)
    assert len(warm.set_params(loss="mse").fit(X, Y).history_["loss"]) == 6
    with pytest.raises(ValueError, match="warm_start=False"):
        warm.set_params(units=9).fit(X, Y)


def test_an_optimizer_object_gives_its_rate_and_is_not_used_up():
    optimizer = keras.optimizers.SGD(0.05, momentum=0.9)
    named = dense(optimizer="sgd", optimizer_params={"momentum": 0.9}, learning_rate=0.05)
    assert_array_equal(dense(optimizer=optimizer).fit(X, Y).predict(X), named.fit(X, Y).predict(X))
    assert not optimizer.built


def test_verbose_shows_one_bar_and_the_default_is_silent(capsys):
    dense().fit(X, Y)
    assert capsys.readouterr().out == ""
    dense(verbose=1).fit(X, Y)
    assert capsys.readouterr().out.count("9/9") == 1


def test_the_sweep_rises_to_divergence_and_suggests_a_rate_that_trains():
    model = dense(optimizer="sgd", loss="mse", epochs=30)
    sweep = skts.find_learning_rate(model, X, Y, max_rate=1e3, n_rates=23, steps_per_rate=6)
    assert_allclose(np.diff(np.log10(sweep.rates)), 0.5)
    assert len(sweep.rates) == len(sweep.losses) < 23
    assert not hasattr(model, "model_")
    assert model.set_params(learning_rate=sweep.suggestion).fit(X, Y).score(X, Y) > 0.9


def test_validation_keeps_to_an_architectures_chunk_size(monkeypatch):
    chunks, run = [], _predictor.Predictor._run
    monkeypatch.setattr(skts.DenseRegressor, "_chunk_size", lambda *_: 1)
    monkeypatch.setattr(
        _predictor.Predictor, "_run", lambda *args: chunks.append(args[-1]) or run(*args)
    )
    dense(early_stopping=True).fit(X, Y)
    assert chunks == [1, 1, 1]
