"""Panels, their grid, targets and lazy windows."""

from ._panel import to_panel
from ._sequences import to_sequences
from ._windows import Windows
from ._xy import make_xy

__all__ = ["Windows", "make_xy", "to_panel", "to_sequences"]
