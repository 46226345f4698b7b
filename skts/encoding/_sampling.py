"""Which rows to hold out of training, and how often to draw the others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..data._rows import spans
from ..data._timeline import Timeline

Split = tuple[np.ndarray, np.ndarray]
"""The rows to train on, and the rows held out."""

# Recent rows are favoured, but the draws stay spread over at least about this many rows in all.
_LEAST_RECENT_ROWS = 20_000
# A series' first windows are nearly empty, and are drawn this much less often.
_FIRST_ROWS, _FIRST_ROWS_WEIGHT = 3, 1e-3


def latest_rows(
    timeline: Timeline, overlap: int, fraction: float, seed: int, rows: np.ndarray
) -> Split:
    """Hold out the end of each series, and drop the `overlap` rows whose targets reach into it.

    Rows that are not steps of series are held out at random.
    """
    if not timeline.ordered:
        rows = np.random.default_rng(seed).permutation(rows)
        n = int(np.ceil(fraction * len(rows)))
        return np.sort(rows[n:]), np.sort(rows[:n])
    held = np.repeat(np.ceil(fraction * timeline.lengths), timeline.lengths)
    margin = timeline.per_row(timeline.series_left - held)[rows]
    return rows[margin >= overlap], rows[margin < 0]


def stratified_rows(codes: np.ndarray, fraction: float, seed: int, rows: np.ndarray) -> Split:
    """Hold out the same share of each class, leaving each at least one row to train on."""
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    counts = np.bincount(codes[rows])
    held = np.clip(np.ceil(fraction * counts), 0, np.maximum(counts - 1, 0))
    places = spans(np.cumsum(counts) - counts, held.astype(int))
    return np.sort(np.delete(rows, places)), np.sort(rows[places])


class Recency(NamedTuple):
    """For each row, how often to draw it, and how far it is from the held-out end of its series."""

    draw_weights: np.ndarray
    margins: np.ndarray
    """The steps until the held-out end; 0 or less for a row within it."""


def by_recency(
    timeline: Timeline, rows: np.ndarray, horizon: int, n_targets: int, held_horizons: int
) -> Recency:
    """Draw every series equally often, and its `rows` in inverse proportion to their age.

    The held-out ends cover about `held_horizons` in all, and at most a quarter of each series.
    """
    lengths, left = timeline.lengths, timeline.series_left
    starts, observed = np.cumsum(lengths) - lengths, np.zeros(len(left), bool)
    observed[rows] = True
    observed = observed[timeline.order]
    # A series ends with its last observed target, one step after that row.
    unreported = np.minimum.reduceat(np.where(observed, left, len(left)), starts) - 1
    age = np.maximum(left - np.repeat(unreported, lengths), 0)
    n_series = len(lengths) * n_targets
    weights = observed / (age + max(horizon, _LEAST_RECENT_ROWS / n_series))
    weights[left >= np.repeat(lengths - _FIRST_ROWS, lengths)] *= _FIRST_ROWS_WEIGHT
    weights /= np.repeat(np.maximum(np.add.reduceat(weights, starts), 1e-300), lengths)
    quarter = -((unreported - lengths) // 4)
    held = np.minimum(quarter, horizon * max(1, held_horizons // n_series))
    return Recency(timeline.per_row(weights), timeline.per_row(age - np.repeat(held, lengths)))


def thin(rows: np.ndarray, draw_weights: np.ndarray, most: int) -> Split:
    """At most `most` of the rows, and how often each is drawn, by systematic sampling."""
    total = np.cumsum(draw_weights[rows])
    draws = np.diff(np.floor(total * (most / total[-1])), prepend=0)
    return rows[draws > 0], draws[draws > 0]
