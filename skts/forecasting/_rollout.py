"""Forecasting from many origins in one batch, feeding forecasts back where needed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from .._saving import Saved
from ..data._calendar import carry
from ..data._roles import Roles, origins_of, roles_of
from ..data._rows import Rows, spans
from ..data._xy import shift_pair, with_leads
from ..encoding._clipping import feeding_back
from ..preprocessing._base import Transformer
from ._history import History
from ._pipeline import before_windower, find_windowers, fit_pipeline, predict_last, rows_looked_back
from ._stale import revive
from ._weights import row_weights, weigh

# Origins are forecast in batches of this many rows, which bounds the memory.
_ROWS_AT_ONCE = 2_000_000
# A context longer than any series, for steps such as a running total.
_ALL_ROWS = 2**40


@dataclass
class Rollout(Saved, saved_as="rollout"):
    """A pipeline that predicts `reach` steps of `targets`, and the means to go further.

    Forecasts of the targets marked in `floored` are not negative, unless their window is. The
    fitted pipeline needs the last `context` rows of a series, to make a window of `window` steps.
    The last observed stretch of a stale series is moved by whole multiples of `season`. That is
    None for a model of format 1, which left such a window empty.
    """

    estimator: Any
    targets: list
    known: list
    reach: int
    floored: np.ndarray
    season: int | None
    context: int = 0
    window: int = 0

    def fit(self, history: History, weights: pd.Series | None = None) -> Self:
        """Train on every row of `history` that has a later one."""
        X, y = shift_pair(history.panel, history.rows, self.targets, self.known, self.reach)
        if weights is not None:
            y, _ = weigh(y, row_weights(weights, history), history, self.reach)
        X, y = (carry(part.copy(deep=False), history.calendar, has_gaps=True) for part in (X, y))
        self.estimator = fit_pipeline(self.estimator, X, y)
        self.window = max(int(windower.size) for windower in find_windowers(self.estimator))
        self.context = self.window + history.calendar.repeated_steps
        self.context += rows_looked_back(self.estimator)
        steps, windower = before_windower(self.estimator)
        if windower and not all(isinstance(step, Transformer) for step in steps):
            _require_twins(windower._channels(), roles_of(y))
            self.context = _needed_context(make_pipeline(*steps), X, history.rows, self.context)
        return self

    def forecast(
        self,
        history: History,
        origins: np.ndarray,
        n_steps: int,
        future: pd.DataFrame | None,
        levels: tuple = (),
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forecasts as `(origins, steps, targets)`, from the rows up to each origin.

        `future` has the known columns for the `n_steps` after each origin, origin after origin.
        The second array has the pipeline's own quantiles at `levels` on one more axis, for the
        steps within its reach.
        """
        depth = min(self.context, int(history.rows.lengths.max()))
        blocks = batches(future, len(origins), n_steps, _ROWS_AT_ONCE // (depth + n_steps))
        parts = [self._batch(history, origins[b], n_steps, known, levels) for b, known in blocks]
        points, quantiles = zip(*parts, strict=True)
        return np.concatenate(points), np.concatenate(quantiles)

    def _batch(
        self,
        history: History,
        origins: np.ndarray,
        n_steps: int,
        future: pd.DataFrame | None,
        levels: tuple,
    ) -> tuple[np.ndarray, np.ndarray]:
        n_rounds = -(-n_steps // self.reach)
        depths = np.minimum(history.depth(origins), self.context)
        added = n_rounds * self.reach if self.known or n_rounds > 1 else 0
        frame = self._segments(history, origins, depths, added, future)
        ends = np.cumsum(depths + added) - added - 1
        fed = np.column_stack(
            [frame[name].to_numpy(np.float64, na_value=np.nan) for name in self.targets]
        )
        lowest = np.fmin.reduceat(fed, ends + 1 - depths)
        floor = np.where(self.floored & ~(lowest < 0), 0, -np.inf)[:, None]

        out = np.empty((len(origins), n_rounds * self.reach, len(self.targets)))
        shape = len(origins), len(self.targets), self.reach
        for done in range(0, n_steps, self.reach):
            X, lengths = frame, np.minimum(depths + done, self.context)
            if added:
                rows = spans(ends + done + 1 - lengths, lengths)
                X = frame.take(rows)
                X[self.targets] = fed[rows]
            with feeding_back(done > 0):
                asked = () if done else levels
                flat, own = predict_last(self.estimator, X, lengths, history.calendar, asked)
            if not done:
                quantiles = own.reshape(*shape, len(levels)).swapaxes(1, 2)
            steps = np.maximum(flat.reshape(shape).swapaxes(1, 2), floor)
            out[:, done : done + self.reach] = steps
            if added:
                fed[ends[:, None] + done + 1 + np.arange(self.reach)] = steps
        return out[:, :n_steps], quantiles[:, :n_steps]

    def _segments(
        self,
        history: History,
        origins: np.ndarray,
        depths: np.ndarray,
        added: int,
        future: pd.DataFrame | None,
    ) -> pd.DataFrame:
        """For each origin, its last `depths` rows and then `added` future ones.

        Future rows copy the origin's, so no later value of the panel can reach a forecast.
        """
        lengths = depths + added
        offsets, origin = spans(1 - depths, lengths), np.repeat(origins, lengths)
        run, past = np.repeat(np.arange(len(origins)), lengths), np.minimum(offsets, 0)
        frame = history.panel.take(origin + past)
        if self.season:
            sizes = self.window, self.season
            frame = revive(frame, history, origins, run, past, self.targets, *sizes)
        if not added:
            return frame
        frame = frame.set_axis(history.index(origin, offsets))
        for name in frame.columns.difference([*self.targets, *self.known], sort=False):
            last_seen = frame[name].groupby(run).ffill()
            frame[name] = frame[name].where(offsets <= 0, last_seen.array)
        if future is not None:
            n_steps = len(future) // len(origins)
            source = np.where(
                offsets > 0, len(frame) + run * n_steps + offsets - 1, np.arange(len(frame))
            )
            for name in self.known:
                both = pd.concat([frame[name], future[name]], ignore_index=True)
                frame[name] = both.reindex(np.where(offsets > n_steps, -1, source)).array
        return with_leads(frame, added - offsets, self.known, self.reach)


def batches(
    future: pd.DataFrame | None, n_origins: int, n_steps: int, at_once: int
) -> Iterator[tuple[slice, pd.DataFrame | None]]:
    """Slices of about `at_once` origins, each with its rows of `future`."""
    at_once = max(at_once, 1)
    for start in range(0, n_origins, at_once):
        rows = slice(start * n_steps, (start + at_once) * n_steps)
        yield slice(start, start + at_once), None if future is None else future.iloc[rows]


def _require_twins(channels: list, roles: Roles) -> None:
    """Refuse steps that pass on a known column by name, but not the twin with its future."""
    columns = set(roles.columns)
    kept = {origin for channel in channels for origin in origins_of(channel, columns)[:1]}
    for twin, (name, _) in roles.twins.items():
        if name in kept and twin not in kept:
            raise ValueError(
                f"The future of {name!r} is in the added column {twin!r}, which an earlier step "
                f"dropped. Select both, as by make_column_selector(pattern={name!r})."
            )


def _needed_context(head: Any, X: pd.DataFrame, rows: Rows, size: int) -> int:
    """How many rows `head`, which may look at earlier rows, must see to get a window right."""

    def last_window(context: int) -> np.ndarray:
        seen, kept = np.minimum(rows.lengths, context), np.minimum(rows.lengths, size)
        out = head.transform(X.take(spans(rows.lasts + 1 - seen, seen)))
        return np.asarray(out, dtype=float)[spans(np.cumsum(seen) - kept, kept)]

    expected, context = last_window(_ALL_ROWS), size
    while context < rows.lengths.max():
        if np.allclose(last_window(context), expected, rtol=1e-7, atol=1e-12, equal_nan=True):
            return context
        context *= 2
    return size if context == size else _ALL_ROWS


def actual_future(history: History, origins: np.ndarray, n_steps: int, columns: list) -> Any:
    """The panel's own `columns` for the `n_steps` after each origin; NaN past a series' end."""
    if not columns:
        return None
    rows = origins[:, None] + np.arange(1, n_steps + 1)
    rows[rows > history.rows.lasts[history.series_of(origins), None]] = -1
    return history.panel[columns].reset_index(drop=True).reindex(rows.ravel())
