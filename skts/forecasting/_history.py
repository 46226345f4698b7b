"""A regular panel, from any row of which a forecast can start."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._saving import Saved
from ..data._breaks import require_unbroken
from ..data._calendar import Calendar, extend, settle
from ..data._columns import find_columns
from ..data._padding import pad
from ..data._rows import Rows, find_series, index_of, rows_of, spans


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
        calendar = extend(self.calendar, rows)
        return self._checked(panel, rows, calendar, calendar.ticks(rows))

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

    def last(self, count: int) -> History:
        """At most the last `count` rows of each series, as a copy."""
        counts = np.minimum(self.rows.lengths, count)
        return self._take(spans(self.rows.lasts + 1 - counts, counts))

    def tail(self, count: int) -> History:
        """Like `last`, and without the earlier times that a MultiIndex would remember."""
        panel = self.last(count).panel
        index = panel.index.remove_unused_levels() if panel.index.nlevels > 1 else panel.index
        return History(panel.set_axis(index), self.calendar)

    def _take(self, rows: np.ndarray) -> History:
        return History(self.panel.take(rows).copy(), self.calendar)

    def after(self, earlier: History, needed: int) -> History:
        """This history, with its short series led in by their rows in an `earlier` one."""
        fitted, calendar = earlier.calendar, self.calendar
        found = find_series(earlier.rows.names, self.rows.names)
        short = np.flatnonzero((found >= 0) & (self.rows.lengths < needed))
        if not len(short):
            return self
        earlier = earlier if calendar.clock is fitted.clock else replace(earlier, calendar=calendar)
        lengths = earlier.rows.lengths[found[short]]
        rows = spans(earlier.rows.starts[found[short]], lengths)
        starts = np.repeat(self.rows.starts[short], lengths)
        lead, on_grid = calendar.steps_between(earlier.ticks[rows], self.ticks[starts])
        near = (lead > 0) & (lead <= 2 * needed) & on_grid
        rows, starts = rows[near], starts[near]
        if not len(rows):
            return self
        codes = np.concatenate([self.rows.series[starts], self.rows.series])
        index = calendar.index(self.rows, codes, np.concatenate([earlier.ticks[rows], self.ticks]))
        joined = pd.concat([earlier.panel.take(rows), self.panel], ignore_index=True)
        joined_rows = Rows.of(index)
        calendar = fitted.with_holidays_of(joined_rows, calendar)
        ticks = calendar.ticks(joined_rows)
        return History(pad(joined.set_axis(index), joined_rows, calendar, ticks), calendar)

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
