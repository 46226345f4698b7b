"""Seeded building of Keras models, with no global generator read or changed."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from keras.src.random import seed_generator

KERAS_LOCK = threading.RLock()
"""Held while building or tracing a model, both of which use state shared by the process."""


class _OwnRandom:
    """Stands in for the `random` module: a private generator for one thread, else the module."""

    def __init__(self, seed: int):
        self._generator, self._thread = random.Random(seed), threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator if threading.get_ident() == self._thread else random, name)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the layers built inside.

    Keras draws their seeds from the `random` module. Seeding that is not enough, since other
    threads draw from it too, as a Dask worker's do. So Keras is lent a generator of our own.
    """
    with KERAS_LOCK:
        shared, seed_generator.python_random = seed_generator.python_random, _OwnRandom(seed)
        try:
            yield
        finally:
            seed_generator.python_random = shared
