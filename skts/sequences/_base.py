"""What the estimators of whole sequences share."""

from __future__ import annotations

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._saving import Saved
from ..encoding._reading import ReadsWindows


class SequenceEstimator(Saved, ReadsWindows, BaseEstimator):
    """Takes sequences of any lengths and channels, with gaps."""

    _any_length = True
    _whole_sequences = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
