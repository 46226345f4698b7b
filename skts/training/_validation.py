"""The loss and the metrics of held-out rows, as Keras's `evaluate` gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..networks._heads import ClassHead
from ..networks._losses import loss_name
from ._batches import Examples
from ._compiled import Compiled
from ._network import Network
from ._plan import Plan
from ._private import with_logits


def validator(network: Network, plan: Plan, examples: Examples) -> Callable[[], dict[str, float]]:
    """A function that scores the network's present weights on `examples`."""
    x, y, weights = examples.load()
    variables = network.variables()

    def all_at_once() -> tuple[float, np.ndarray]:
        # This shares its compiled code with `predict`.
        prediction = network.predictor.bind()(x, plan.chunk_size(x.shape))
        from_logits = "categorical" in loss_name(network.model.loss)
        softmax = isinstance(network.head, ClassHead)
        output = (with_logits if softmax and from_logits else tf.constant)(prediction)
        loss = network.head.loss(
            network.model, tf.constant(y), output, tf.constant(weights), len(x)
        )
        return float(loss + network.penalties(network.model)), prediction

    def of_batch(x: Any, y: Any, weights: Any) -> list:
        return list(network.loss(x, y, weights, tf.cast(tf.shape(x)[0], x.dtype), training=False))

    def batch_by_batch() -> tuple[float, np.ndarray]:
        batches = [slice(i, i + plan.batch_size) for i in range(0, len(x), plan.batch_size)]
        results = [compiled([x[rows], y[rows], weights[rows]], variables) for rows in batches]
        losses, predictions = zip(*results, strict=True)
        return float(np.average(losses, weights=list(map(len, predictions)))), np.concatenate(
            predictions
        )

    score = all_at_once
    if not network.takes_fillers:
        specs = [tf.TensorSpec((None, *part.shape[1:])) for part in (x, y, weights)]
        compiled, score = Compiled(of_batch, specs, network.mode(0), variables), batch_by_batch

    def validate() -> dict[str, float]:
        loss, prediction = score()
        if not network.has_metrics:
            return {"loss": loss}
        network.model.reset_metrics()
        return {"loss": loss, **network.update_metrics(y, prediction, weights)}

    return validate
