"""Networks that forecast the distribution of each step ahead on its own."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

import keras
import numpy as np

from .._fitting import MAX_STEPS, check_count, require
from ..base import NeuralRegressor, layer_sizes, parameters
from ..base._estimator import Task
from ..base._planning import make_plan
from ..base._regressor import TargetData
from ..data._windows import Windows
from ..encoding._encoders import RegressionEncoder
from ..encoding._sampling import by_recency, thin
from ..encoding._steps import LEVELS, StepEncoder
from ..networks._dense import dense_body
from ..networks._heads import Head
from ..networks._losses import loss_name
from ..networks._step import N_MEMBERS, StepHead, StepSettings, step_body
from ..stats._averaging import effective_errors
from ..training import Examples
from ..training._batches import KEPT_VALUES
from ..training._stages import Sample, train_in_two_stages

# Windows are read once, so their number is limited: to these, and to this many values if that
# lies between.
_MOST_WINDOWS, _MOST_WINDOW_VALUES = (3000, 24_000), 8_000_000
# Each window gives as many examples as there is room for within this number.
_MOST_EXAMPLES = 60_000
# Training makes this many passes over the windows, within these numbers of updates.
_PASSES, _UPDATES = 6, (200, 1400)
# The first stage has this share of the updates, and the second this share of the learning rate.
_FIRST_STAGE, _SECOND_RATE = 0.6, 0.6
# The first stage leaves out about this many horizons. More would judge the members on older data.
_HELD_HORIZONS = 300
# The features of this many values are predicted from at a time.
_CHUNK_VALUES = 1 << 21


@parameters
class StepRegressor(NeuralRegressor):
    """Quantiles of each step ahead, from simple forecasts of that step, its date and covariates.

    Each window is cleaned of lone spikes and of what came before a launch or a discontinuation,
    and is then forecast statistically, as in `ResidualRegressor`. Two networks and a linear map
    learn the distribution of that forecast's error. They see the window, and for each step:

    - what the same place in earlier seasons, cycles and years suggests, and in its own period;
    - its hour, weekday, day of the month and holidays, and with any period the time of year;
    - the covariates known in advance, and what leading indicators foretell.

    All steps and targets share the weights. Eleven quantiles from 0.025 to 0.975 are always
    learned, and `quantiles` only chooses those that `predict_quantiles` gives. No forecast lies
    further outside its window's range than ten times that range or the window's largest size.

    By default, training has two stages. The first leaves out the end of each series, which then
    sets each member's share and calibrates the spread; the second goes on with all rows. Given
    `epochs`, `max_steps`, `callbacks`, `early_stopping` or `validation_data`, there is one stage
    with equal shares, in which each row teaches eight steps of one target.

    `loss` is "mae", for `predict` to give the median, or "mse" for the mean. If a column of `y` is
    not the future of a channel of `X`, or `normalize` is not "window", this is a `DenseRegressor`.
    With "adamw", `optimizer_params` add to a `weight_decay` of 0.3 and a `beta_2` of 0.99.

    Parameters
    ----------
    season : int
        The number of steps in a season. The window should hold several seasons.
    cycle : int, optional
        The steps in a longer cycle, such as the 168 hours of a week. It should hold about four.
    year : float, optional
        The steps in a year, or in any long period. It should hold one to three, and a little more.
    holidays : str, optional
        A country such as "US", or one with a subdivision such as "DE-BY".
    {shared}

    Attributes
    ----------
    shares_ : ndarray of shape (3,)
        How much of each member's correction is applied. They sum to at most 1.

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> pipe = make_pipeline(skts.Windower(16), skts.StepRegressor(season=4, random_state=0))
    >>> panel = skts.to_panel(np.tile([3.0, 5.0, 9.0, 4.0], 6))
    >>> skts.Forecaster(pipe, horizon=4).fit(panel).forecast()["value"].round().tolist()
    [3.0, 5.0, 9.0, 4.0]
    """

    _settings = StepSettings()
    _refresh_share = 0.1  # More made its forecasts drift with each day's noise.
    _encoder_parameters = ("normalize", "target_channel", "season", "cycle", "year", "holidays")

    units: Any = (128, 64, 64)
    dropout: float = 0.15
    optimizer: Any = "adamw"
    season: int = 1
    cycle: int | None = None
    year: float | None = None
    holidays: str | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        layer_sizes("units", self.units, 1)
        check_count("season", self.season, most=MAX_STEPS)
        check_count("cycle", self.cycle, least=2, also=[None], most=MAX_STEPS)
        ok = self.year is None or (
            isinstance(self.year, Real) and 2 <= float(self.year) <= MAX_STEPS
        )
        require(ok, "year", f"None, or a number from 2 to {MAX_STEPS:,}", self.year)

    def _check_quantile_loss(self) -> None:
        """The loss is checked once it is known whether the steps are forecast one by one."""

    def _default_optimizer_params(self) -> dict[str, Any]:
        return {"weight_decay": 0.3, "beta_2": 0.99} if self.optimizer == "adamw" else {}

    def _suits_xla(self, model: keras.Model) -> bool:
        return False  # The work is in matrix products, so compiling costs more than it saves.

    def _default_batch_size(self, n_rows: int) -> int:
        return 128

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        if not (stepwise := self._stepwise):
            return super()._default_steps(n_rows, batch_size)
        n_examples = n_rows * stepwise.n_targets * np.sqrt(stepwise.n_blocks)
        return int(np.clip(_PASSES * n_examples / batch_size, *_UPDATES))

    def _default_learning_rate(self) -> float:
        return 6e-3

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        if not (stepwise := self._stepwise) or len(shape) == 2:
            return super()._chunk_size(shape)
        row_values = stepwise.n_targets * stepwise.n_blocks * self._input_shape[0]
        return max(1, _CHUNK_VALUES // row_values)

    @property
    def _stepwise(self) -> StepEncoder | None:
        """The encoder, if it forecasts step by step."""
        return self._encoder if isinstance(self._encoder, StepEncoder) else None

    def _make_encoder(self, windows: Windows, target: TargetData) -> RegressionEncoder:
        plain = super()._make_encoder(windows, target)
        self.shares_ = np.full(N_MEMBERS, 1 / N_MEMBERS)
        if self.model is not None or not plain.targets.linked.all():
            require(
                self.holidays is None, "If y continues no channel, holidays", "None", self.holidays
            )
            if self.quantiles is not None:
                super()._check_quantile_loss()
            return plain
        loss = loss_name(self.loss)
        ok = loss in ("mean_absolute_error", "mean_squared_error")
        require(ok, "loss", '"mae" for the median or "mse" for the mean', self.loss)
        periods = int(self.season), self.cycle and int(self.cycle), self.year and float(self.year)
        gives_mean = loss == "mean_squared_error"
        return StepEncoder.fit(plain, windows, target, periods, self.holidays, gives_mean)

    def _body(self, x: Any) -> Any:
        sizes, dropout = layer_sizes("units", self.units), float(self.dropout)
        if not (stepwise := self._stepwise):
            return dense_body(x, sizes, dropout)
        layout = stepwise.n_window_features, stepwise.n_steps
        return step_body(x, *layout, sizes, dropout, self._settings)

    def _head(self) -> Head:
        if not (stepwise := self._stepwise):
            return super()._head()
        return StepHead(
            LEVELS, stepwise.horizon, stepwise.n_candidates, stepwise.gives_mean, self._settings
        )

    def _task(self, windows: Windows, target: TargetData) -> Task:
        task, timeline = super()._task(windows, target), target.timeline
        if not (stepwise := self._stepwise):
            return task
        stepwise.check(windows)
        if not timeline.ordered:
            return task
        recency = by_recency(
            timeline, task.rows, stepwise.horizon, stepwise.n_targets, _HELD_HORIZONS
        )
        return replace(task, recency=recency, source=(windows, target.values))

    def _train(self, task: Task, validation: Examples | None, one_pass: bool) -> None:
        if validation or one_pass or not self._has_two_stages(task):
            return super()._train(task, validation, one_pass)
        stepwise = self._stepwise
        assert stepwise and task.recency
        n_held = np.count_nonzero(task.recency.margins[task.rows] <= 0) * stepwise.n_targets
        n_effective = effective_errors(int(n_held), stepwise.horizon)

        def calibrate(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
            output = self._network.predictor.bind()(x, self._chunk_size(x.shape))
            self._encoder = stepwise.calibrated_as(n_effective, output, y, weights)

        self.shares_ = train_in_two_stages(
            self._network,
            make_plan(self, len(task.rows), stopping=False, one_pass=False),
            self._sample(task, stepwise),
            (int(n_held), len(task.rows) * stepwise.n_targets),
            train=self._fit_keras_model,
            calibrate=calibrate,
            stages=(_FIRST_STAGE, _SECOND_RATE),
        )

    def _examples(self, task: Task) -> Examples:
        if not (task.recency and self._stepwise):
            return super()._examples(task)
        x, y, weights, draws, *_ = self._sample(task, self._stepwise)
        return Examples(lambda at: (x[at], y[at], weights[at]), np.arange(len(x)), draws, True)

    def _sample(self, task: Task, encoder: StepEncoder) -> Sample:
        """Draw windows by their recency, and several examples of one target from each."""
        assert task.recency is not None
        rng, width = np.random.default_rng(self._seed), self._input_shape[0]
        most = int(np.clip(_MOST_WINDOW_VALUES // encoder.features.covariates.size, *_MOST_WINDOWS))
        most_examples = min(_MOST_EXAMPLES, 2 * KEPT_VALUES // width)
        rows, draws = thin(task.rows, task.recency.draw_weights, min(most, most_examples))
        # A row that is drawn several times gives as many of its targets.
        repeats = np.minimum(draws, encoder.n_targets).astype(int)
        rows, draws = np.repeat(rows, repeats), np.repeat(draws / repeats, repeats)
        targets = np.arange(len(rows)) % encoder.n_targets
        n = int(np.clip(most_examples // len(rows), 1, encoder.n_blocks))
        first = rng.integers(encoder.n_blocks, size=(len(rows), 1))
        blocks = (first + np.arange(n) * (encoder.n_blocks // n)) % encoder.n_blocks
        windows, values = task.source
        x, y, leads = encoder.examples(windows, values, rows, targets, blocks)
        weights = np.ones(len(rows)) if task.weights is None else task.weights[rows]
        per_row = weights, draws, task.recency.margins[rows]
        weights, draws, margins = (np.repeat(part, n) for part in per_row)
        return Sample(x, y, weights, draws, margins, leads[:, :, None])
