"""Reading from the data whether `y` is the future of a channel of `X`, and in what units.

If it is, `y[t]` and `X[t + lead]` are one observation in two units, so they fit a formula, but
for rounding and a few edits.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._fitting import is_count, require
from .._saving import Saved
from ..data._columns import as_names, find_columns
from ..data._roles import Target, left_out, targets_of, twins_of
from ..data._timeline import Timeline
from ..data._windows import Windows
from ._agreement import LEAST_SHARE, concordance, rounding_error
from ._clipping import Cap, find_caps, is_clipped
from ._formula import Formula
from ._link_search import Search

_LEAST_PAIRS = 10  # Fewer pairs cannot contradict what the user states.
_FAR_APART = 10  # In deviations of a channel; the next value is never that far from the last.
_SAME = 1e-4  # The relative error that float32 and a formula's fit can leave in a target.
_WAYS_OUT = (
    "Keep the target's channel in X, changed only by linear scalers and one LogTransformer that "
    "are the same for all series, and add other features beside it; or set normalize='global'. "
    "If y is another quantity, such as a return, set target_channel='none'."
)


@dataclass(frozen=True)
class Link(Saved, saved_as="link"):
    """A column of `y` is `channel`, `lead` steps on, with `formula` between their units.

    `rounded` says that the column is a rounded copy. At `caps` a scaler may clip the channel.
    """

    channel: int
    lead: int
    formula: Formula
    rounded: bool = False
    caps: tuple[Cap, ...] = ()


def find_links(
    windows: Windows, timeline: Timeline, y: Any, values: np.ndarray, stated: Any, required: bool
) -> list[Link | None]:
    """A link, or None, for each column of `values`, which are `y` as `(rows, columns)`.

    `stated` is the estimator's `target_channel`. If links are `required`, a column that is known
    to continue a channel and has no link is refused.
    """
    if isinstance(stated, str) and stated == "none":
        return [None] * values.shape[1]
    channels = _stated_channels(stated, windows, values.shape[1])
    finder, targets = _Finder(windows, timeline, y, values), targets_of(y, values)
    links: list[Link | None] = []
    for column, (target, channel) in enumerate(zip(targets, channels, strict=True)):
        same = column > 0 and targets[column - 1].name == target.name
        same = same and channels[column - 1] == channel
        link = finder.find(column, target, channel, links[-1] if links else None, same)
        if link is None and required:
            finder.refuse_if_known(column, target, channel)
        links.append(link)
    return links


def still_hold(links: list, windows: Windows, timeline: Timeline, values: np.ndarray) -> bool:
    """Whether new data fits the formulas of `links`, as far as it can tell."""
    search = Search(windows, timeline, values)
    for column, link in enumerate(links):
        if link:
            _, y, x = search.pairs(search.pool, column, link.channel, link.lead)
            slack = _SAME * np.abs(y) + (rounding_error(y) if link.rounded else 0)
            if 2 * np.count_nonzero(np.abs(link.formula.to_y(x) - y) > slack) > len(y):
                return False
    return True


def check_windows(links: list, windows: Windows) -> None:
    """Refuse windows in which a scaler has capped a linked channel, and so its forecast."""
    capped = {
        (link.channel, cap): link for link in links if link and link.caps for cap in link.caps
    }
    for (channel, cap), link in capped.items():
        if is_clipped(windows, channel, cap):
            raise ValueError(
                f"Channel {_label(windows, channel)} stays at "
                f"{link.formula.to_y(np.array(cap[0])):.6g}, the very end of its range in "
                "training, so a scaler seems to have clipped it, and the forecast would be capped "
                "too. Use MinMaxScaler(clip=False); if it is not clipped, use StandardScaler."
            )


def _label(windows: Windows, channel: int) -> str:
    return repr(windows.channels[channel] if windows.channels else channel)


def _stated_channels(stated: Any, windows: Windows, n_columns: int) -> list:
    """`target_channel` as one channel number, or None, for each column."""
    if stated is None:
        return [None] * n_columns
    names, n_channels = windows.channels or [], windows.shape[2]
    numbers = {name: number for number, name in enumerate(names)}
    chosen = [
        numbers[c if c in numbers else find_columns([c], names, "target_channel")[0]]
        if isinstance(c, str)
        else c
        for c in as_names(stated)
    ]
    require(
        chosen and all(is_count(c, 0) and c < n_channels for c in chosen),
        "target_channel",
        f"a channel's name or its number, below {n_channels}, a list of them, or 'none'",
        stated,
    )
    if n_columns % len(chosen):
        raise ValueError(f"target_channel names {len(chosen)} targets; y has {n_columns} columns.")
    return [int(c) for c in np.repeat(chosen, n_columns // len(chosen))]


class _Finder:
    """Finds the link of each column, trying first what names and the column before suggest."""

    def __init__(self, windows: Windows, timeline: Timeline, y: Any, values: np.ndarray):
        self.windows, self.timeline = windows, timeline
        self.search = Search(windows, timeline, values)
        self.left_out = left_out(windows, y)
        self.channels = np.setdiff1d(np.arange(windows.shape[2]), list(twins_of(windows, y)))
        self.named: dict[str | None, list[int]] = {}
        for channel, name in enumerate(windows.channels or []):
            parts = str(name).split("__")  # A ColumnTransformer adds a prefix in this way.
            for start in range(len(parts)):
                self.named.setdefault("__".join(parts[start:]), []).append(channel)
        self.interleaved = _is_interleaved(windows, self.search)

    def find(
        self, column: int, target: Target, stated: int | None, before: Link | None, same: bool
    ) -> Link | None:
        """The link of a column. The column `before` it may be of the `same` target."""
        self.search.curved = None
        if self.interleaved and target.continues and stated is None:
            return None
        # The next step of the column before it needs no search.
        line = self.search.line_to_previous(column) if same else None
        follows = line == Formula() or (line and before and target.name is not None)
        link = None if follows else self._direct(column, target, stated, before, same)
        if link is None and before and line:
            formula = before.formula if line == Formula() else before.formula.after(line)
            return replace(before, lead=before.lead + 1, formula=formula)
        if link is None and stated is not None:
            lead = target.lead or (before.lead + 1 if before and same else 1)
            return Link(stated, lead, Formula()) if self._plausible(column, stated, lead) else None
        return link

    def _direct(
        self, column: int, target: Target, stated: int | None, before: Link | None, same: bool
    ) -> Link | None:
        search, lead = self.search, target.lead or 1
        places = search.sample(column)
        named = self.named.get(target.name, []) if stated is None else [stated]

        def attempt(channel: int, step: int, expected: bool) -> Link | None:
            fit = search.check(places, column, channel, step, expected)
            if fit is None:
                return None
            caps = find_caps(self.windows, self.timeline, channel, fit.formula)
            return Link(channel, step, fit.formula, fit.rounded, caps)

        guesses = [(channel, lead, True) for channel in named]
        if before and same and target.lead is None:
            guesses.append((before.channel, before.lead + 1, False))
        if before and stated is None and before.channel + 1 in self.channels:
            guesses.append((before.channel + 1, lead, False))
        for guess in guesses:
            if link := attempt(*guess):
                return link
        # Where names are lost, a declared target is expected in one channel or another.
        unnamed = target.continues and not named and target.name not in self.left_out
        channels = self.channels if stated is None else np.array([stated])
        for channel, step in search.candidates(places, column, channels, lead):
            tried = any(guess[:2] == (channel, step) for guess in guesses) and not unnamed
            expected = unnamed and step == lead and len(channels) == 1
            if not tried and (link := attempt(channel, step, expected)):
                return link
        return None

    def _plausible(self, column: int, channel: int, lead: int) -> bool:
        """Whether a stated channel, which no formula fits, may be taken to be in `y`'s units.

        That is so if the rows cannot show otherwise, as when they are not in order of time.
        """
        search, windows = self.search, self.windows
        y = search.pairs(search.sample(column), column, channel, lead).y
        in_order = self.timeline.ordered and (windows.stamps or windows.size > 1)
        if in_order and len(y) >= _LEAST_PAIRS and np.ptp(y):
            return False
        x, y = windows.values[windows.ends, channel], search.y[:, column]
        x, y = x[~np.isnan(x + y)], y[~np.isnan(x + y)]
        return len(x) < _LEAST_PAIRS or not np.median(np.abs(y - x)) > _FAR_APART * x.std() > 0

    def refuse_if_known(self, column: int, target: Target, stated: int | None) -> None:
        """Raise for a column without a link, if it should have one."""
        name = f"Column {column} of y" if target.name is None else f"The target {target.name!r}"
        y = self.search.y[:, column]
        if self.search.curved is not None:
            raise ValueError(
                f"{name} is the future of channel {_label(self.windows, self.search.curved)}, but "
                "an earlier step changed that channel by a transform that cannot be inverted "
                "here. Give y the same transform, with TransformedTargetRegressor. Or else: "
                + _WAYS_OUT
            )
        if stated is not None:
            raise ValueError(
                f"{name} is not the future of channel {_label(self.windows, stated)}, as "
                "target_channel says. Unless the windows are in order of time, give both in the "
                f"same units. {_WAYS_OUT}"
            )
        # A constant target is forecast rightly without a link.
        varies = np.fmax.reduce(y) > np.fmin.reduce(y)
        if target.continues and target.name not in self.left_out and varies:
            raise ValueError(
                f"{name} continues a column of the panel, but no channel of X holds its values. "
                "Differencing, PCA and scaling each series apart hide them, and so does turning "
                f"the lags of several channels into an array. {_WAYS_OUT} If the rows are not "
                "consecutive steps, name the channel in target_channel."
            )


def _is_interleaved(windows: Windows, search: Search) -> bool:
    """Whether what is read as the steps of one channel is the lags of several, side by side."""
    if windows.stamps or windows.channels or windows.shape[2] > 1 or windows.size < 2:
        return False
    newest = windows.values[search.ends[search.pool], 0]
    moved = windows.values[search.ends[search.pool + 1] - 1, 0]
    changes = np.flatnonzero(np.abs(np.diff(newest)) > 0)
    net, count = concordance(np.diff(newest)[changes], np.diff(moved)[changes])
    return bool(count >= _LEAST_PAIRS and net < LEAST_SHARE * count)
