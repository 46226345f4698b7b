"""The totals of a panel's series: which they are, their labels, and their history."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._fitting import require
from ..data._columns import as_names, find_columns, numbers_of
from ..data._rows import panel_index, series_name, spans
from ._future import Ahead
from ._history import History
from ._unobserved import name_series, never_observed

ALL = "all"
"""The label of an id that has been summed over."""
# The early level of a series is the mean of this many values, which is two weeks of days.
_EARLY_VALUES = 14
_NUMBERS = "boolean", "integer", "floating", "mixed-integer-float", "empty"


def read_totals(totals: Any, ids: list) -> list[list[int]]:
    """For each distinct level of totals, the places among `ids` of those that it keeps."""
    if not ids:
        raise ValueError("Totals need several series. Name their id columns in to_panel's series=.")
    allowed = f"a list of lists of the ids {ids}, such as [[], {ids[:1]}]"
    require(isinstance(totals, list | tuple) and len(totals), "totals", allowed, totals)
    named = (find_columns(as_names(level), ids, "totals") for level in totals)
    levels = {tuple(sorted({ids.index(name) for name in level})) for level in named}
    levels.discard(tuple(range(len(ids))))  # Those are the series themselves.
    require(levels, "totals", "more than the series themselves, such as [[]]", totals)
    return [list(level) for level in sorted(levels)]


@dataclass
class Totals:
    """The totals of the series of one history.

    `labels` name the totals, in order, and then the series. `members` has a row for each total,
    with ones at its series, and each of `levels` has the number of each series' total.
    """

    labels: pd.MultiIndex
    members: sparse.csr_array
    levels: list[np.ndarray]

    @classmethod
    def of(cls, history: History, kept: list[list[int]], targets: list) -> Totals:
        """Sum over all but the ids at the places `kept`."""
        _require_summable(history, targets)
        names = history.rows.names
        names = names if isinstance(names, pd.MultiIndex) else pd.MultiIndex.from_arrays([names])
        names = names.remove_unused_levels()
        for level in names.levels:
            if ALL in level.astype(object):
                raise ValueError(
                    f"{ALL!r} is the label of a total, but {level.name!r} has it too. If those "
                    "rows are totals already, leave them out; otherwise rename them."
                )
        # The code 0 is that of ALL, so a total sorts before its parts.
        codes = np.column_stack(names.codes).astype(np.int64) + 1
        masks = (np.isin(np.arange(names.nlevels), level) for level in kept)
        summed = np.vstack([codes * mask for mask in masks])
        totals, own = np.unique(summed, axis=0, return_inverse=True)
        series = np.tile(np.arange(len(names)), len(kept))
        members = sparse.csr_array((np.ones(len(series)), (own.ravel(), series)))
        ids = [level.astype(object).insert(0, ALL) for level in names.levels]
        labels = pd.MultiIndex(ids, np.vstack([totals, codes]).T, names=names.names)
        return cls(labels, members, list(own.reshape(len(kept), -1)))

    def __len__(self) -> int:
        return self.members.shape[0]

    def with_sums(self, values: np.ndarray) -> np.ndarray:
        """The totals of `values`, whose first axis is the series, and then those values."""
        sums = self.members @ values.reshape(len(values), -1)
        return np.concatenate([sums.reshape(-1, *values.shape[1:]), values])

    def in_order(self, ahead: Ahead) -> tuple[np.ndarray, pd.Index]:
        """The order that puts each total before its parts, and their index over the steps."""
        times = ahead.rows[: ahead.n_steps].get_level_values(-1)
        order = np.lexsort(self.labels.codes[::-1])
        steps = np.tile(np.arange(len(times)), len(order))
        return order, panel_index(self.labels, order.repeat(len(times)), times, steps)

    def history(self, history: History, targets: list) -> History:
        """The totals' own history: sums of the targets, and means of other numbers."""
        rows = history.rows
        frame, lengths = self.combine(history.panel, rows.lengths, targets)
        times = rows.time[spans(rows.lasts[rows.lengths.argmax()] + 1 - lengths, lengths)]
        index = panel_index(self.labels, np.arange(len(self)).repeat(lengths), rows.times, times)
        return History(frame.set_axis(index), history.calendar)

    def combine(
        self, frame: pd.DataFrame, lengths: np.ndarray, summed: Any = ()
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """From runs of rows that end together, one for each series, to one run for each total.

        A total is always that of all its series, or it could not be reconciled with them. So a
        series adds its early level before it starts, and its last value during a gap. A total has
        no value where none of its series has.
        """
        n_series, longest = len(lengths), int(lengths.max())
        series, steps = np.arange(n_series).repeat(lengths), spans(longest - lengths, lengths)
        own_lengths = (self.members * lengths).max(axis=1).toarray().ravel().astype(int)
        wanted = np.arange(len(self)).repeat(own_lengths), spans(longest - own_lengths, own_lengths)
        bounds = np.append(0, np.cumsum(lengths))

        def by_step(values: np.ndarray) -> np.ndarray:
            table = sparse.csr_array((values.astype(float), steps, bounds), (n_series, longest))
            return (self.members @ table).toarray()

        def total(values: np.ndarray) -> np.ndarray:
            return by_step(values)[wanted]

        def filled_total(values: pd.Series) -> np.ndarray:
            seen = values.notna()
            rank = seen.groupby(series).cumsum()
            early = values.where(rank <= _EARLY_VALUES).groupby(series).transform("mean")
            starts = by_step(early.where(seen & (rank == 1), 0).to_numpy())
            to_come = starts.sum(axis=1, keepdims=True) - starts.cumsum(axis=1)
            sums = total(values.groupby(series).ffill().fillna(0).to_numpy()) + to_come[wanted]
            return np.where(total(seen.to_numpy()), sums, np.nan)

        def mean(values: np.ndarray) -> np.ndarray:
            counts = total(~np.isnan(values))
            return total(np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)

        columns = {}
        for name, column in frame.items():
            if name in summed:
                columns[name] = filled_total(pd.Series(numbers_of(frame[[name]])[:, 0]))
            elif pd.api.types.infer_dtype(column) in _NUMBERS:
                columns[name] = mean(numbers_of(frame[[name]])[:, 0])
            else:
                columns[name] = _common_labels(column, mean)
        return pd.DataFrame(columns), own_lengths


def _common_labels(column: pd.Series, mean: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Each total's label: that of its series if they agree, and otherwise ALL.

    Categories that are not text cannot be mixed with ALL, so a total has the middle one.
    """
    codes, labels = pd.factorize(column, sort=True)
    codes = np.where(codes < 0, np.nan, codes)
    middle = mean(codes)
    places = np.nan_to_num(middle.round(), nan=-1).astype(int)
    if pd.api.types.infer_dtype(np.asarray(labels, object)) != "string":
        return labels.array.take(places, allow_fill=True)
    agree = mean(np.square(codes)) == np.square(middle)
    return np.append(np.asarray(labels, object), ALL)[np.where(agree, places, -1)]


def _require_summable(history: History, targets: list) -> None:
    rows = history.rows
    ends = rows.time[rows.lasts]
    if (early := ends < ends.max()).any():
        raise ValueError(
            f"Totals need every series up to the same time, {rows.times[ends.max()]}, but "
            f"{name_series(rows.names[early])} ended earlier, such as "
            f"'{series_name(rows.names[early.argmax()])}' at {rows.times[ends[early.argmax()]]}. "
            "If nothing was sold since, use to_panel(fill=0). If it is unknown, use fill=np.nan."
        )
    if (empty := never_observed(history, rows.lasts, targets).any(axis=1)).any():
        raise ValueError(
            f"A target has no observed value in {name_series(rows.names[empty])}, so no total "
            "that includes it can be forecast. Give it a value, or leave it out."
        )
