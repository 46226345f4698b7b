"""Every neural estimator, at a size that is quick to train."""

import keras
import numpy as np
from sklearn.base import is_classifier

import skts

# ChronosRegressor needs a checkpoint, and a y that continues a channel, so it has its own tests.
NETWORKS = sorted(set(skts.estimators.__all__) - {"ChronosRegressor"})


def body(x):
    return keras.layers.Dense(8, activation="tanh")(x)


def small(name, **params):
    estimator = getattr(skts, name)(max_steps=12, random_state=0)
    sizes = {"units": 8, "network": body, "n_blocks": 1}
    accepted = estimator.get_params()
    return estimator.set_params(**{k: v for k, v in sizes.items() if k in accepted} | params)


def small_data(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 10, 2))
    return X, (X[:, -1, 0] > 0).astype(int) if is_classifier(estimator) else X[:, -1] + X[:, -2]


def outputs(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)
