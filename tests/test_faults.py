import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline

import skts
from networks import small, small_data
from skts.training import _private, _steps

MODEL = small("DenseRegressor", dropout=0.2, max_steps=40)
X, Y = small_data(MODEL)


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


class Saboteur(keras.callbacks.Callback):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def on_epoch_end(self, epoch, logs=None):
        self.model.set_weights([np.nan * w for w in self.model.get_weights()])
        raise self.error


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_fit_harms_no_model_and_no_later_fit(error, warm_start):
    bystander, victim = clone(MODEL).fit(X, Y), clone(MODEL).fit(X, Y)
    expected = bystander.predict(X)
    with pytest.raises(error):
        victim.set_params(callbacks=[Saboteur(error)], warm_start=warm_start).fit(2 * X, Y)
    for model in (bystander, victim, clone(MODEL).fit(X, Y)):
        assert_array_equal(model.predict(X), expected)


def test_eight_threads_get_the_serial_answers(monkeypatch):
    monkeypatch.setattr(_private, "_MODELS_BETWEEN_CLEARINGS", 2)
    shared = clone(MODEL).fit(X, Y)

    def work(seed):
        model = clone(MODEL).set_params(random_state=seed).fit(X, Y)
        return np.array([model.predict(X), shared.predict(X + seed)])

    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(work, range(16))), [work(seed) for seed in range(16)])


def test_input_is_not_altered_and_nothing_is_written(prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = prices.copy()
    pipe = make_pipeline(skts.LogTransformer(), skts.StandardScaler(), skts.Windower(10), MODEL)
    skts.Forecaster(pipe, horizon=3, strategy="recursive", levels=80).fit(panel).forecast(
        history=panel
    )
    pd.testing.assert_frame_equal(panel, prices)
    holed = np.where(X > 1, np.nan, X)
    holed.flags.writeable = False
    assert np.isfinite(clone(MODEL).fit(holed, Y).predict(holed)).all()
    assert not list(tmp_path.iterdir())


def test_an_evicted_step_frees_its_compiled_code(monkeypatch):
    import gc
    import weakref

    monkeypatch.setattr(_steps, "_CACHE", type(_steps._CACHE)(capacity=1))
    kept = clone(MODEL).fit(X, Y)
    (step,) = _steps._CACHE._items.values()
    session = weakref.ref(step._call._session)
    del step
    clone(MODEL).set_params(optimizer="sgd").fit(X, Y)
    gc.collect()
    assert session() is None
    assert np.isfinite(kept.predict(X)).all()


def test_tensorflows_cache_of_kernels_is_emptied_and_models_work_on(monkeypatch):
    expected, emptied = clone(MODEL).fit(X, Y).predict(X), []
    context = _private.context.context()
    empty = context.clear_kernel_cache
    monkeypatch.setattr(context, "clear_kernel_cache", lambda: emptied.append(empty()))
    monkeypatch.setattr(_private, "_MODELS_BETWEEN_CLEARINGS", 2)
    for _ in range(4):
        assert_array_equal(clone(MODEL).fit(X, Y).predict(X), expected)
    assert len(emptied) == 2


def test_partial_fit_learns_a_panel_a_group_of_series_at_a_time():
    from panels import seasonal

    windower, model = skts.Windower(12), skts.DenseRegressor(units=16, random_state=0)
    for seed in range(12):
        X, y = skts.make_xy(seasonal(noise=0.05, seed=seed) * (1 + seed))
        model.partial_fit(windower.fit_transform(X), y)
    X, y = skts.make_xy(seasonal(noise=0.05, seed=99))
    assert np.abs(model.predict(windower.transform(X)) - y).mean() < 0.4 * np.abs(X.y - y).mean()


def test_another_keras_backend_is_refused():
    result = run("import skts; skts.LSTMRegressor", KERAS_BACKEND="jax")
    assert "skts needs Keras's TensorFlow backend" in result.stderr


@pytest.mark.slow
def test_default_fits_are_quiet():
    result = run(
        "import warnings, skts; from sklearn.pipeline import make_pipeline\n"
        "model = skts.GRURegressor(units=4); warnings.simplefilter('error')\n"
        "for n in range(60, 130, 10):\n"
        "    X, y = skts.make_xy(skts.to_panel(skts.datasets.make_seasonal_series(n)))\n"
        "    make_pipeline(skts.Windower(4), model).fit(X, y).predict(X[: n // 3])"
    )
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "retracing" not in result.stderr


def test_another_user_of_the_global_generator_does_not_change_the_model():
    import random

    def noisy(x):
        random.seed()
        return keras.layers.Dense(4)(x)

    model = small("NetworkRegressor", network=noisy)
    assert_array_equal(clone(model).fit(X, Y).predict(X), clone(model).fit(X, Y).predict(X))
