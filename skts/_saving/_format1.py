"""Loading files of format 1, which named every class by the module that it was in.

Modules that have gone are stood in for, so that a plain `joblib.load` finds them. Their classes
load as bare fields, and the public estimator that owns them then rewrites them for today.
"""

from __future__ import annotations

import sys
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ._format import restore

_GONE_MODULES = {
    "data._clocks": ("Calendar", "Clock", "Elapsed", "Months", "Wall", "Weekdays"),
    "data._grid": ("Grid",),
    "estimators._baseline": ("Baseline", "Corrections"),
    "estimators._formula": ("Formula",),
    "estimators._link": ("Link",),
    "estimators._scaling": ("InputScaler", "TargetScaler"),
}
_DAY = 86_400_000_000
_LONGEST_HOLIDAY = 4


def install_modules() -> None:
    """Make the modules that have gone importable by their old names."""
    for name, classes in _GONE_MODULES.items():
        module = sys.modules[f"skts.{name}"] = ModuleType(f"skts.{name}")
        module.__getattr__ = partial(_stand_in, classes)  # type: ignore[method-assign]


@cache
def _stand_in(classes: tuple, name: str) -> type:
    if name not in classes:
        raise AttributeError(name)
    return type(name, (), {})


def migrate(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """The fields of an estimator of format 1, as they are today."""
    del state["_skts_format"]
    if "_grid" in state:
        _migrate_windower(state)
    if "_history" in state:
        _migrate_forecaster(state)
    if "_links" in state and "_inputs" not in state:
        state["_links"], state["_follows_wall"] = _links(state["_links"]), False
    return state


def _make(saved_as: str, **fields: Any) -> Any:
    made = restore(saved_as)
    made.__setstate__(fields)
    return made


def _links(old: list) -> list:
    return [
        link and _make("link", **vars(link) | {"formula": _make("formula", **vars(link.formula))})
        for link in old
    ]


def _migrate_windower(state: dict[str, Any]) -> None:
    old = state["_tails"]
    codes, times = old.times.factorize()
    kept = {name: getattr(old, name) for name in ("names", "lengths", "values")}
    state["_tails"] = _make("window tails", times=times, codes=codes, **kept)
    state["_calendar"] = _calendar(state.pop("_grid"), times)
    state["calendar_"] = state["_calendar"].describe()


def _migrate_forecaster(state: dict[str, Any]) -> None:
    old = state["_history"]
    calendar = _calendar(old.grid, old.rows.times)
    state["_history"] = _make("history", panel=old.panel, calendar=calendar)
    state["calendar_"] = calendar.describe()


def _calendar(grid: Any, times: pd.Index) -> Any:
    """The calendar of a `Grid`, whose clocks took their zone from the `times` at hand."""
    zone = import_module("skts.data._calendar._zones").zone_name(times)
    kind, stride, known_days = type(grid.clock).__name__, grid.stride, None
    if kind == "Weekdays":
        # Weekdays were numbered without weekends, from the Monday before 1970.
        numbers, absent = grid.open_days, np.diff(grid.open_days) - 1
        shut = [
            number + ahead
            for number, count in zip(numbers[:-1], absent, strict=True)
            for ahead in range(1, count + 1 if count <= _LONGEST_HOLIDAY else 0)
        ]
        first, last, *holidays = (int(7 * (n // 5) + n % 5 - 3) for n in [*numbers[[0, -1]], *shut])
        known_days = first, last
        clock = _make(
            "opening clock",
            base=_make("wall clock", zone=zone),
            closed=((5 * _DAY, 7 * _DAY),),
            holidays=tuple(day * _DAY for day in holidays),
            elapsed=False,
        )
    elif kind == "Calendar":
        clock, stride = _make("offset clock", zone=zone, **vars(grid.clock)), stride * _DAY
    elif kind == "Clock":
        clock = _make("step clock")
    else:
        name = {"Elapsed": "elapsed clock", "Wall": "wall clock", "Months": "month clock"}[kind]
        clock = _make(name, zone=zone, **vars(grid.clock))
    fields = {"kind": grid.kind, "freq": grid.freq, "snaps": False, "known_days": known_days}
    return _make("calendar", clock=clock, stride=stride, **fields)
