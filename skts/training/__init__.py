"""The one training loop, its batches, and the cache of compiled functions."""

from ._batches import Examples
from ._network import Network
from ._plan import DivergenceError, Plan

__all__ = ["DivergenceError", "Examples", "Network", "Plan"]
