"""Reducing a Keras loss over a batch in which some rows are only fillers."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

MEAN_REDUCTIONS = ("sum_over_batch_size", "mean")


def weighted_loss(loss: Any, y: Any, output: Any, weights: Any, n_rows: Any) -> Any:
    """The loss of a batch as Keras reduces it, given that only `n_rows` of its rows are real.

    The others have a weight of zero. A row's weight applies to all of that row's losses.
    """
    loss = keras.losses.get(loss)
    is_object = isinstance(loss, keras.losses.Loss)
    losses = tf.cast((loss.call if is_object else loss)(y, output), weights.dtype)
    within_row = list(range(1, len(losses.shape)))
    reduction = loss.reduction if is_object else MEAN_REDUCTIONS[0]
    if reduction in MEAN_REDUCTIONS:
        return tf.reduce_sum(tf.reduce_mean(losses, axis=within_row) * (weights / n_rows))
    total = tf.reduce_sum(tf.reduce_sum(losses, axis=within_row) * weights)
    return total if reduction == "sum" else tf.math.divide_no_nan(total, tf.reduce_sum(weights))


def loss_name(loss: Any) -> str:
    """The name of a loss's function, such as "mean_absolute_error"; empty if Keras has none."""
    try:
        loss = keras.losses.get(loss)
    except ValueError:
        return ""
    return getattr(getattr(loss, "fn", loss), "__name__", None) or getattr(loss, "name", "")


def pinball_loss(levels: Any, y: Any, output: Any) -> Any:
    """Twice the mean pinball loss along the last axis: for the median, the absolute error."""
    errors = y - output
    return 2 * tf.reduce_mean(tf.maximum(levels * errors, (levels - 1) * errors), axis=-1)
