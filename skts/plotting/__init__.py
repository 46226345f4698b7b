"""Plots of forecasts, errors, anomalies, training and splits.

They need matplotlib, from the ``plot`` extra. Each draws on `ax`, or on a new figure, and returns
the Axes.
"""

from ._anomalies import plot_anomalies
from ._errors import plot_error_by_step, plot_predictions
from ._explanation import plot_explanation
from ._folds import plot_folds
from ._forecast import plot_forecast
from ._training import plot_learning_rate, plot_loss

__all__ = [
    "plot_anomalies",
    "plot_error_by_step",
    "plot_explanation",
    "plot_folds",
    "plot_forecast",
    "plot_learning_rate",
    "plot_loss",
    "plot_predictions",
]
