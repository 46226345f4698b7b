"""A network's features as a transformer."""

from __future__ import annotations

from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, require
from .._saving import Saved
from ..data._windows import as_windows
from ._features import TableOfFeatures


class NetworkEmbedder(TableOfFeatures, Saved, MetaEstimatorMixin, BaseEstimator):
    """Train a network on `y`, and transform sequences to its features, as `embed` gives them.

    Parameters
    ----------
    estimator : neural regressor or classifier
        A copy of it is trained. To use one that is already fitted, wrap it in scikit-learn's
        `FrozenEstimator`.

    Attributes
    ----------
    estimator_ : the fitted network

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 16, random_state=0)
    >>> skts.NetworkEmbedder(skts.DenseClassifier(units=8, epochs=2)).fit_transform(X, y).shape
    (30, 8)
    """

    def __init__(self, estimator: Any):
        self.estimator = estimator

    @atomic
    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Train the network. `fit_params`, such as `sample_weight`, go to its `fit`."""
        given = self.estimator
        require(hasattr(given, "embed"), "estimator", "a network, which has embed", given)
        self.estimator_ = clone(given).fit(X, y, **fit_params)
        self._n_features_out = self.estimator_.embed(as_windows(X)[:1]).shape[1]
        return self

    def transform(self, X: Any) -> Any:
        """One row of features for each sequence."""
        check_is_fitted(self)
        return self._table(X, self.estimator_.embed(X))

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags
