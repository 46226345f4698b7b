"""A regular panel, from any row of which a forecast can start."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._saving import Saved
from ..data._breaks import require_unbroken
from ..data._calendar import Calendar, extend, settle
from ..data._calendar._calendar import kind_of
from ..data._columns import find_columns
from ..data._padding import pad
from ..data._rows import Rows, index_of, rows_of, spans


@dataclass
class History(Saved, saved_as="history"):
    """A sorted panel with a row for every step of its calendar."""

    panel: pd.DataFrame
    calendar: Calendar

    @classmethod
    def of(cls, panel: pd.DataFrame, freq: Any = "infer") -> History:
        """Settle a panel's calendar, sort the panel, and fill in its absent steps."""
        rows = rows_of(panel)
        return cls._checked(panel, rows, *settle(rows, freq))

    def on_same_calendar(self, panel: pd.DataFrame) -> History:
        """The history of another panel, which must follow this one's calendar."""
        rows = rows_of(panel)
        calendar = self.calendar_with(rows)
        return self._checked(panel, rows, calendar, calendar.ticks(rows))

    def calendar_with(self, rows: Rows) -> Calendar:
        """This calendar, with the holidays among other `rows` and between them and these."""
        if not self.calendar.known_days or kind_of(rows.times) != self.calendar.kind:
            return self.calendar
        return extend(self.calendar, Rows.of(self.rows.times.union(rows.times), rows.carried))

    def moved_to(self, calendar: Calendar) -> History:
        """This history on an extended calendar, with a row for a day that proved no holiday."""
        if calendar.clock is self.calendar.clock:
            return self
        return History(pad(self.panel, self.rows, calendar, calendar.ticks(self.rows)), calendar)

    @classmethod
    def _checked(
        cls, panel: pd.DataFrame, rows: Rows, calendar: Calendar, ticks: np.ndarray
    ) -> History:
        require_unbroken(rows, calendar, ticks, calendar.steps(ticks), panel)
        history = cls(pad(panel, rows, calendar, ticks), calendar)
        if history.panel.index.is_(panel.index):  # Nothing was moved, so nothing is read again.
            vars(history).update(rows=rows, ticks=ticks)
        return history

    @cached_property
    def rows(self) -> Rows:
        """The panel's index, taken apart."""
        return Rows.of(self.panel.index)

    @cached_property
    def ticks(self) -> np.ndarray:
        """Each row's tick on the calendar's clock."""
        return self.calendar.clock.row_ticks(self.rows)

    def first(self, counts: np.ndarray) -> History:
        """The first `counts` rows of each series."""
        return self._take(spans(self.rows.starts, counts))

    def last(self, count: int | np.ndarray) -> History:
        """At most the last `count` rows of each series, as a copy."""
        counts = np.minimum(self.rows.lengths, count)
        return self._take(spans(self.rows.lasts + 1 - counts, counts))

    def tail(self, count: int | np.ndarray) -> History:
        """Like `last`, and without the earlier times that a MultiIndex would remember."""
        panel = self.last(count).panel
        index = panel.index.remove_unused_levels() if panel.index.nlevels > 1 else panel.index
        return History(panel.set_axis(index), self.calendar)

    def with_values(self, names: list, values: np.ndarray) -> History:
        """This history with other values in some columns, which may be new."""
        panel = self.panel.copy(deep=False)
        for name, column in zip(names, values.T, strict=True):
            panel[name] = column
        history = History(panel, self.calendar)
        vars(history).update(rows=self.rows, ticks=self.ticks)
        return history

    def _take(self, rows: np.ndarray) -> History:
        return History(self.panel.take(rows).copy(), self.calendar)

    def latest(self, marked: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """The last of the `marked` rows of each origin's series, up to the origin; else -1."""
        if marked[origins].all():
            return origins
        rows = np.append(-1, np.flatnonzero(marked))
        found = rows[np.searchsorted(rows, origins, side="right") - 1]
        return np.where(origins - found < self.depth(origins), found, -1)

    def last_observed(self, name: Any, origins: np.ndarray) -> np.ndarray:
        """The last row of each origin's series that has a value in this column; else -1."""
        return self.latest(self.panel[name].notna().to_numpy(), origins)

    def unobserved_ends(self, names: list) -> np.ndarray:
        """For each series, the most rows that follow the last value of one of these columns."""
        lasts = self.rows.lasts
        observed = np.array([self.last_observed(name, lasts) for name in names])
        return np.where(observed < 0, 0, lasts - observed).max(axis=0)

    def depth(self, origins: np.ndarray) -> np.ndarray:
        """How many rows of its series lead up to each origin, itself included."""
        return origins - self.rows.starts[self.series_of(origins)] + 1

    def series_of(self, origins: np.ndarray) -> np.ndarray:
        """The number of each row's series, among those that have rows."""
        return np.searchsorted(self.rows.starts, origins, side="right") - 1

    def index(self, origins: np.ndarray, offsets: np.ndarray) -> pd.Index:
        """The series and time that lie `offsets` steps after each of `origins`."""
        ticks = self.ticks[origins] + offsets * self.calendar.stride
        return self.calendar.index(self.rows, self.rows.series[origins], ticks)

    def next_index(self, n_steps: int) -> pd.Index:
        """The next `n_steps` of every series."""
        lasts = self.rows.lasts
        return self.index(np.repeat(lasts, n_steps), np.tile(np.arange(1, n_steps + 1), len(lasts)))

    def constant_columns(self, names: list) -> list:
        """Those of `names` that never change within a series."""
        constant = []
        for name in names:
            codes = pd.factorize(self.panel[name])[0]
            high = np.maximum.reduceat(codes, self.rows.starts)
            low = np.minimum.reduceat(np.where(codes < 0, len(codes), codes), self.rows.starts)
            if (low >= high).all():
                constant.append(name)
        return constant


def as_panel(X: Any, columns: list | None = None, role: str = "X") -> pd.DataFrame:
    """A frame with a panel's index and, if they are named, exactly the given columns."""
    index_of(X)
    if isinstance(X, pd.Series):
        unnamed = columns[0] if columns and len(columns) == 1 else "value"
        X = X.to_frame(unnamed if X.name is None else X.name)
    if columns is None or list(X.columns) == columns:
        return X
    return X[find_columns(columns, X.columns, role)].set_axis(columns, axis=1)
