"""The default estimators of a label, or of a number, for each sequence."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from .. import estimators
from .._fitting import atomic, check_choice, check_weights
from ..data._windows import Windows
from ..encoding._bank_ridge import RIDGE_ROWS
from ..encoding._labels import find_classes, weigh_classes
from ..encoding._overlap import Overlaps
from ..encoding._reading import (
    ScoresObserved,
    read_labels,
    read_numeric_target,
    require_aligned,
    require_target,
)
from ..encoding._seeds import seed_from
from ..stats._calibration import power_for_vote
from ._base import SequenceEstimator
from ._features import FilterBankFeatures, IntervalFeatures, TrendFeatures
from ._members import NetworkMember, RidgeMember
from ._trees import BoostingMember, ForestMember

# Cross-validated accuracy rises slowly up to about this many features, and their time with them.
_N_FILTER_FEATURES = 38_400
# Each member's share of the vote before any evidence, and the number of rows that this counts as.
_PRIOR_SHARES, _PRIOR_ROWS = {"filters": 3, "intervals": 2, "trends": 3, "network": 2}, 100
# With fewer rows than this, boosted trees are too coarse to be worth their time.
_ROWS_FOR_BOOSTING = 500
# A network pays for its time when there are far more separate rows than the other members can use.
_ROWS_FOR_NETWORK = 3 * RIDGE_ROWS


class _Ensemble(SequenceEstimator):
    normalize: str
    network: bool | str
    random_state: Any

    def _fit_vote(self, windows: Windows, y: np.ndarray, weights: np.ndarray) -> Self:
        check_choice("network", self.network, ("auto", True, False))
        overlaps, rows = Overlaps.of(windows), np.flatnonzero(weights)
        members = self._members(len(rows), overlaps[rows].n_apart)
        classifies = is_classifier(self)
        vote = VotingClassifier(members, voting="soft") if classifies else VotingRegressor(members)
        with config_context(enable_metadata_routing=False):
            vote.fit(windows, y, sample_weight=weights)
        targets = y[:, None] == vote.classes_ if classifies else y[:, None]
        left_out = np.stack([member.left_out_ for member in vote.estimators_], axis=2)
        prior = np.array([_PRIOR_SHARES[name] for name, _ in members])
        judged = np.flatnonzero(~np.isnan(left_out).any(axis=(1, 2)))
        left_out, targets, weights = left_out[judged], targets[judged], weights[judged]
        errors = left_out - targets[:, :, None]
        shares = _shares(errors, weights, prior / prior.sum(), overlaps[judged].n_apart)
        if classifies and len(judged):
            power = power_for_vote(left_out, shares, targets, weights)
            for member in vote.estimators_:
                member._sharpen(power)
        self.estimator_ = vote.set_params(weights=shares.tolist())
        return self

    def _members(self, n_rows: int, n_apart: int) -> list[tuple[str, Any]]:
        classifies, normalize = is_classifier(self), self.normalize
        # With one seed, members that must sample the rows take the same ones, and can be compared.
        seed = seed_from(self.random_state)
        filters = FilterBankFeatures(_N_FILTER_FEATURES, normalize=normalize, random_state=seed)
        intervals = IntervalFeatures(normalize=normalize)
        members: list[tuple[str, Any]] = [
            ("filters", RidgeMember(filters, classifies, random_state=seed)),
            ("intervals", ForestMember(intervals, classifies, random_state=seed)),
        ]
        if not classifies and n_rows >= _ROWS_FOR_BOOSTING:
            trends = TrendFeatures(normalize=normalize)
            members.append(("trends", BoostingMember(trends, random_state=seed)))
        if n_apart >= _ROWS_FOR_NETWORK if self.network == "auto" else self.network:
            network = self._network().set_params(normalize=normalize, random_state=seed)
            members.append(("network", NetworkMember(network, classifies, random_state=seed)))
        return members

    def _network(self) -> Any:
        raise NotImplementedError


class SequenceClassifier(ClassifierMixin, _Ensemble):
    """A label for each sequence: the first classifier to try.

    A ridge classifier on `FilterBankFeatures` votes with extremely randomised trees on
    `IntervalFeatures` and, on large data, with a convolutional network. Each member also scores
    training rows that it has not seen, which calibrate its probabilities and set its share of the
    vote. Windows that overlap are never on both sides of those splits.

    Parameters
    ----------
    normalize : {"global", "window"}
        Standardise each channel over the training set, or within each sequence.
    network : bool or "auto"
        Whether a network takes part. With "auto" it does from 30,000 sequences that do not overlap.
        Without one, TensorFlow is never loaded.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows. "balanced" gives each class the same total.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimator_ : VotingClassifier
        The fitted members, and their `weights`.

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(90, 32, random_state=0)
    >>> skts.SequenceClassifier(random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        normalize: str = "global",
        network: bool | str = "auto",
        class_weight: Any = None,
        random_state: Any = None,
    ):
        self.normalize = normalize
        self.network = network
        self.class_weight = class_weight
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from sequences: `(samples, steps[, channels])`, a list of arrays, or windows."""
        windows = self._read(X, reset=True)
        require_target(self, y)
        labels = read_labels(y)
        require_aligned(windows, y, len(labels))
        self.classes_ = find_classes(labels)
        weights: Any = check_weights(sample_weight, len(windows))
        codes = np.searchsorted(self.classes_, labels)
        weights = weigh_classes(self.class_weight, self.classes_, codes, weights)
        return self._fit_vote(windows, labels, weights)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(self._read(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sequence."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of sequences that are classified correctly."""
        return float(accuracy_score(read_labels(y), self.predict(X), sample_weight=sample_weight))

    def _network(self) -> Any:
        return estimators.ConvClassifier(fixed_features=0)


class SequenceRegressor(ScoresObserved, RegressorMixin, _Ensemble):
    """A number for each sequence, such as a machine's remaining life.

    It has the members of `SequenceClassifier`, as regressors that aim at the mean, and weighs them
    in the same way. From 500 rows, boosted trees on the channels' trends join them.
    To forecast a series' own future, use `Forecaster`.

    Parameters
    ----------
    normalize : {"global", "window"}
        Standardise each channel over the training set, or within each sequence.
    network : bool or "auto"
        Whether a network takes part, as in `SequenceClassifier`.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimator_ : VotingRegressor
        The fitted members, and their `weights`.

    Examples
    --------
    >>> import numpy as np, skts
    >>> pace = np.linspace(0.2, 1, 60)
    >>> X = np.sin(pace[:, None] * np.arange(40))
    >>> model = skts.SequenceRegressor(random_state=0).fit(X[::2], pace[::2])
    >>> model.score(X[1::2], pace[1::2]) > 0.99
    True
    """

    def __init__(
        self, *, normalize: str = "global", network: bool | str = "auto", random_state: Any = None
    ):
        self.normalize = normalize
        self.network = network
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from sequences, as `SequenceClassifier` does, but for rows whose `y` is NaN."""
        windows = self._read(X, reset=True)
        values = column_or_1d(read_numeric_target(self, windows, y), warn=True)
        weights = check_weights(sample_weight, len(windows)) * ~np.isnan(values)
        return self._fit_vote(windows, np.nan_to_num(values), weights)

    def predict(self, X: Any) -> np.ndarray:
        """The number for each sequence, in the units of `y`."""
        check_is_fitted(self)
        return self.estimator_.predict(self._read(X, reset=False))

    def _network(self) -> Any:
        return estimators.ConvRegressor(loss="mse", target_channel="none", early_stopping=False)


def _shares(errors: np.ndarray, weights: np.ndarray, prior: np.ndarray, n_apart: int) -> np.ndarray:
    """The shares of least squared error, drawn towards `prior` if there are few rows to go by.

    `errors` is `(rows, outputs, members)`, and is worth `n_apart` independent rows.
    """
    products = np.einsum("r,rom,ron->mn", weights, errors, errors)
    if not products.any():
        return prior
    products /= products.trace()
    best = minimize(
        lambda shares: shares @ products @ shares,
        prior,
        bounds=[(0, 1)] * len(prior),
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        tol=1e-10,
    ).x
    trust = n_apart / (n_apart + _PRIOR_ROWS)
    return trust * best + (1 - trust) * prior
