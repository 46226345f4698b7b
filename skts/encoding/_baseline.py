"""Inputs and targets for a network that corrects a statistical forecast."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data._windows import Windows
from ..data._xy import lead_of, source_of
from ..stats._effects import fit_effects, without_effects
from ..stats._smoothing import fill_seasonally, repeat_cycle, smooth
from ._scaling import InputScaler, TargetScaler

_SAMPLE_VALUES = 1 << 20


class Described(NamedTuple):
    """Features as `(rows, targets, features)`, and the scales of the windows they came from.

    The baseline `forecast` and the `unit` of the network's output are in the windows' spread.
    """

    x: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    forecast: np.ndarray
    unit: np.ndarray


@dataclass
class Baseline:
    """Forecasts each target channel statistically, and describes its window to the network.

    The channels `known` in advance have leading `twins`, and a linear effect on each target.
    Of the other channels, the `static` ones give one feature and the `past` ones their last steps.
    """

    scaler: InputScaler
    horizon: int
    season: int
    cycle: int | None
    lookback: int
    targets: np.ndarray
    known: list[int] = field(default_factory=list)
    twins: list[tuple[int, int]] = field(default_factory=list)
    past: list[int] = field(default_factory=list)
    static: list[int] = field(default_factory=list)
    effects: Any = None
    usual_unit: float = 0.0
    follows_wall: bool = False

    @classmethod
    def fit(
        cls, windows: Windows, scaler: InputScaler, horizon: int, season: int, cycle: int | None
    ) -> Baseline:
        """Sort the channels by their roles, and measure on a sample of the windows."""
        scaler = replace(scaler, padded=True, mean=scaler.mean.copy(), std=scaler.std.copy())
        lookback = max(2 * horizon, 4 * season) if cycle else max(4 * horizon, season + horizon)
        lookback = min(max(lookback, 16), windows.size)
        self = cls(scaler, horizon, season, cycle, lookback, np.flatnonzero(scaler.relative))
        self.follows_wall = True
        names = [str(name) for name in windows.channels or []]
        for twin, name in enumerate(names):
            lead, source = lead_of(name), source_of(name)
            if horizon <= lead <= windows.size and source in names:
                known = names.index(source)
                scaler.mean[twin], scaler.std[twin] = scaler.mean[known], scaler.std[known]
                self.known.append(known)
                self.twins.append((twin, windows.size - lead))
        count = min(len(windows), max(64, _SAMPLE_VALUES // (windows.size * windows.shape[2])))
        rows = np.random.default_rng(0).choice(len(windows), count, replace=False)
        x, _, spread = scaler.scale(self._gather(windows, rows)[0])
        varies = np.count_nonzero(np.abs(np.diff(x, axis=1)) > 0, axis=(0, 1)) > 0
        taken = [*self.targets, *(twin for twin, _ in self.twins)]
        others = np.setdiff1d(np.arange(x.shape[2]), taken)
        self.past, self.static = others[varies[others]].tolist(), others[~varies[others]].tolist()
        spread = spread[:, self.targets]
        if self.known:
            self.effects = np.stack(
                [
                    fit_effects(x[:, :, target], own, x[:, :, self.known], season, len(windows))
                    for target, own in zip(self.targets, spread.T, strict=True)
                ]
            )
        units = self(windows, rows).unit * spread
        self.usual_unit = float(np.median(units[units > 0])) if (units > 0).any() else 0.0
        return self

    @property
    def relative(self) -> np.ndarray:
        """Which channels are scaled by their own window."""
        return self.scaler.relative

    @property
    def n_oldest(self) -> int:
        """How many features come before the later half of the lookback."""
        return 1 + self.lookback // 2

    @property
    def rival(self) -> slice | None:
        """The features that tell how far the repeated cycle is from the forecast, at each step."""
        return slice(1 + self.lookback, 1 + self.lookback + self.horizon) if self.cycle else None

    def _gather(self, windows: Windows, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """The windows, and the leads to forecast, both by weekday and local time."""
        raw, leads = windows.gather(rows), np.arange(1, self.horizon + 1)
        wall = windows.wall_layout(self.season, self.cycle) if self.follows_wall else None
        if wall is None:
            return raw, leads
        seasonal = [*self.targets, *self.known]
        raw[:, :, seasonal] = wall.gather(windows, rows)[:, :, seasonal]
        return raw, np.repeat(wall.leads(windows, rows, leads), len(self.targets), axis=0)

    def __call__(self, windows: Windows, rows: Any) -> Described:
        raw, leads = self._gather(windows, rows)
        n_rows, size, _ = raw.shape
        missing = np.isnan(raw).transpose(0, 2, 1)[:, self.targets].reshape(-1, size)
        x, level, spread = self.scaler.scale(raw)
        x = x.transpose(0, 2, 1)
        own = x[:, self.targets].reshape(-1, size)
        scale = np.nan_to_num(spread[:, self.targets]).reshape(-1, 1)
        shared = [x[:, self.past, -max(self.horizon, 8) :], x[:, self.static, -1]]
        effect: Any = 0.0
        if self.known:
            ahead = np.stack([x[:, c, start : start + self.horizon] for c, start in self.twins], 1)
            known = np.dstack([x[:, self.known], ahead]) - x[:, self.known, -1:]
            own[missing] = np.nan
            effect = self.effects @ np.nan_to_num(known)
            own, effect = without_effects(own, scale, effect, self.season)
            shared.append(ahead)
        fill_seasonally(own, missing, self.season, self.follows_wall)
        smoothed = smooth(own, leads, self.season)
        unit = np.where(scale > 0, _unit(own, self.season), 1)
        latest = slice(-min(max(self.season, 4), 24), None)
        steps = [smoothed.adjusted[:, -self.lookback :]]
        if self.cycle:
            repeated, misfit, error = repeat_cycle(own, leads, self.cycle)
            doubt = 2 * unit * np.log(error / unit + 0.05)
            steps += map(np.nan_to_num, (repeated - smoothed.forecast, misfit[:, latest], doubt))
        steps += np.nan_to_num(own[:, latest]), smoothed.profile, smoothed.trend
        roughness = np.log(np.where(scale > 0, unit * scale / (self.usual_unit or 1), 1)) / 2
        tamed = 1.6 * np.arcsinh(np.hstack(steps) / (4 * unit))  # Linear but for outliers.
        parts = [np.clip(roughness, -3, 3), tamed, smoothed.rate]
        features = np.hstack(parts, dtype=np.float32).reshape(n_rows, len(self.targets), -1)
        if self.past or self.static:
            flat = np.nan_to_num(np.hstack([part.reshape(n_rows, -1) for part in shared]))
            features = np.dstack([features, np.repeat(flat[:, None], len(self.targets), axis=1)])
        forecast = (smoothed.forecast + effect).reshape(n_rows, -1, self.horizon)
        return Described(features, level, spread, forecast, unit.reshape(n_rows, -1))


def _unit(x: np.ndarray, season: int) -> np.ndarray:
    """The mean size of a change over one season, as in MASE, with the spread as one more."""
    change = np.abs(x[:, season:] - x[:, :-season])
    seen = ~np.isnan(change)
    total = np.where(seen, change, 0).sum(axis=1, keepdims=True)
    return (total + 1) / (seen.sum(axis=1, keepdims=True, dtype=np.float32) + 1)


def roughness_weights(features: np.ndarray) -> np.ndarray:
    """The square root of each row's unit: halfway from errors in that unit to absolute ones."""
    return np.exp(features[:, :, 0]).mean(axis=1)


@dataclass
class Corrections(TargetScaler):
    """Expresses each column of `y` as its distance from the baseline of a target, at a lead."""

    targets: np.ndarray
    leads: np.ndarray

    def _frame(self, scaled: Any) -> tuple[np.ndarray, np.ndarray]:
        level, scale = super()._frame(scaled)
        baseline = scaled.forecast[:, self.targets, self.leads - 1]
        return level + scale * baseline, scale * scaled.unit[:, self.targets]
