"""Finding, sharing and checking pretrained weights."""

import pickle
import shutil
import sys
from pathlib import Path

import huggingface_hub
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skts
from pretrained.tiny import CONFIG, tensors, write_checkpoint
from skts.networks._checkpoint import Files, _on_hub

X = np.random.default_rng(0).normal(size=(2, 9))


def fit(checkpoint):
    return skts.ChronosRegressor(checkpoint=checkpoint, target_channel=0).fit(X, [0, 1])


def test_the_weights_are_read_once_and_are_not_saved(checkpoint, monkeypatch):
    first = fit(checkpoint)
    monkeypatch.setattr(Files, "tensor", None)
    saved = pickle.dumps(fit(Path(checkpoint)))
    assert_array_equal(pickle.loads(saved).predict(X), first.predict(X))
    assert len(saved) < Path(checkpoint, "model.safetensors").stat().st_size / 5
    assert b"keras" not in saved and first.checkpoint_.digest.encode() in saved


@pytest.mark.filterwarnings("ignore")
def test_the_keras_model_can_be_exported(checkpoint, tmp_path):
    model, x = fit(checkpoint).model_, np.float32(X[:, None, :8])
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(x), model(x))


@pytest.mark.parametrize("change", [{"weights": tensors(1)}, {"rope_theta": 100.0}])
def test_loading_refuses_another_network_under_the_same_name(change, tmp_path):
    model = fit(write_checkpoint(tmp_path))
    saved, expected = pickle.dumps(model), model.predict(X)
    write_checkpoint(tmp_path, **change)
    with pytest.raises(ValueError, match="now holds other weights"):
        pickle.loads(saved)
    assert_array_equal(model.predict(X), expected)
    assert not np.allclose(fit(tmp_path).predict(X), expected)


def test_a_missing_or_partial_checkpoint_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        fit(str(tmp_path / "absent"))
    weights = Path(write_checkpoint(tmp_path), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ValueError, match="incomplete or damaged"):
        fit(tmp_path)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match=r"lacks model\.safetensors"):
        fit(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["BertModel"]}, "not a Chronos-2 network.*architectures"),
        ({"chronos_config": CONFIG["chronos_config"] | {"use_arcsinh": False}}, "use_arcsinh"),
        ({"d_model": 32}, "do not fit its configuration"),
        ({"num_layers": 3}, r"incomplete or damaged: 'encoder\.block\.2"),
        ({"num_layers": 1}, "do not fit its configuration"),
        ({"weights": tensors() | {"shared.weight": np.full((2, 16), np.nan)}}, "finite"),
    ],
)
def test_a_foreign_checkpoint_is_refused(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fit(write_checkpoint(tmp_path, **change))


@pytest.fixture
def hub(checkpoint, tmp_path, monkeypatch):
    """A stand-in for the Hub's client, which has one model, and the requests that it got."""
    folder, requests = shutil.copytree(checkpoint, tmp_path / "c0ffee"), []

    def download(name, file, revision):
        requests.append(revision)
        if name != "owner/tiny":
            raise ConnectionError
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    yield requests
    _on_hub.cache_clear()


def test_the_hub_is_asked_once_and_a_saved_model_asks_for_its_own_revision(hub):
    model = skts.ChronosRegressor(checkpoint="owner/tiny")
    assert hub == []
    model = fit("owner/tiny")
    n_requests, saved = len(hub), pickle.dumps(fit("owner/tiny"))
    assert len(hub) == n_requests and model.checkpoint_.revision == "c0ffee"
    _on_hub.cache_clear()
    assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))
    assert set(hub[n_requests:]) == {"c0ffee"}


def test_without_the_network_or_the_extra_the_error_says_what_to_do(hub, monkeypatch):
    with pytest.raises(OSError, match=r"could not be fetched.*To work offline"):
        fit("owner/other")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"skts\[pretrained\]"):
        fit("owner/tiny")
