"""Cyclic calendar channels and public holidays, read from the index."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._fitting import atomic, check_choice
from ..data._calendar import settle
from ..data._columns import as_names
from ..data._holidays import HOLIDAY_FLAGS, holiday_flags
from ..data._rows import index_of, rows_of
from ..data._windows import Windows
from ._base import Transformer
from ._overlap import TrainedDates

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
# A step of over this many days spans several; a day with a clock change has 25 hours.
_LONGEST_DAY = 1.5


class CalendarFeatures(Transformer, BaseEstimator):
    """Add the sine and cosine of calendar cycles as channels, in the time zone of `fit`.

    These channels let a model look up what other series did on a date. So `transform` refuses the
    test rows of a panel that was split by position, as by `cv=5` or `TimeSeriesSplit`.

    Parameters
    ----------
    features : "auto" or list of str
        Any of `"minute"`, `"hour"`, `"weekday"`, `"day"` (of the month), `"month"` and
        `"dayofyear"`. `"auto"` takes minute, hour, weekday and month, each if the step of the
        data is shorter than that cycle and the training data covers a whole one.
    holidays : str, optional
        A country, such as `"US"`, or a subdivision, such as `"DE-BY"`. It adds the channels
        `holiday`, `before_holiday` and `after_holiday`, which are 1 if a step contains a public
        holiday, the day before one, or the day after one. A step starts at its time, unless it
        is dated by the end of a month, quarter or year. This needs the extra `skts[holidays]`.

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

    _trained: TrainedDates | None = None  # Format 1 did not save it.

    def __init__(self, features: Any = "auto", *, holidays: str | None = None):
        self.features = features
        self.holidays = holidays

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the cycles."""
        rows = rows_of(X, y)
        times = _datetimes(rows.times)
        names, self._zone = _names(X), times.tz
        self._remember_columns(names, len(names))
        days = ((times - times[0]) / pd.Timedelta(days=1)).to_numpy()[rows.time]
        step = np.diff(days)[rows.continues].min(initial=np.inf)
        self._holidays, self._step = self.holidays, None
        if self.holidays is not None:
            if isinstance(rows.times, pd.DatetimeIndex) and _LONGEST_DAY < step < np.inf:
                self._step = settle(rows)[0].freq
            self._flags(rows.times[:1])  # Checks the code.
        if isinstance(self.features, str) and self.features == "auto":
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
        self._trained = None if rows.labels is None else TrainedDates.of(rows, times, y)
        return self

    def transform(self, X: Any) -> Any:
        """Append the calendar channels."""
        check_is_fitted(self)
        index = index_of(X)
        if self._trained and index.nlevels > 1:
            self._trained.check(index, _datetimes(index.levels[-1]))
        return self._append(X)

    def _transform_runs(self, X: Any, lengths: np.ndarray) -> Any:
        return self._append(X)  # A forecast starts from rows that it is meant to know.

    def _append(self, X: Any) -> Any:
        index, names = index_of(X), _names(X)
        self._check_columns(names, len(names))
        if isinstance(X, Windows):
            added = np.full((len(X.values), len(self._added())), np.nan)
            for times, codes, places in X.stamps:
                added[places] = self._channels(times)[codes]
            return replace(X, values=np.hstack([X.values, added]), channels=names + self._added())
        if index.nlevels == 1:
            waves = self._channels(index)
        else:
            waves = self._channels(index.levels[-1])[index.codes[-1]]
        return (
            pd.DataFrame(X).assign(**dict(zip(self._added(), waves.T, strict=True))).__finalize__(X)
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input's channels, then the added ones."""
        check_is_fitted(self)
        names = self._columns if input_features is None else list(input_features)
        return np.array([*map(str, names or ()), *self._added()], dtype=object)

    def _added(self) -> list[str]:
        waves = [f"{name}_{wave}" for name in self.features_ for wave in ("sin", "cos")]
        return [*waves, *(HOLIDAY_FLAGS if self._holidays else ())]

    def _channels(self, times: pd.Index) -> np.ndarray:
        waves = self._waves(times)
        return np.hstack([waves, self._flags(times)]) if self._holidays else waves

    def _flags(self, times: pd.Index) -> np.ndarray:
        """Whether each step contains a holiday, the day before one, and the day after one."""
        if not len(times):
            return np.empty((0, len(HOLIDAY_FLAGS)))
        if isinstance(times, pd.PeriodIndex):
            first, end = _day_numbers(times.start_time), _day_numbers(times.end_time) + 1
        else:
            local = self._local(times).tz_localize(None)
            first = _day_numbers(local)
            if self._step is None:
                end = first + 1
            elif type(self._step).__name__.endswith("End"):
                first, end = _day_numbers(local - self._step) + 1, first + 1
            else:
                end = _day_numbers(local + self._step)
        assert self._holidays is not None
        start = first.min()
        totals = holiday_flags(self._holidays, np.arange(start - 1, end.max())).cumsum(axis=0)
        return (totals[end - start] > totals[first - start]).astype(float)

    def _local(self, times: pd.Index) -> pd.Index:
        times = _datetimes(times)
        return times if times.tz is None or self._zone is None else times.tz_convert(self._zone)

    def _waves(self, times: pd.Index) -> np.ndarray:
        times = self._local(times)
        out = np.empty((len(times), 2 * len(self.features_)))
        for place, name in enumerate(self.features_):
            angle = 2 * np.pi * np.asarray(_CYCLES[name](times), dtype=float)
            out[:, 2 * place], out[:, 2 * place + 1] = np.sin(angle), np.cos(angle)
        return out


def _day_numbers(times: pd.Index) -> np.ndarray:
    return times.to_numpy().astype("M8[D]").astype(np.int64)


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
