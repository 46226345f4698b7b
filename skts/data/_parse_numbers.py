"""Reading a column of numbers as people type and save them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

# Each way to write a number: the mark between thousands, and the decimal mark.
_NOTATIONS = [(",", "."), (".", ","), (" ", "."), (" ", ",")]
# Apostrophes and no-break spaces group digits as a space does. The last is the typeset minus.
_TYPOGRAPHY = str.maketrans("'\u2019\u00a0\u202f\u2009\u2212", "     -")
# Text that is meant as a number, even if it cannot be read, such as "$5" or "12%".
_FORMATTED_NUMBER = r"[-+$€£ ]*(?:\d+|\d{1,3}(?:[.,' ]\d{3})+)(?:[.,]\d+)?[%$€£ ]*"


def parse_channel(column: pd.Series, describe: Callable[[int], str]) -> Any:
    """Read a column as floats if it holds numbers; true text is returned as it is."""
    if column.dtype.kind in "mM":
        return column.array
    if types.is_numeric_dtype(column.dtype):
        dtype = np.float32 if column.dtype == np.float32 else np.float64
        numbers = column.to_numpy(dtype, na_value=np.nan)
    elif (numbers := _from_text(column, describe)) is None:
        return column.array
    infinite = np.isinf(numbers)
    if infinite.any():
        row = int(infinite.argmax())
        raise ValueError(
            f"Column {column.name!r} has the infinite value {numbers[row]} at {describe(row)}. "
            "Use NaN for a missing value."
        )
    return numbers


def _from_text(column: pd.Series, describe: Callable[[int], str]) -> np.ndarray | None:
    """The numbers that a column spells in one notation, or None if it is mostly words."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(object)).astype(str).str.strip()
    text = text.replace({"True": "1", "False": "0"})
    blank = text.str.lower().isin(["", "nan"]).to_numpy()
    best = _floats(text)
    if (np.isnan(best) == blank).all() and not _may_group_by_points(text):
        return np.append(best, np.nan)[codes]

    def first(bad: np.ndarray) -> str:
        row = int(np.argmax(codes == bad.argmax()))
        return f"{column.iloc[row]!r} at {describe(row)}"

    text = text.str.translate(_TYPOGRAPHY)
    readings = [_in_notation(text, *marks) for marks in _NOTATIONS]
    best = min(readings, key=lambda numbers: np.isnan(numbers).sum())
    stray = np.isnan(best) & ~blank
    if stray.any():
        words = np.isnan(readings).all(axis=0) & ~blank
        words &= ~text.str.fullmatch(_FORMATTED_NUMBER).to_numpy()
        counts = np.bincount(codes[codes >= 0])
        if 2 * counts[words].sum() > counts[~blank].sum() and 2 * words.sum() > (~blank).sum():
            return None
        raise ValueError(
            f"Column {column.name!r} holds numbers, but also the text {first(stray)}. "
            "Correct it, or see na_values, decimal and thousands in read_csv."
        )
    for other in readings:
        differs = (other != best) & ~blank
        if differs.any() and (np.isnan(other) == blank).all():
            mark = "," if "," in text[differs].iloc[0] else "."
            raise ValueError(
                f"Column {column.name!r} has {first(differs)}, which may be {best[differs][0]:g} "
                f"or {other[differs][0]:g}, and no other value tells which. "
                f"Give thousands={mark!r} or decimal={mark!r} to read_csv."
            )
    return np.append(best, np.nan)[codes]


def _may_group_by_points(text: pd.Series) -> bool:
    """Whether these are like "950" and "1.200": no format writes decimals both ways."""
    dotted = text.str.contains(".", regex=False)
    if not (dotted & text.str.endswith("0")).any():
        return False
    whole = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}").any()
    return bool(whole and text[dotted].str.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}").all())


def _in_notation(text: pd.Series, thousands: str, decimal: str) -> np.ndarray:
    """Read with these two marks. Text that does not follow them gives NaN."""
    # Groups have three digits; in India, all but the last have two.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    fits = text.str.fullmatch(rf"[-+]?(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?")
    bare = text.where(fits, "").str.replace(thousands, "", regex=False)
    return _floats(bare.str.replace(decimal, ".", regex=False))


def _floats(text: pd.Series) -> np.ndarray:
    # astype reads every digit; to_numeric may be off in the last one.
    readable = pd.to_numeric(text, errors="coerce").notna()
    return text.where(readable, "nan").to_numpy(object).astype(float)
