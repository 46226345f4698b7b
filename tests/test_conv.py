"""The convolutional estimators, and the vote of the classifier's two branches."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import skts
from skts.networks._patches import Jitter, Patches


def classifier(**params):
    small = {"units": (8, 8), "fixed_features": 2000, "max_steps": 20, "random_state": 0}
    return skts.ConvClassifier(**small | params)


def waves(n, seed=0, noise=0.3):
    return skts.datasets.make_waveforms(n, 32, noise=noise, random_state=seed)


def left_padded(x, steps):
    return np.pad(x, [(0, 0), (steps, 0), (0, 0)], constant_values=np.nan).astype("float32")


@pytest.mark.parametrize(("size", "stride", "steps"), [(4, 2, 9), (5, 3, 7), (1, 2, 6), (6, 2, 1)])
def test_patches_are_counted_from_the_end(size, stride, steps):
    x = np.random.default_rng(0).normal(size=(2, steps, 3)).astype("float32")
    padded = np.nan_to_num(left_padded(x, size - 1))
    expected = [padded[:, end : end + size].reshape(2, -1) for end in range(steps)[::-stride]]
    assert_array_equal(Patches(size, stride)(x), np.stack(expected[::-1], axis=1))


@pytest.mark.parametrize(("size", "stride", "steps"), [(4, 2, 9), (5, 3, 7), (1, 2, 6), (6, 2, 1)])
def test_a_steps_gradient_is_the_sum_over_the_patches_that_hold_it(size, stride, steps):
    x = tf.reshape(tf.range(1.0, 2 * steps * 3 + 1), (2, steps, 3))  # Each value is its own number.
    with tf.GradientTape() as tape:
        tape.watch(x)
        patches = Patches(size, stride)(x)
    upstream = np.random.default_rng(0).normal(size=patches.shape).astype("float32")
    expected = np.bincount(np.ravel(patches).astype(int), upstream.ravel())[1:]
    assert_allclose(np.ravel(tape.gradient(patches, x, tf.constant(upstream))), expected, atol=1e-5)


def test_jitter_delays_sequences_in_training_only():
    x = np.tile(np.arange(8, dtype="float32")[:, None], (200, 1, 1))
    jitter = Jitter(3)
    assert_array_equal(jitter(x), x)
    moved = jitter(x, training=True).numpy()
    dropped = 7 - moved[:, -1:]
    assert set(dropped.ravel()) == {0, 1, 2}
    assert_array_equal(moved, np.where(x >= dropped, x - dropped, np.nan))


def test_few_samples_give_accurate_and_honest_probabilities():
    model = classifier().fit(*waves(45))
    X, y = waves(300, seed=1)
    assert model.score(X, y) > 0.9
    assert log_loss(y, model.predict_proba(X)) < 0.3
    model.fit(waves(45)[0], np.random.default_rng(0).permutation(45) % 3)
    assert model.predict_proba(X).max(axis=1).mean() < 0.6


@pytest.mark.parametrize("n_rows", [12, 13, 18])
def test_classes_of_one_sample_are_learned(n_rows):
    rng = np.random.default_rng(0)
    shapes, y = rng.normal(size=(12, 32, 1)), np.arange(120) % 12
    X = shapes[y] + 0.3 * rng.normal(size=(120, 32, 1))
    model = classifier().fit(X[:n_rows], y[:n_rows])
    assert model.score(X[24:], y[24:]) > 0.95
    assert log_loss(y[24:], model.predict_proba(X[24:])) < 1


def test_small_data_leaves_the_learned_branch_untrained_and_without_a_say():
    X, y = waves(45)
    model = classifier(max_steps=None).fit(X, y)
    expected = model.predict_proba(X)
    assert model.model_.optimizer.iterations.numpy() == 0
    assert model.score(*waves(300, seed=1)) > 0.9
    model.model_.set_weights([np.nan * w for w in model.model_.get_weights()])
    assert_array_equal(model.predict_proba(X), expected)


def test_a_trained_branch_votes_in_proportion_to_the_samples():
    X, y = waves(60)
    options = {"normalize": None, "max_steps": None}
    fixed = classifier(**options).fit(X, y).predict_proba(X)
    for model in (
        classifier(normalize=None).fit(X, y),
        classifier(**options).fit(X, y).partial_fit(X, y),
    ):
        learned = model.model_(X.astype("float32")).numpy()
        assert_allclose(model.predict_proba(X), 0.01 * learned + 0.99 * fixed, atol=1e-6)


def test_labels_that_persist_along_sliding_windows_give_no_false_confidence():
    rng = np.random.default_rng(0)
    seen, unseen = (skts.to_panel(rng.normal(size=640)) for _ in range(2))
    pipe = make_pipeline(skts.Windower(32), classifier())
    pipe.fit(seen, np.repeat(rng.permutation(32) % 2, 20))
    assert pipe.predict_proba(unseen).max(axis=1).mean() < 0.65


def test_a_failed_warm_fit_leaves_the_fixed_branch_as_it_was():
    X, y = waves(45)
    model = classifier(warm_start=True).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e30).fit(X, (y + 1) % 3)
    assert_allclose(model.predict_proba(X), before)


def test_weights_and_sparse_losses_reach_the_ridge_head():
    X, y = waves(90, noise=0.6)
    plain = classifier().fit(X, y).predict_proba(X)
    sparse = classifier(loss="sparse_categorical_crossentropy").fit(X, y).predict_proba(X)
    assert_allclose(sparse, plain, atol=1e-3)
    model = classifier(class_weight={y[0]: 0}).fit(X, y)
    assert y[0] not in model.predict(X)


def test_the_learned_branch_works_alone_and_in_partial_fit():
    (X, y), test = waves(256, noise=0.1), waves(200, seed=1, noise=0.1)
    options = {"units": (16, 16), "learning_rate": 0.01}
    assert classifier(fixed_features=0, max_steps=300, **options).fit(X, y).score(*test) > 0.9
    model = classifier(**options)
    for _ in range(40):
        model.partial_fit(X, y)
    assert model.score(*test) > 0.9


def test_one_telling_channel_is_found_among_many():
    X, y = waves(160, noise=0.1)
    X = np.concatenate([np.random.default_rng(0).normal(size=(160, 32, 11)), X], axis=2)
    assert classifier(fixed_features=8000).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.8


@pytest.mark.parametrize("fixed_features", [0, 2000])
def test_padding_changes_no_prediction(fixed_features):
    X, y = waves(45)
    model = classifier(fixed_features=fixed_features).fit(X, y)
    short = [X[0, :5], X[1, :20], X[2]]
    beside_a_longer = model.predict_proba([*short, np.tile(X[3], (3, 1))])
    assert_allclose(beside_a_longer[:3], model.predict_proba(short), atol=1e-5)
    x = X[:4, :21].astype("float32")
    assert_allclose(model.model_(left_padded(x, 7)), model.model_(x), atol=1e-5)


def test_the_keras_model_can_be_saved_alone(tmp_path):
    X, y = waves(45)
    model = classifier(normalize=None, fixed_features=0).fit(X, y)
    model.model_.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded.predict(X, verbose=0), model.predict_proba(X), atol=1e-5)


def test_the_regressor_recalls_a_season_longer_than_its_filters():
    series = np.tile(np.random.default_rng(0).normal(size=(30, 1, 40)), (1, 3, 1)).reshape(30, -1)
    windows = np.lib.stride_tricks.sliding_window_view(series, 41, axis=1).reshape(-1, 41)
    X, y = windows[:, :-1], windows[:, -1]
    model = skts.ConvRegressor(units=8, max_steps=600, learning_rate=0.01, random_state=0)
    assert model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("params", [{"fixed_features": -1}, {"units": ()}])
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        classifier(**params).fit(*waves(9))
