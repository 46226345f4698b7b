import gc
import random

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import skts
from pretrained.tiny import write_checkpoint

LONG = {"test_common", "test_docs", "test_examples", "test_isolation", "test_saving", "test_search"}

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    # The longest tests go first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.path.stem not in LONG)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk TensorFlow's half a million objects.


@pytest.fixture(autouse=True)
def same_draws(monkeypatch):
    """Whatever has no seed of its own draws the same numbers, whichever tests ran before."""
    random.seed(0)  # Keras seeds its initializers from this.
    np.random.seed(0)  # noqa: NPY002  scikit-learn's random_state=None draws from this.
    # skts's own takes fresh entropy, which NumPy asks this function for.
    monkeypatch.setattr(np.random.bit_generator, "randbits", random.Random(0).getrandbits)


@pytest.fixture(scope="session")
def prices():
    """A weekly panel of 24 companies, with a few gaps and late starters."""
    table = skts.datasets.make_prices(24, 120, missing=0.01, random_state=0)
    return skts.to_panel(table, series="ticker", time="date")


@pytest.fixture(scope="session")
def xy(prices):
    return skts.make_xy(prices, "close")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a tiny Chronos-2 with random weights."""
    return write_checkpoint(tmp_path_factory.mktemp("checkpoint"))
