"""What a pickle of an skts object holds: a stable name, the format version, and plain fields.

An ordinary pickle names each class by its module, so the class can never move. Here a pickle
names only `skts._saving.restore`, which looks the class up by a name that does not change.
"""

from __future__ import annotations

import dataclasses
from importlib import import_module
from typing import Any

FORMAT_VERSION = 2

_CLASSES: dict[str, type] = {}


class Saved:
    """A class that is saved under a stable name, with the format version.

    A public class is saved under its own name. A private one states `saved_as="a name"` where it
    is defined, and may then be renamed or moved. A user's subclass is saved by reference, as any
    class is. A dataclass that is no estimator saves its fields, and so nothing that it caches.
    """

    def __init_subclass__(cls, saved_as: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if saved_as is not None:
            _CLASSES[saved_as] = cls
            cls._saved_as = saved_as  # type: ignore[attr-defined]

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return restore, (_stable_name(type(self)), FORMAT_VERSION), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        if dataclasses.is_dataclass(self) and not hasattr(self, "get_params"):
            return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return dict(super().__getstate__() or {})  # type: ignore[call-overload]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_skts_format" in state:  # Only format 1 kept its version among the fields.
            state = import_module("._format1", __package__).migrate(self, dict(state))
        # scikit-learn's own method warns of a file from another version of scikit-learn.
        getattr(super(), "__setstate__", vars(self).update)(state)


def restore(name: str | type, version: int = FORMAT_VERSION) -> Any:
    """An empty object of the class that is saved under `name`; pickle then sets its fields."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {getattr(name, '__name__', name)} was saved in format version {version}, but "
            f"this skts reads up to version {FORMAT_VERSION}. Upgrade skts to load it."
        )
    if isinstance(name, type):
        return object.__new__(name)
    return object.__new__(_CLASSES.get(name) or getattr(import_module("skts"), name))


restore.__module__ = __package__


def _stable_name(cls: type) -> str | type:
    if "_saved_as" in vars(cls):
        return vars(cls)["_saved_as"]
    ours = cls.__module__.partition(".")[0] == "skts"
    return cls.__name__ if ours and cls.__name__ in import_module("skts").__all__ else cls
