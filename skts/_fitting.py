"""What every estimator's `fit` shares: checked parameters, and no half-fitted state."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import wraps
from numbers import Integral, Real
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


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


def is_count(value: Any, least: int = 1) -> bool:
    """Whether `value` is an integer of at least `least`."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def check_count(name: str, value: Any, least: int = 1, also: Collection = ()) -> None:
    """Require an integer of at least `least`, or one of `also`."""
    allowed = " or ".join([f"an int of at least {least}", *map(repr, also)])
    require(is_count(value, least) or _among(value, also), name, allowed, value)


def check_share(name: str, value: Any, zero: bool = True) -> None:
    """Require a number below 1, and above 0 or, with `zero`, equal to it."""
    ok = isinstance(value, Real) and 0 <= float(value) < 1 and (zero or value != 0)
    require(ok, name, f"a number in {'[' if zero else '('}0, 1)", value)


def check_choice(name: str, value: Any, choices: Collection) -> None:
    """Require one of `choices`."""
    require(_among(value, choices), name, f"one of {list(choices)}", value)


def _among(value: Any, choices: Collection) -> bool:
    return not hasattr(value, "__array_function__") and value in list(choices)
