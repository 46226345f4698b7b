import pickle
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
from saved.write import GROUPS, answers, plain_models, write
from skts._saving import FORMAT_VERSION, _format

SAVED = Path(__file__).with_name("saved")


def check(path, rtol):
    """Every model in a file gives its saved answers, and can go on training."""
    saved = joblib.load(path)
    for name, (model, data, expected) in saved.items():
        got = answers(model, data)
        assert_allclose(got, expected, rtol=rtol, err_msg=name)
        if isinstance(expected, pd.DataFrame):
            assert got.index.tolist() == expected.index.tolist(), name
    for name in {"DenseRegressor", "ResidualRegressor"} & set(saved):
        pipe, (X, y), _ = saved[name]
        if isinstance(pipe, Pipeline):
            pipe[-1].set_params(warm_start=True)
            assert pipe.fit(X, y)[-1].model_.optimizer.iterations.numpy() == 10


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("version", [1])
def test_files_of_every_format_version_load(version, group):
    check(SAVED / f"format_{version}{group}.joblib", rtol=1e-4)


def test_every_kind_of_model_goes_into_a_new_process(tmp_path):
    write(tmp_path / "models.joblib", plain_models)
    code = f"import test_saving; test_saving.check({str(tmp_path / 'models.joblib')!r}, rtol=0)"
    result = subprocess.run([sys.executable, "-c", code], cwd=SAVED.parent, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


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

    assert size(20_000) < 1.1 * size(200)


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
