"""Cyclic calendar channels, read from the index."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, check_choice
from ..data._columns import as_names
from ..data._rows import Rows, index_of
from ..data._windows import Windows
from ._base import Transformer

# How far through its cycle a time is.
_CYCLES: dict[str, Callable[[Any], Any]] = {
    "minute": lambda t: (t.minute + t.second / 60) / 60,
    "hour": lambda t: (t.hour + t.minute / 60) / 24,
    "weekday": lambda t: t.day_of_week / 7,
    "day": lambda t: (t.day - 1) / t.days_in_month,
    "month": lambda t: (t.month - 1) / 12,
    "dayofyear": lambda t: (t.day_of_year - 1) / (365 + t.is_leap_year),
}
# The length in days of the cycles that "auto" may choose.
_AUTOMATIC = {"minute": 1 / 24, "hour": 1, "weekday": 7, "month": 365}


class CalendarFeatures(Transformer, BaseEstimator):
    """Add the sine and cosine of calendar cycles as channels, in the time zone of `fit`.

    Parameters
    ----------
    features : "auto" or list of str
        Any of `"minute"`, `"hour"`, `"weekday"`, `"day"` (of the month), `"month"` and
        `"dayofyear"`. `"auto"` takes minute, hour, weekday and month, each if the step of the
        data is shorter than that cycle and the training data covers a whole one.

    Attributes
    ----------
    features_ : list of str
        The cycles added, each as `<name>_sin` and `<name>_cos`.

    Examples
    --------
    >>> import pandas as pd, skts
    >>> panel = pd.DataFrame({"load": range(48)}, pd.date_range("2024-01-01", periods=48, freq="h"))
    >>> list(skts.CalendarFeatures().fit_transform(panel))
    ['load', 'hour_sin', 'hour_cos']
    """

    def __init__(self, features: Any = "auto"):
        self.features = features

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the cycles."""
        rows = Rows.of(index_of(X))
        times = _datetimes(rows.times)
        names, self._zone = _names(X), times.tz
        self._remember_columns(names, len(names))
        if isinstance(self.features, str) and self.features == "auto":
            days = ((times - times[0]) / pd.Timedelta(days=1)).to_numpy()[rows.time]
            step = np.diff(days)[rows.continues].min(initial=np.inf)
            span = np.ptp(days) + step
            self.features_ = [
                name for name, cycle in _AUTOMATIC.items() if step < 0.9 * cycle < span
            ]
        else:
            self.features_ = as_names(self.features)
            for name in self.features_:
                check_choice("features", name, _CYCLES)
        taken = [name for name in self._added() if name in names]
        if taken:
            raise ValueError(f"X already has the columns {taken}.")
        return self

    def transform(self, X: Any) -> Any:
        """Append the calendar channels."""
        check_is_fitted(self)
        index, names = index_of(X), _names(X)
        self._check_columns(names, len(names))
        if isinstance(X, Windows):
            added = np.full((len(X.values), len(self._added())), np.nan)
            for times, codes, places in X.stamps:
                added[places] = self._waves(times)[codes]
            return replace(X, values=np.hstack([X.values, added]), channels=names + self._added())
        if index.nlevels == 1:
            waves = self._waves(index)
        else:
            waves = self._waves(index.levels[-1])[index.codes[-1]]
        return (
            pd.DataFrame(X).assign(**dict(zip(self._added(), waves.T, strict=True))).__finalize__(X)
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input's channels, then the added ones."""
        check_is_fitted(self)
        names = self._columns if input_features is None else list(input_features)
        return np.array([*map(str, names or ()), *self._added()], dtype=object)

    def _added(self) -> list[str]:
        return [f"{name}_{wave}" for name in self.features_ for wave in ("sin", "cos")]

    def _waves(self, times: pd.Index) -> np.ndarray:
        times = _datetimes(times)
        if times.tz is not None and self._zone is not None:
            times = times.tz_convert(self._zone)
        out = np.empty((len(times), 2 * len(self.features_)))
        for place, name in enumerate(self.features_):
            angle = 2 * np.pi * np.asarray(_CYCLES[name](times), dtype=float)
            out[:, 2 * place], out[:, 2 * place + 1] = np.sin(angle), np.cos(angle)
        return out


def _names(X: Any) -> list:
    return list(X.channels or ()) if isinstance(X, Windows) else list(pd.DataFrame(X).columns)


def _datetimes(times: pd.Index) -> pd.Index:
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp()
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(
            "CalendarFeatures needs datetimes or periods in the index; got integer steps."
        )
    return times
