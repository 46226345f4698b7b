"""The checks that every network passes, for use on a new one."""

from __future__ import annotations

import pickle
import warnings
from contextlib import suppress
from typing import Any
from unittest import SkipTest

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import estimator_checks_generator

_EXPECTED_FAILURES = {
    "check_mixin_order": "scikeras puts its BaseWrapper before scikit-learn's mixins.",
    "check_estimator_tags_renamed": "scikeras still defines _more_tags.",
    "check_sample_weight_equivalence_on_dense_data": (
        "As in scikeras, a weight multiplies a row's loss; repeating the row changes the batches."
    ),
}
# These checks score the fit, so they get this many updates. For the first, a network must learn to
# remember one step from the middle of a sequence.
_SCORED_CHECKS = {
    "check_regressors_train": 1000,
    "check_classifiers_train": 120,
    "check_classifiers_classes": 120,
    "check_class_weight_classifiers": 120,
}


def check_network(estimator: Any, *, sklearn_checks: bool = True) -> list[str]:
    """Run on a regressor or classifier the checks that skts's own networks pass.

    They are scikit-learn's estimator checks, and four of skts's: the seed fixes the model, a
    pickle predicts the same, it trains on to the same weights, and gaps give finite predictions.

    Parameters
    ----------
    estimator : NeuralRegressor or NeuralClassifier
        An unfitted instance, which is not changed. Give it small layers and a `max_steps` of about
        10, since it is fitted some hundred times.
    sklearn_checks : bool
        Run scikit-learn's checks too. They take most of the time, and fit sequences as short as one
        step.

    Returns
    -------
    list of str
        The names of the checks that passed. A check that fails raises its error.
    """
    passed = _check_skts_rules(clone(estimator).set_params(random_state=0))
    if not sklearn_checks:
        return passed
    checks = estimator_checks_generator(
        estimator, expected_failed_checks=_EXPECTED_FAILURES, mark="skip"
    )
    for instance, check in checks:
        name = getattr(check, "func", check).__name__
        if name in _SCORED_CHECKS:
            instance = clone(instance).set_params(epochs=None, max_steps=_SCORED_CHECKS[name])
        with suppress(SkipTest), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check(instance)
            passed.append(name)
    return passed


def _check_skts_rules(estimator: Any) -> list[str]:
    X = np.random.default_rng(0).normal(size=(40, 10, 2))
    y = (X[:, -1, 0] > 0).astype(int) if is_classifier(estimator) else X[:, -1] + X[:, -2]

    def outputs(model: Any) -> np.ndarray:
        return model.predict_proba(X) if is_classifier(model) else model.predict(X)

    first = clone(estimator).fit(X, y)
    expected = outputs(first)
    other = outputs(clone(estimator).set_params(random_state=1).fit(X, y))
    again = outputs(clone(estimator).fit(X, y))
    assert_array_equal(again, expected, "The same random_state gave another model.")
    assert_array_equal(outputs(first), expected, "A later fit changed an earlier model.")
    if np.array_equal(other, expected):
        raise AssertionError("Another random_state gave the same model.")

    loaded = pickle.loads(pickle.dumps(first))
    assert_array_equal(outputs(loaded), expected, "A pickle predicts otherwise.")
    trained_on = [outputs(model.partial_fit(X, y)) for model in (loaded, first)]
    assert_array_equal(trained_on[0], trained_on[1], "A pickle trains on otherwise.")

    X[:5], X[5:10, :6], X[10:15, 3, 0] = np.nan, np.nan, np.nan
    if not np.isfinite(outputs(clone(estimator).fit(X, y))).all():
        raise AssertionError("Missing steps gave predictions that are not finite.")
    return ["check_seed", "check_pickle_predicts", "check_pickle_trains_on", "check_missing_steps"]
