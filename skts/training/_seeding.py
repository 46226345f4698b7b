"""Seeded building of Keras models, with no global state left changed."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

KERAS_LOCK = threading.RLock()
"""Held while building or tracing a model, both of which use state shared by the process."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the layers built inside: Keras draws their seeds from Python's `random`."""
    with KERAS_LOCK:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)
