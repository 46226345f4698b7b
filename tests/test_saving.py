import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import Pipeline, make_pipeline

import skts
from networks import outputs, small, small_data
from saved.write import GROUPS, answers, network, plain_models, write
from skts._saving import FORMAT_VERSION, _format
from skts.networks._conv import ConvSettings
from skts.networks._residual import ResidualSettings
from skts.networks._transformer import TransformerSettings

PUBLIC = {"skts._saving.restore", "skts.metrics.smape"}
SAVED = Path(__file__).with_name("saved")


def check(path, rtol, train=True):
    """Every model in a file gives its saved answers, also if saved again, and trains on."""
    for name, (model, data, expected) in joblib.load(path).items():
        got = answers(model, data)
        assert_allclose(got, expected, rtol=rtol, err_msg=name)
        if isinstance(expected, pd.DataFrame):
            assert got.index.tolist() == expected.index.tolist(), name
        assert {g for g in named_in(model) if g.startswith("skts")} <= PUBLIC, name
        if train and hasattr(last := last_step(model), "model_") and not hasattr(model, "forecast"):
            assert_array_equal(answers(pickle.loads(pickle.dumps(model)), data), got, err_msg=name)
            last.set_params(warm_start=True)
            model.fit(*data)
            assert last.model_.optimizer.iterations.numpy() == 10, name


def last_step(model):
    return model[-1] if isinstance(model, Pipeline) else model


def named_in(model):
    """The classes and functions that a pickle of `model` names."""
    operations = pickletools.genops(pickle.dumps(model, protocol=2, fix_imports=False))
    return {name.replace(" ", ".") for code, name, _ in operations if code.name == "GLOBAL"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "group", [pytest.param(g, marks=[pytest.mark.slow] * (g != "_calendars")) for g in GROUPS]
)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_version_load(version, group):
    check(SAVED / f"format_{version}{group}.joblib", rtol=1e-4)


@pytest.mark.slow
def test_every_kind_of_model_goes_into_a_new_process(tmp_path):
    write(tmp_path / "models.joblib", plain_models)
    code = f"import test_saving; test_saving.check({str(tmp_path / 'models.joblib')!r}, 0, False)"
    result = subprocess.run([sys.executable, "-c", code], cwd=SAVED.parent, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("name", ["ConvClassifier", "TransformerRegressor", "ResidualRegressor"])
def test_retuning_a_constant_changes_no_saved_model(name, xy, monkeypatch):
    X, y = (part.iloc[:60] for part in xy)
    y = y > y.median() if name == "ConvClassifier" else y
    pipe = make_pipeline(skts.Windower(12), network(name)).fit(X, y)
    expected, saved = answers(pipe, (X,)), pickle.dumps(pipe)
    retuned = {
        "ConvClassifier": ConvSettings(stride=3),
        "TransformerRegressor": TransformerSettings(overlap=2, position_size=1, slopes=(2, 1)),
        "ResidualRegressor": ResidualSettings(narrowing=1),
    }
    monkeypatch.setattr(getattr(skts, name), "_settings", retuned[name])
    assert_array_equal(answers(pickle.loads(saved), (X,)), expected)
    assert not np.array_equal(answers(pipe.fit(X, y), (X,)), expected)


def test_arrays_are_saved_under_names_that_do_not_depend_on_earlier_models():
    model = small("NetworkRegressor")
    states = [model.fit(*small_data(model)).__getstate__()["_state"] for _ in range(2)]
    weights = ["dense/kernel", "dense/bias", "skts_hidden0/kernel", "skts_hidden0/bias"]
    assert list(states[0]["weights"])[:4] == weights
    assert "dense/kernel/momentum" in states[0]["optimizer"]
    assert all(list(states[0][part]) == list(states[1][part]) for part in states[0])


@pytest.mark.parametrize("name", ["Windower", "MinMaxScaler", "Forecaster", "LSTMRegressor"])
def test_a_newer_format_is_refused(name, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(_format, "FORMAT_VERSION", FORMAT_VERSION + 97)
        saved = pickle.dumps(skts.Windower(3) if name == "Windower" else getattr(skts, name)())
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade skts"):
        pickle.loads(saved)


def test_a_pickle_does_not_grow_with_the_length_of_the_series():
    def size(n_steps):
        prices = skts.datasets.make_prices(3, n_steps, freq="h", random_state=0)
        pipe = make_pipeline(skts.Windower(10), small("DenseRegressor"))
        panel = skts.to_panel(prices, series="ticker", time="date")
        return len(pickle.dumps(skts.Forecaster(pipe).fit(panel)))

    assert size(20_000) < 1.1 * size(2000)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["GRURegressor", "TransformerClassifier", "ConvRegressor"])
def test_the_exported_keras_model_predicts_the_same(name, tmp_path):
    model = small(name, normalize=None)
    X, y = small_data(model)
    model.fit(X, y).model_.save(tmp_path / "model.keras")
    exported = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(exported(X.astype(np.float32)), outputs(model, X), atol=1e-5)


def test_weights_set_on_the_keras_model_are_those_that_predict_and_are_saved():
    model = small("DenseRegressor", normalize=None)
    X, y = small_data(model)
    model.fit(X, y).model_.set_weights([0 * w for w in model.model_.get_weights()])
    assert_array_equal(model.predict(X), 0)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), 0)
