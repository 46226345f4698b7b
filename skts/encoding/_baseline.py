"""The encoder of a network that corrects a statistical forecast."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._saving import Saved
from ..data._windows import Windows
from ..metrics._scale import total_change
from ..stats._effects import fit_effects, remove_effects
from ..stats._seasonal import fill_seasonally, repeat_cycle
from ..stats._smoothing import SmoothingSettings, smooth
from ._encoders import Encoded, RegressionEncoder
from ._scaling import Scaled

# Effects and the usual unit are measured on a sample of windows with this many values.
_SAMPLE_VALUES = 1 << 20
_LEAST_LOOKBACK = 16
# A season that is longer than this, and than the window, cannot show in it and only costs memory.
_LONGEST_UNSEEN_SEASON = 1000


@dataclass(frozen=True)
class BaselineSettings(Saved, saved_as="baseline settings"):
    """The tuned constants of `BaselineEncoder`. A fitted model keeps its own."""

    smoothing: SmoothingSettings = SmoothingSettings()  # noqa: RUF009
    follows_wall_clock: bool = True
    """Keep the season on its weekday and local hour, across holidays and clock changes."""
    effect_precision: float = 8
    """A series' own effect has a prior deviation of about a third of the pooled one."""
    latest_steps: tuple = (4, 24)
    """The least and the most of the last raw steps that are features; otherwise one season."""
    least_past_steps: int = 8
    """The last steps of each past-only covariate that are features; otherwise one horizon."""
    linear_range: float = 4
    """Features are linear within about this many units, and logarithmic beyond, for outliers."""
    feature_gain: float = 1.6
    """Brings the features to a deviation of about a half, where the first layer trains best."""
    least_cycle_error: float = 0.05
    """Added to the cycle's error, in units, so that a perfect cycle has a finite logarithm."""
    most_roughness: float = 3
    """The limit on half the logarithm of a window's unit over the usual one."""


@dataclass
class Roles(Saved, saved_as="channel roles"):
    """What each channel of the windows is to the forecast."""

    targets: np.ndarray
    known: list[int] = field(default_factory=list)
    """Covariates that are known in advance."""
    future: list[tuple[int, int]] = field(default_factory=list)
    """For each of `known`, the channel that leads it, and where there the first step ahead is."""
    past: list[int] = field(default_factory=list)
    """Covariates that vary within a window, `known` among them."""
    static: list[int] = field(default_factory=list)


@dataclass
class BaselineEncoder(RegressionEncoder, saved_as="baseline encoder"):
    """Forecasts each target statistically, and asks the network for the error of that forecast.

    The network's input is `(rows, targets, features)`. Features and errors are in each window's
    *unit*, the mean size of its changes over one season. The features are, in order:

    - the roughness: how the window's unit compares with the usual one;
    - the last `lookback` steps, less the seasonal profile and the level;
    - with a `cycle`, how far the mean cycle's forecast is from the statistical one at each step,
      how the latest steps departed from that cycle, and how well it has forecast;
    - the latest steps, the profile, the trend and the smoothing constant;
    - the covariates, which all targets share.
    """

    roles: Roles
    horizon: int
    season: int
    cycle: int | None
    lookback: int
    settings: BaselineSettings
    effects: Any = None
    usual_unit: float = 0.0
    n_features: int = 0

    @classmethod
    def fit(
        cls, plain: RegressionEncoder, windows: Windows, twins: dict, season: int, cycle: int | None
    ) -> BaselineEncoder:
        """Sort the channels by their roles, and measure on a sample of the windows.

        `plain` has a link for every column of `y`. `twins` maps each channel that leads another
        to that one and its lead.
        """
        inputs, size = plain.inputs, windows.size
        inputs = replace(inputs, padded=True, mean=inputs.mean.copy(), std=inputs.std.copy())
        horizon = max(link.lead for link in plain.targets.links if link)
        season = season if season <= max(size, _LONGEST_UNSEEN_SEASON) else 1
        cycle = cycle if cycle and cycle <= max(size, _LONGEST_UNSEEN_SEASON) else None
        lookback = max(2 * horizon, 4 * season) if cycle else max(4 * horizon, season + horizon)
        lookback = min(max(lookback, _LEAST_LOOKBACK), size)
        roles = Roles(np.flatnonzero(inputs.relative))
        for twin, (source, lead) in twins.items():
            if source is not None and horizon <= lead <= size:
                inputs.mean[twin], inputs.std[twin] = inputs.mean[source], inputs.std[source]
                roles.known.append(source)
                roles.future.append((twin, size - lead))
        settings = BaselineSettings()
        self = cls(inputs, plain.targets, roles, horizon, season, cycle, lookback, settings)
        self.quantiles = plain.quantiles

        count = min(len(windows), max(64, _SAMPLE_VALUES // (size * windows.shape[2])))
        rows = np.random.default_rng(0).choice(len(windows), count, replace=False)
        x, _, spread = inputs.scale(self._gather(windows, rows)[0])
        varies = np.count_nonzero(np.abs(np.diff(x, axis=1)) > 0, axis=(0, 1)) > 0
        varies[inputs.summaries] = False  # Like static channels, they are read at the last step.
        taken = [*roles.targets, *(twin for twin, _ in roles.future)]
        others = np.setdiff1d(np.arange(x.shape[2]), taken)
        roles.past, roles.static = others[varies[others]].tolist(), others[~varies[others]].tolist()
        spread = spread[:, roles.targets]
        if roles.known:
            self.effects = np.stack(
                [
                    fit_effects(x[:, :, target], own, x[:, :, roles.known], season, len(windows))
                    for target, own in zip(roles.targets, spread.T, strict=True)
                ]
            )
        scaled, _, unit, _ = self._describe(windows, rows)
        units = unit * spread
        self.usual_unit = float(np.median(units[units > 0])) if (units > 0).any() else 0.0
        self.n_features = scaled.x.shape[2]
        return self

    def input_shape(self, steps: int | None, n_channels: int) -> tuple:
        return len(self.roles.targets), self.n_features

    @property
    def n_oldest(self) -> int:
        """How many features come before the later half of the lookback."""
        return 1 + self.lookback // 2

    @property
    def cycle_features(self) -> slice | None:
        """The features that tell how far the mean cycle is from the forecast, at each step."""
        return slice(1 + self.lookback, 1 + self.lookback + self.horizon) if self.cycle else None

    @property
    def places(self) -> np.ndarray:
        """Each column of `y`'s place among the steps of all targets, target after target."""
        leads = np.array([link.lead for link in self.targets.links if link])
        return np.searchsorted(self.roles.targets, self.targets.channels) * self.horizon + leads - 1

    def encode(self, windows: Windows, rows: Any) -> Encoded:
        scaled, forecast, unit, roughness = self._describe(windows, rows)
        level, scale = self.targets.level_and_scale(scaled)
        places = self.places
        level, scale = level + scale * forecast[:, places], scale * unit[:, places // self.horizon]
        # The root of the unit is halfway from errors in that unit to absolute errors.
        return Encoded(scaled.x, level, scale, scaled.spread, np.exp(roughness).mean(axis=1))

    def _gather(self, windows: Windows, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """The windows, and the leads to forecast, both by weekday and local time."""
        raw, leads = windows.gather(rows), np.arange(1, self.horizon + 1)
        wall = self.settings.follows_wall_clock and windows.wall_layout(self.season, self.cycle)
        if not wall:
            return raw, leads
        seasonal = [*self.roles.targets, *self.roles.known]
        raw[:, :, seasonal] = wall.gather(windows, rows)[:, :, seasonal]
        return raw, np.repeat(wall.leads(windows, rows, leads), len(self.roles.targets), axis=0)

    def _describe(self, windows: Windows, rows: Any) -> tuple[Scaled, Any, Any, Any]:
        """The features, and each target's forecast, unit (both in its spread) and roughness."""
        roles, settings, season, horizon = self.roles, self.settings, self.season, self.horizon
        raw, leads = self._gather(windows, rows)
        n_rows, size, _ = raw.shape
        missing = np.isnan(raw).transpose(0, 2, 1)[:, roles.targets].reshape(-1, size)
        x, level, spread = self.inputs.scale(raw)
        x = x.transpose(0, 2, 1)
        own = x[:, roles.targets].reshape(-1, size)
        scale = np.nan_to_num(spread[:, roles.targets]).reshape(-1, 1)
        n_past = max(horizon, settings.least_past_steps)
        covariates = [x[:, roles.past, -n_past:], x[:, roles.static, -1]]
        effect: Any = 0.0
        if roles.known:
            ahead = np.stack(
                [x[:, twin, start : start + horizon] for twin, start in roles.future], 1
            )
            known = np.dstack([x[:, roles.known], ahead]) - x[:, roles.known, -1:]
            own[missing] = np.nan
            effect = self.effects @ np.nan_to_num(known)
            own, effect = remove_effects(own, scale, effect, season, settings.effect_precision)
            covariates.append(ahead)
        fill_seasonally(own, missing, season, settings.smoothing.seasonal)
        smoothed = smooth(own, leads, season, settings.smoothing)
        # The spread counts as one more change, so that a window that repeats exactly has a unit.
        total, count = total_change(own, season)
        unit = np.where(scale > 0, ((total + 1) / (count + 1))[:, None], 1)

        latest = slice(-int(np.clip(season, *settings.latest_steps)), None)
        steps = [smoothed.adjusted[:, -self.lookback :]]
        if self.cycle:
            mean = repeat_cycle(own, leads, self.cycle, settings.smoothing.seasonal)
            log_error = 2 * unit * np.log(mean.error / unit + settings.least_cycle_error)
            parts = mean.forecast - smoothed.forecast, mean.last_departure[:, latest], log_error
            steps += map(np.nan_to_num, parts)
        steps += np.nan_to_num(own[:, latest]), smoothed.profile, smoothed.trend
        tamed = settings.feature_gain * np.arcsinh(
            np.hstack(steps) / (settings.linear_range * unit)
        )
        roughness = np.log(np.where(scale > 0, unit * scale / (self.usual_unit or 1), 1)) / 2
        roughness = np.clip(roughness, -settings.most_roughness, settings.most_roughness)
        features = np.hstack([roughness, tamed, smoothed.alpha], dtype=np.float32)
        features = features.reshape(n_rows, len(roles.targets), -1)
        if roles.past or roles.static:
            flat = np.nan_to_num(np.hstack([part.reshape(n_rows, -1) for part in covariates]))
            features = np.dstack([features, np.repeat(flat[:, None], len(roles.targets), axis=1)])
        by_row = (
            part.reshape(n_rows, -1) for part in (smoothed.forecast + effect, unit, roughness)
        )
        return Scaled(features, level, spread), *by_row  # type: ignore[return-value]
