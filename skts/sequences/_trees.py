"""Members that average a model of trees for each fold, which that model omits and then scores."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
)

from .._fitting import check_count
from ..data._windows import Windows
from ..encoding._labels import Labelled
from ..stats._ridge import Fold
from ._members import Member

# A forest learns from at most this many rows, in trees of at most this many leaves. A node of
# one class stops growing by itself, but one of numbers does not, and so has a lower limit.
_MOST_FOREST_ROWS, _MOST_LEAVES, _MOST_NUMERIC_LEAVES = 20_000, 10_000, 1000
# A split tries this share of the features, as in QUANT. It tries fewer if the root of a tree would
# read more values than this, but never fewer than the root of their number.
_TRIED_SHARE, _MOST_TRIED_VALUES = 0.1, 1_000_000
# Boosting learns from at most this many rows.
_MOST_BOOSTED_ROWS = 100_000
# Small trees, a slow rate and few features a split keep boosting from fitting a series' noise.
_BOOSTING = {
    "max_iter": 150,
    "learning_rate": 0.06,
    "max_leaf_nodes": 16,
    "max_features": 0.2,
    "max_bins": 63,
    "early_stopping": False,  # Its own hold-out is drawn at random, whatever overlaps.
}


class _Trees(Member):
    """`models_` has the model of each fold."""

    features: Any
    _n_folds: int

    def _rows(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        """The rows to learn from."""
        raise NotImplementedError

    def _grow(self, table: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Any:
        """One fold's model, fitted on the rows that have any weight."""
        raise NotImplementedError

    def _fit(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        rows = np.sort(self._rows(data, rng))
        self.features_ = features = clone(self.features).fit(data.windows)
        # Trees read one feature of many rows at a time.
        table = np.asfortranarray(features._apply(features._features, data.windows[rows]))
        y = data.y[rows]
        folds = data.overlaps[rows].folds(self._n_folds, y, rng) or [Fold(rows[:0], rows[:0])]
        self.models_, self._n_models = [], len(folds)
        scores = np.full(data.targets.shape, np.nan)
        for scored, omitted in folds:
            weights = data.weights[rows]
            weights[omitted] = 0
            self.models_.append(self._grow(table, y, weights, int(rng.integers(2**31))))
            if len(scored):
                scores[rows[scored]] = self._mean(self.models_[-1:], table[scored])
        return scores

    def _mean(self, models: list, table: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(table), self._width))
        for model in models:
            if self.classifies:
                scores[:, model.classes_] += model.predict_proba(table)
            else:
                scores[:, 0] += model.predict(table)
        return scores / len(models)

    def _scores(self, windows: Windows) -> np.ndarray:
        features = self.features_
        return features._apply(lambda x: self._mean(self.models_, features._features(x)), windows)


class ForestMember(_Trees, saved_as="forest member"):
    """About `n_trees` extremely randomised trees on `features`, an `IntervalFeatures`."""

    _n_folds = 10
    """Folds cost a forest nothing, and with many, each tree sees nearly all of a small set."""

    def __init__(
        self, features: Any, classifies: bool, n_trees: int = 200, random_state: Any = None
    ):
        self.features = features
        self.classifies = classifies
        self.n_trees = n_trees
        self.random_state = random_state

    def _rows(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        return data.overlaps.thinned(_MOST_FOREST_ROWS, rng)

    def _grow(self, table: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Any:
        check_count("n_trees", self.n_trees)
        n_rows, n_features = table.shape
        tried = max(min(_TRIED_SHARE * n_features, _MOST_TRIED_VALUES / n_rows), n_features**0.5)
        forest = (
            ExtraTreesClassifier(criterion="entropy") if self.classifies else ExtraTreesRegressor()
        )
        return forest.set_params(
            n_estimators=-(-self.n_trees // self._n_models),
            max_features=int(tried),
            min_samples_leaf=-(
                -n_rows // (_MOST_LEAVES if self.classifies else _MOST_NUMERIC_LEAVES)
            ),
            random_state=seed,
        ).fit(table, y, weights)


class BoostingMember(_Trees, saved_as="boosting member"):
    """A regressor of gradient-boosted trees on `features`."""

    classifies = False
    _n_folds = 5

    def __init__(self, features: Any, random_state: Any = None):
        self.features = features
        self.random_state = random_state

    def _rows(self, data: Labelled, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(data.y))[:_MOST_BOOSTED_ROWS]

    def _grow(self, table: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> Any:
        rows = np.flatnonzero(weights)
        # Equal weights would only make the binning slower.
        scaled = weights[rows] / weights[rows].mean() if np.ptp(weights[rows]) else None
        model = HistGradientBoostingRegressor(**_BOOSTING, random_state=seed)
        return model.fit(table[rows], y[rows], scaled)
