"""Forecast errors that scikit-learn lacks, and scorers that skip unobserved targets."""

from ._forecast import coverage, mase, smape
from ._scoring import (
    nan_scorer,
    neg_mae_scorer,
    neg_rmse_scorer,
    neg_smape_scorer,
    skip_missing,
)

__all__ = [
    "coverage",
    "mase",
    "nan_scorer",
    "neg_mae_scorer",
    "neg_rmse_scorer",
    "neg_smape_scorer",
    "skip_missing",
    "smape",
]

# A saved search holds its metric, and must name it by where it will always be.
for _function in (coverage, mase, smape):
    _function.__module__ = __name__
