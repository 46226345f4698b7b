"""Checking what an estimator is given, against itself and against what it saw in `fit`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..data._columns import numbers_of, require_same_columns
from ..data._rows import require_same_order
from ..data._sequences import refuse_panel
from ..data._windows import Windows, as_windows, is_sequence_list
from ..metrics import skip_missing

# Each length is compiled anew, so longer sequences are padded to lengths in this ratio.
_LENGTH_RATIO = 1.5


class ReadsWindows:
    """Reads `X` as windows, remembering in `fit` the shape and the names to expect."""

    _any_length = False
    """Whether the network takes any number of steps. If not, sequences are cropped or padded."""

    _whole_sequences = False
    """Whether each row is judged as a whole sequence, as by a classifier, and not continued."""

    def _read(self, X: Any, reset: bool) -> Windows:
        windows, listed = as_windows(X), is_sequence_list(X)
        width, table = windows.size, not listed and _ndim(X) == 2
        whole = self._whole_sequences
        if whole and not windows.stamps:
            refuse_panel(self, X, windows)
            windows = windows.unpadded()
        names = list(X.columns) if isinstance(X, pd.DataFrame) else windows.channels
        if reset:
            self._names, self._size, self._n_channels = names, windows.size, windows.shape[2]
            self._ragged = not windows.stamps and bool(windows.depths.min() < windows.size)
            self._tabular = table
            self.n_features_in_ = width * windows.shape[2] if table else width
            vars(self).pop("feature_names_in_", None)
            if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.array(names, dtype=object)
            return windows

        if names is not None and self._names is not None and table == self._tabular:
            require_same_columns(self._names, names)
        name = type(self).__name__
        if windows.shape[2] != self._n_channels:
            raise ValueError(
                f"X has {windows.shape[2]} channels, but {name} was fitted on {self._n_channels}. "
                f"The order of axes is (samples, steps, channels); got {windows.shape}."
            )
        # A table keeps its width, as in scikit-learn; sequences may have any length.
        padded = whole and np.isnan(windows.values).any()
        free = listed or self._ragged or (whole and (padded or not (table and self._tabular)))
        if self._size not in (width, windows.size) and (windows.stamps or not free):
            raise ValueError(
                f"X has {width} features, but {name} is expecting {self.n_features_in_} features "
                "as input: the number of steps must be that of fit. Give sequences of other "
                "lengths as a list of arrays."
            )
        if self._steps is not None or windows.size <= self._size:
            return windows if windows.size == self._size else windows.resized(self._size)
        growth = np.ceil(np.log(windows.size / self._size) / np.log(_LENGTH_RATIO))
        return windows.resized(max(windows.size, int(self._size * _LENGTH_RATIO**growth)))

    @property
    def _steps(self) -> int | None:
        """The length of the model's input; None for any length."""
        return None if self._any_length and (self._ragged or self._whole_sequences) else self._size


class ScoresObserved:
    """The `score` of a regressor whose `y` may have NaN. It goes before `RegressorMixin`."""

    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, over the targets that are not NaN."""
        return skip_missing(r2_score, y, self.predict(X), sample_weight=sample_weight)


def _ndim(X: Any) -> int:
    if isinstance(X, list | tuple):  # A list of arrays counts as sequences, not as a table.
        return 3 if isinstance(X[0], np.ndarray) else np.ndim(X[0]) + 1
    return X.ndim if hasattr(X, "ndim") else np.asarray(X).ndim


def require_aligned(windows: Windows, y: Any, n_rows: int) -> None:
    """Refuse a `y` of another length than `X`, or with the same rows in another order."""
    if n_rows != len(windows):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {len(windows)} rows, y has {n_rows}."
        )
    require_same_order(windows, y)


def require_target(estimator: Any, y: Any) -> None:
    """Refuse a missing `y`, in scikit-learn's words."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )


def read_numeric_target(estimator: Any, windows: Windows, y: Any) -> np.ndarray:
    """A regressor's `y` as floats, in which NaN is an unobserved value."""
    require_target(estimator, y)
    if isinstance(y, pd.Series | pd.DataFrame):
        values = numbers_of(pd.DataFrame(y)).reshape(y.shape)
    else:
        values = check_array(
            np.asarray(y),
            dtype=np.float64,
            ensure_2d=False,
            allow_nd=True,
            ensure_all_finite="allow-nan",
            input_name="y",
        )
    require_aligned(windows, y, len(values))
    if np.isnan(values).all():
        raise ValueError("y has no observed value: it is all NaN.")
    return values


def read_labels(y: Any) -> np.ndarray:
    """A classifier's `y` as a 1-D array. Missing labels and continuous values are refused."""
    labels = np.asarray(y)
    if pd.isna(labels).any():
        raise ValueError("Input y contains NaN: every sample needs a label.")
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and len(labels) and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return labels
