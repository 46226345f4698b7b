"""Carrying a settled calendar in a frame's `attrs`, which slices and splits of it keep.

It travels as JSON text. pandas copies `attrs` deeply in every operation and writes them into
Parquet files, and text is free to copy and safe to read.
"""

from __future__ import annotations

import datetime as dt
import json
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from dateutil.relativedelta import weekday
from pandas.tseries import offsets

from ..._saving import restore
from .._rows import CALENDAR, Rows
from ._calendar import Calendar
from ._clocks import Clock

Frame = TypeVar("Frame", pd.DataFrame, pd.Series)


def carry(frame: Frame, calendar: Calendar, has_gaps: bool = False) -> Frame:
    """Put `calendar` in the `attrs` of `frame`, which must be the caller's own.

    `has_gaps` says that absent rows are missing data, however regular they look.
    """
    frame.attrs[CALENDAR] = as_text(calendar, has_gaps)
    return frame


@lru_cache(maxsize=32)
def as_text(calendar: Calendar, has_gaps: bool) -> str:
    """What `carry` puts in `attrs`."""
    record = {"summary": calendar.describe(), "has_gaps": has_gaps, "calendar": calendar}
    return json.dumps(record, default=_encode)


def carried_by(rows: Rows) -> tuple[Calendar | None, bool]:
    """The calendar that `carry` left on the panel of `rows`, and its `has_gaps`."""
    return (None, False) if rows.carried is None else _from_text(rows.carried)


@lru_cache(maxsize=32)
def _from_text(text: str) -> tuple[Calendar, bool]:
    record = json.loads(text, object_hook=_decode)
    return record["calendar"], record["has_gaps"]


def _encode(value: Any) -> Any:
    if isinstance(value, Calendar | Clock):
        return {"saved_as": value._saved_as, **value.__getstate__()}  # type: ignore[union-attr]
    if isinstance(value, offsets.BaseOffset):
        name, parts = type(value).__name__, dict(value.kwds)
        if getattr(offsets, name, None) is not type(value):
            raise ValueError(f"freq must be one of pandas's own offsets; got {value!r}.")
        if custom := parts.pop("calendar", None):
            parts["weekmask"] = "".join(map(str, custom.weekmask.astype(int)))
            parts["holidays"] = custom.holidays.astype(str).tolist()
        return {"offset_class": name, "n": value.n, "normalize": value.normalize, **parts}
    if isinstance(value, dt.time):
        return value.strftime("%H:%M")
    if isinstance(value, dt.timedelta):
        return {"timedelta": value.total_seconds()}
    if isinstance(value, weekday):
        return {"nth_weekday": [value.weekday, value.n]}
    if isinstance(value, np.generic):
        return value.item()
    raise ValueError(f"freq must be an offset that is made of plain numbers; got {value!r} in it.")


def _decode(fields: dict[str, Any]) -> Any:
    if "timedelta" in fields:
        return dt.timedelta(seconds=fields["timedelta"])
    if "nth_weekday" in fields:
        return weekday(*fields["nth_weekday"])
    if "offset_class" in fields:
        return getattr(offsets, fields.pop("offset_class"))(**fields)
    if "saved_as" in fields:
        made = restore(fields.pop("saved_as"))
        made.__setstate__({name: _as_tuples(value) for name, value in fields.items()})
        return made
    return fields


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
