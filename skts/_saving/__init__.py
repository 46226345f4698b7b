"""The saved format, and the migration from each earlier one."""

from . import _format1
from ._format import FORMAT_VERSION, Saved, restore

_format1.install_modules()

__all__ = ["FORMAT_VERSION", "Saved", "restore"]
