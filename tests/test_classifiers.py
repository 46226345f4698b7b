import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import skts
from networks import NETWORKS, small
from panels import seasonal

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1], 45)
X = RNG.normal(size=(90, 10, 2)) + 1.5 * Y[:, None, None]


def dense(**params):
    return small("DenseClassifier", **{"max_steps": 60, "learning_rate": 0.02} | params)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1]),
        np.array([True, False]),
        np.array(["up", "down"]),
        pd.array(["up", "down"], dtype="string"),
        pd.array([7, 3], dtype="Int64"),
        pd.Categorical(["b", "a"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_any_type_come_back(labels):
    y = pd.Series(labels[Y])
    model = dense().fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert model.score(X, y) == 1
    assert model.predict_proba(X[:1]).shape == (1, 2)
    assert model.classes_.tolist() == sorted(set(y))


@pytest.mark.parametrize("name", [n for n in NETWORKS if n.endswith("Classifier")])
def test_unequal_lengths_are_learnt_and_padding_changes_nothing(name):
    sequences = [x[: 5 + i % 6] for i, x in enumerate(X)]
    model = small(name, max_steps=80, learning_rate=0.02).fit(sequences, Y)
    assert model.score(sequences, Y) > 0.9
    expected = model.predict_proba(sequences)
    padded = np.array(
        [np.pad(x, [(2, 20 - len(x)), (0, 0)], constant_values=np.nan) for x in sequences]
    )
    assert_allclose(model.predict_proba(padded), expected, atol=1e-5)
    longer = model.predict_proba([*sequences, np.vstack([X[-1], X[-2], X[-3]])])
    assert_allclose(longer[:-1], expected, atol=1e-5)
    assert longer[-1].argmax() == 1


def test_cross_validation_is_stratified_and_probability_scorers_work():
    scoring = ["roc_auc", "neg_log_loss"]
    result = cross_validate(dense(), X, Y, cv=3, scoring=scoring, return_indices=True)
    assert [Y[rows].mean() for rows in result["indices"]["test"]] == [0.5] * 3
    assert result["test_roc_auc"].min() > 0.95
    assert result["test_neg_log_loss"].min() > -0.3


@pytest.mark.parametrize(
    "ensemble",
    [
        CalibratedClassifierCV(dense(), cv=2),
        VotingClassifier([("a", dense()), ("b", dense(random_state=1))], voting="soft"),
        StackingClassifier([("a", dense()), ("b", dense(random_state=1))], cv=2),
    ],
    ids=lambda ensemble: type(ensemble).__name__,
)
def test_stock_ensembles_take_a_classifier(ensemble):
    assert clone(ensemble).fit(X[::2], Y[::2]).score(X[1::2], Y[1::2]) > 0.9


def test_rows_of_a_panel_are_labelled_under_grouped_splits():
    panel = seasonal(noise=0.02)
    rising = panel.y.groupby("id").diff().shift(-1) > 0
    pipe = make_pipeline(skts.Windower(6), dense(normalize="window", max_steps=200))
    assert cross_val_score(pipe, panel, rising, cv=skts.SeriesKFold(2)).min() > 0.9
    assert (
        cross_val_score(
            pipe.set_params(denseclassifier__normalize="global"),
            panel,
            rising,
            cv=skts.SeriesKFold(2),
        ).mean()
        > 0.5
    )


@pytest.mark.parametrize("name", [n for n in NETWORKS if n.endswith("Classifier")])
def test_every_classifier_defaults_to_a_classifiers_loss_and_scaling(name):
    model = getattr(skts, name)()
    assert model.normalize == "global"
    assert "crossentropy" in model.loss


def test_window_normalisation_ignores_each_samples_level_and_scale():
    model = dense(normalize="window").fit(X, Y)
    assert_allclose(model.predict_proba(1e4 + 30 * X), model.predict_proba(X), atol=1e-5)


def test_class_weight_equals_sample_weight_and_alters_nothing():
    X_, y, weights = X[30:], Y[30:], np.ones(60)
    expected = dense().fit(X_, y, sample_weight=np.where(y, 60 / 90, 60 / 30)).predict_proba(X)
    for class_weight in ("balanced", {0: 2, 1: 2 / 3}):
        model = dense(class_weight=class_weight).fit(X_, y, sample_weight=weights)
        assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    assert_array_equal(weights, 1)


def test_balanced_classes_count_sample_weights():
    labels, model = np.arange(200) % 2, dense(class_weight="balanced", max_steps=300)
    model.fit(np.zeros((200, 10, 2)), labels, sample_weight=np.where(labels, 1, 9))
    assert_allclose(model.predict_proba(np.zeros((1, 10, 2))), 0.5, atol=0.05)


@pytest.mark.parametrize("wild", [1e6, -1e30])
def test_one_wild_value_does_not_flatten_a_channel(wild):
    spoilt = X[:, :, :1].copy()
    spoilt[3, 5] = wild
    assert dense().fit(spoilt, Y).score(X[:, :, :1], Y) > 0.95


def test_sparse_and_one_hot_losses_agree():
    sparse = dense(loss="sparse_categorical_crossentropy").fit(X, Y)
    assert_allclose(sparse.predict_proba(X), dense().fit(X, Y).predict_proba(X), atol=1e-4)


def test_classes_outlast_partial_fits_and_warm_starts():
    model = dense(warm_start=True).partial_fit(X[:10], Y[:10], classes=[0, 1, 2])
    assert model.fit(X, Y).fit(X, Y).predict_proba(X).shape == (90, 3)
    with pytest.raises(ValueError, match="label 4"):
        model.partial_fit(X, Y + 4)


@pytest.mark.parametrize(
    ("y", "params", "message"),
    [
        (0 * Y, {}, "one class only"),
        (X[:, 0, 0], {}, "continuous"),
        (np.where(Y, 1, np.nan), {}, "needs a label"),
        (Y, {"class_weight": {"0": 2}}, "class_weight"),
    ],
)
def test_a_bad_target_is_named(y, params, message):
    with pytest.raises(ValueError, match=message):
        dense(**params).fit(X, y)


def test_swapped_axes_are_named():
    with pytest.raises(ValueError, match=r"10 channels.*\(samples, steps, channels\)"):
        dense().fit(X, Y).predict(X.transpose(0, 2, 1))


@pytest.mark.parametrize("n_rows", [60, 300])
def test_a_dense_classifier_is_unsure_of_noise_and_sure_of_a_signal(n_rows):
    rng, y = np.random.default_rng(0), np.arange(n_rows + 400) % 2
    noise = rng.normal(size=(len(y), 24))
    for data, most in (noise, 0.75), (noise + 2 * y[:, None], 0.1):
        model = skts.DenseClassifier(random_state=0).fit(data[:n_rows], y[:n_rows])
        assert log_loss(y[n_rows:], model.predict_proba(data[n_rows:])) < most


def test_labels_that_persist_along_sliding_windows_do_not_fool_early_stopping():
    rng = np.random.default_rng(0)
    panel = skts.to_panel(np.convolve(rng.normal(size=1529), np.hanning(30), "valid"))
    pipe = make_pipeline(skts.Windower(24), skts.DenseClassifier(dropout=0, random_state=0))
    history = pipe.fit(panel, np.repeat(rng.permutation(75) % 2, 20))[-1].history_
    assert np.nanmin(history["val_loss"]) > 0.55
    # The held-out rows only chose the length, and the second spell trains on them too.
    assert np.isnan(history["val_loss"][-1])


def test_a_class_at_the_end_of_a_series_is_learned_despite_early_stopping():
    late = np.arange(200) >= 180
    panel = skts.to_panel(late + 0.1 * np.random.default_rng(0).normal(size=200))
    pipe = make_pipeline(skts.Windower(4), dense(early_stopping=True, patience=30))
    assert pipe.fit(panel, late).predict(panel)[-10:].all()


@pytest.mark.parametrize("name", ["DenseClassifier", "SequenceClassifier", "SequenceRegressor"])
def test_a_panel_without_a_windower_is_refused(name):
    by_hand = seasonal().assign(other=1.0)
    for panel in by_hand, skts.to_panel(by_hand.set_axis(["s1", "s2"], axis=1)):
        with pytest.raises(ValueError, match=r"Windower.*to_sequences"):
            getattr(skts, name)().fit(panel, np.arange(len(panel)) % 2)
