"""From a `random_state` to the one seed that a fit draws from."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def seed_from(random_state: Any) -> int:
    """Without a seed, fresh entropy: NumPy's global generator is left alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        random_state = np.random.default_rng(random_state).integers(2**31)
    return int(check_random_state(random_state).randint(2**31 - 1))
