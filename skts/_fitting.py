"""What every estimator's `fit` shares: checked parameters, and no half-fitted state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import wraps
from importlib import import_module
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Sizes past these limits are typing errors, and would exhaust the memory before anything failed.
MAX_STEPS = 100_000
"""The longest horizon, season and cycle: eleven years of hours."""
MAX_WINDOW = 1_000_000
MAX_FLAT_VALUES = 2_000_000_000
"""The most values in flattened windows: 16 GB."""
MAX_UNITS = 1_000_000
"""The largest layer."""
MAX_FORECAST_VALUES = 500_000_000
"""The most values in one forecast, over series, steps and targets: 4 GB."""


def atomic(fit: F) -> F:
    """Leave the estimator as it was if `fit` fails. It must rebind attributes, not alter them."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(F, guarded)


def require(ok: Any, name: str, allowed: str, value: Any) -> None:
    """Refuse a parameter, giving its name, what is allowed and what came."""
    if not ok:
        raise ValueError(f"{name} must be {allowed}; got {value!r}.")


def import_extra(module: str, extra: str) -> Any:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs the {module} library. Install it with: pip install "skts[{extra}]"'
        ) from error


def is_count(value: Any, least: int = 1) -> bool:
    """Whether `value` is an integer of at least `least`."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def check_count(
    name: str, value: Any, least: int = 1, also: Collection = (), most: int | None = None
) -> None:
    """Require an integer from `least` to `most`, or one of `also`."""
    limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    ok = is_count(value, least) and (most is None or value <= most)
    require(
        ok or _among(value, also), name, " or ".join([f"an int {limits}", *map(repr, also)]), value
    )


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One weight for each row, checked. None gives ones, and a number is every row's weight."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    invalid = ~(np.isfinite(weights) & (weights >= 0))
    if invalid.any():
        raise ValueError(
            f"sample_weight must be finite and not negative, but {invalid.sum()} of its values are "
            f"NaN, infinite or negative, the first at row {invalid.argmax()}."
        )
    if not weights.any():
        raise ValueError(
            "Every sample_weight is zero: it has only zeros, and one must be positive."
        )
    return weights


def check_share(name: str, value: Any, zero: bool = True) -> None:
    """Require a number below 1, and above 0 or, with `zero`, equal to it."""
    ok = isinstance(value, Real) and 0 <= float(value) < 1 and (zero or value != 0)
    require(ok, name, f"a number in {'[' if zero else '('}0, 1)", value)


def check_quantiles(value: Any) -> tuple[float, ...]:
    """One level or several, each between 0 and 1, as a sorted tuple."""
    levels = list(value) if isinstance(value, Iterable) else [value]
    ok = levels and all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels)
    require(ok, "quantiles", "levels between 0 and 1, such as (0.1, 0.5, 0.9)", value)
    return tuple(sorted(set(map(float, levels))))


def check_choice(name: str, value: Any, choices: Collection) -> None:
    """Require one of `choices`."""
    require(_among(value, choices), name, f"one of {list(choices)}", value)


def _among(value: Any, choices: Collection) -> bool:
    return not hasattr(value, "__array_function__") and value in list(choices)
