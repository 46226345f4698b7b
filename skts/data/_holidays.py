"""Public holidays, from the optional `holidays` library."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import numpy as np

from .._fitting import import_extra

HOLIDAY_FLAGS = ("holiday", "before_holiday", "after_holiday")
_FIRST_IGNORED: ContextVar[np.datetime64 | None] = ContextVar("first_ignored", default=None)


@contextmanager
def without_holidays_from(day: np.datetime64) -> Iterator[None]:
    """Pretend that there is no holiday on or after `day`, for a what-if run in this thread."""
    token = _FIRST_IGNORED.set(day)
    try:
        yield
    finally:
        _FIRST_IGNORED.reset(token)


def holiday_dates(code: str, first_year: int, last_year: int) -> np.ndarray:
    """The sorted holidays of these years, as `datetime64[D]`, with the days observed in lieu.

    `code` is a country, such as "US", or a country and a subdivision, such as "DE-BY".
    """
    if not isinstance(code, str):
        raise ValueError(f'holidays must be a code such as "US" or "DE-BY"; got {code!r}.')
    years = range(int(first_year), int(last_year) + 1)
    dates = np.unique(np.concatenate([np.empty(0, "M8[D]"), *(_of_year(code, y) for y in years)]))
    return dates if (ignored := _FIRST_IGNORED.get()) is None else dates[dates < ignored]


def holiday_flags(code: str, days: np.ndarray) -> np.ndarray:
    """Whether each day is a holiday, the day before one and the day after one, on a last axis.

    `days` are local days, counted from 1 January 1970, in an array of any shape.
    """
    days = np.asarray(days, np.int64)
    if not days.size:
        return np.zeros((*days.shape, len(HOLIDAY_FLAGS)), np.float32)
    span = np.arange(days.min() - 1, days.max() + 2)
    years = span[[0, -1]].astype("M8[D]").astype("M8[Y]").astype(np.int64) + 1970
    marked = np.isin(span, holiday_dates(code, *years).astype(np.int64))
    table = np.column_stack([marked[1:-1], marked[2:], marked[:-2]]).astype(np.float32)
    return table[days - span[1]]


@lru_cache(maxsize=4096)
def _of_year(code: str, year: int) -> np.ndarray:
    library = import_extra("holidays", "holidays")
    country, _, subdivision = code.partition("-")
    supported = library.list_supported_countries()
    if country not in supported:
        raise ValueError(
            f'holidays={code!r} names no known country. Use an ISO 3166 code such as "US", or '
            'one with a subdivision such as "DE-BY".'
        )
    try:
        found = library.country_holidays(country, subdiv=subdivision or None, years=year)
    except NotImplementedError:
        raise ValueError(
            f"holidays={code!r} names no known subdivision. Use {country!r} alone, or follow it "
            f"with a hyphen and one of {list(supported[country])}."
        ) from None
    return np.array(list(found), "M8[D]")
