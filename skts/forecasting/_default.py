"""The default pipeline of `Forecaster`: one recipe for all data."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from .. import estimators
from .._fitting import require
from ..data._columns import numbers_of
from ..data._rows import Rows
from ..data._windows import Windows
from ..encoding._dates import YEAR, days_per_step
from ..encoding._steps import smoothed_steps
from ..preprocessing import LogTransformer, Windower
from ..stats._periods import long_period, longer_cycle
from ._blend import BlendRegressor
from ._history import History

# A target with at most this share of zeros may be logged, and one with over the next is sparse.
_RARE_SHARE, _SPARSE_SHARE = 0.01, 0.25
# The recipe is chosen on the ends of a sample of the series, which bounds its cost.
_MOST_SERIES, _MOST_VALUES, _SEASONS_SEARCHED = 2000, 1 << 19, 200
# The log-likelihood, for each value, by which plain values must beat their logarithms.
_CLEAR_GAIN = 0.02
# A window holds this many steps at least, for its long means, and three years and a little more.
_LEAST_WINDOW, _YEARS = 256, 3.15
# Years of days fit in a window and years of hours do not. Years of months are a season.
_LONGEST_YEAR, _MONTHS = 400, 12
# The default trains on at most this many targets, which take 240 MB.
_MOST_TARGETS = 30_000_000
# No series is left out until there are more than the regressor would draw windows from.
_LEAST_SERIES = 24_000
_MOST_CATEGORIES = 16
# Chronos-2 reads this many steps. Four times as many took four times as long, and gained 1%.
_PRETRAINED_WINDOW = 2048
# The trained network's prior weight rises between these with the number of series that are two
# horizons long, and is halfway at this many.
_TRAINED_WEIGHTS, _HALFWAY_SERIES = (0.25, 0.75), 20
_TEXT = make_column_selector(
    dtype_exclude=["number", "bool", "datetime", "datetimetz", "timedelta"]
)


def training_rows(history: History, row_targets: int, least: int) -> History:
    """From a huge panel, the latest rows of each series, but at least `least` of them.

    If those are still too many, they are taken from a random sample of the series.
    """
    most, lengths = _MOST_TARGETS // row_targets, history.rows.lengths
    if len(history.panel) <= most:
        return history
    counts = np.minimum(lengths, max(most // len(lengths), least))
    order = np.random.default_rng(0).permutation(len(lengths))
    surplus = order[np.cumsum(counts[order]) > most]
    counts[surplus[max(_LEAST_SERIES - len(order) + len(surplus), 0) :]] = 0
    return history.last(counts)


def default_pipeline(
    history: History,
    targets: list,
    known: list,
    horizon: int,
    reach: int,
    season: int,
    holidays: str | None = None,
    pretrained: Any = False,
) -> Pipeline:
    """An unfitted pipeline that predicts `reach` steps, for forecasts of `horizon` steps."""
    ok = isinstance(pretrained, bool | np.bool_ | str | os.PathLike) and pretrained != ""
    require(ok, "pretrained", "True, False, or a checkpoint's name or folder", pretrained)
    values, rows = numbers_of(history.panel[targets]), history.rows
    cycle = longer_cycle(_ends(values, rows, _SEASONS_SEARCHED * season), season)
    year, smoothed = _year(history, values, season, cycle), smoothed_steps(horizon, season, cycle)
    size = int(min(max(smoothed, _LEAST_WINDOW, _YEARS * (year or 0)), rows.lengths.max()))
    zeros = (values == 0).sum(axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    least, most = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    positive = (least >= 0) & (least < most) & (zeros <= _RARE_SHARE)
    ends = _ends(values, rows, smoothed)
    logged = [
        name
        for place, name in enumerate(targets)
        if positive[place] and not _is_additive(ends[:, :, place], season)
    ]
    # Absolute error aims at the median, which is zero for sparse counts; squared error at the mean.
    loss = "mse" if zeros.mean() > _SPARSE_SHARE else "mae"
    log = [LogTransformer(columns=logged)] if logged else []
    regressor = estimators.StepRegressor(
        season=season, cycle=cycle, year=year, holidays=holidays, loss=loss
    )
    if pretrained:
        n_series = int(np.count_nonzero(rows.lengths >= 2 * reach))
        regressor = _blend(regressor, size, pretrained, bool(logged), n_series)
        size = max(size, _PRETRAINED_WINDOW)
    encode = [_text_encoder()] if _TEXT(history.panel) else []
    return make_pipeline(*encode, *log, Windower(size), regressor)


def _blend(trained: Any, size: int, pretrained: Any, logged: bool, n_series: int) -> BlendRegressor:
    """The `trained` regressor beside Chronos-2, which reads a logged target both ways."""
    options = {"loss": trained.loss}
    if isinstance(pretrained, str | os.PathLike):
        options["checkpoint"] = pretrained
    views = {"chronos": True, "chronos_log": False} if logged else {"chronos": False}
    members = [(n, estimators.ChronosRegressor(undo_log=v, **options)) for n, v in views.items()]
    least, most = _TRAINED_WEIGHTS
    weight = round(least + (most - least) * n_series / (n_series + _HALFWAY_SERIES), 2)
    prior = [weight, *[round((1 - weight) / len(members), 3)] * len(members)]
    return BlendRegressor([("step", trained), *members], prior=prior, sizes={"step": size})


def _year(history: History, values: np.ndarray, season: int, cycle: int | None) -> float | None:
    """The steps in a year, or without dates in a long period, if no shorter one covers it."""
    rows, least = history.rows, 2 * max(season, cycle or 0, _MONTHS)
    year: float | None
    if days := days_per_step(history.calendar, rows.times):
        year = YEAR / days
    elif not cycle:
        year = long_period(_ends(values, rows, _LONGEST_YEAR * 3 + season), season, _LONGEST_YEAR)
    else:
        return None
    return year if year and least < year < min(_LONGEST_YEAR, rows.lengths.max() / 1.1) else None


def _ends(values: np.ndarray, rows: Rows, size: int) -> np.ndarray:
    """The last steps of an even sample of the series, as `(series, steps, targets)`."""
    size = min(size, int(rows.lengths.max()))
    most = np.clip(_MOST_VALUES // (size * values.shape[1]), 1, _MOST_SERIES)
    lasts, lengths = (part[:: -(-len(part) // most)] for part in (rows.lasts, rows.lengths))
    return Windows(values, lasts, lengths, size).resized(size).gather(slice(None))


def _text_encoder() -> ColumnTransformer:
    """A channel for each of the commonest values of each text covariate."""
    encoder = OneHotEncoder(
        max_categories=_MOST_CATEGORIES, handle_unknown="ignore", sparse_output=False
    )
    return make_column_transformer(
        (encoder, _TEXT), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")


def _is_additive(x: np.ndarray, season: int) -> bool:
    """Whether these `(series, steps)` are clearly more regular as they are than as logarithms.

    This compares Laplace likelihoods of what remains after a seasonal and a plain difference.
    """
    logs = np.log1p(x)
    plain, logged = (np.abs(np.diff(v[:, season:] - v[:, :-season])) for v in (x, logs))
    usable = np.nansum(logged, axis=1) > 0
    if not usable.any():
        return False
    ratio = np.nansum(plain[usable], axis=1) / np.nansum(logged[usable], axis=1)
    gain = np.nanmean(logs[usable], axis=1) - np.log(np.maximum(ratio, 1e-3))
    return bool(gain.mean() > _CLEAR_GAIN)
