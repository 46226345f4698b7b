"""A compiled Keras model with its head: what the loop trains, and what predicts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..networks._heads import Head
from ..networks._losses import MEAN_REDUCTIONS, loss_name
from ._compiled import Mode
from ._copying import copy_optimizer
from ._predictor import Predictor
from ._private import optimized_variables, use_faster_loops
from ._sharing import is_stock, treats_rows_apart
from ._state import forward_variables

FEWEST_XLA_STEPS = 32
"""Fewer updates than this take less time in a plain graph than XLA would take to compile them."""
# Without a loop over time, the work is a few large operations, which a CPU runs at least half as
# fast in a plain graph. XLA then needs this many times more updates to repay its compiling.
_PATIENCE_WITHOUT_LOOPS = 64

# These stock losses are computed over a whole batch.
_BATCH_LOSSES = ("circle", "dice", "tversky")


class Network:
    """A model, its head, and how they are best run.

    Parameters
    ----------
    model : keras.Model
        It is compiled, and gives the predictions.
    head : Head
    trained : Keras tensor, optional
        The tensor that training fits, if that is not the model's output.
    use_xla : bool
        Whether XLA makes this architecture faster.
    ours : bool
        Whether all of the model is skts's own code.
    came_compiled : bool
        Whether the user compiled it, and so chose its learning rate.
    """

    def __init__(
        self,
        model: keras.Model,
        head: Head,
        trained: Any,
        use_xla: bool,
        ours: bool,
        came_compiled: bool,
    ):
        use_faster_loops(model)
        self.model, self.head, self.use_xla, self._ours = model, head, use_xla, ours
        self.came_compiled = came_compiled
        whole = trained is None or trained is model.outputs[0]
        self.trained_model = model if whole else keras.Model(model.input, trained)
        self.initial_rate = float(keras.ops.convert_to_numpy(model.optimizer.learning_rate))
        self._large = any(hasattr(layer, "holds_large_constants") for layer in model.layers)
        loops = any(isinstance(layer, keras.layers.RNN) for layer in model.layers)
        self._gains_little = ours and not loops and not tf.config.list_logical_devices("GPU")
        self.predictor = self._predictor(FEWEST_XLA_STEPS)

    def mode(self, steps: int) -> Mode:
        """How to run a model that is trained for this many steps."""
        if self.model.run_eagerly:
            return "eager"
        if self._large:  # The other modes would copy the constants into their graphs.
            return "graph"
        if not self.use_xla:
            return "plain graph" if steps < FEWEST_XLA_STEPS else "graph"
        fewest = FEWEST_XLA_STEPS * (_PATIENCE_WITHOUT_LOOPS if self._gains_little else 1)
        return "plain graph" if steps < fewest else "xla"

    def prepare(self, more_steps: int = 0) -> None:
        """Take in what the user has changed in the model, before `more_steps` of training."""
        model = self.model
        if model.optimizer.built:
            known = {id(variable) for variable in optimized_variables(model.optimizer)}
            if any(id(variable) not in known for variable in model.trainable_variables):
                model.optimizer = copy_optimizer(model.optimizer)  # A layer has been unfrozen.
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        steps = int(model.optimizer.iterations.numpy()) + more_steps
        self.predictor = self._predictor(steps)

    def _predictor(self, steps: int) -> Predictor:
        """A large network's time goes to its matrix products, so compiling gains it nothing."""
        if self._large:
            return Predictor(self.model, "eager", tile_rows=1)
        return Predictor(self.model, self.mode(steps))

    @property
    def takes_fillers(self) -> bool:
        """Whether rows of no weight may fill up a short batch without changing its update."""
        loss = keras.losses.get(self.model.loss)
        averaged = getattr(loss, "reduction", MEAN_REDUCTIONS[0]) in MEAN_REDUCTIONS
        by_row = is_stock(loss) and averaged and loss_name(loss) not in _BATCH_LOSSES
        # On a softmax, this loss takes logits that the probabilities do not give back.
        by_row = by_row and not loss_name(loss).startswith("binary")
        return by_row and self.head.reduces_loss and treats_rows_apart(self.model, self._ours)

    @property
    def has_metrics(self) -> bool:
        """Whether the model was compiled with metrics. Keras counts the loss as one."""
        return len(self.model.metrics) > 1

    def variables(self) -> list[tf.Variable]:
        """Every variable that training may change, in an order that equal models share."""
        return [v.value for v in (*forward_variables(self.model), *self.model.optimizer.variables)]

    def loss(self, x: Any, y: Any, weights: Any, n_rows: Any, training: bool) -> tuple[Any, Any]:
        """A batch's loss with its penalties, and the prediction that metrics are to judge."""
        model = self.trained_model if training else self.model
        output = model(x, training=training)
        if output.dtype != tf.float32:
            output = tf.cast(output, tf.float32)
        of = self.head.training_loss if training else self.head.loss
        loss = of(self.model, y, output, weights, n_rows) + self.penalties(model)
        return loss, self.head.as_prediction(output) if training else output

    def penalties(self, model: keras.Model) -> Any:
        """The regularisers' sum after the latest call of `model`, unless the head adds it."""
        terms = model.losses if self.head.reduces_loss else []
        return sum(tf.reduce_sum(tf.cast(term, tf.float32)) for term in terms)

    def update_metrics(self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray) -> dict:
        """Add the rows whose targets are all observed to the metrics, and give their totals."""
        complete = ~np.isnan(y.reshape(len(y), -1)).any(axis=1)
        y, prediction, weights = (tf.constant(part[complete]) for part in (y, prediction, weights))
        totals = self.model.compute_metrics(None, *self.head.for_metrics(y, prediction), weights)
        return {name: float(value) for name, value in totals.items() if name != "loss"}

    @contextmanager
    def restored_on_error(self) -> Iterator[None]:
        """Put every variable back if the code inside fails or is interrupted."""
        before = [(variable, variable.numpy()) for variable in self.variables()]
        predictor = self.predictor
        try:
            yield
        except BaseException:
            self.predictor = predictor
            for variable, value in before:
                variable.assign(value, read_value=False)
            raise
