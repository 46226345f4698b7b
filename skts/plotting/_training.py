"""Loss against epoch, and against learning rate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ._axes import BLUE, ORANGE, add_legend, get_axes, label_axes, time_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_loss(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a fitted network's training loss, and its validation loss if it has one.

    Parameters
    ----------
    model : estimator
        A fitted network, or a pipeline, search or ``Forecaster`` that ends in one.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        The loss axis is logarithmic if the losses span more than a factor of 20.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from skts.plotting import plot_loss
    >>> fitted = SimpleNamespace(history_={"loss": [0.9, 0.5, 0.4]})
    >>> plot_loss(fitted).get_xlabel()
    'epoch'
    """
    history = _find_history(model)
    ax = get_axes(ax)
    for key, label, color in [("loss", "training", BLUE), ("val_loss", "validation", ORANGE)]:
        if n_epochs := len(history.get(key, ())):
            epochs, marker = np.arange(1, n_epochs + 1), "." if n_epochs <= 30 else ""
            ax.plot(epochs, history[key], label=label, color=color, marker=marker)
    _scale_losses(ax, np.array([*history["loss"], *history.get("val_loss", ())]))
    time_axis(ax, pd.RangeIndex(len(history["loss"])))
    label_axes(ax, "epoch", "loss")
    add_legend(ax)
    return ax


def plot_learning_rate(sweep: Any, *, ax: Axes | None = None) -> Axes:
    """Plot loss against learning rate, and mark the suggested rate.

    Parameters
    ----------
    sweep : object
        The result of :func:`skts.find_learning_rate`, with `rates`, `losses` and `suggestion`.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        Where training diverges, the curve leaves the top of the plot.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from skts.plotting import plot_learning_rate
    >>> sweep = SimpleNamespace(rates=[1e-4, 1e-3, 1e-2], losses=[2, 1, 5], suggestion=1e-3)
    >>> plot_learning_rate(sweep).get_xscale()
    'log'
    """
    losses = np.asarray(sweep.losses, dtype=float)
    finite = losses[np.isfinite(losses)]
    if not finite.size:
        raise ValueError(f"sweep.losses must have a finite value; got {losses}.")
    ceiling = 2 * finite[: finite.argmin() + 1].max()

    ax = get_axes(ax)
    ax.semilogx(sweep.rates, losses, color=BLUE)
    label = f"suggestion: {sweep.suggestion:.2g}"
    ax.axvline(sweep.suggestion, color=ORANGE, linestyle="--", label=label)
    _scale_losses(ax, finite[finite <= ceiling])
    if 0 < finite.min() < ceiling < finite.max():
        ax.set_ylim(0.8 * finite.min(), ceiling)
    label_axes(ax, "learning rate", "loss")
    add_legend(ax)
    return ax


def _find_history(model: Any) -> dict[str, list[float]]:
    if isinstance(model, Pipeline):
        return _find_history(model[-1])
    if hasattr(model, "history_"):
        return model.history_
    for inner in ("best_estimator_", "estimator_", "regressor_"):
        if hasattr(model, inner):
            return _find_history(getattr(model, inner))
    raise ValueError(
        "model must be a fitted network, or a pipeline, search or Forecaster that ends in one; "
        f"got {type(model).__name__}, which has no history_."
    )


def _scale_losses(ax: Axes, losses: np.ndarray) -> None:
    if losses.size and 0 < 20 * np.nanmin(losses) < np.nanmax(losses):
        ax.set_yscale("log")
