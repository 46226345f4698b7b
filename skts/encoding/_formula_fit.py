"""Fitting the formula between two units of the same observations, in spite of edits and rounding.

Each curve is fitted by least trimmed squares, which minimises the sum of the smallest squared
residuals, through the concentration steps of Rousseeuw and Van Driessen (2006), "Computing LTS
regression for large data sets". It is then fitted again to all the pairs that agree with it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._agreement import evenly, float_tolerance, mostly, rounding_error
from ._formula import Formula

_MOST_POINTS = 100  # Ample for four parameters.
_LEAST_POINTS = 6  # With fewer, four parameters fit anything, and nothing can be trimmed.
_KEPT_SHARE, _CONCENTRATION_STEPS = 0.75, 3  # Few outliers are left once the order is checked.
_EXACT = 1e-13  # A misfit, as a share of the range, that no other formula can improve on.
_FAR_BETTER = 10  # How many times closer a formula must be to displace a simpler one.
_SLACK = 1.2  # A formula from rounded data is itself a little off.
_CAP = 2  # A residual of this many rounding errors is an outlier, and counts for no more.
_NEARLY_ALL = 0.995  # If so many rounded pairs agree, they hold no sign of another curve.
_FINE = 0.01  # Rounding below this share of the deviation cannot hide a wrong curve.
_FINER_INPUTS = 1.2  # Coarser rounding is believed if `x` has this many values for each of `y`.

Shape = tuple[str, float, float]
Fitter = Callable[[np.ndarray, np.ndarray, Any], Formula]


class Fit(NamedTuple):
    """A formula, which pairs agree with it, and whether they do so only to within rounding."""

    formula: Formula
    agrees: np.ndarray
    rounded: bool = False


def fit_formula(y: np.ndarray, x: np.ndarray, search: bool = True) -> Fit | None:
    """The formula that gives `x` from `y` for most pairs, if any.

    Without `search`, the slow search for a logarithm with a scaling inside it is left out.
    """
    for formula in _UNSCALED:
        agrees = np.abs(formula.to_x(y) - x) <= _EXACT * np.abs(x)
        if mostly(agrees, y) and (np.ptp(y[agrees]) or not np.ptp(y)):
            return Fit(formula, agrees)
    u, v = _ordered_points(y, x)
    if not (np.ptp(u) and np.ptp(v)):
        return None
    groups = [_PLAIN, *(_SEARCHES if search and len(u) >= _LEAST_POINTS else ())]
    tolerance, rough = float_tolerance(v, u), []
    with np.errstate(all="ignore"):
        exact: list[tuple[float, Fit]] = []
        for group in groups:
            for fitter, n_parameters in group:
                formula = _trimmed(fitter, u, v)
                rough.append((formula, fitter, n_parameters))
                close = np.abs(formula.to_x(u) - v) <= tolerance
                if 2 * close.sum() > len(u) and close.sum() >= min(len(u), _LEAST_POINTS):
                    formula = formula if close.all() else fitter(u[close], v[close], 1.0)
                    misfit = np.abs(formula.to_x(y) - x)
                    if mostly(agrees := misfit <= tolerance, y):
                        error = np.minimum(np.nan_to_num(misfit, nan=np.inf), tolerance)
                        exact.append((error.mean() / np.ptp(v), Fit(formula, agrees)))
                        if exact[-1][0] <= _EXACT:
                            break
            if exact:
                limit = max(_FAR_BETTER * min(error for error, _ in exact), _EXACT)
                return next(fit for error, fit in exact if error <= limit)
            if group is _PLAIN:
                fit = _best_rounded(rough, y, x, tolerance)
                if fit and fit.agrees.mean() >= _NEARLY_ALL:
                    return fit
        return _best_rounded(rough, y, x, tolerance) if len(groups) > 1 else fit


def _ordered_points(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct values of `y` with their median `x`, less those that are out of order or capped."""
    order = np.lexsort([x, y])
    u, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    v = x[order][starts + counts // 2]
    if len(u) > 2 * _LEAST_POINTS:
        running = np.sort(sliding_window_view(np.pad(v, 2, mode="edge"), 5))[:, 2]
        kept = (v == running) & (np.diff(v, prepend=np.nan) != 0) & (np.diff(v, append=np.nan) != 0)
        u, v = (u[kept], v[kept]) if kept.sum() >= _LEAST_POINTS else (u, v)
    return evenly(u, _MOST_POINTS), evenly(v, _MOST_POINTS)


def _trimmed(fitter: Fitter, y: np.ndarray, x: np.ndarray) -> Formula:
    """Least trimmed squares, starting without the ends, where an outlier has the most leverage."""
    count = max(int(_KEPT_SHARE * len(y)), min(len(y), _LEAST_POINTS))
    kept = np.arange(count) + (len(y) - count) // 2
    for _ in range(_CONCENTRATION_STEPS):
        formula = fitter(y[kept], x[kept], 1.0)
        misfit = np.abs(formula.to_x(y) - x)
        best = np.sort(np.argsort(misfit)[:count])
        if np.array_equal(best, kept) or misfit[kept].max() <= _EXACT * np.ptp(x):
            break
        kept = best
    # The ends, if they fit as well as the rest, pin the curve down for extrapolation.
    close = misfit <= max(misfit[best].max() * _FAR_BETTER, 1e3 * _EXACT * np.ptp(x))
    return fitter(y[close], x[close], 1.0) if close.sum() > count else formula


def _best_rounded(rough: list, y: np.ndarray, x: np.ndarray, tolerance: float) -> Fit | None:
    """Of the `rough` fits, the best that agrees with `x` to within the rounding of `y`.

    Each is refined by weighted least squares. The best has the least Bayesian information
    criterion, `n log(mean squared residual) + parameters log(n)` (Schwarz, 1978, "Estimating
    the dimension of a model"), with the residuals of outliers capped.
    """
    error, n_values = rounding_error(y), len(np.unique(y))
    believable = np.median(error) < _FINE * y.std() or len(np.unique(x)) > _FINER_INPUTS * n_values
    if not (error.any() and believable and n_values >= _LEAST_POINTS):
        return None

    def allowed(formula: Formula) -> np.ndarray:
        moved = [np.abs(formula.to_x(y + side * error) - formula.to_x(y)) for side in (-1, 1)]
        return np.fmax(*moved) + tolerance

    def misfit(formula: Formula) -> np.ndarray:
        return np.nan_to_num(np.abs(formula.to_x(y) - x) / allowed(formula), nan=np.inf)

    found = []
    for formula, fitter, n_parameters in [*((f, None, 0) for f in _UNSCALED), *rough]:
        # The first round takes in pairs that a rough fit misses by a few units of rounding.
        for limit in (_FAR_BETTER, _CAP, _SLACK):
            close = misfit(formula) <= limit
            if fitter and 2 * close.sum() > len(y):
                formula = fitter(y[close], x[close], 1 / allowed(formula)[close])
        off = misfit(formula)
        if mostly(off <= _SLACK, y):
            cost = len(y) * np.log(np.square(np.minimum(off, _CAP)).mean())
            found.append((cost + n_parameters * np.log(len(y)), Fit(formula, off <= _SLACK, True)))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _scaled(shape: Shape, y: np.ndarray, x: np.ndarray, weights: Any) -> Formula:
    """The formula of a given `(g, c, d)`, with the `a` and `b` of weighted least squares."""
    g, c, d = shape
    curve, shares = Formula(g, c=c, d=d).to_x(y), np.square(weights) + np.zeros(len(y))
    shares /= shares.sum()
    curve_mean, x_mean = shares @ curve, shares @ x
    weighted = shares * (curve - curve_mean)
    a = weighted @ (x - x_mean) / (weighted @ (curve - curve_mean))
    return Formula(g, a, x_mean - a * curve_mean, c, d)


def _line(y: np.ndarray, x: np.ndarray, weights: Any) -> Formula:
    return _scaled(("identity", 1.0, -y[0]), y, x, weights)


def _shifted_log(sign: float, y: np.ndarray, x: np.ndarray, weights: Any) -> Formula:
    c = sign / np.ptp(y)
    least = (c * y).min()
    starts = [[power] for power in range(-20, 12, 2)]
    return _refine(lambda p: ("log", c, np.exp(p[0]) - least), starts, y, x, weights)


def _shifted_signed_log(third: int, y: np.ndarray, x: np.ndarray, weights: Any) -> Formula:
    """A signed logarithm, searched from starts with their kink in one `third` of the data."""
    mean, std = y.mean(), y.std()

    def shape(p: Any) -> Shape:
        c = np.exp(p[0]) / std
        return "signed", c, -c * (mean + p[1] * std)

    kinks = np.split(np.quantile(y, np.linspace(0.01, 0.99, 12)), 3)[third]
    return _refine(shape, list(product(range(-3, 7), (kinks - mean) / std)), y, x, weights)


def _refine(
    shape: Callable[[Any], Shape], starts: list, y: np.ndarray, x: np.ndarray, weights: Any
) -> Formula:
    """Levenberg-Marquardt least squares over the parameters of `shape`, from the best start."""
    from scipy.optimize import leastsq

    unit = weights / np.mean(weights) / np.ptp(x)

    def residuals(p: Any) -> np.ndarray:
        misfit = (_scaled(shape(p), y, x, weights).to_x(y) - x) * unit
        return np.where(np.isfinite(misfit), misfit, 1.0)

    start = min(starts, key=lambda p: np.square(residuals(p)).sum())
    found = leastsq(residuals, start, full_output=True, xtol=1e-14, ftol=1e-10, maxfev=200)[0]
    return _scaled(shape(found), y, x, weights)


def _inverted(fitter: Fitter, y: np.ndarray, x: np.ndarray, weights: Any) -> Formula:
    """The curve of `fitter` from `x` to `y`, as when the target is the side that was logged."""
    return fitter(x, y, 1.0).inverse()


def _both_ways(fitters: list[Fitter], n_parameters: int) -> list[tuple[Fitter, int]]:
    inverted: list[Fitter] = [partial(_inverted, fitter) for fitter in fitters]
    return [(fitter, n_parameters) for fitter in fitters + inverted]


_UNSCALED = [Formula(g) for g in ("identity", "signed", "log")]
_PLAIN = [(_line, 2), *_both_ways([partial(_scaled, (g, 1.0, 0.0)) for g in ("signed", "log")], 2)]
_SEARCHES = [
    _both_ways([partial(_shifted_log, sign) for sign in (1.0, -1.0)], 3),
    _both_ways([partial(_shifted_signed_log, third) for third in range(3)], 4),
]
