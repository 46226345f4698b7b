"""Transformers from sequences to a table, which need no network."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._fitting import MAX_FLAT_VALUES, MAX_UNITS, atomic, check_choice, check_count
from ..data._windows import Windows
from ..encoding._bank_ridge import Reader, in_chunks, reader, sample
from ..encoding._scaling import InputScaler
from ..encoding._seeds import seed_from
from ..stats._filter_bank import FilterBank
from ..stats._intervals import IntervalStatistics, Trends
from ._base import SequenceEstimator

# With depth="auto", a sequence is halved five times, unless that gives more features than this.
_USUAL_DEPTH, _MOST_INTERVAL_FEATURES = 6, 6000
# Halving any sequence this often leaves single steps.
_MOST_DEPTH = 32
# Trends go down to quarters, unless there are so many channels that boosting would be slow.
_TREND_DEPTH, _MOST_TREND_CHANNELS = 3, 100
# Channels that move together share a few principal components, which average their noise away.
_N_COMPONENTS = 3


class TableOfFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """A transformer whose table is of float32. As a frame, it has the index of the windows."""

    def _table(self, X: Any, features: np.ndarray) -> Any:
        """scikit-learn keeps only the index of a frame, and `X` may be windows."""
        chosen = getattr(self, "_sklearn_output_config", {})
        if chosen.get("transform", get_config()["transform_output"]) != "pandas":
            return features
        index = X.index if isinstance(X, Windows) else None
        return pd.DataFrame(features, index, self.get_feature_names_out(), copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class _FixedFeatures(TableOfFeatures, SequenceEstimator):
    normalize: str | None
    _pads_windows = True
    """Whether a window at the start of its series is a shorter sequence, or is filled back."""

    def _choose(self, windows: Windows) -> tuple[Reader, int]:
        """The function from scaled sequences to features, and their number."""
        raise NotImplementedError

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the channels and choose the features. `y` is not used."""
        check_choice("normalize", self.normalize, ("global", "window"))
        windows = self._read(X, reset=True)
        padded = self._pads_windows or not windows.stamps
        self._inputs = InputScaler.fit(windows, self.normalize, slice(None), padded, on_mean=True)
        self._features, self._n_features_out = self._choose(windows)
        return self

    def transform(self, X: Any) -> Any:
        """One row of features for each sequence."""
        check_is_fitted(self)
        windows = self._read(X, reset=False)
        if len(windows) * self._n_features_out > MAX_FLAT_VALUES:
            raise ValueError(
                f"{self._n_features_out:,} features of {len(windows):,} rows exceed the limit of "
                f"{MAX_FLAT_VALUES:,} values. Ask for fewer features, or transform fewer rows."
            )
        return self._table(X, self._apply(self._features, windows))

    def _apply(self, function: Reader, windows: Windows) -> np.ndarray:
        """A function of the scaled sequences, for every row."""
        return in_chunks(function, reader(self._inputs, windows), np.arange(len(windows)))


class FilterBankFeatures(_FixedFeatures):
    """Features of shape: how fixed filters, at many time scales, respond to each sequence.

    The filters are random or are cut from the training data. They read the values or their changes,
    in a few channels each. Each filter gives five features, such as how often it passes a threshold
    and its largest response. They suit a linear model, after a `StandardScaler`.

    Parameters
    ----------
    n_features : int
        About how many features to give.
    normalize : {"global", "window"}
        Standardise each channel over the training set, or within each sequence.
    random_state : int, RandomState or None

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 32, random_state=0)
    >>> skts.FilterBankFeatures(1500, random_state=0).fit_transform(X).shape
    (30, 1500)
    """

    def __init__(
        self, n_features: int = 4200, *, normalize: str = "global", random_state: Any = None
    ):
        self.n_features = n_features
        self.normalize = normalize
        self.random_state = random_state

    def _choose(self, windows: Windows) -> tuple[Reader, int]:
        check_count("n_features", self.n_features, most=MAX_UNITS)
        rng = np.random.default_rng(seed_from(self.random_state))
        x = sample(reader(self._inputs, windows), len(windows), rng)
        bank = FilterBank.draw(x, int(self.n_features), rng)
        return bank, bank.n_features


class IntervalFeatures(_FixedFeatures):
    """Features of place: statistics over the whole sequence, its halves, its quarters and so on.

    Each interval gives its mean, deviation, slope and some quantiles. That is done for each
    channel's values, its first and second changes, and its spectrum. Sequences are first stretched
    to the median length of `fit`, and the last feature is their own length. They suit trees.

    Parameters
    ----------
    depth : int or "auto"
        The number of sizes of interval. "auto" is 6, or less if that gives over 6,000 features.
    normalize : {"global", "window"}
        Standardise each channel over the training set, or within each sequence.

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 32, random_state=0)
    >>> skts.IntervalFeatures(depth=1).fit_transform(X).shape
    (30, 42)
    """

    _pads_windows = False

    def __init__(self, depth: int | str = "auto", *, normalize: str = "global"):
        self.depth = depth
        self.normalize = normalize

    def _choose(self, windows: Windows) -> tuple[Reader, int]:
        check_count("depth", self.depth, also=["auto"], most=_MOST_DEPTH)
        length = _usual_length(windows)
        if self.depth == "auto":
            statistics = IntervalStatistics(length, _USUAL_DEPTH)
            statistics = statistics.within(_MOST_INTERVAL_FEATURES, windows.shape[2])
        else:
            statistics = IntervalStatistics(length, int(self.depth))
        return statistics, statistics.n_features(windows.shape[2])


class TrendFeatures(_FixedFeatures, saved_as="trend features"):
    """The mean and slope over a few intervals, of each channel and of their main components."""

    _pads_windows = False

    def __init__(self, *, normalize: str = "global"):
        self.normalize = normalize

    def _choose(self, windows: Windows) -> tuple[Reader, int]:
        x = sample(reader(self._inputs, windows), len(windows), np.random.default_rng(0))
        n_channels, steps = x.shape[2], np.nan_to_num(np.concatenate(x))
        components = np.linalg.svd(steps, full_matrices=False)[2] if n_channels > 1 else steps[:0]
        depth = _TREND_DEPTH if n_channels <= _MOST_TREND_CHANNELS else 1
        trends = Trends(_usual_length(windows), depth, components[:_N_COMPONENTS])
        return trends, trends(x[:1]).shape[1]


def _usual_length(windows: Windows) -> int:
    return windows.size if windows.stamps else int(np.median(windows.depths))
