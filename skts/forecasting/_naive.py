"""The last-value and seasonal baselines."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_STEPS, atomic, check_count
from .._saving import Saved
from ..data._columns import moments
from ..data._rows import has_time_index
from ..data._timeline import Timeline
from ..data._windows import fill_gaps
from ..encoding._formula import Formula
from ..encoding._link import Link, check_windows, find_links
from ..encoding._reading import ReadsWindows, ScoresObserved, read_numeric_target


class NaiveRegressor(Saved, ReadsWindows, ScoresObserved, RegressorMixin, BaseEstimator):
    """Repeat the last value, or the last season, in `y`'s units.

    It ends the same pipelines as the networks. If the value to repeat is missing, it takes that
    of an earlier season in the window, then the last one observed, then the training mean. A
    season of whole days or weeks follows the weekday and the local clock.

    Parameters
    ----------
    season : int
        The number of steps in a season. The window must be at least this long.
    target_channel : int, str or list, optional
        The channel that `y` continues, or one for each target. By default it is read from the
        data; ready-made windows of one channel are taken to be in `y`'s units. `"none"` says
        that `y` continues no channel, which leaves nothing to repeat, and is refused.

    Examples
    --------
    >>> import skts
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = skts.make_xy(skts.to_panel([1.0, 5.0, 2.0, 6.0, 3.0]))
    >>> make_pipeline(skts.Windower(2), skts.NaiveRegressor(2)).fit(X, y).predict(X).tolist()
    [1.0, 1.0, 5.0, 2.0]
    """

    def __init__(self, season: int = 1, *, target_channel: Any = None):
        self.season = season
        self.target_channel = target_channel

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Find which channel each column of `y` continues, and how far ahead."""
        check_count("season", self.season, most=MAX_STEPS)
        windows = self._read(X, reset=True)
        if windows.size < self.season:
            raise ValueError(
                f"season={self.season} needs windows of at least that size; got {windows.size}."
            )
        values = read_numeric_target(self, windows, y)
        self._y_shape, values = values.shape[1:], values.reshape(len(values), -1)
        timeline = Timeline.of(windows, y)
        if self.season > 1 and not windows.stamps:
            rows = timeline.order[np.flatnonzero(timeline.adjacent)[:1000] + np.array([[0], [1]])]
            moved = windows.gather(rows[0])[:, -1] - windows.gather(rows[1])[:, -2]
            if 2 * np.count_nonzero(np.abs(moved) > 0) > moved.size:
                raise ValueError("Each lag was scaled on its own. Scale before the Windower.")
        links = find_links(windows, timeline, y, values, self.target_channel, required=True)
        self._means, spread = moments(values)
        ready_made = not (windows.stamps or has_time_index(y))
        if ready_made and self.target_channel is None and not any(links) and windows.shape[2] == 1:
            links = [Link(0, column + 1, Formula()) for column in range(len(links))]
        for column, link in enumerate(links):
            if link is None and spread[column] > 0:
                raise ValueError(
                    f"Column {column} of y is not the future of any channel of X, so there is no "
                    "last value to repeat. Use make_xy, or state target_channel."
                )
        self._links, self._follows_wall = links, True
        self.target_channels_ = [link.channel if link else None for link in links]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict, in the units and shape of the `y` given to `fit`."""
        check_is_fitted(self)
        windows, season = self._read(X, reset=False), int(self.season)
        check_windows(self._links, windows)
        channels = np.array([link.channel if link else 0 for link in self._links])
        leads = np.array([link.lead if link else 1 for link in self._links])
        wall = windows.wall_layout(season) if self._follows_wall else None
        out = np.empty((len(windows), len(channels)))
        for block in windows.blocks():
            raw = wall.gather(windows, block) if wall else windows.gather(block)
            phases = ((wall.leads(windows, block, leads) if wall else leads) - 1) % season
            whole_seasons = ((0, 0), (-windows.size % season, 0), (0, 0))
            seasons = np.pad(raw, whole_seasons, constant_values=np.nan)
            seasons = seasons.reshape(len(raw), -1, season * raw.shape[2])
            latest = fill_gaps(seasons, backward=False)[:, -1].reshape(len(raw), season, -1)
            latest = np.where(np.isnan(latest), fill_gaps(raw, backward=False)[:, -1:], latest)
            out[block] = latest[np.arange(len(raw))[:, None], phases, channels]
        for column, link in enumerate(self._links):
            out[:, column] = link.formula.to_y(out[:, column]) if link else np.nan
        return np.where(np.isnan(out), self._means, out).reshape(-1, *self._y_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = tags.regressor_tags.poor_score = True
        return tags
