"""Forecast errors that scikit-learn lacks, and scorers that skip unobserved targets."""

from ._forecast import bias, coverage, smape, wape
from ._scaled import mase, rmsse, scaled_pinball
from ._scoring import (
    nan_scorer,
    neg_mae_scorer,
    neg_rmse_scorer,
    neg_smape_scorer,
    skip_missing,
)

__all__ = [
    "bias",
    "coverage",
    "mase",
    "nan_scorer",
    "neg_mae_scorer",
    "neg_rmse_scorer",
    "neg_smape_scorer",
    "rmsse",
    "scaled_pinball",
    "skip_missing",
    "smape",
    "wape",
]

# A saved search holds its metric, and must name it by where it will always be.
for _function in (bias, coverage, mase, rmsse, scaled_pinball, smape, wape):
    _function.__module__ = __name__
