"""Which channels Chronos-2 reads, and which of them each column of `y` continues."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..data._roles import origins_of, targets_of, twins_of
from ..data._timeline import Timeline
from ..data._windows import Windows
from ._formula import Formula
from ._link import Link


def link_every_column(links: list, windows: Windows, y: Any, values: np.ndarray) -> list[Link]:
    """`links`, with one for each declared target that has too few values to show its own.

    A column that was never observed has its neighbours' units. One that never varied cannot show
    how an earlier step scaled its channel, so it stays constant, as with any of skts's regressors.
    """
    targets, links = targets_of(y, values), list(links)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    names = [origins_of(c, {str(t.name) for t in targets})[:1] for c in windows.channels or []]
    for column in np.argsort(np.isnan(low), kind="stable"):
        name, lead, continues = targets[column]
        if links[column] or not continues or low[column] < high[column]:
            continue
        if np.isnan(low[column]):
            own = [k for k, t in zip(links, targets, strict=True) if k and t.name == name]
            links[column] = replace(own[0], lead=lead or 1) if own else None
        elif [name] in names or windows.shape[2] == 1:
            # Under an infinite slope, every value of the channel stands for the same value of `y`.
            constant = Formula(a=np.inf, d=-float(low[column]))
            links[column] = Link(names.index([name]) if [name] in names else 0, lead or 1, constant)
    if None in links:
        raise ValueError(
            f"Column {links.index(None)} of y is not the future of any channel of X, and that is "
            "all that Chronos-2 can forecast. Use make_xy, or state target_channel."
        )
    return links


def find_roles(windows: Windows, y: Any, timeline: Timeline, targets: np.ndarray) -> np.ndarray:
    """The `sources`, `twins` and `leads` of a `ChronosEncoder`, as the rows of an array."""
    roles = {int(c): (c, c, 0) for c in (*targets, *_not_static(windows, timeline))}
    for twin, (source, lead) in twins_of(windows, y).items():
        if twin in roles and twin not in targets:
            if source is None or source in targets:
                roles[twin] = twin, twin, lead
            else:
                roles.pop(source, None)
                roles[twin] = (
                    source if _same_units(windows, source, twin, lead) else twin,
                    twin,
                    lead,
                )
    return np.array(list(roles.values())).T


def _not_static(windows: Windows, timeline: Timeline) -> np.ndarray:
    """A static channel differs only between series, so that each window scales it to zero."""
    if windows.shape[2] == 1 or not timeline.ordered:
        return np.arange(windows.shape[2])
    low, high = timeline.extremes(windows)
    static = ~(high > low).any(axis=0) & (np.fmax.reduce(high) > np.fmin.reduce(low))
    return np.flatnonzero(~static)


def _same_units(windows: Windows, source: int, twin: int, lead: int) -> bool:
    """Whether no earlier step, such as a scaler, has changed a twin and its source differently."""
    ends = windows.ends[np.minimum(windows.depths, windows.size) > lead]
    differences = np.abs(windows.values[ends, source] - windows.values[ends - lead, twin])
    return not (differences > 0).any()
