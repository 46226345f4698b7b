"""What the loop needs to know about a user's Keras callbacks."""

from __future__ import annotations

import copy
from importlib.util import find_spec

from keras import callbacks as stock

from ._private import profiles_batches

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def copy_callbacks(callbacks: list) -> list[stock.Callback]:
    """Fresh copies for one fit, so that no state passes between fits."""
    given = [c for part in callbacks for c in (part if isinstance(part, list) else [part])]
    if any(isinstance(c, stock.TensorBoard) for c in given) and not find_spec("tensorboard"):
        raise ImportError("The TensorBoard callback needs skts's `tensorboard` extra.")
    return copy.deepcopy(given)


def watches_batches(callback: stock.Callback) -> bool:
    """Whether the loop must stop after every batch for this callback."""
    if type(callback) is stock.TensorBoard:
        timed = callback.write_steps_per_second or profiles_batches(callback)
        return bool(callback.update_freq != "epoch" or timed)
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(stock.Callback, hook)
        for hook in _BATCH_HOOKS
    )


def watches_validation(callback: stock.Callback) -> bool:
    """Whether this callback acts on a score of held-out rows, or names a file after one."""
    if isinstance(callback, stock.ModelCheckpoint):
        if "{val_" in str(callback.filepath):
            return True
        if not callback.save_best_only:
            return False
    return str(getattr(callback, "monitor", "")).startswith("val_")


def sets_rate(callback: stock.Callback) -> bool:
    """Whether this callback is known to manage the learning rate."""
    return isinstance(callback, stock.LearningRateScheduler | stock.ReduceLROnPlateau)
