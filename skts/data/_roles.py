"""Declaring which columns are targets and twins, and finding them again after other steps.

The declaration travels as JSON text in `attrs`, as the calendar does. scikit-learn's transformers
drop the `attrs` of `X`, but they never touch `y`, so `y` carries all of it.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._windows import Leads, Windows

ROLES = "skts.roles"
"""The key in `attrs` under which `X` and `y` carry the roles of their columns."""

_MOST_ROWS = 4096  # An even sample of this size tells a share to within a percent or two.
UNCLIPPED = "skts.unclipped"
"""The key in `attrs` by which skts's own min-max scaler says that it does not clip."""

_LEAST_IN_RANGE = 0.8
"""Edits move a few targets out of their range; returns and differences move half or more."""


class Roles(NamedTuple):
    """The `columns` of `X`, each twin's source and lead, and each target's range, all by name."""

    columns: list[str]
    twins: dict[str, tuple[str, int]]
    ranges: dict[str, tuple[float, float]]


class Target(NamedTuple):
    """What is known of a column of `y`, with None for what is not.

    `continues` says that the column is known to be the future of a column of the panel.
    """

    name: str | None = None
    lead: int | None = None
    continues: bool = False


def declare(X: pd.DataFrame, y: pd.Series | pd.DataFrame, roles: Roles) -> None:
    """Put `roles` in the `attrs` of `X` and `y`, which must be the caller's own."""
    y.attrs[ROLES] = json.dumps(roles)
    X.attrs.pop(ROLES, None)
    if roles.twins:
        X.attrs[ROLES] = json.dumps(roles._replace(ranges={}))


def roles_of(*parts: Any) -> Roles:
    """The roles that the first of `parts` to have any declares; else empty ones."""
    texts = (getattr(part, "attrs", {}).get(ROLES) for part in parts)
    return _from_text(next(filter(None, texts), "[[], {}, {}]"))


@lru_cache(maxsize=8)
def _from_text(text: str) -> Roles:
    return Roles(*json.loads(text))


def steps_of(y: Any) -> np.ndarray | None:
    """How far ahead each column of `y` lies, if its `(target, step)` columns say so."""
    columns = getattr(y, "columns", None)
    if not isinstance(columns, pd.Index) or columns.names[-1] != "step":
        return None
    steps = columns.get_level_values(-1)
    return steps.to_numpy() if steps.dtype.kind in "iu" else None


def targets_of(y: Any, values: np.ndarray) -> list[Target]:
    """What `y` says of each of its columns, whose numbers are `values`.

    pandas keeps `attrs` and labels through arithmetic. A column that has left the range of its
    target, as returns do, was derived by the user, and is not known to continue anything.
    """
    ranges, steps = roles_of(y).ranges, steps_of(y)
    labels: list[tuple[Any, int | None]] = [(None, None)] * values.shape[1]
    if steps is not None and y.columns.nlevels > 1:
        labels = list(zip(y.columns.get_level_values(0), steps.tolist(), strict=True))
    elif steps is not None:
        labels = [(None, step) for step in steps.tolist()]
    elif isinstance(y, pd.Series) or (isinstance(y, pd.DataFrame) and ranges):
        names = [y.name] if isinstance(y, pd.Series) else y.columns
        # One column of a frame with `(target, step)` columns is named by such a pair.
        labels = [n if _is_step_of(n, ranges) else (n, None) for n in names]
    low, high = np.array([ranges.get(str(name), (-np.inf, np.inf)) for name, _ in labels]).T
    values = values[:: 1 + len(values) // _MOST_ROWS]
    outside = ((values < low) | (values > high)).sum(axis=0)
    as_made = outside <= (1 - _LEAST_IN_RANGE) * (~np.isnan(values)).sum(axis=0)
    return [
        Target(lead=lead)
        if name is None
        else Target(str(name), lead, bool(kept) and (lead is not None or str(name) in ranges))
        for (name, lead), kept in zip(labels, as_made, strict=True)
    ]


def _is_step_of(name: Any, targets: Collection[str]) -> bool:
    pair = isinstance(name, tuple) and len(name) == 2
    return pair and str(name[0]) in targets and isinstance(name[1], int | np.integer)


def origins_of(channel: Any, columns: Collection[str]) -> list[str]:
    """The `columns` that a channel is named after, the longest first.

    scikit-learn joins what it adds to a name by underscores, as in `onehotencoder__promo_yes`.
    """
    words = str(channel).split("_")
    parts = ("_".join(words[i:j]) for i, j in combinations(range(len(words) + 1), 2))
    return sorted((part for part in parts if part in columns), key=len, reverse=True)


def find_twins(channels: list, roles: Roles) -> Leads:
    """The channels that come from declared twins, each with its source's channel and its lead."""
    leads: Leads = {}
    columns, names = set(roles.columns), [str(channel) for channel in channels]
    for number, name in enumerate(names if roles.twins else ()):
        origin = next(iter(origins_of(name, columns)), "")
        if origin in roles.twins:
            source, lead = roles.twins[origin]
            prefix, _, suffix = name.rpartition(origin)
            sibling = prefix + source + suffix
            leads[number] = names.index(sibling) if sibling in names else None, lead
    return leads


def twins_of(windows: Windows, y: Any) -> Leads:
    """The `leads` of `windows`, or for flattened frames, which have none, what `y` declares."""
    return windows.leads or find_twins(windows.channels or [], roles_of(y))


def left_out(windows: Windows, y: Any) -> set[str]:
    """The declared columns that `X` was given without, if all its channels can be accounted for."""
    columns = set(roles_of(y).columns)
    origins = [origins_of(channel, columns) for channel in windows.channels or []]
    return columns.difference(*origins) if origins and all(origins) else set()
