"""Reading the frame that `backtest` returns, and the names of quantile columns."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

COLUMNS = ("series", "origin", "time", "step", "target", "actual", "forecast")
# Levels are rounded so that the top of the 80% bounds is exactly the 0.9 that a user would write.
_DECIMALS = 12


def is_backtest(data: Any) -> bool:
    """Whether `data` has the columns of a backtest."""
    return isinstance(data, pd.DataFrame) and all(name in data.columns for name in COLUMNS)


def quantile_columns(columns: Any, prefix: str = "") -> dict[float, str]:
    """From each level, in rising order, to its column, such as `q0.1` or `lo_80` after `prefix`."""
    pattern, found = re.compile(re.escape(prefix) + r"(q|lo_|hi_)(\d+(?:\.\d+)?)"), {}
    for name in columns:
        if match := pattern.fullmatch(str(name)):
            number = float(match[2])
            level = {"q": number, "lo_": 0.5 - number / 200, "hi_": 0.5 + number / 200}[match[1]]
            if 0 < level < 1:
                found[round(level, _DECIMALS)] = name
    return dict(sorted(found.items()))


def central_bands(columns: Any) -> dict[float, tuple[str, str]]:
    """From each percentage, such as 80, to the two columns of a backtest that bound it."""
    found = quantile_columns(columns)
    mirrors = {level: round(1 - level, _DECIMALS) for level in reversed(found) if level < 0.5}
    return {
        round(100 * (high - low), 6): (found[low], found[high])
        for low, high in mirrors.items()
        if high in found
    }
