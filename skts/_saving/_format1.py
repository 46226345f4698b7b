"""Loading files of format 1, which named every class by the module that it was in.

Modules that have gone are stood in for, so that a plain `joblib.load` finds them. Their classes
load as bare fields, and the public estimator that owns them then rewrites them for today.
"""

from __future__ import annotations

import sys
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector

from ._format import restore

_GONE_MODULES = {
    "data._clocks": ("Calendar", "Clock", "Elapsed", "Months", "Wall", "Weekdays"),
    "data._grid": ("Grid",),
    "estimators._baseline": ("Baseline", "Corrections"),
    "estimators._formula": ("Formula",),
    "estimators._link": ("Link",),
    "estimators._scaling": ("InputScaler", "TargetScaler"),
    "forecasting._recipe": ("_text_columns",),
    "metrics._scorers": ("_SkippingMetric", "_apply_scorer"),
}
# A saved network of the user's own needs its class, whose module imports its bases from these.
_MOVED_TO_BASE = {
    "estimators._base": ("NeuralEstimator",),
    "estimators._classifier": ("NeuralClassifier",),
    "estimators._parameters": ("layer_sizes", "parameters"),
    "estimators._regressor": ("NeuralRegressor",),
}
_NEW_PARAMETERS: dict[str, dict] = {
    "CalendarFeatures": {"holidays": None, "_holidays": None, "_step": None},
    "Forecaster": {
        "quantiles": None,
        "holidays": None,
        "pretrained": False,
        "verbose": 0,
        "_replayed": 0,
        "_weights": None,
    },
}
_DAY = 86_400_000_000
_LONGEST_HOLIDAY = 4
# Format 1 listed the weights of these layers, which are not trained, after all others.
_LAST_LAYERS = ("filter_bank", "ridge", "vote")


def install_modules() -> None:
    """Make the modules that have gone importable by their old names."""
    for table, find in (_GONE_MODULES, _stand_in), (_MOVED_TO_BASE, _from_base):
        for name, contents in table.items():
            module = sys.modules[f"skts.{name}"] = ModuleType(f"skts.{name}")
            module.__getattr__ = partial(_look_up, contents, find)  # type: ignore[method-assign]


def _look_up(contents: tuple, find: Any, name: str) -> Any:
    if name not in contents:
        raise AttributeError(name)
    return find(name)


def _from_base(name: str) -> Any:
    return getattr(import_module("skts.base"), name)


@cache
def _stand_in(name: str) -> type:
    """A class that only holds fields. A metric has no estimator above it, and migrates itself."""
    return type(name, (), {"__setstate__": _migrate_metric} if name == "_SkippingMetric" else {})


def migrate(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """The fields of an estimator of format 1, as they are today."""
    del state["_skts_format"]
    for cls in type(estimator).__mro__:
        state = _NEW_PARAMETERS.get(cls.__name__, {}) | state
    if "_links" in state:
        state["_links"] = _links(state["_links"])
    if "_grid" in state:
        _migrate_windower(state)
    elif "_history" in state:
        _migrate_forecaster(state)
    elif "_weights" in state:
        _migrate_network(estimator, state)
    elif "_links" in state:
        state["_follows_wall"] = False
    return state


def _make(saved_as: str, **fields: Any) -> Any:
    made = restore(saved_as)
    made.__setstate__(fields)
    return made


def _links(old: list) -> list:
    return [
        link and _make("link", **vars(link) | {"formula": _make("formula", **vars(link.formula))})
        for link in old
    ]


def _migrate_metric(metric: Any, state: dict[str, Any]) -> None:
    inner = state["metric"]
    if inner.func is _stand_in("_apply_scorer"):
        inner = _make("scorer as metric", scorer=inner.args[0])
    metric.__class__ = type(restore("skipping metric"))
    vars(metric).update(state, metric=inner)


def _migrate_network(estimator: Any, state: dict[str, Any]) -> None:
    added = {"metrics": None, "run_eagerly": False} | (
        {"model": None} if "network" in state else {}
    )
    added |= {"quantiles": None} if "_links" in state else {}
    state |= added | {"_built_with": state["_built_with"] | added}
    state["_encoder"] = _encoder(state)
    state["_settings"] = _network_settings({cls.__name__ for cls in type(estimator).__mro__})
    state["_state"] = partial(_named_arrays, state.pop("_weights"))


def _named_arrays(listed: dict[str, list], named: dict[str, dict]) -> dict[str, dict]:
    """The arrays that format 1 listed in order, under the names of the built model's variables."""
    last = {layer: place for place, layer in enumerate(_LAST_LAYERS)}
    weights = sorted(named["weights"], key=lambda name: last.get(name.partition("/")[0], -1))
    return {
        "weights": dict(zip(weights, listed["weights"], strict=True)),
        "seeds": dict(zip(named["seeds"], listed["seeds"], strict=False)),
        "optimizer": dict(zip(named["optimizer"], listed["optimizer"], strict=True)),
        "trainable": {},
    }


def _encoder(state: dict[str, Any]) -> Any:
    old, old_targets = state.pop("_inputs"), state.pop("_targets", None)
    inputs = _make("input scaler", **vars(getattr(old, "scaler", old)), fences=None)
    state.pop("_horizon", None)
    feature_shape = state.pop("_feature_shape", None)
    if old_targets is None:
        return _make("encoder", inputs=inputs)
    scales = {"level": old_targets.level, "scale": old_targets.scale}
    targets = _make("target scaler", links=_links(old_targets.links), **scales)
    if not hasattr(old, "scaler"):
        return _make("regression encoder", inputs=inputs, targets=targets, quantiles=None)
    roles = {name: getattr(old, name) for name in ("targets", "known", "past", "static")}
    kept = ("horizon", "season", "cycle", "lookback", "effects", "usual_unit")
    return _make(
        "baseline encoder",
        inputs=inputs,
        targets=targets,
        quantiles=None,
        roles=_make("channel roles", future=old.twins, **roles),
        settings=_baseline_settings(),
        n_features=feature_shape[1],
        **{name: getattr(old, name) for name in kept},
    )


def _baseline_settings() -> Any:
    """The constants that format 1 had in its code."""
    seasonal: dict = {"decay": 0.8, "noise_margin": 1.3, "own_evidence": 0.3, "least_seasons": 1.5}
    seasonal |= {"walk_range": (0.1, 1.9), "filling_rounds": 3, "fill_from_profile": False}
    smoothing = _make(
        "smoothing settings",
        seasonal=_make("seasonal settings", least_cycle_share=7, **seasonal),
        alphas=(0.02, 0.1, 0.2, 0.35, 0.55, 0.75, 1.0),
        **{"smoothed_steps": 48, "start_steps": 4, "latest_steps": 7},
        **{"trend_memory": 0.6, "full_slope_power": 64},
    )
    return _make(
        "baseline settings",
        **{"smoothing": smoothing, "follows_wall_clock": False, "effect_precision": 8},
        **{"latest_steps": (4, 24), "least_past_steps": 8, "linear_range": 4},
        **{"feature_gain": 1.6, "least_cycle_error": 0.05, "most_roughness": 3},
    )


def _network_settings(classes: set[str]) -> Any:
    """The constants that format 1 had in the code of the network with these classes."""
    if "ResidualRegressor" in classes:
        return _make("residual settings", narrowing=2)
    if classes & {"ConvRegressor", "ConvClassifier"}:
        bank = {"n_taps": 9, "n_filters": 64, "most_channels": 8, "local_width": 0.15}
        bank = _make("filter bank settings", **bank)
        return _make("convolution settings", first_width=32, width=10, stride=2, bank=bank)
    if classes & {"TransformerRegressor", "TransformerClassifier"}:
        most = 16 if "TransformerRegressor" in classes else 64
        shape = {"overlap": 4, "position_size": 0.2, "slowest_wave": 1000, "slopes": (0.5, 0.25)}
        return _make("transformer settings", most_patches=most, **shape)
    return None


def _migrate_windower(state: dict[str, Any]) -> None:
    old = state["_tails"]
    codes, times = old.times.factorize()
    kept = {name: getattr(old, name) for name in ("names", "lengths", "values")}
    state["_tails"] = _make("window tails", times=times, codes=codes, **kept)
    state["_calendar"] = _calendar(state.pop("_grid"), times)
    state["calendar_"] = state["_calendar"].describe()


def _migrate_forecaster(state: dict[str, Any]) -> None:
    old = state["_history"]
    calendar = _calendar(old.grid, old.rows.times)
    state["_history"] = _make("history", panel=old.panel, calendar=calendar)
    state["calendar_"] = calendar.describe()
    rollout = state["_rollout"]
    windowers = import_module("skts.forecasting._pipeline").find_windowers(rollout.estimator)
    rollout.season, rollout.window = None, max(int(windower.size) for windower in windowers)
    intervals, floored = state.pop("_intervals"), state.pop("_never_negative")
    if intervals:
        intervals.least_changes, intervals.floored = 6, floored
    state["_distribution"] = intervals
    encoder = getattr(state["estimator_"], "named_steps", {}).get("columntransformer")
    if encoder and encoder.transformers[0][2] is _stand_in("_text_columns"):
        not_text = ["number", "bool", "datetime", "datetimetz", "timedelta"]
        encoder.transformers = [
            (*encoder.transformers[0][:2], make_column_selector(dtype_exclude=not_text))
        ]


def _calendar(grid: Any, times: pd.Index) -> Any:
    """The calendar of a `Grid`, whose clocks took their zone from the `times` at hand."""
    zone = import_module("skts.data._calendar._zones").zone_name(times)
    kind, stride, known_days = type(grid.clock).__name__, grid.stride, None
    if kind == "Weekdays":
        # Weekdays were numbered without weekends, from the Monday before 1970.
        numbers, absent = grid.open_days, np.diff(grid.open_days) - 1
        shut = [
            number + ahead
            for number, count in zip(numbers[:-1], absent, strict=True)
            for ahead in range(1, count + 1 if count <= _LONGEST_HOLIDAY else 0)
        ]
        first, last, *holidays = (int(7 * (n // 5) + n % 5 - 3) for n in [*numbers[[0, -1]], *shut])
        known_days = first, last
        clock = _make(
            "opening clock",
            base=_make("wall clock", zone=zone, night_times=()),
            closed=((5 * _DAY, 7 * _DAY),),
            holidays=tuple(day * _DAY for day in holidays),
            elapsed=False,
        )
    elif kind == "Calendar":
        clock, stride = _make("offset clock", zone=zone, **vars(grid.clock)), stride * _DAY
    elif kind == "Clock":
        clock = _make("step clock")
    else:
        name = {"Elapsed": "elapsed clock", "Wall": "wall clock", "Months": "month clock"}[kind]
        clock = _make(name, zone=zone, **vars(grid.clock))
    fields = {"kind": grid.kind, "freq": grid.freq, "snaps": False, "known_days": known_days}
    return _make("calendar", clock=clock, stride=stride, **fields)
