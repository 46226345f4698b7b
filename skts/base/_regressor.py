"""The base of the neural regressors."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import RegressorTags, Tags

from .._fitting import atomic, check_quantiles, require
from ..data._roles import steps_of
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..encoding._encoders import Batch, RegressionEncoder
from ..encoding._link import Link, find_links, still_hold
from ..encoding._overlap import Overlaps
from ..encoding._predicting import PredictsNumbers
from ..encoding._reading import read_numeric_target
from ..encoding._sampling import latest_rows
from ..encoding._scaling import InputScaler, TargetScaler
from ..networks._heads import Head, OwnHead, PointHead
from ..networks._losses import loss_name
from ..stats._quantiles import Quantiles
from ..training import Examples
from ._bridge import KerasRegressor
from ._estimator import NeuralEstimator, Task
from ._parameters import parameters
from ._planning import make_plan

# These losses grow no faster than the error, so a wild target cannot rule them.
_LINEAR_LOSSES = ("mean_absolute_error", "huber", "log_cosh")


class TargetData(NamedTuple):
    """A regressor's `y`: as given, as floats with one axis of columns, and its rows' order."""

    y: Any
    values: np.ndarray
    timeline: Timeline


@parameters
class NeuralRegressor(NeuralEstimator, PredictsNumbers, KerasRegressor):
    """The base of a regressor: it adds a linear head, and the scaling of `y` there and back.

    Parameters
    ----------
    {shared}
    """

    _parameter_doc = """\
target_channel : int, str or list, optional
        The channel that `y` continues, or one for each target; "none" if it continues none. By
        default it is read from the data, which needs rows whose order in time is known.
        `target_channels_` shows the result: a channel number, or None, for each column of `y`.
    quantiles : tuple of float, optional
        Levels such as `(0.1, 0.5, 0.9)`, for `predict_quantiles`. They are learned under the
        pinball loss, and calibrated on held-out rows. `predict` then gives the median."""

    _spread_by_steps = False
    """Whether a window's spread is measured by its changes, and not by its deviation."""
    _refresh_share = 0.25
    """Further training has this share of a fit's updates, and of its learning rate."""
    _encoder_parameters: tuple = ("normalize", "target_channel", "quantiles")
    _encoder: RegressionEncoder

    target_channel: Any = None
    quantiles: Any = None

    @atomic
    def _refresh(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Train briefly and gently on recent rows, as `Forecaster.partial_fit` asks."""
        task = self._set_up(X, y, sample_weight, resume=True)
        plan = make_plan(self, len(task.rows), stopping=False, one_pass=False)
        steps = int(np.ceil(self._refresh_share * plan.steps))
        rate = self._refresh_share * plan.learning_rate
        if plan.bar:
            plan.bar.target = steps
        plan = replace(plan, steps=steps, steps_per_epoch=steps, learning_rate=rate, callbacks=[])
        with self._network.restored_on_error():
            self._fit_keras_model(plan, self._examples(task))

    def _examples(self, task: Task) -> Examples:
        """What one stage of training on all the rows draws from."""
        draws = task.recency.draw_weights[task.rows] if task.recency else None
        return Examples(task.prepare, task.rows, draws)

    @property
    def _stated_quantiles(self) -> Any:
        return self._built_with["quantiles"]

    @property
    def _calibrates(self) -> bool:
        return self.quantiles_ is not None

    def _calibrate(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        output = self._network.predictor.bind()(x, self._chunk_size(x.shape))
        self._encoder = self._encoder.calibrated(output, y, weights)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.quantiles is not None:
            check_quantiles(self.quantiles)
            require(self.model is None, "With a whole model, quantiles", "None", self.quantiles)
            self._check_quantile_loss()

    def _check_quantile_loss(self) -> None:
        allowed = 'left as "mae", whose place the pinball loss takes'
        is_default = loss_name(self.loss) == "mean_absolute_error"
        require(is_default, "With quantiles, loss", allowed, self.loss)

    @property
    def _each_step(self) -> bool:
        """Whether the network has an output at every step of the window."""
        return bool(getattr(self, "return_sequences", False))

    @property
    def _n_outputs(self) -> int:
        return len(self._links)

    def _head(self) -> Head:
        return PointHead(self._n_outputs, bool(self.normalize), levels=self.quantiles_ or ())

    def _make_encoder(self, windows: Windows, target: TargetData) -> RegressionEncoder:
        """Measure the scales of `X` and `y`, whose links have been found."""
        relative = [link.channel for link in self._links if link]
        inputs = InputScaler.fit(
            windows, self.normalize, relative, self._masks_padding, by_steps=self._spread_by_steps
        )
        columns, robust = (
            target.values.reshape(-1, self._n_outputs),
            loss_name(self.loss) in _LINEAR_LOSSES,
        )
        targets = TargetScaler.fit(self._links, columns, windows, inputs, self.normalize, robust)
        # The median is the point forecast, and a level on each side lets any other be read.
        levels = self.quantiles is not None and {*check_quantiles(self.quantiles), 0.1, 0.5, 0.9}
        quantiles = Quantiles(tuple(sorted(levels))) if levels else None
        return RegressionEncoder(inputs, targets, quantiles=quantiles)

    def _read_target(self, windows: Windows, y: Any, reset: bool) -> TargetData:
        values = read_numeric_target(self, windows, y)
        shape = values.shape
        if self._each_step and (len(shape) not in (2, 3) or shape[1] != windows.size):
            raise ValueError(
                "With return_sequences=True, y must have shape (rows, steps, channels) with "
                f"{windows.size} steps; got {shape}."
            )
        if not reset and shape[1:] != self._y_shape:
            raise ValueError(f"Each row of y had shape {self._y_shape} in fit; got {shape[1:]}.")
        self._y_shape = shape[1:]
        return TargetData(
            y, values.reshape(*shape[: 1 + self._each_step], -1), Timeline.of(windows, y)
        )

    def _fit_encoder(self, windows: Windows, target: TargetData, reset: bool) -> None:
        y, values, timeline = target
        if not reset and still_hold(self._encoder.targets.links, windows, timeline, values):
            return
        links: list[Link | None] = [None] * values.shape[-1]
        # With an output at every step, a window's own level would tell early steps the future.
        if not self._each_step:
            required = self.normalize == "window"
            links = find_links(windows, timeline, y, values, self.target_channel, required)
        channels = [link.channel if link else None for link in links]
        if reset:
            self._links, self.target_channels_ = links, channels
            self._encoder = self._make_encoder(windows, target)
        elif channels == self.target_channels_:
            # The units are new, as when a pipeline fits its scalers again before a warm start.
            targets = replace(self._encoder.targets, links=links)
            self._links, self._encoder = links, replace(self._encoder, targets=targets)
        else:
            raise ValueError(
                f"In fit, y was the future of the channels {self.target_channels_}, and now it is "
                "not. Call fit with warm_start=False."
            )

    def _task(self, windows: Windows, target: TargetData) -> Task:
        y, values, timeline = target
        encode = self._encoder.batches(windows, values, timeline)

        def prepare(rows: np.ndarray) -> Batch:
            x, targets, own_weights = encode(rows)
            return self._for_model(x), targets, own_weights

        observed = np.flatnonzero(~np.isnan(values).reshape(len(values), -1).all(axis=1))
        leads = [link.lead for link in self._links if link] or steps_of(y)
        overlap = values[0].size - 1 if leads is None else int(np.ptp(leads))
        hold_out = partial(latest_rows, timeline, overlap, self.validation_fraction, self._seed)
        if leads is None and windows.stamps and values[0].size == 1:  # An outcome, not a future.
            hold_out = partial(Overlaps.of(windows).hold_out, self.validation_fraction, self._seed)
            return Task(prepare, observed, hold_out, is_outcome=True)
        return Task(prepare, observed, hold_out)

    def _own_head(self) -> Head:
        return OwnHead(masks_nan=True)

    def _get_metadata(self) -> dict[str, Any]:
        return super()._get_metadata() | {"n_outputs_": self._n_outputs}

    def _check_whole_model(self) -> None:
        if np.prod(self._output_shape) != self._n_outputs:
            raise ValueError(
                f"model must give {self._n_outputs} value(s) for each row, as y has; its output "
                f"has the shape {(None, *self._output_shape)}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags
