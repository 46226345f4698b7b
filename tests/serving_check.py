"""Checks that exported models serve where neither TensorFlow nor Keras is installed.

    python tests/serving_check.py PYTHON

PYTHON is the interpreter of such an environment. This exports three models, runs them there, and
compares the results. It also compares how soon, and in how much memory, a forecast comes.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from sklearn.pipeline import make_pipeline

import skts

LEAST_SPEEDUP, MOST_MEGABYTES = 3, 260
PREDICT = """
import sys, joblib, importlib.util as modules
assert not any(map(modules.find_spec, ["tensorflow", "keras", "scikeras"]))
calls = joblib.load(sys.argv[1])
joblib.dump([getattr(model, method)(*args) for model, method, args in calls], sys.argv[1])
"""
START = """
import re, sys, joblib
joblib.load(sys.argv[1]).forecast()
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6)
"""


def start(python, path):
    """Return the least seconds to a forecast in a new process, of two tries, and its megabytes."""
    seconds = []
    for _ in range(2):
        before = time.perf_counter()
        result = subprocess.run([python, "-c", START, path], capture_output=True, cwd=path.parent)
        seconds.append(time.perf_counter() - before)
        assert (result.returncode, result.stderr) == (0, b""), result.stderr.decode()
    return min(seconds), json.loads(result.stdout)


def main(python, folder):
    table = skts.datasets.make_prices(12, 120, random_state=0)
    panel = skts.to_panel(table, series="ticker", time="date")
    X, y = skts.make_xy(panel, "close")
    # The input travels too, and pandas's own text needs pyarrow wherever that is installed.
    X.index = X.index.set_levels(X.index.levels[0].astype(object), level=0)
    X.columns = X.columns.astype(object)
    waves, labels = skts.datasets.make_waveforms(40, 32, random_state=0)
    forecaster = skts.Forecaster(horizon=8, levels=(80,), random_state=0).fit(panel)
    steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(6)
    lstm = make_pipeline(*steps, skts.LSTMRegressor(max_steps=20, random_state=0)).fit(X, y)
    classifier = skts.ConvClassifier(max_steps=20, random_state=0).fit(waves, labels)
    calls = [(forecaster, "forecast", ()), (lstm, "predict", (X,))]
    calls.append((classifier, "predict_proba", (waves,)))
    copies = [(skts.to_onnx(model), *rest) for model, *rest in calls]

    joblib.dump(copies, path := folder / "calls.joblib")
    subprocess.run([python, "-c", PREDICT, path], check=True, cwd=folder)
    for (model, method, args), served in zip(calls, joblib.load(path), strict=True):
        np.testing.assert_allclose(served, getattr(model, method)(*args), rtol=1e-4, atol=1e-6)

    joblib.dump(forecaster, plain := folder / "plain.joblib")
    joblib.dump(copies[0][0], light := folder / "light.joblib")
    (slow, large), (quick, small) = start(sys.executable, plain), start(python, light)
    print(f"A first forecast takes {slow:.2f} s and {large:.0f} MB.")
    print(f"Exported, it takes {quick:.2f} s and {small:.0f} MB.")
    assert slow >= LEAST_SPEEDUP * quick
    assert small <= MOST_MEGABYTES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).absolute(), Path(temporary))
