"""Splits that keep each series on one side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, GroupKFold, GroupShuffleSplit

from .._fitting import check_count
from .._saving import Saved
from ..data._rows import index_of, series_of

Split = tuple[np.ndarray, np.ndarray]


class Splitter(Saved, BaseCrossValidator):
    """A splitter with a fixed number of splits."""

    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return self.n_splits


class SeriesSplitter(Splitter):
    """A splitter that reads the series from the index, or takes coarser `groups`."""

    __metadata_request__split: ClassVar = {"groups": True}

    def _groups(self, X: Any, groups: Any, least: int) -> np.ndarray:
        """A number for each row's group, in the order of their labels."""
        if groups is None:
            codes, labels = series_of(index_of(X))
            if labels is None:
                raise ValueError(
                    f"{type(self).__name__} needs several series, indexed by (series, time). "
                    "Split one series by time, with RollingOriginSplit."
                )
            groups = labels.factorize(sort=True)[0][codes]
        if len(groups) != len(X):
            raise ValueError(f"X has {len(X)} rows, but groups has {len(groups)}.")
        codes, distinct = pd.factorize(np.asarray(groups), sort=True)
        if len(distinct) < least:
            raise ValueError(f"{self!r} needs at least {least} series; got {len(distinct)}.")
        return codes


class SeriesKFold(SeriesSplitter):
    """Folds of whole series, with about equally many rows each: `GroupKFold` on the index.

    Series that move together still share dates across the split; see `SeriesTimeSplit`.

    Parameters
    ----------
    n_splits : int

    Examples
    --------
    >>> import skts
    >>> panel = skts.to_panel(skts.datasets.make_prices(4, 20), series="ticker", time="date")
    >>> folds = skts.SeriesKFold(4).split(panel)
    >>> [panel.iloc[test].index.unique("ticker").size for _, test in folds]
    [1, 1, 1, 1]
    """

    def __init__(self, n_splits: int = 5):
        self.n_splits = n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of the training and the test rows."""
        check_count("n_splits", self.n_splits, 2)
        codes = self._groups(X, groups, self.n_splits)
        yield from GroupKFold(self.n_splits).split(codes, groups=codes)


class SeriesShuffleSplit(SeriesSplitter):
    """Random splits of whole series.

    Parameters
    ----------
    n_splits : int
    test_size : float or int
        The share, or the number, of series to test on.
    random_state : int, RandomState or None

    Examples
    --------
    >>> import skts
    >>> panel = skts.to_panel(skts.datasets.make_prices(10, 20), series="ticker", time="date")
    >>> train, test = next(skts.SeriesShuffleSplit(1, test_size=0.3).split(panel))
    >>> panel.iloc[test].index.unique("ticker").size
    3
    """

    def __init__(self, n_splits: int = 5, test_size: float = 0.2, random_state: Any = None):
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of the training and the test rows."""
        check_count("n_splits", self.n_splits)
        codes = self._groups(X, groups, 2)
        cv = GroupShuffleSplit(
            self.n_splits, test_size=self.test_size, random_state=self.random_state
        )
        yield from cv.split(codes, groups=codes)
