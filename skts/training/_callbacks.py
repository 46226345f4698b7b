"""What the loop needs to know about a user's Keras callbacks."""

from __future__ import annotations

import copy
from importlib.util import find_spec
from typing import Any

from keras import callbacks as stock

from .._fitting import require

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def copy_callbacks(callbacks: Any) -> list[stock.Callback]:
    """Fresh copies for one fit, so that no state passes between fits."""
    given = callbacks if isinstance(callbacks, list | tuple) else [callbacks] if callbacks else []
    ok = all(isinstance(callback, stock.Callback) for callback in given)
    require(ok, "callbacks", "a list of keras.callbacks.Callback objects", callbacks)
    if any(isinstance(c, stock.TensorBoard) for c in given) and not find_spec("tensorboard"):
        raise ImportError("The TensorBoard callback needs skts's `tensorboard` extra.")
    return copy.deepcopy(list(given))


def watches_batches(callback: stock.Callback) -> bool:
    """Whether the loop must stop after every batch for this callback."""
    if type(callback) is stock.TensorBoard:
        timed = callback.write_steps_per_second or getattr(callback, "_should_trace", True)
        return bool(callback.update_freq != "epoch" or timed)
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(stock.Callback, hook)
        for hook in _BATCH_HOOKS
    )


def watches_validation(callback: stock.Callback) -> bool:
    """Whether this callback acts on the validation loss."""
    idle = isinstance(callback, stock.ModelCheckpoint) and not callback.save_best_only
    return str(getattr(callback, "monitor", "")).startswith("val_") and not idle


def sets_rate(callback: stock.Callback) -> bool:
    """Whether this callback is known to manage the learning rate."""
    return isinstance(callback, stock.LearningRateScheduler | stock.ReduceLROnPlateau)
