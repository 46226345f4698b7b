"""A label, a number or a table of features for each sequence."""

from ._defaults import SequenceClassifier, SequenceRegressor
from ._embedder import NetworkEmbedder
from ._features import FilterBankFeatures, IntervalFeatures

__all__ = [
    "FilterBankFeatures",
    "IntervalFeatures",
    "NetworkEmbedder",
    "SequenceClassifier",
    "SequenceRegressor",
]
