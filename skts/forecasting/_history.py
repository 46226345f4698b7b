"""A regular panel, from any row of which a forecast can start."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data._columns import require_columns
from ..data._grid import Grid
from ..data._panel import regular
from ..data._rows import Rows, index_of, rows_of, spans


@dataclass
class History:
    """A sorted panel with a row for every step, and those rows' places on their grid."""

    panel: pd.DataFrame
    rows: Rows
    grid: Grid
    ticks: np.ndarray
    holidays: np.ndarray

    @classmethod
    def of(cls, panel: pd.DataFrame, grid: Grid) -> History:
        """Check a panel against the grid, sort it, and fill in its absent steps."""
        rows = rows_of(panel)
        ticks, holidays = grid.ticks(rows), grid.holidays(rows)
        steps = grid.unbroken_steps(rows, ticks, holidays, panel)
        if isinstance(rows.order, slice) and (np.diff(steps)[rows.continues] == 1).all():
            return cls(panel, rows, grid, ticks, holidays)
        return cls._placed(regular(panel, rows, grid), grid, holidays)

    @classmethod
    def _placed(cls, panel: pd.DataFrame, grid: Grid, holidays: np.ndarray) -> History:
        rows = Rows.of(panel.index)
        return cls(panel, rows, grid, grid.ticks(rows), holidays)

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
        return self._placed(panel.set_axis(index), self.grid, self.holidays)

    def _take(self, rows: np.ndarray) -> History:
        return self._placed(self.panel.take(rows).copy(), self.grid, self.holidays)

    def after(self, earlier: History, needed: int) -> History:
        """This history, with its short series led in by their rows in an `earlier` one."""
        found = earlier.rows.names.get_indexer(self.rows.names)
        short = np.flatnonzero((found >= 0) & (self.rows.lengths < needed))
        lengths = earlier.rows.lengths[found[short]]
        rows = spans(earlier.rows.starts[found[short]], lengths)
        starts = np.repeat(self.rows.starts[short], lengths)
        lead, rest = np.divmod(self.ticks[starts] - earlier.ticks[rows], self.grid.stride)
        near = (lead > 0) & (lead <= 2 * needed) & (rest == 0)
        rows, starts = rows[near], starts[near]
        if not len(rows):
            return self
        codes = np.concatenate([self.rows.series[starts], self.rows.series])
        index = self.grid.index(self.rows, codes, np.concatenate([earlier.ticks[rows], self.ticks]))
        parts = [earlier.panel.take(rows), self.panel]
        joined = pd.concat(parts, ignore_index=True).set_axis(index)
        joined_rows = Rows.of(index)
        holidays = self.grid.holidays(joined_rows)
        return self._placed(regular(joined, joined_rows, self.grid), self.grid, holidays)

    def depth(self, origins: np.ndarray) -> np.ndarray:
        """How many rows of its series lead up to each origin, itself included."""
        return origins - self.rows.starts[self.series_of(origins)] + 1

    def series_of(self, origins: np.ndarray) -> np.ndarray:
        """The number of each row's series, among those that have rows."""
        return np.searchsorted(self.rows.starts, origins, side="right") - 1

    def index(self, origins: np.ndarray, offsets: np.ndarray) -> pd.Index:
        """The series and time that lie `offsets` steps after each of `origins`."""
        ticks = self.grid.advance(self.ticks[origins], offsets, self.holidays)
        return self.grid.index(self.rows, self.rows.series[origins], ticks)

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
    require_columns(columns, X.columns, role)
    return X[columns]
