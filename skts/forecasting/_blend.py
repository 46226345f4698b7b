"""A weighted mean of several regressors' forecasts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._fitting import atomic, check_choice, check_quantiles, check_weights, is_count, require
from .._saving import Saved
from ..data._windows import Windows
from ..encoding._reading import ReadsWindows, ScoresObserved, read_numeric_target
from ..stats._mixing import posterior_weights
from ._held_out import hold_out
from ._refreshing import can_refresh, train_further

_DECILES = tuple(k / 10 for k in range(1, 10))
# Every mixture in tenths is tried, and five members have a thousand of those.
_MOST_MEMBERS = 5


class BlendRegressor(Saved, ReadsWindows, ScoresObserved, RegressorMixin, BaseEstimator):
    """A weighted mean of the forecasts of several regressors, quantile by quantile.

    Each member is fitted twice. It is first fitted without the end of each series, and its errors
    there move the weights away from `prior`. It is then fitted on all rows. The blend has quantiles
    if all its members have.

    Parameters
    ----------
    estimators : list of (str, regressor)
        Up to five regressors that take windows, and NaN in `y`, as all of skts's do. Their
        parameters are set as `<name>__<parameter>`.
    prior : list of float, optional
        The weights that the members would get without any data. By default they are equal.
    sizes : dict, optional
        From a member's name to the number of steps that it reads, if that is not the whole window.
        A member has no say where those steps hold no value of the target.
    verbose : int
        1 shows the members' progress, and prints the weights.

    Attributes
    ----------
    weights_ : ndarray of shape (members,)
        They sum to 1.
    named_estimators_ : Bunch
        The fitted members, by name.

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> members = [("last", skts.NaiveRegressor()), ("seasonal", skts.NaiveRegressor(season=3))]
    >>> pipe = make_pipeline(skts.Windower(3), skts.BlendRegressor(members))
    >>> X, y = skts.make_xy(skts.to_panel(np.tile([1.0, 5.0, 2.0], 20)))
    >>> pipe.fit(X, y)[-1].weights_.round(2).tolist()
    [0.0, 1.0]
    """

    def __init__(self, estimators: Any, *, prior: Any = None, sizes: Any = None, verbose: int = 0):
        self.estimators = estimators
        self.prior = prior
        self.sizes = sizes
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if `deep`, each member and its parameters under its name."""
        params = super().get_params(deep)
        for name, member in self._members().items() if deep else ():
            params[name] = member
            params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of members too. A member's name replaces that member."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._members().keys():
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        return super().set_params(**params)

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the members on held-out windows, and fit them on all rows.

        `sample_weight` is passed to the members that take it, and weighs the held-out windows.
        """
        prior = self._check_parameters()
        windows = self._read(X, reset=True)
        values = read_numeric_target(self, windows, y).reshape(len(windows), -1)
        weights = check_weights(sample_weight, len(windows))
        given = None if sample_weight is None else weights
        self._sizes = dict(self.sizes or {})
        members = self._fit_members(windows, y, given)
        own = [getattr(member, "quantiles_", None) for member in members.values()]
        self.quantiles_ = _DECILES if all(own) else None
        self.named_estimators_, self.weights_ = members, prior
        if held := hold_out(windows, y, values, weights):
            early = self._fit_members(
                windows[held.training], held.y, None if given is None else given[held.training]
            )
            levels = self.quantiles_ or ()
            points, quantiles = self._forecasts(early, windows[held.rows], levels)
            forecasts = quantiles if levels else points[..., None]
            errors = values[held.rows, :, None] - forecasts.reshape(
                *points.shape[:2], -1, len(levels) or 1
            )
            self.weights_ = posterior_weights(
                errors, levels or (0.5,), held.leads, weights[held.rows], prior, held.n_stretches
            )
        if self.verbose:
            listed = (
                f"{name} {weight:.2f}" for name, weight in zip(members, self.weights_, strict=True)
            )
            print(f"Weights of the blend: {', '.join(listed)}")
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Call `partial_fit` on each member that has it. The first call is `fit`.

        The weights stay as they are.
        """
        if not hasattr(self, "weights_"):
            return self.fit(X, y, sample_weight)
        windows = self._read(X, reset=False)
        for name, member in self.named_estimators_.items():
            if hasattr(member, "partial_fit"):
                member.partial_fit(
                    self._cropped(name, windows), y, **_weighing(member, sample_weight)
                )
        return self

    def _refresh(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Train each member briefly, as `Forecaster.partial_fit` asks."""
        windows = self._read(X, reset=False)
        for name, member in self.named_estimators_.items():
            if can_refresh(member):
                train_further(member, self._cropped(name, windows), y, sample_weight)

    @property
    def loss(self) -> Any:
        """The members' `loss`, which says what `predict` aims at; None unless they agree."""
        first, *others = (getattr(member, "loss", None) for _, member in self.estimators)
        return first if all(other == first for other in others) else None

    def predict(self, X: Any) -> np.ndarray:
        """Predict, in the units and shape of the `y` given to `fit`."""
        return self._blended(X, ())[0]

    def predict_quantiles(self, X: Any, quantiles: Any = None) -> np.ndarray:
        """Predict quantiles, by default the deciles, along one more axis than `predict` has."""
        return self._predict_with_quantiles(X, quantiles)[1]

    def _predict_with_quantiles(self, X: Any, quantiles: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        if self.quantiles_ is None:
            raise ValueError("This blend has no quantiles, since one of its members has none.")
        return self._blended(
            X, self.quantiles_ if quantiles is None else check_quantiles(quantiles)
        )

    def _members(self) -> dict[str, Any]:
        """The members by name; none if `estimators` is not what it should be."""
        try:
            return {
                name: m for name, m in dict(self.estimators).items() if hasattr(m, "get_params")
            }
        except (TypeError, ValueError):
            return {}

    def _check_parameters(self) -> np.ndarray:
        """Refuse bad parameters, and return the prior weights."""
        names, taken = list(self._members()), self.get_params(deep=False)
        ok = isinstance(self.estimators, list | tuple) and 0 < len(names) <= _MOST_MEMBERS
        ok = ok and len(names) == len(self.estimators)
        ok = ok and all(isinstance(n, str) and "__" not in n and n not in taken for n in names)
        allowed = (
            f'1 to {_MOST_MEMBERS} pairs (name, regressor), with names of their own and no "__"'
        )
        require(ok, "estimators", allowed, self.estimators)
        sizes = {} if self.sizes is None else self.sizes
        ok = isinstance(sizes, dict) and all(k in names and is_count(v) for k, v in sizes.items())
        require(ok, "sizes", f"a dict from some of {names} to numbers of steps", self.sizes)
        check_choice("verbose", self.verbose, (0, 1))
        prior = np.ones(len(names)) if self.prior is None else np.asarray(self.prior)
        ok = prior.shape == (len(names),) and prior.dtype.kind in "iuf"
        ok = ok and prior.min() >= 0 and 0 < prior.sum() < np.inf
        require(ok, "prior", "a weight for each member, not negative and not all zero", self.prior)
        return prior / prior.sum()

    def _cropped(self, name: str, windows: Windows) -> Windows:
        return replace(windows, size=min(int(self._sizes.get(name, windows.size)), windows.size))

    def _fit_members(self, windows: Windows, y: Any, weights: np.ndarray | None) -> Bunch:
        members = Bunch(**{name: clone(member) for name, member in self.estimators})
        for name, member in members.items():
            if self.verbose and "verbose" in member.get_params():
                member.set_params(verbose=self.verbose)
            member.fit(self._cropped(name, windows), y, **_weighing(member, weights))
        return members

    def _forecasts(self, members: Bunch, windows: Windows, levels: tuple) -> tuple[Any, Any]:
        """The members' points and quantiles, along a first axis."""
        results = [
            point_and_quantiles(member, self._cropped(name, windows), levels)
            for name, member in members.items()
        ]
        points, quantiles = zip(*results, strict=True)
        return np.stack(points), np.stack(quantiles)

    def _blended(self, X: Any, levels: tuple) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        windows = self._read(X, reset=False)
        points, quantiles = self._forecasts(self.named_estimators_, windows, levels)
        informed = np.ones((*points.shape[:2], points[0, 0].size), bool)
        for place, (name, member) in enumerate(self.named_estimators_.items()):
            if name in self._sizes and None not in getattr(member, "target_channels_", [None]):
                informed[place] = _has_values(self._cropped(name, windows), member.target_channels_)
        informed |= ~informed.any(axis=0)
        # A weight may have been rounded to zero, and yet be that of the only member that knows.
        weights = np.maximum(self.weights_, 1e-300)[:, None, None] * informed
        weights = (weights / weights.sum(axis=0)).reshape(points.shape)
        return (weights * points).sum(axis=0), (weights[..., None] * quantiles).sum(axis=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = tags.regressor_tags.poor_score = True
        return tags


def point_and_quantiles(regressor: Any, X: Any, levels: tuple) -> tuple[np.ndarray, np.ndarray]:
    """A regressor's `predict`, and its quantiles at any `levels`, from one pass if it can."""
    if levels and hasattr(regressor, "_predict_with_quantiles"):
        return regressor._predict_with_quantiles(X, levels)
    point = np.asarray(regressor.predict(X))
    return point, regressor.predict_quantiles(X, levels) if levels else np.empty((*point.shape, 0))


def _weighing(member: Any, weights: Any) -> dict[str, Any]:
    takes = weights is not None and has_fit_parameter(member, "sample_weight")
    return {"sample_weight": weights} if takes else {}


def _has_values(windows: Windows, channels: list) -> np.ndarray:
    """Whether each window has an observed value in each of these channels."""
    distinct, places = np.unique(channels, return_inverse=True)
    parts = (windows.gather_channels(block, distinct, windows.size) for block in windows.blocks())
    return np.concatenate([~np.isnan(part).all(axis=2) for part in parts])[:, places]
