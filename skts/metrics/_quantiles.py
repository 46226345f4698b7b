"""Pairing quantile forecasts with their targets, in each of the forms that skts gives them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._fitting import check_quantiles, require
from ._align import PANDAS, as_floats, bounded_target, refuse
from ._backtests import is_backtest, quantile_columns
from ._pairs import Pairs


def pair_quantiles(y_true: Any, y_pred: Any, quantiles: Any) -> tuple[Pairs, list[float], Any]:
    """Pairs with a prediction for each level, the levels, and data with the targets' labels."""
    like = y_true
    if y_pred is None:
        found = _chosen(y_true.columns, "", quantiles) if is_backtest(y_true) else {}
        pairs, levels = Pairs.of_backtest(y_true, list(found.values()), "y_pred"), list(found)
    else:
        if names := _targets_with_quantiles(y_true, y_pred):
            levels = list(_chosen(y_pred.columns, f"{names[0]}_", quantiles))
            columns = [_chosen(y_pred.columns, f"{name}_", levels) for name in names]
            parts = [y_pred[[own[q] for own in columns]].set_axis(names, axis=1) for q in levels]
            like = y_true if isinstance(y_true, PANDAS) else parts[0]
        else:
            levels, parts = _along_last_axis(y_true, y_pred, quantiles)
        named = {f"y_pred at {q}": part for q, part in zip(levels, parts, strict=True)}
        pairs = Pairs.aligned(y_true, **named)
    for predicted in pairs.predicted:
        refuse(np.isinf(predicted), pairs.index, "y_pred must not be infinite")
    return pairs, levels, like


def _targets_with_quantiles(y_true: Any, y_pred: Any) -> list:
    """The targets to score, if `y_pred` has columns that are named after their quantiles."""
    columns = y_pred.columns if isinstance(y_pred, pd.DataFrame) else ()
    offered = list(dict.fromkeys(bounded_target(c) for c in columns if bounded_target(c) != c))
    if not offered or not isinstance(y_true, PANDAS):
        return offered
    wanted = list(pd.DataFrame(y_true.iloc[:0]).columns)
    return offered if len(wanted) == len(offered) == 1 else wanted


def _chosen(columns: Any, prefix: str, quantiles: Any) -> dict[float, str]:
    found = quantile_columns(columns, prefix)
    if not found:
        raise ValueError(
            f"There is no column such as {prefix}q0.1 or {prefix}lo_80 among {list(columns)}. "
            "Give the Forecaster quantiles= or levels=."
        )
    if quantiles is None:
        return found
    levels = [round(level, 12) for level in check_quantiles(quantiles)]
    require(set(levels) <= set(found), "quantiles", f"among {list(found)}", quantiles)
    return {level: found[level] for level in levels}


def _along_last_axis(y_true: Any, y_pred: Any, quantiles: Any) -> tuple[list[float], list]:
    distinct = check_quantiles(quantiles)
    levels = [float(q) for q in quantiles] if isinstance(quantiles, Iterable) else list(distinct)
    require(len(levels) == len(distinct), "quantiles", "distinct", quantiles)
    values = as_floats(y_pred, "y_pred")
    if len(levels) == 1 and (isinstance(y_pred, PANDAS) or values.ndim <= np.ndim(y_true)):
        return levels, [y_pred]
    if values.ndim < 2 or values.shape[-1] != len(levels):
        raise ValueError(
            f"y_pred must have a last axis for the {len(levels)} quantiles; got {values.shape}."
        )
    if isinstance(y_pred, pd.DataFrame):
        return levels, [column for _, column in y_pred.items()]
    return levels, list(np.moveaxis(values, -1, 0))
