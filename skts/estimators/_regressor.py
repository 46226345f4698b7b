"""The base of the neural regressors."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
from sklearn.metrics import r2_score

from ..data._timeline import Timeline
from ..data._windows import Windows
from ..data._xy import steps_of
from ..encoding._link import Link, NotInvertible, find_links, still_hold
from ..encoding._reading import read_numeric_target
from ..encoding._scaling import InputScaler, TargetScaler, calm_weights, usual_steps
from ..metrics import skip_missing
from ..training import Batch
from ._base import NeuralEstimator, Task
from ._bridge import RegressorBridge
from ._parameters import parameters


@parameters
class NeuralRegressor(NeuralEstimator, RegressorBridge):
    """Adds a linear head, and the scaling of `y` there and back."""

    _parameter_doc = """\
target_channel : int, str or list, optional
        The channel that `y` continues, or one for each target. By default it is read from the
        data, which needs rows whose order in time is known. `target_channels_` shows the
        result: a channel number, or None, for each column of `y`."""

    _spread_by_steps = False

    target_channel: Any = None

    def predict(self, X: Any) -> np.ndarray:
        """Predict, in the units and shape of the `y` given to `fit`."""
        parts = []
        for output, scaled in self._predict_raw(X):
            parts.append(self._targets.decode(output, scaled))
        y = np.concatenate(parts)
        return y.reshape(-1, *self._y_shape) if y.ndim == 2 else y

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, over the targets that are not NaN."""
        return skip_missing(r2_score, y, self.predict(X), sample_weight=sample_weight)

    @property
    def _each_step(self) -> bool:
        """Whether the network has an output at every step of the window."""
        return False

    @property
    def _n_outputs(self) -> int:
        return len(self._targets.links)

    def _head(self, features: Any, n_outputs: int | None = None) -> Any:
        # From zero weights, training starts at the last value or at the mean.
        start = "zeros" if self.normalize else "glorot_uniform"
        return keras.layers.Dense(n_outputs or self._n_outputs, kernel_initializer=start)(features)

    def _refine(self, task: Task, timeline: Timeline) -> Task:
        """The task as this architecture trains on it, given which rows follow which."""
        return task

    def _task(self, windows: Windows, y: Any, reset: bool) -> Task:
        values = read_numeric_target(self, windows, y)
        self._check_target_shape(values.shape, windows, reset)
        values = values.reshape(*values.shape[: 1 + self._each_step], -1)
        timeline = Timeline.of(windows, y)
        if reset:
            self._measure(windows, timeline, y, values)
        elif not still_hold(self._targets.links, windows, timeline, values):
            self._relink(find_links(windows, timeline, y, values, self.target_channel))
        inputs, targets = self._inputs, self._targets
        relative = np.flatnonzero(inputs.relative)
        usual = usual_steps(windows, timeline, relative) if len(relative) else None

        def prepare(rows: np.ndarray) -> Batch:
            scaled = inputs(windows, rows)
            weights = np.ones(len(rows))
            if usual is not None:
                weights = calm_weights(scaled.spread[:, relative], usual[rows])
            return scaled.x, targets.encode(values[rows], scaled), weights

        observed = np.flatnonzero(~np.isnan(values).reshape(len(values), -1).all(axis=1))
        leads = [link.lead for link in self._links if link] or steps_of(y)
        shared = values[0].size - 1 if leads is None else int(np.ptp(leads))
        hold_out = partial(self._latest_rows, timeline, shared)
        return self._refine(Task(prepare, observed, hold_out), timeline)

    def _check_target_shape(self, shape: tuple[int, ...], windows: Windows, reset: bool) -> None:
        if self._each_step and (len(shape) not in (2, 3) or shape[1] != windows.size):
            raise ValueError(
                "With return_sequences=True, y must have shape (rows, steps, channels) with "
                f"{windows.size} steps; got {shape}."
            )
        if not reset and shape[1:] != self._y_shape:
            raise ValueError(f"Each row of y had shape {self._y_shape} in fit; got {shape[1:]}.")
        self._y_shape: tuple[int, ...] = shape[1:]

    def _measure(self, windows: Windows, timeline: Timeline, y: Any, values: np.ndarray) -> None:
        """Find how `y` relates to `X`, and the scales of both."""
        columns = values.reshape(-1, values.shape[-1])
        links: list[Link | None] = [None] * columns.shape[1]
        # With an output at every step, a window's own level would tell early steps the future.
        if not self._each_step:
            try:
                links = find_links(windows, timeline, y, columns, self.target_channel)
            except NotInvertible:
                if self.normalize == "window":
                    raise
        self._links = links
        self.target_channels_ = [link.channel if link else None for link in links]
        relative = [link.channel for link in links if link]
        self._inputs = InputScaler.fit(
            windows, self.normalize, relative, self._masks_padding, by_steps=self._spread_by_steps
        )
        self._targets = TargetScaler.fit(links, columns, windows, self._inputs, self.normalize)

    def _relink(self, links: list[Link | None]) -> None:
        """Follow new units, as when a pipeline fits its scalers again before a warm start."""
        if [link.channel if link else None for link in links] != self.target_channels_:
            raise ValueError(
                f"In fit, y was the future of the channels {self.target_channels_}, and now it is "
                "not. Call fit with warm_start=False."
            )
        self._links, self._targets = links, replace(self._targets, links=links)

    def _latest_rows(
        self, timeline: Timeline, shared: int, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hold out the end of each series, and drop the `shared` rows whose targets reach it."""
        if not timeline.ordered:
            rows = np.random.default_rng(self._seed).permutation(rows)
            n = int(np.ceil(self.validation_fraction * len(rows)))
            return np.sort(rows[n:]), np.sort(rows[:n])
        lengths = timeline.lengths
        held = np.repeat(np.ceil(self.validation_fraction * lengths), lengths)
        margin = timeline.per_row(timeline.series_left - held)[rows]
        return rows[margin >= shared], rows[margin < 0]
