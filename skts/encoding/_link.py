"""Reading from the data whether `y` is the future of a channel of `X`, and in what units.

If it is, `y[t]` and `X[t + lead]` are one observation in two units, so they fit a formula exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import is_count, require
from .._saving import Saved
from ..data._columns import as_names, find_columns
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..data._xy import lead_of, steps_of
from ._formula import Formula, fit_formula

MAX_LEAD = 512
_POOL, _SCREEN = 4096, 64


@dataclass(frozen=True)
class Link(Saved, saved_as="link"):
    """A column of `y` is `channel`, `lead` steps on, with `formula` between their units."""

    channel: int
    lead: int
    formula: Formula


class NotInvertible(ValueError):
    """A channel is a transform of the target that no known formula undoes."""


def find_links(
    windows: Windows, timeline: Timeline, y: Any, values: np.ndarray, stated: Any
) -> list[Link | None]:
    """A link, or None, for each column of `values`, which are `y` as `(rows, columns)`."""
    search = _Search(windows, timeline, values)
    names, leads = _target_names(y, values.shape[1]), steps_of(y)
    channels = _stated_channels(stated, windows, values.shape[1])
    links: list[Link | None] = []
    for column, (name, channel) in enumerate(zip(names, channels, strict=True)):
        # The next step of the column before it needs no search.
        before = links[-1] if column and name == names[column - 1] else None
        before = before if before and channel in (None, before.channel) else None
        line = search.line_to_previous(column) if before else None
        lead = None if leads is None else int(leads[column])
        link = None if line == Formula() else search.direct(column, name, channel, lead)
        if link is None and before and line:
            link = replace(before, lead=before.lead + 1, formula=before.formula.after(line))
        if link is None and channel is not None:
            search.require_same_units(column, channel)
            link = Link(channel, lead or (before.lead + 1 if before else 1), Formula())
        links.append(link)
    return links


def still_hold(links: list, windows: Windows, timeline: Timeline, values: np.ndarray) -> bool:
    """Whether new data fits the formulas of `links`, as far as it can tell."""
    search = _Search(windows, timeline, values)
    for column, link in enumerate(links):
        if link:
            x = search.later(search.pool, np.array([link.lead]))[:, 0, link.channel]
            y = values[timeline.order[search.pool], column]
            off = ~np.isclose(link.formula.to_y(x), y, rtol=1e-4, atol=0)[~np.isnan(x + y)]
            if len(off) and off.mean() > 0.5:
                return False
    return True


def _target_names(y: Any, count: int) -> list:
    if isinstance(y, pd.Series):
        return [y.name]
    return list(y.columns.get_level_values(0)) if steps_of(y) is not None else [None] * count


def _stated_channels(stated: Any, windows: Windows, n_columns: int) -> list:
    """`target_channel` as one channel number, or None, for each column."""
    if stated is None:
        return [None] * n_columns
    names, n_channels = windows.channels or [], windows.shape[2]
    chosen = as_names(stated)
    chosen = [
        names.index(*find_columns([c], names, "target_channel")) if isinstance(c, str) else c
        for c in chosen
    ]
    require(
        chosen and all(is_count(c, 0) and c < n_channels for c in chosen),
        "target_channel",
        f"a channel's name or its number, below {n_channels}, or a list of them",
        stated,
    )
    if n_columns % len(chosen):
        raise ValueError(f"target_channel names {len(chosen)} targets; y has {n_columns} columns.")
    return [int(c) for c in np.repeat(chosen, n_columns // len(chosen))]


def _monotone(x: np.ndarray) -> np.ndarray:
    """Along the first axis, whether `x` only rises or only falls, ignoring NaN."""
    slack = 1e-13 * np.abs(x)
    falls = (x < np.fmax.accumulate(x) - slack).any(axis=0)
    rises = (x > np.fmin.accumulate(x) + slack).any(axis=0)
    return ~(falls & rises)


def _evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(len(items), most), dtype=int)]


class _Search:
    """Compares columns of `y` with later rows, on an even sample of the timeline's places."""

    def __init__(self, windows: Windows, timeline: Timeline, y: np.ndarray):
        self.windows, self.y = windows, y
        self.order, self.left = timeline.order, timeline.run_left
        self.followed = np.flatnonzero(self.left > 0)
        self.pool = _evenly(self.followed, _POOL)

    def later(self, places: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """The newest step of the rows `leads` on, as `(places, leads, channels)`."""
        rows = self.order[np.minimum(places[:, None] + leads, len(self.order) - 1)]
        values = self.windows.values[self.windows.ends[rows]]
        values[leads > self.left[places, None]] = np.nan
        return values

    def line_to_previous(self, column: int) -> Formula | None:
        """The straight line from a column to the column before it on the next row, if any."""
        y, x = self.y[self.order[self.pool], column], self.y[self.order[self.pool + 1], column - 1]
        y, x = y[~np.isnan(x + y)], x[~np.isnan(x + y)]
        if np.array_equal(x, y):
            return Formula() if len(x) else None
        slope = np.ptp(x) / np.ptp(y) if np.ptp(y) else 0
        line = Formula(a=slope, b=x.min(), d=-y.min())
        return line if slope and np.abs(line.to_x(y) - x).max() <= 1e-6 * np.ptp(x) else None

    def direct(self, column: int, name: Any, stated: int | None, lead: int | None) -> Link | None:
        """Search channels and leads for the observations of a column."""
        places = self._sample(column)
        if not len(places):
            return None
        y = self.y[self.order[places], column]
        distinct = np.unique(y, return_index=True)[1]
        few = np.union1d(_evenly(distinct, _SCREEN), _evenly(np.arange(len(y)), _SCREEN))
        leads = np.arange(1, min(MAX_LEAD, self.left.max()) + 1)
        x = self.later(places[few], leads)
        possible = _monotone(x) & ~np.isnan(x).all(axis=0)
        equal = ~(np.abs(x - y[few, None, None]) > 0).any(axis=0)
        varied = np.fmax.reduce(x) > np.fmin.reduce(x)
        names = self.windows.channels or [None] * x.shape[2]
        named = np.array([name is not None and _is_named(c, name) for c in names])
        allowed = np.array([not lead_of(c) and stated in (None, i) for i, c in enumerate(names)])
        at, channels = np.nonzero(possible & allowed & (equal | varied))
        ranking = np.lexsort([at, ~equal[at, channels], leads[at] != lead, ~named[channels]])

        curved = None
        for rank in ranking[: 4 * len(names) + 4]:
            channel, step = int(channels[rank]), int(leads[at[rank]])
            x = self.later(places, np.array([step]))[:, 0, channel]
            seen = ~np.isnan(x)
            n_distinct = len(np.unique(x[seen]))
            expected = (named[channel] or stated is not None) and step == (lead or 1)
            if not (_monotone(x) and (expected or n_distinct > 3 or seen.sum() > 11)):
                continue
            if np.array_equal(x[seen], y[seen]):
                return Link(channel, step, Formula())
            formula = fit_formula(y[seen], x[seen]) if np.ptp(y[seen]) * np.ptp(x[seen]) else None
            if formula:
                return Link(channel, step, formula)
            if curved is None and n_distinct >= 10 and seen.mean() > 0.5 and len(distinct) > 1:
                curved = channel if names[channel] is None else names[channel]
        if curved is not None:
            raise NotInvertible(
                f"y is the future of channel {curved!r}, but an earlier step changed that channel "
                "by a transform that cannot be inverted here: only linear scalings and one "
                "logarithm can. Use LogTransformer and linear scalers on the target; or give y "
                "the same transform, with TransformedTargetRegressor; or set normalize='global'."
            )
        return None

    def _sample(self, column: int) -> np.ndarray:
        """Places with an observed target, sorted by it; rare extremes are always among them."""
        y = self.y[:, column][self.order[self.followed]]
        seen = np.flatnonzero(~np.isnan(y))
        if not len(seen):
            return seen
        picks = np.union1d(_evenly(seen, _POOL), [np.nanargmin(y), np.nanargmax(y)])
        return self.followed[picks[np.argsort(y[picks], kind="stable")]]

    def require_same_units(self, column: int, channel: int) -> None:
        """Refuse a stated channel whose values are nowhere near the column's."""
        x, y = self.windows.values[self.windows.ends, channel], self.y[:, column]
        x, y = x[~np.isnan(x + y)], y[~np.isnan(x + y)]
        if len(x) > 9 and np.median(np.abs(y - x)) > 10 * x.std() > 0:
            raise ValueError(
                f"y is taken to continue channel {channel} (see target_channel), but y is near "
                f"{np.median(y):.4g} and the channel near {np.median(x):.4g}. Unless the windows "
                "are in order of time, give both in the same units."
            )


def _is_named(channel: Any, target: Any) -> bool:
    """Whether a channel bears the target's name, perhaps with a ColumnTransformer's prefix."""
    return str(channel) == str(target) or str(channel).endswith(f"__{target}")
