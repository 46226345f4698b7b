"""What a new process prints as TensorFlow starts, and how many threads it takes."""

import os
import subprocess
import sys

import pytest

from skts.base._start import _without_notices

FIT = """
import skts
X, y = skts.datasets.make_waveforms(30, 16)
skts.DenseClassifier(max_steps=40).fit(X, y).predict(X)
import tensorflow
print(tensorflow.config.threading.get_intra_op_parallelism_threads())
"""
NOTICE = b"I0000 00:00:1.1 2 port.cc:153] oneDNN custom operations are on.\n"
ERROR = b"E0000 00:00:1.1 2 cuda_platform.cc:57] failed call to cuInit: SYSTEM_DRIVER_MISMATCH\n"


@pytest.mark.slow
def test_a_fit_prints_nothing_and_a_worker_keeps_to_its_share_of_the_cores():
    env = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    env["OMP_NUM_THREADS"] = "1"
    result = subprocess.run([sys.executable, "-c", FIT], capture_output=True, text=True, env=env)
    assert (result.stdout, result.stderr) == ("1\n", "")


@pytest.mark.parametrize(("level", "shown"), [(None, ERROR), ("2", ERROR), ("0", NOTICE + ERROR)])
def test_errors_are_passed_on_and_a_users_log_level_wins(level, shown, capfdbinary, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    if level:
        monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", level)
    with _without_notices():
        os.write(2, NOTICE + ERROR)
    assert capfdbinary.readouterr().err == shown
    assert os.environ.get("TF_CPP_MIN_LOG_LEVEL") == level
