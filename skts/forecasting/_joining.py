"""Joining new rows to the history that a forecaster has kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data._breaks import require_unbroken
from ..data._columns import numbers_of
from ..data._padding import MAX_ADDED_ROWS, MAX_GROWTH, pad
from ..data._rows import Rows, find_series, in_level_order, rows_of, spans
from ._history import History
from ._unobserved import name_series, never_observed, require_observed


class _Runs(NamedTuple):
    """From each of the rows `starts` of `history`, `counts` rows go to the series in `slots`."""

    history: History
    starts: np.ndarray
    counts: np.ndarray
    slots: np.ndarray

    @property
    def first_steps(self) -> np.ndarray:
        return self.history.calendar.steps(self.history.ticks[self.starts])


def lead_in(earlier: History, later: History, targets: list, kept: int, window: int) -> History:
    """The `later` history, with its short series led in by their rows in an `earlier` one.

    A series is short if it has under `kept` rows up to its last observed target. Steps that
    neither history has are refused if they lie in a series' last `window` steps.
    """
    rows = later.rows
    found = find_series(earlier.rows.names, rows.names)
    empty = np.asarray(never_observed(later, rows.lasts, targets).any(axis=1))
    short = (later.unobserved_ends(targets) + kept > rows.lengths) | empty
    slots = np.flatnonzero((found >= 0) & short)
    if not len(slots):
        return later
    calendar, earlier = later.calendar, earlier.moved_to(later.calendar)
    starts, lengths = earlier.rows.starts[found[slots]], earlier.rows.lengths[found[slots]]
    lead, on_grid = calendar.steps_between(earlier.ticks[starts], later.ticks[rows.starts[slots]])
    absent = np.where(on_grid, lead - lengths, 0)
    holed = (absent > 0) & (rows.lengths[slots] < window)
    if holed.any():
        first = int(holed.argmax())
        raise ValueError(
            f"history leaves a hole in the window of {name_series(rows.names[slots[holed]])}: "
            f"{absent[first]:,} step(s) are absent between the last row that the forecaster has "
            f"and {rows.describe(rows.starts[slots[first]])}. Only update() keeps rows, so "
            f"add each day's rows with it, or pass at least the last {window:,} steps. Give "
            "steps that were not observed as rows of NaN."
        )
    near = on_grid & (lead > 0) & ((absent < kept) | empty[slots])
    if not near.any():
        return later
    before = _Runs(earlier, starts[near], np.minimum(lead, lengths)[near], slots[near])
    own = _Runs(later, rows.starts, rows.lengths, np.arange(len(rows.starts)))
    return _splice(before, own, rows, rows.series[rows.starts])


def updated(earlier: History, panel: pd.DataFrame, targets: list) -> History:
    """A history with the values of `panel` added, in place of any that it had at those times."""
    rows = rows_of(panel)
    if panel.index.nlevels != earlier.panel.index.nlevels:
        raise ValueError(
            f"X must be indexed as in fit, by {list(earlier.panel.index.names)}; got "
            f"{list(panel.index.names)}. Build it with skts.to_panel."
        )
    numbers_of(panel[[name for name, dtype in earlier.panel.dtypes.items() if dtype.kind == "f"]])
    calendar = earlier.calendar_with(rows)
    ticks = calendar.ticks(rows)
    later = History(pad(panel, rows, calendar, ticks), calendar)
    earlier = earlier.moved_to(calendar)

    found = find_series(earlier.rows.names, later.rows.names)
    known = np.flatnonzero(found >= 0)
    ends, firsts = earlier.rows.lasts[found[known]], later.rows.starts[known]
    ahead, on_grid = calendar.steps_between(earlier.ticks[ends], later.ticks[firsts])
    if not on_grid.all():
        raise ValueError(
            f"The row at {later.rows.describe(firsts[on_grid.argmin()])} is off the series' grid, "
            f"of frequency {calendar.name}. Resample the data to that grid."
        )
    if (ahead > 0).all():  # Corrections may lie anywhere, but new rows must have the frequency.
        require_unbroken(rows, calendar, ticks, calendar.steps(ticks), panel)

    like, slots = _with_series(earlier.rows, later.rows.names[found < 0])
    n_earlier = len(earlier.rows.starts)
    found[found < 0] = np.arange(n_earlier, len(slots))
    old = _Runs(earlier, earlier.rows.starts, earlier.rows.lengths, slots[:n_earlier])
    new = _Runs(later, later.rows.starts, later.rows.lengths, slots[found])
    history = _splice(old, new, like, like.series[like.starts])
    require_observed(history, history.rows.lasts[new.slots], targets)
    return history


def _with_series(rows: Rows, added: pd.Index) -> tuple[Rows, np.ndarray]:
    """Rows that have all the series, and the place there of each old one and each `added` one."""
    if not len(added):
        return rows, np.arange(len(rows.starts))
    names = rows.names.append(in_level_order(added, rows.names.names))
    ids = [names.get_level_values(level) for level in range(names.nlevels)]
    times = rows.times[:1].repeat(len(names))
    joined = Rows.of(
        pd.MultiIndex.from_arrays([*ids, times], names=[*rows.names.names, times.name])
    )
    return joined, joined.unsort(np.arange(len(names)))


def _splice(old: _Runs, new: _Runs, like: Rows, codes: np.ndarray) -> History:
    """One history of the series `codes` of `like`. A new value that is not NaN replaces the old."""
    calendar, limits = new.history.calendar, np.iinfo(np.int64)
    first, end = np.full(len(codes), limits.max), np.full(len(codes), limits.min)
    phase, longest = np.zeros((2, len(codes)), np.int64)
    for runs in (old, new):
        # The longer series tells the day of the month, which a row at the end of February cannot.
        known = runs.history.rows.lengths[runs.history.series_of(runs.starts)]
        sure = known > longest[runs.slots]
        longest[runs.slots] = known
        phase[runs.slots[sure]] = runs.history.ticks[runs.starts[sure]] % calendar.stride
        first[runs.slots] = np.minimum(first[runs.slots], runs.first_steps)
        end[runs.slots] = np.maximum(end[runs.slots], runs.first_steps + runs.counts)
    lengths = end - first
    total, given = lengths.sum(dtype=float), old.counts.sum() + new.counts.sum()
    if total - given > MAX_ADDED_ROWS and total > MAX_GROWTH * given:
        raise ValueError(
            f"At the frequency {calendar.name}, the new rows lie so far from the others that "
            f"{given:,} rows would become {total:,.0f}. Is a time of "
            f"{name_series(like.names[[lengths.argmax()]])} mistyped?"
        )
    origin = np.cumsum(lengths) - lengths - first
    old_places, new_places = (
        spans(origin[runs.slots] + runs.first_steps, runs.counts) for runs in (old, new)
    )
    source = np.full(int(total), -1)
    source[old_places] = spans(old.starts, old.counts)
    columns = {}
    for name, column in old.history.panel.items():
        seen = new.history.panel[name].notna().to_numpy()
        if seen.any():
            column = pd.concat([column, new.history.panel[name][seen]], ignore_index=True)
        replaced = source[new_places]
        source[new_places[seen]] = len(old.history.panel) + np.arange(seen.sum())
        values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        columns[name] = pd.api.extensions.take(values, source, allow_fill=True)
        source[new_places] = replaced
    ticks = spans(first, lengths) * calendar.stride + np.repeat(phase, lengths)
    index = calendar.index(like, np.repeat(codes, lengths), ticks)
    return History(pd.DataFrame(columns, copy=False).set_axis(index), calendar)
