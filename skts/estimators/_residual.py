"""Networks that correct a statistical forecast."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import keras
import numpy as np

from .._fitting import MAX_STEPS, check_count
from ..base import NeuralRegressor, layer_sizes, parameters
from ..base._estimator import Task
from ..base._planning import make_plan
from ..base._regressor import TargetData
from ..data._roles import twins_of
from ..data._windows import Windows
from ..encoding._baseline import BaselineEncoder
from ..encoding._encoders import RegressionEncoder
from ..encoding._sampling import by_recency
from ..networks._heads import EnsembleHead, Head
from ..networks._residual import N_MEMBERS, ResidualSettings, residual_body
from ..training import Examples
from ..training._stages import Sample, train_in_two_stages

# An update takes time in proportion to its features plus a hundred, and a fit may take this much.
_ARITHMETIC_BUDGET = 600_000
# The first stage is long enough to show which members learn, and the second gets the rest.
_FIRST_STAGE = 0.4
# The first stage leaves out about this many horizons, which are enough to judge the members.
_HELD_HORIZONS = 1000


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
    the shares stay near zero. Given `epochs`, `max_steps`, `callbacks`, `early_stopping` or
    `validation_data`, there is one stage and the shares are equal; only then do
    `validation_fraction` and `patience` apply. Training on from a fitted model keeps its shares.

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

    _settings = ResidualSettings()
    _encoder_parameters = (*NeuralRegressor._encoder_parameters, "season", "cycle")

    units: Any = (128, 128, 128)
    optimizer: Any = "adamw"
    season: int = 1
    cycle: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        layer_sizes("units", self.units, 1)
        check_count("season", self.season, most=MAX_STEPS)
        check_count("cycle", self.cycle, least=2, also=[None], most=MAX_STEPS)

    def _default_optimizer_params(self) -> dict[str, Any]:
        return {"weight_decay": 0.15, "beta_2": 0.99} if self.optimizer == "adamw" else {}

    def _suits_xla(self, model: keras.Model) -> bool:
        return False  # The work is in matrix products, so compiling costs more than it saves.

    def _default_batch_size(self, n_rows: int) -> int:
        n_targets = self._n_groups
        n_windows = n_rows * n_targets
        return max(
            8, (64 if n_windows < 20_000 else 256 if n_windows < 100_000 else 512) // n_targets
        )

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        """Ten passes, within a budget of arithmetic."""
        most = _ARITHMETIC_BUDGET // (100 + np.prod(self._input_shape) // self._n_groups)
        return max(200, min(10 * n_rows // batch_size, most))

    def _default_learning_rate(self) -> float:
        return 6e-3

    @property
    def _baseline(self) -> BaselineEncoder | None:
        """The encoder, if it makes a statistical forecast."""
        return self._encoder if isinstance(self._encoder, BaselineEncoder) else None

    @property
    def _n_groups(self) -> int:
        """The number of targets that share the members."""
        return len(self._baseline.roles.targets) if self._baseline else 1

    def _make_encoder(self, windows: Windows, target: TargetData) -> RegressionEncoder:
        plain = super()._make_encoder(windows, target)
        self.shares_ = np.full(N_MEMBERS, 1 / N_MEMBERS)
        if not plain.targets.linked.all():
            return plain
        periods = int(self.season), self.cycle and int(self.cycle)
        return BaselineEncoder.fit(plain, windows, twins_of(windows, target.y), *periods)

    def _body(self, x: Any) -> Any:
        sizes, dropout, baseline = (
            layer_sizes("units", self.units),
            float(self.dropout),
            self._baseline,
        )
        if baseline:
            layout = baseline.n_oldest, baseline.cycle_features
            return residual_body(x, sizes, dropout, *layout, self._settings)
        flat = keras.layers.Reshape((1, self._size * self._n_channels))(x)
        return residual_body(flat, sizes, dropout, flat.shape[2] // 2, None, self._settings)

    def _head(self) -> Head:
        levels = self.quantiles_ or ()
        if not (baseline := self._baseline):
            return EnsembleHead(self._n_outputs, levels=levels)
        places = tuple(baseline.places.tolist())
        return EnsembleHead(baseline.horizon, True, self._n_groups, places, levels=levels)

    def _task(self, windows: Windows, target: TargetData) -> Task:
        task, timeline = super()._task(windows, target), target.timeline
        if not (self._baseline and timeline.ordered):
            return task
        recency = by_recency(
            timeline, task.rows, self._baseline.horizon, self._n_groups, _HELD_HORIZONS
        )
        return replace(task, recency=recency)

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        if validation or one_pass or not self._has_two_stages(task):
            return super()._train(task, validation, one_pass)
        assert task.recency is not None
        examples, n_groups = Examples(task.prepare, task.rows), self._n_groups
        leads = np.array([link.lead for link in self._links if link])
        n_held = int(np.count_nonzero(task.recency.margins[task.rows] <= 0))
        self.shares_ = train_in_two_stages(
            self._network,
            make_plan(self, len(task.rows), stopping=False, one_pass=False),
            Sample.of_rows(examples, task.recency, leads, self._size * self._n_channels),
            (n_held * n_groups, len(task.rows) * n_groups),
            train=self._fit_keras_model,
            calibrate=self._calibrate if self._calibrates else None,
            stages=(_FIRST_STAGE, 1),
        )
