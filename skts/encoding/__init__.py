"""Windows and `y` to the units that a network works in, and back. NumPy only."""

from . import _baseline, _encoders  # A saved encoder is found by name once its class is defined.

__all__ = ["_baseline", "_encoders"]
