"""The attention estimators."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.pipeline import make_pipeline

import skts
from skts.networks._transformer import Attention


def bumps(n, seed):
    """The same bump in both classes, far from the ends, but at different places."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    place = 20 + 16 * y + rng.integers(8, size=n)
    return (np.arange(64) == place[:, None]) + rng.normal(0, 0.01, (n, 64)), y


@pytest.fixture(scope="module")
def fitted():
    return skts.TransformerClassifier(n_blocks=1, max_steps=200, random_state=0).fit(*bumps(128, 0))


def test_classes_are_told_apart_by_position_alone(fitted):
    assert fitted.score(*bumps(200, 1)) > 0.95


def test_attention_matches_its_formula():
    projected = np.random.default_rng(0).normal(size=(1, 5, 12)).astype("float32")
    present = np.array([0, 1, 1, 1, 1], "float32").reshape(1, 5, 1)
    output = Attention(2)(projected, present).numpy()[0, 1:]
    queries, keys, values = np.split(projected[0, 1:], 3, axis=1)
    distance = np.abs(np.subtract.outer(range(4), range(4)))
    for head, slope in [(slice(0, 2), 1 / 2), (slice(2, 4), 1 / 8)]:
        scores = queries[:, head] @ keys[:, head].T / np.sqrt(2) - slope * distance
        assert_allclose(output[:, head], softmax(scores, axis=1) @ values[:, head], atol=1e-5)


def test_attention_depends_on_the_input(fitted):
    layer = next(layer for layer in fitted.model_.layers if isinstance(layer, Attention))
    x = np.random.default_rng(0).normal(size=(2, 16, 1)).astype("float32")
    projected, present = keras.Model(fitted.model_.input, layer.input)(x)
    # With each token's value a unit vector, the output is the attention itself.
    probe = projected.numpy()
    probe[:, :, -16:] = np.eye(16)
    attention = layer(probe, present).numpy()[:, :, -16:]
    assert_allclose(attention.sum(axis=2), 1, atol=1e-5)
    assert np.abs(attention[0] - attention[1]).max() > 0.1


def test_padding_changes_no_prediction():
    X, y = skts.datasets.make_waveforms(32, 24, random_state=0)
    model = skts.TransformerClassifier(patch_size=10, n_blocks=1, max_steps=5, random_state=0)
    short = [X[0, :2], X[1, :13], X[2]]
    beside_a_longer = model.fit(X, y).predict_proba([*short, np.tile(X[3], (3, 1))])
    assert_allclose(beside_a_longer[:3], model.predict_proba(short), atol=1e-5)
    x = X[:4, :20].astype("float32")
    padded = np.pad(x, [(0, 0), (7, 0), (0, 0)], constant_values=np.nan)
    assert_allclose(model.model_(padded), model.model_(x), atol=1e-5)


def test_every_size_reaches_the_network():
    model = skts.TransformerClassifier(
        **{"patch_size": 5, "units": 6, "embed_dim": 7, "n_blocks": 2, "n_heads": 3},
        **{"head_size": 4, "ff_dim": 9, "mlp_units": [10], "dropout": 0.25, "mlp_dropout": 0.4},
        max_steps=1,
    ).fit(*bumps(8, 0))
    layers = model.model_.layers
    kernels = [tuple(x.kernel.shape) for x in layers if isinstance(x, keras.layers.Dense)]
    block = [(7, 36), (12, 7), (7, 9), (9, 7)]
    assert kernels == [(5, 6), (6, 7), *block, *block, (7, 10), (10, 2)]
    assert [x.rate for x in layers if isinstance(x, keras.layers.Dropout)] == [0.25] * 4 + [0.4]


def test_the_keras_model_can_be_saved_alone(fitted, tmp_path):
    fitted.model_.save(tmp_path / "model.keras")
    x = bumps(4, 1)[0][:, :, None].astype("float32")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(x), fitted.model_(x))


def test_the_regressor_forecasts_later_steps():
    time = np.arange(500)
    X, y = skts.make_xy(skts.to_panel(np.sin(time / 3) + np.sin(time / 7) + time / 50), horizon=3)
    regressor = skts.TransformerRegressor(n_blocks=1, max_steps=300, random_state=0)
    pipe = make_pipeline(skts.Windower(24), regressor).fit(X[:400], y[:400])
    assert pipe.score(X[400:], y[400:]) > 0.97


@pytest.mark.parametrize(
    "params", [{"patch_size": 0}, {"n_heads": 1.5}, {"mlp_units": "wide"}, {"mlp_dropout": 1}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        skts.TransformerClassifier(**params).fit(*bumps(8, 0))


def test_a_classifier_of_sliding_windows_learns_from_their_last_step():
    panel = skts.to_panel(np.random.default_rng(0).normal(size=600))
    model = skts.TransformerClassifier(patch_size=32, n_blocks=1, max_steps=200, random_state=0)
    pipe = make_pipeline(skts.Windower(32), model).fit(panel, panel["value"] > 0)
    assert pipe.score(panel, panel["value"] > 0) > 0.9
