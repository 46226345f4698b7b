"""Networks that correct a statistical forecast."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from .._fitting import check_count
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..encoding._baseline import Baseline, Corrections, roughness_weights
from ..networks._residual import N_MEMBERS, residual_members
from ..networks._vote import set_shares, vote
from ..training import KEPT_VALUES, MEMBERS, Batch, Examples
from ._base import Task
from ._parameters import layer_sizes, parameters
from ._regressor import NeuralRegressor
from ._shares import member_shares

_FIRST_STAGE = 0.4
_LEAST_RECENT_ROWS = 20_000
_HELD_HORIZONS = 1000


@dataclass
class _DatedTask(Task):
    """`margins` has each row's steps until the held-out end of its series; within it, 0 or less."""

    margins: Any = None


@parameters
class ResidualRegressor(NeuralRegressor):
    """A statistical forecast, corrected by residual networks as far as they prove useful.

    Each window is first forecast from itself alone: a seasonal profile, a drift, an
    exponentially smoothed level, and the linear effect of the channels known in advance. Three
    members learn to correct that forecast: a residual network, a narrower one that sees only
    recent steps, and a linear map. Targets share the members, and each target is forecast from
    its own past and from the channels that are not targets.

    Training draws every series equally often, favouring recent rows, and rougher windows weigh
    more. By default it has two stages. The first leaves out the end of each series, which then
    sets each member's share of the forecast; the second goes on with all rows. With little data
    the shares stay near zero. Given `epochs`, `max_steps`, `callbacks` or `early_stopping`, there
    is one stage and the shares are equal; only then do `validation_fraction` and `patience`
    apply. Training on from a fitted model keeps its shares.

    If a column of `y` is not the future of a channel of `X`, or `normalize` is not "window",
    there is no statistical forecast: the members regress on the flattened window.

    With "adamw", `optimizer_params` add to a `weight_decay` of 0.15 and a `beta_2` of 0.99.

    Parameters
    ----------
    season : int
        The number of steps in a season. The window should hold several seasons.
    cycle : int, optional
        The number of steps in a longer cycle, such as the 168 hours of a week. The networks then
        choose how far to follow the window's mean cycle. The window should hold about four.
    {shared}

    Attributes
    ----------
    shares_ : ndarray of shape (3,)
        How much of each member's correction is applied. They sum to at most 1.

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> pipe = make_pipeline(skts.Windower(16), skts.ResidualRegressor(season=4, random_state=0))
    >>> panel = skts.to_panel(np.tile([3.0, 5.0, 9.0, 4.0], 6))
    >>> skts.Forecaster(pipe, horizon=4).fit(panel).forecast()["value"].round().tolist()
    [3.0, 5.0, 9.0, 4.0]
    """

    units: Any = (128, 128, 128)
    optimizer: Any = "adamw"
    season: int = 1
    cycle: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        layer_sizes("units", self.units, 1)
        check_count("season", self.season)
        check_count("cycle", self.cycle, least=2, also=[None])

    def _default_optimizer_params(self) -> dict[str, Any]:
        return {"weight_decay": 0.15, "beta_2": 0.99} if self.optimizer == "adamw" else {}

    def _suits_xla(self, model: keras.Model) -> bool:
        return False  # The work is in matrix products, so compiling costs more than it saves.

    def _default_batch_size(self, n_rows: int) -> int:
        n_targets = self._feature_shape[0]
        n_windows = n_rows * n_targets
        return max(
            8, (64 if n_windows < 20_000 else 256 if n_windows < 100_000 else 512) // n_targets
        )

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        """Ten passes, within a budget of arithmetic."""
        most = 600_000 // (100 + self._feature_shape[1])
        return max(200, min(10 * n_rows // batch_size, most))

    def _default_learning_rate(self) -> float:
        return 6e-3

    def _measure(self, windows: Windows, timeline: Timeline, y: Any, values: np.ndarray) -> None:
        super()._measure(windows, timeline, y, values)
        self._inputs: Any
        self._targets: Any
        self._horizon, self._feature_shape = 0, (1, windows.size * windows.shape[2])
        self.shares_ = np.full(N_MEMBERS, 1 / N_MEMBERS)
        plain = self._targets
        if plain.linked.all():
            leads = np.array([link.lead for link in self._links if link])
            self._horizon = horizon = int(leads.max())
            periods = int(self.season), self.cycle and int(self.cycle)
            self._inputs = baseline = Baseline.fit(windows, self._inputs, horizon, *periods)
            targets = np.searchsorted(baseline.targets, plain.channels)
            self._targets = Corrections(plain.links, plain.level, plain.scale, targets, leads)
            self._feature_shape = baseline(windows, slice(1)).x.shape[1:]

    def _keras_build_fn(self) -> keras.Model:
        sizes, dropout = layer_sizes("units", self.units), float(self.dropout)
        if self._horizon:
            inputs = keras.Input(self._feature_shape)
            layout = self._inputs.n_oldest, self._inputs.rival
            members = residual_members(inputs, sizes, dropout, self._horizon, *layout)
            places = self._targets.targets * self._horizon + self._targets.leads - 1
            if not np.array_equal(places, range(members.shape[2])):
                members = keras.ops.take(members, places.tolist(), axis=2)
        else:
            inputs = keras.Input((self._steps, self._n_channels))
            flat = keras.layers.Reshape(self._feature_shape)(inputs)
            members = residual_members(flat, sizes, dropout, self._n_outputs, flat.shape[2] // 2)
        members = keras.layers.Identity(name=MEMBERS)(members)
        return keras.Model(inputs, vote(members, [1 / N_MEMBERS] * N_MEMBERS))

    def _refine(self, task: Task, timeline: Timeline) -> Task:
        if not (self._horizon and timeline.ordered):
            return task

        def prepare(rows: np.ndarray) -> Batch:
            x, targets, weights = task.prepare(rows)
            return x, targets, weights * roughness_weights(x)

        lengths, left = timeline.lengths, timeline.series_left
        starts, observed = np.cumsum(lengths) - lengths, np.zeros(len(left), bool)
        observed[task.rows] = True
        observed = observed[timeline.order]
        # A series ends with its last observed target, one step after that row.
        unreported = np.minimum.reduceat(np.where(observed, left, len(left)), starts) - 1
        age = np.maximum(left - np.repeat(unreported, lengths), 0)
        n_series = len(lengths) * self._feature_shape[0]
        chances = observed / (age + max(self._horizon, _LEAST_RECENT_ROWS / n_series))
        chances[left >= np.repeat(lengths - 3, lengths)] *= 1e-3  # These windows are nearly empty.
        chances /= np.repeat(np.maximum(np.add.reduceat(chances, starts), 1e-300), lengths)
        quarter = -((unreported - lengths) // 4)
        held = np.minimum(quarter, self._horizon * max(1, _HELD_HORIZONS // n_series))
        margins = timeline.per_row(age - np.repeat(held, lengths))
        return _DatedTask(prepare, task.rows, task.hold_out, timeline.per_row(chances), margins)

    def _train(self, task: Task, one_pass: bool) -> None:
        stated = self.epochs or self.max_steps or self.callbacks or self.early_stopping != "auto"
        if stated or one_pass or self.current_epoch or not isinstance(task, _DatedTask):
            return super()._train(task, one_pass)
        rows, draws = self._thinned(task)
        x, y, weights = Examples(task.prepare, rows).load()
        margins, plan = task.margins[rows], self._plan(len(task.rows), False, False)

        def stage(targets: np.ndarray, places: np.ndarray, start: int, end: int) -> None:
            examples = Examples(lambda at: (x[at], targets[at], weights[at]), places, draws[places])
            part = replace(
                plan, steps=end - start, first_step=start, first_epoch=self.current_epoch
            )
            self._fit_keras_model(part, examples, None)

        early, late = np.flatnonzero(margins > 0), np.flatnonzero(margins <= 0)
        self.shares_, turn = np.zeros(N_MEMBERS), round(_FIRST_STAGE * plan.steps)
        if len(early) and len(late):
            hidden = self._targets.leads > margins[:, None]
            stage(np.where(hidden, np.float32(np.nan), y), early, 0, turn)
            held_out = x[late], y[late], weights[late] * draws[late]
            n_held = np.count_nonzero(task.margins[task.rows] <= 0) * x.shape[1]
            n_all = len(task.rows) * x.shape[1]
            self.shares_ = member_shares(self.model_, held_out, n_held, n_all, self._horizon)
        stage(y, np.arange(len(rows)), turn, plan.steps)
        set_shares(self.model_, self.shares_)

    def _thinned(self, task: Any) -> tuple[np.ndarray, np.ndarray]:
        """As many rows as can be kept prepared, and how often to draw each."""
        features = int(np.prod(self._feature_shape)) + self._n_outputs + 1
        most = max(256, KEPT_VALUES // max(features, self._size * self._n_channels // 2) - 1)
        total = np.cumsum(task.chances[task.rows])
        draws = np.diff(np.floor(total * (most / total[-1])), prepend=0)
        return task.rows[draws > 0], draws[draws > 0]
