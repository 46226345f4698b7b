"""The default estimators for sequences, embeddings, and `to_sequences`."""

import pickle
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import skts
from networks import NETWORKS, small, small_data
from panels import seasonal
from skts.sequences import _defaults


@pytest.fixture(autouse=True)
def few_filters(monkeypatch):
    monkeypatch.setattr(_defaults, "_N_FILTER_FEATURES", 1500)


def waves(n, seed=0, noise=0.3):
    return skts.datasets.make_waveforms(n, 32, noise=noise, random_state=seed)


def classifier(**params):
    return skts.SequenceClassifier(random_state=0, **params)


def wearing_out(n_machines, seed=0):
    """Three noisy sensors that drift as a failure nears, and the steps that are left, up to 30."""
    rng = np.random.default_rng(seed)
    lives = rng.integers(40, 70, n_machines)
    left = np.concatenate([np.arange(life)[::-1] for life in lives])
    table = pd.DataFrame(np.exp(-left / 15)[:, None] + 0.1 * rng.normal(size=(len(left), 3)))
    table = table.add_prefix("sensor").assign(id=np.repeat(np.arange(n_machines), lives), t=-left)
    return skts.to_panel(table, series="id", time="t"), np.minimum(left, 30.0)


def test_the_classifier_is_an_ordinary_vote_that_a_seed_and_a_pickle_reproduce():
    (X, y), (X_test, y_test) = waves(45), waves(200, seed=1)
    model = classifier().fit(X, y)
    proba = model.predict_proba(X_test)
    assert model.score(X_test, y_test) > 0.9
    assert isinstance(model.estimator_, VotingClassifier)
    assert sum(model.estimator_.weights) == pytest.approx(1)
    for same in model.estimator_, pickle.loads(pickle.dumps(model)), classifier().fit(X, y):
        assert_array_equal(same.predict_proba(X_test), proba)
    assert clone(model.estimator_).fit(X, y).score(X_test, y_test) > 0.9


def test_confidence_matches_accuracy():
    X, y = waves(600, noise=1.0)
    model = classifier().fit(X[:200], y[:200])
    accuracy = model.score(X[200:], y[200:])
    assert 0.45 < accuracy < 0.9
    assert model.predict_proba(X[200:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_noise_gives_the_frequencies_of_the_classes():
    X, y = np.random.default_rng(0).normal(size=(300, 16)), np.arange(300) % 5 == 0
    proba = classifier().fit(X[:100], y[:100]).predict_proba(X[100:])
    assert log_loss(y[100:], proba) < 1.08 * log_loss(y, np.full(300, 0.2))
    balanced = classifier(class_weight="balanced").fit(X[:100], y[:100])
    assert balanced.predict_proba(X[100:]).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.1)


def test_labels_that_persist_along_sliding_windows_give_no_false_confidence():
    rng = np.random.default_rng(0)
    seen, unseen = (skts.to_panel(rng.normal(size=400)) for _ in range(2))
    pipe = make_pipeline(skts.Windower(24), classifier())
    pipe.fit(seen, np.repeat(rng.permutation(20) % 2, 20))
    assert pipe.predict_proba(unseen).max(axis=1).mean() < 0.65


def test_windows_that_all_overlap_and_classes_of_one_sample_are_learned():
    panel = skts.to_panel(np.arange(12.0))
    pipe = make_pipeline(skts.Windower(12), classifier())
    assert pipe.fit(panel, np.arange(12) > 5).score(panel, np.arange(12) > 5) == 1
    rng, y = np.random.default_rng(0), np.arange(40) % 8
    X = rng.normal(size=(8, 32))[y] + 0.2 * rng.normal(size=(40, 32))
    assert classifier().fit(X[:8], y[:8]).score(X[8:], y[8:]) == 1


def test_rows_of_no_weight_teach_nothing():
    X, y = waves(60)
    model = classifier().fit(X, y, sample_weight=y != y[0])
    assert model.predict_proba(X)[:, list(model.classes_).index(y[0])].max() < 1e-9


def test_the_better_member_gets_the_vote():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(4000, 1, 2)) * [1, 3]
    prior = np.array([0.5, 0.5])
    # Independent errors are best weighted by the inverse of their variance.
    assert_allclose(_defaults._shares(errors, np.ones(4000), prior, 10**6), [0.9, 0.1], atol=0.02)
    assert_allclose(_defaults._shares(errors, np.ones(4000), prior, 2), prior, atol=0.02)


def test_the_regressor_takes_unequal_lengths_any_units_and_missing_targets():
    rng = np.random.default_rng(0)
    pace = rng.uniform(0.3, 1, 120)
    X = [np.sin(rate * np.arange(rng.integers(30, 50))) for rate in pace]
    y = 7 + 1e-9 * pace
    y[::10] = np.nan
    assert skts.SequenceRegressor(random_state=0).fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.95


@pytest.mark.parametrize("wild", [1e3, -1e30])
def test_a_wild_value_gives_no_wild_prediction(wild):
    y = np.linspace(0, 1, 20)
    X = np.random.default_rng(0).normal(size=(20, 12)) + 5 * y[:, None]
    model = skts.SequenceRegressor(random_state=0).fit(X, y)
    X[:, 4] = wild
    assert np.abs(model.predict(X) - 0.5).max() <= 1.5


@pytest.mark.slow
def test_remaining_life_is_learned_from_windows():
    pipe = make_pipeline(skts.Windower(10), skts.SequenceRegressor(random_state=0))
    assert pipe.fit(*wearing_out(10)).score(*wearing_out(10, seed=1)) > 0.9
    assert list(pipe[-1].estimator_.named_estimators_) == ["filters", "intervals", "trends"]


def test_early_stopping_lets_a_network_see_the_end_of_life():
    pipe = make_pipeline(skts.Windower(10), skts.DenseRegressor(random_state=0))
    panel, left = wearing_out(10, seed=1)
    errors = pipe.fit(*wearing_out(10)).predict(panel) - left
    assert np.abs(errors[left < 5]).mean() < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", [skts.SequenceClassifier, skts.SequenceRegressor])
def test_a_network_joins_on_large_data(kind, monkeypatch):
    monkeypatch.setattr(_defaults, "_ROWS_FOR_NETWORK", 100)
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 8)) + 4 * y[:, None]
    model = kind(random_state=0).fit(X[:100], y[:100])
    network = pickle.loads(pickle.dumps(model)).estimator_.named_estimators_["network"]
    assert np.abs(network.predict(X[100:]) - y[100:]).mean() < 0.2
    assert model.score(X[100:], y[100:]) > 0.9


@pytest.mark.slow
def test_small_data_never_loads_tensorflow():
    code = """
import sys, skts
X, y = skts.datasets.make_waveforms(12, 16, random_state=0)
skts.SequenceClassifier().fit(X, y).predict(X), skts.SequenceRegressor().fit(X, range(12))
print(sorted({"tensorflow", "keras"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_embeds_each_row_by_itself(name):
    model = small(name, max_steps=1)
    X, y = small_data(model)
    features = model.fit(X, y).embed(X)
    assert features.ndim == 2 and len(features) == len(X) and features.std(axis=0).max() > 0
    assert_allclose(model.embed(X[5:7]), features[5:7], atol=1e-5)


@pytest.mark.parametrize("name", ["ResidualRegressor", "StepRegressor"])
def test_a_forecasting_ensemble_embeds_each_row_by_itself(name):
    X, y = skts.make_xy(seasonal().assign(z=lambda panel: panel.y**2), ["y", "z"], horizon=2)
    windows = skts.Windower(8).fit_transform(X)
    model = small(name, max_steps=1).fit(windows, y)
    assert_allclose(model.embed(windows[20:23]), model.embed(windows)[20:23], atol=1e-5)


def test_the_output_layer_turns_an_embedding_into_the_prediction():
    def build():
        dense = keras.layers.Dense
        return keras.Sequential([keras.Input((32,)), dense(5, "tanh"), dense(3, "softmax")])

    X, y = waves(30)
    X = 100 + 20 * X[:, :, 0]
    for model in small("DenseClassifier"), skts.NetworkClassifier(model=build, max_steps=3):
        features = model.fit(X, y).embed(X)
        assert_allclose(model.model_.layers[-1](features), model.predict_proba(X), atol=1e-5)


def test_the_embedder_trains_a_copy_or_takes_a_frozen_network():
    (X, y), network = waves(30), small("DenseClassifier")
    pipe = make_pipeline(skts.NetworkEmbedder(network), LogisticRegression()).fit(X, y)
    assert not hasattr(network, "model_")
    assert_array_equal(pipe[0].transform(X), network.fit(X, y).embed(X))
    frozen = skts.NetworkEmbedder(FrozenEstimator(network))
    assert_array_equal(frozen.fit_transform(X[:3]), network.embed(X[:3]))
    with pytest.raises(ValueError, match="estimator must be a network"):
        skts.NetworkEmbedder(LogisticRegression()).fit(X, y)


def test_to_sequences_orders_the_steps_and_keeps_gaps():
    table = pd.DataFrame({"id": list("bbbaa"), "t": [0, 1, 3, 5, 6], "x": [1.0, 2, 4, 7, 8]})
    panel = skts.to_panel(table.assign(fault=list("nnnyy")), series="id", time="t")
    sequences, y = skts.to_sequences(panel.dropna().iloc[::-1], "fault")
    by_name = dict(zip(y.index, sequences, strict=True))
    assert_array_equal(by_name["a"], [[7], [8]])
    assert_array_equal(by_name["b"], [[1], [2], [np.nan], [4]])
    assert y.to_dict() == {"a": "y", "b": "n"}
    assert list(skts.to_sequences(panel["x"])[1]) == list(panel.index.unique("id"))
    with pytest.raises(ValueError, match="Series 'b' has 3 values of 'x'"):
        skts.to_sequences(panel, "x")
