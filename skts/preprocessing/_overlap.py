"""Noticing a split of a panel by position, through which calendar features leak the future.

A panel is sorted by series first, so `cv=5` and `TimeSeriesSplit` test on one block of
neighbouring series, at dates that other series were trained on. With calendar features, a model
can look up what those did on each date. Such a block shows itself in one of two ways:

- It cuts a series in two, which no split by series does, and leaves most series untested, which no
  split by time does.
- Its ends happen to fall between series. It is then a split by series, and is refused only if the
  series are neighbours beyond chance, and there is something to look up: they move together.
"""

from __future__ import annotations

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._saving import Saved
from ..data._rows import Rows, find_series, series_name, series_of
from ..data._windows import RUN

# Series move together if this share of the variance in the signs of their changes is common. The
# changes then have a correlation of about 0.15, and knowing the common part saves 8% of the error.
_LEAST_COMMON = 0.1
_LEAST_ERRORS = 4  # The standard errors by which that share must be above zero.
_LEAST_REPEATS = 4  # A place in the week or year that recurs this often has a true pattern.
_CHANCE = 0.01  # Neighbouring series are no accident if a random choice gives them this seldom.
_MOST_ROWS = 500_000  # Whole series with about this many rows tell whether they move together.
_ADVICE = (
    "With calendar features, a model can look up what the other series did on those dates, so "
    "its score would be false. Split by time, with RollingOriginSplit or SeriesTimeSplit. If these "
    "rows are no test, add the calendar features before the split, outside the pipeline."
)


@dataclass
class TrainedDates(Saved, saved_as="trained dates"):
    """Where each training series has rows: from `edges[0]` to `[1]`, and from `[2]` to `[3]`.

    Between the two lies its longest gap. Times are in microseconds.
    """

    names: pd.Index
    edges: np.ndarray
    move_together: bool

    @classmethod
    def of(cls, rows: Rows, times: pd.DatetimeIndex, y: Any) -> TrainedDates:
        """Describe the `rows` of a panel, whose time codes point into `times`."""
        micros = _micros(times)[rows.time]
        gaps = np.append(np.diff(micros) * rows.continues, 0)
        longest = np.flatnonzero(gaps == rows.spread(np.maximum.reduceat(gaps, rows.starts)))
        before = longest[np.searchsorted(longest, rows.starts)]
        edges = micros[[rows.starts, before, np.minimum(before + 1, rows.lasts), rows.lasts]]
        return cls(rows.names, edges, _move_together(rows, times, y))

    def check(self, index: pd.Index, times: pd.DatetimeIndex) -> None:
        """Refuse the test rows of a split by position. `times` is the last level of `index`."""
        codes, labels = series_of(index)
        if labels is None or not len(index) or index.names[0] == RUN or codes.min() < 0:
            return
        used = np.flatnonzero(np.bincount(codes))
        found = np.full(len(labels), -1)
        found[used] = find_series(self.names, labels.take(used))
        seen = used[found[used] >= 0]
        # A block of rows can share only its first and its last series with the other rows.
        if not np.isin(seen, codes[[0, -1]]).all():
            return
        micros = _micros(times)[index.codes[-1]]
        if not len(seen):
            if self.move_together and self._mostly_trained_on(micros, self.edges):
                self._check_whole_series(labels.take(used))
            return
        if self._is_cut([(found[code], micros[codes == code]) for code in seen], codes, found):
            raise ValueError(
                "These rows look like a split of a panel by position, as by cv=5 or "
                f"TimeSeriesSplit: series '{series_name(labels[seen[0]])}' is cut in two, and the "
                f"model was trained on other series at the same dates. {_ADVICE}"
            )

    def _is_cut(self, parts: list, codes: np.ndarray, found: np.ndarray) -> bool:
        """Whether the `parts`, each a training series and its new times, are a block's ends."""
        telling, with_unseen = False, sum(len(micros) for _, micros in parts) < len(codes)
        for series, micros in parts:
            first, gap_start, gap_end, last = self.edges[:, series]
            in_gap = (micros > gap_start) & (micros < gap_end)
            if not ((micros < first) | in_gap | (micros > last)).all():
                return False  # Training rows are being predicted.
            others = np.delete(self.edges, series, axis=1)
            if with_unseen:
                suspect = series == found[codes[0]] or micros.max() < first
            else:
                # Later rows alone may be those of a series that had ended early. TimeSeriesSplit
                # gives them too, but only for the last training series.
                alone = len(parts) == 1 and series == len(self.names) - 1 and self.move_together
                suspect = alone or micros.max() < last
            telling |= bool(suspect) and self._mostly_trained_on(micros, others)
        return telling

    @staticmethod
    def _mostly_trained_on(micros: np.ndarray, edges: np.ndarray) -> bool:
        """Whether most of these times lie in the period of the series with those `edges`."""
        if not edges.size:
            return False
        return bool(((micros >= edges.min()) & (micros <= edges.max())).mean() > 0.5)

    def _check_whole_series(self, unseen: pd.Index) -> None:
        """Refuse unseen series that are one block among the training ones, and warn of others."""
        problem = "were not seen in fit, but series that move together were, at the same dates."
        n, k = len(self.names) + len(unseen), len(unseen)
        log_choices = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        is_block = False
        with suppress(TypeError):  # Labels of different kinds have no order.
            places = np.flatnonzero(self.names.append(unseen).argsort() >= len(self.names))
            is_block = np.ptp(places) == k - 1
        if is_block and math.log(n - k + 1) - log_choices < math.log(_CHANCE):
            raise ValueError(
                "These rows look like a split of a panel by position, as by cv=5 or "
                f"TimeSeriesSplit: {k} neighbouring series {problem} {_ADVICE}"
            )
        warnings.warn(f"These series {problem} {_ADVICE}", stacklevel=4)


def _micros(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("us").asi8


def _move_together(rows: Rows, times: pd.DatetimeIndex, y: Any) -> bool:
    """Whether the series of `y` rise and fall on the same dates, beyond any seasonal pattern."""
    values = np.asarray(y)
    if values.dtype.kind not in "biuf" or values.shape[:1] != (len(rows),):
        return False
    n_series = max(int(np.searchsorted(rows.lasts, _MOST_ROWS)), 2)
    n = int(rows.lengths[:n_series].sum())
    values = values.reshape(len(rows), -1)[:, 0][rows.order][:n].astype(float)
    signs = np.sign(np.diff(values))
    kept = rows.continues[: n - 1] & ~np.isnan(signs)
    signs, time = signs[kept], rows.time[1:n][kept]
    used = np.bincount(time, minlength=len(times)) > 0
    for places in (times.day_of_week * 1440 + times.hour * 60 + times.minute, times.month):
        place = np.asarray(places, np.int64)
        recurs = np.bincount(place, used) >= _LEAST_REPEATS
        totals, counts = (np.bincount(place[time], w, len(recurs)) for w in (signs, None))
        signs = signs - (recurs * totals / np.maximum(counts, 1))[place[time]]
    # The sum over all pairs of series at one time is the square of the sum, less the squares.
    counts, totals, squares = (np.bincount(time, w) for w in (None, signs, signs**2))
    n_pairs = float(counts @ (counts - 1.0))
    if not n_pairs or not squares.any():
        return False
    common = (totals**2 - squares).sum() / n_pairs / np.mean(signs**2)
    return bool(common > max(_LEAST_COMMON, _LEAST_ERRORS * math.sqrt(2 / n_pairs)))
