"""The one training loop, its batches, and the reuse of compiled steps."""

from ._batches import KEPT_VALUES, Batch, Examples
from ._callbacks import copy_callbacks, watches_validation
from ._engine import MEMBERS, read_state, weighted_loss, write_state
from ._loop import DivergenceError, Network, Plan
from ._predictor import Predictor
from ._reuse import fingerprint
from ._seeding import seeded

__all__ = [
    "KEPT_VALUES",
    "MEMBERS",
    "Batch",
    "DivergenceError",
    "Examples",
    "Network",
    "Plan",
    "Predictor",
    "copy_callbacks",
    "fingerprint",
    "read_state",
    "seeded",
    "watches_validation",
    "weighted_loss",
    "write_state",
]
