"""Any regressor for tables, on the inputs and targets that the networks get."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_FLAT_VALUES, atomic, check_weights, require
from .._saving import Saved
from ..data._timeline import Timeline
from ..data._windows import Windows
from ..encoding._encoders import Encoded, RegressionEncoder
from ..encoding._link import find_links
from ..encoding._reading import ReadsWindows, ScoresObserved, read_numeric_target
from ..encoding._scaling import InputScaler, TargetScaler
from ._pipeline import is_multi_output, weight_parameter

# Rows are predicted in tables of about this many values: few calls, in bounded memory.
_VALUES_AT_ONCE = 1 << 23


class RelativeRegressor(Saved, ReadsWindows, ScoresObserved, RegressorMixin, BaseEstimator):
    """Let any scikit-learn regressor forecast the change from the end of each window.

    Trees cannot predict a level that they have not seen, and learn each price range apart. Here
    the regressor sees each window, and what follows it, relative to the window's last value and in
    units of its spread, so one model serves series of any size. Put it after a `Windower`.

    Parameters
    ----------
    estimator : regressor
        It is cloned, and is given a table with no NaN: the steps of a window from the oldest, each
        with its channels. Of the target's rolling statistics and differences, it has only the
        newest step. A regressor with a single output is cloned for each column of `y`.
    target_channel : int, str or list, optional
        The channel that `y` continues, or one for each target. By default it is read from the
        data. With `"none"`, `X` and `y` are only standardised.

    Attributes
    ----------
    estimators_ : list
        The fitted clones: one for all columns of `y`, or one for each. It is None for a column
        with no change to learn from, which is forecast as its last value.
    target_channels_ : list
        The channel that each column of `y` continues, or None.

    Notes
    -----
    With the last value `a` and the spread `s` of the target's window, the regressor maps
    `(x - a) / s` to `(y - a) / s`. Rolling statistics and differences of the target are scaled
    with it, and other channels are standardised over the training set. After a window that is
    calm by chance, an ordinary change looks huge, so such rows get a lower `sample_weight`.

    Examples
    --------
    >>> import skts
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> pipe = make_pipeline(skts.Windower(3), skts.RelativeRegressor(DecisionTreeRegressor()))
    >>> forecaster = skts.Forecaster(pipe, horizon=2).fit(skts.to_panel(range(20)))
    >>> forecaster.forecast()["value"].round(3).tolist()
    [20.0, 21.0]
    """

    def __init__(self, estimator: Any, *, target_channel: Any = None):
        self.estimator = estimator
        self.target_channel = target_channel

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find which channel each column of `y` continues, and fit on its observed rows."""
        usable = hasattr(self.estimator, "fit") and not isinstance(self.estimator, type)
        require(usable, "estimator", "a scikit-learn regressor, such as Ridge()", self.estimator)
        windows = self._read(X, reset=True)
        values = read_numeric_target(self, windows, y)
        given = check_weights(sample_weight, len(windows))
        n_values = len(windows) * windows.size * windows.shape[2]
        require(n_values <= MAX_FLAT_VALUES, "X", f"at most {MAX_FLAT_VALUES:,} values", X)
        self._y_shape, values = values.shape[1:], values.reshape(len(values), -1)
        timeline = Timeline.of(windows, y)
        links = find_links(windows, timeline, y, values, self.target_channel, required=True)
        self.target_channels_ = [link.channel if link else None for link in links]
        relative = [link.channel for link in links if link]
        stated = None if sample_weight is None else given
        inputs = InputScaler.fit(windows, "window", relative, padded=False, weights=stated)
        scaler = TargetScaler.fit(links, values, windows, inputs, "window", False, stated)
        self._encoder = RegressionEncoder(inputs, scaler)
        self._kept = np.ones(windows.shape[1:], bool)
        self._kept[:-1, inputs.summaries] = False

        table, targets, weights = self._examples(windows, values, timeline, given)
        learnable = ~np.isnan(targets)
        # One model for all columns needs complete rows, and must not lose most rows for that.
        self._together = (
            values.shape[1] > 1
            and is_multi_output(self.estimator)
            and 2 * learnable.all(axis=1).sum() > learnable.sum(axis=0).max()
        )
        parts = [(targets, learnable.all(axis=1))]
        if not self._together:
            parts = list(zip(targets.T, learnable.T, strict=True))
        weighted = sample_weight is not None
        self.estimators_ = []
        for own, rows in parts:
            rows = slice(None) if rows.all() else rows  # This spares a copy of the table.
            fitted = _fit_clone(self.estimator, table[rows], own[rows], weights[rows], weighted)
            self.estimators_.append(fitted)
        return self

    def _examples(
        self, windows: Windows, values: np.ndarray, timeline: Timeline, given: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inputs, relative targets and weights of the rows that have anything to teach."""
        prepare, rows = self._encoder.batches(windows, values, timeline), np.flatnonzero(given)
        table = np.empty((len(rows), self._kept.sum()))
        targets, weights, n = np.empty((len(rows), values.shape[1])), np.empty(len(rows)), 0
        for block in windows.blocks(len(rows)):
            x, y, calm = prepare(rows[block])
            useful = ~np.isnan(y).all(axis=1) & (calm > 0)
            places = slice(n, n := n + int(useful.sum()))
            table[places], targets[places] = x[useful][:, self._kept], y[useful]
            weights[places] = (calm * given[rows[block]])[useful]
        return table[:n], targets[:n], weights[:n]

    def predict(self, X: Any) -> np.ndarray:
        """Predict, in the units and shape of the `y` given to `fit`."""
        check_is_fitted(self)
        windows = self._read(X, reset=False)
        self._encoder.check(windows)
        step = max(1, _VALUES_AT_ONCE // (windows.size * windows.shape[2]))
        parts = [self._predict(windows[at : at + step]) for at in range(0, len(windows), step)]
        return np.concatenate(parts).reshape(-1, *self._y_shape)

    def _predict(self, windows: Windows) -> np.ndarray:
        table = np.empty((len(windows), self._kept.sum()))
        level, scale = np.empty((2, len(windows), len(self.target_channels_)))
        for block in windows.blocks():
            x, level[block], scale[block], *_ = self._encoder.encode(windows, block)
            table[block] = x[:, self._kept]
        outputs = [
            np.zeros(len(table)) if fitted is None else fitted.predict(table)
            for fitted in self.estimators_
        ]
        return self._encoder.decode(np.column_stack(outputs), Encoded(table, level, scale))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags


def _fit_clone(
    estimator: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray, weighted: bool
) -> Any:
    """A fitted clone. If it takes no weights, the user must not have `weighted` the rows."""
    if not len(y):
        return None
    fitted, name = clone(estimator), weight_parameter(estimator)
    if name:
        return fitted.fit(X, y, **{name: weights})
    require(not weighted, "With sample_weight, estimator", "one that takes it", estimator)
    # What cannot be given less than half its weight is left out.
    kept = weights >= min(0.5, weights.max())
    return fitted.fit(X[kept], y[kept])
