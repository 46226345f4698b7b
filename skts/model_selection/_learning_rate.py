"""Finding a learning rate by an exponential sweep."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._fitting import check_count, require

_SMOOTHING = 5
_TRIAL_FACTORS = (3, 1, 1 / 3, 1 / 10, 1 / 30)


@dataclass(frozen=True, eq=False)
class LearningRateSweep:
    """The mean training loss at each rate, up to where training diverged, and a rate to use."""

    rates: np.ndarray
    losses: np.ndarray
    suggestion: float


def find_learning_rate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    min_rate: float = 1e-8,
    max_rate: float = 1.0,
    n_rates: int = 100,
    steps_per_rate: int = 20,
) -> LearningRateSweep:
    """Train a clone at an exponentially rising rate, and suggest a rate to use.

    The loss is lowest at a rate that is often too high to start from. So five rates around it,
    from three times to a thirtieth, are each tried from fresh weights for as many steps as the
    sweep. The suggestion is the one that ends with the lowest training loss.

    Parameters
    ----------
    estimator : neural estimator, or a pipeline with one
        It is not changed.
    X, y
        As for its `fit`.
    min_rate, max_rate : float
        The ends of the sweep.
    n_rates, steps_per_rate : int
        The number of rates, and of weight updates at each.

    Returns
    -------
    LearningRateSweep
        With `rates`, `losses` and `suggestion`.

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 16, random_state=0)
    >>> sweep = skts.find_learning_rate(skts.DenseClassifier(), X, y, n_rates=9, steps_per_rate=5)
    >>> sweep.rates[:2].tolist()
    [1e-08, 1e-07]
    """
    from ..training import DivergenceError
    from ..training._sweep import LossRecorder

    check_count("n_rates", n_rates, 2)
    check_count("steps_per_rate", steps_per_rate)
    require(0 < min_rate < max_rate, "min_rate", "positive and below max_rate", min_rate)
    marker = "learning_rate_schedule"
    found = [name.removesuffix(marker) for name in estimator.get_params() if name.endswith(marker)]
    require(len(found) == 1, "estimator", "a skts network, or a pipeline with one", estimator)
    prefix, n_steps = found[0], n_rates * steps_per_rate
    seed = estimator.get_params()[prefix + "random_state"]

    def losses_of(recorder: LossRecorder, **params: Any) -> np.ndarray:
        params |= {"epochs": None, "max_steps": n_steps, "early_stopping": False, "verbose": 0}
        params |= {"callbacks": [recorder], "random_state": 0 if seed is None else seed}
        if (
            prefix + "optimizer__learning_rate" in estimator.get_params()
            and "learning_rate" in params
        ):
            params["optimizer__learning_rate"] = params["learning_rate"]
        with suppress(DivergenceError):
            clone(estimator).set_params(**{prefix + k: v for k, v in params.items()}).fit(X, y)
        return np.array(recorder.losses)

    def final_loss(rate: float) -> float:
        losses = losses_of(LossRecorder(steps_per_rate), learning_rate=rate)
        return losses[-max(n_rates // 5, 1) :].mean() if len(losses) == n_rates else np.inf

    rates = np.geomspace(min_rate, max_rate, n_rates)
    losses = losses_of(LossRecorder(steps_per_rate, rates), **{marker: "constant"})
    require(len(losses), "min_rate", "low enough for training not to diverge at once", min_rate)
    padded = np.pad(losses, _SMOOTHING // 2, mode="edge")
    lowest = rates[np.convolve(padded, np.ones(_SMOOTHING), mode="valid").argmin()]
    suggestion = min((float(lowest * factor) for factor in _TRIAL_FACTORS), key=final_loss)
    return LearningRateSweep(rates[: len(losses)], losses, suggestion)
