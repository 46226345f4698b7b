"""Loading TensorFlow: without its start-up notices, and with a worker's share of the cores."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
# TensorFlow prints these whatever its log level is. Error 303 means that there is no NVIDIA driver.
_NOTICES = re.compile(
    rb"^(WARNING: All log messages before absl::InitializeLog\(\).*"
    rb"|(I\d{4} |[-\d]+ [:.\d]+: I ).*"
    rb"|To enable the following instructions.*"
    rb"|.*failed call to cuInit.*(\(303\)|NO_DEVICE).*"
    rb"(\n=== Source Location Trace.*(\n\S+:\d+)*\n?)?"
    rb")\n",
    re.MULTILINE,
)


def start_tensorflow() -> None:
    """Import Keras, and have TensorFlow find its devices. A user's own settings are left alone."""
    advice = "Set KERAS_BACKEND=tensorflow before Keras is imported."
    with _without_notices():
        try:
            backend = import_module("keras").backend.backend()
        except ModuleNotFoundError as error:  # Keras is set to a backend that is not installed.
            message = f"skts needs Keras's TensorFlow backend ({error}). {advice}"
            raise ImportError(message) from error
        if backend != "tensorflow":
            raise ImportError(f"skts needs Keras's TensorFlow backend, not {backend!r}. {advice}")
        config = import_module("tensorflow").config
        config.list_physical_devices()
    # joblib and Dask tell each worker its share of the cores in this way, which TensorFlow ignores.
    share = os.environ.get("OMP_NUM_THREADS", "")
    stated = "TF_NUM_INTRAOP_THREADS" in os.environ
    if share.isdigit() and not (stated or config.threading.get_intra_op_parallelism_threads()):
        with suppress(RuntimeError):  # TensorFlow is running already.
            config.threading.set_intra_op_parallelism_threads(int(share))


@contextmanager
def _without_notices() -> Iterator[None]:
    """Hold back what is written to the standard error, and then pass on all but the notices."""
    level = os.environ.get(_LOG_LEVEL)
    if level == "0" or sys.stderr is None:  # The user has asked for every notice.
        yield
        return
    os.environ[_LOG_LEVEL] = level or "1"  # TensorFlow reads it as it loads. 1 skips "info".
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original.fileno(), 2)
            if level is None:
                os.environ.pop(_LOG_LEVEL, None)
            held.seek(0)
            original.write(_NOTICES.sub(b"", held.read()))
