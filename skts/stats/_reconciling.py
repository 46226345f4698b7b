"""Making forecasts of series and of their totals agree, with sparse matrices.

`members` is the summing matrix: it has a row for each total, with ones at that total's series.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import splu

from ._rowwise import mean_of

# No total counts as more certain than this share of its series together. That keeps the system
# solvable where two totals are the same, or a forecast claims no error.
_LEAST_VARIANCE = 1e-6


def min_trace(
    members: sparse.csr_array, forecasts: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Forecasts of the series, moved by what the totals' own forecasts say.

    `forecasts` has a row for each total and then for each series, and `variances` has the variance
    of each row's errors.

    Notes
    -----
    This is the minimum-trace estimate for a diagonal covariance (Wickramasuriya, Athanasopoulos and
    Hyndman, 2019, "Optimal forecast reconciliation for hierarchical and grouped time series through
    trace minimization"). With the summing matrix A, totals t, series b and their variances V and W::

        b + W A' (V + A W A')^-1 (t - A b)

    The system has one equation for each total, however many series there are.
    """
    totals, series = np.split(forecasts, [members.shape[0]])
    of_totals, of_series = np.split(variances, [members.shape[0]])
    weighted = members * of_series
    together = weighted.sum(axis=1)
    # Series that are certain cannot be moved, so any variance serves a total of only such series.
    own = np.where(together > 0, np.maximum(of_totals, _LEAST_VARIANCE * together), 1)
    system = (weighted @ members.T + sparse.diags_array(own)).tocsc()
    # The system is positive definite, so it needs no pivoting, which would fill it in.
    solver = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return series + weighted.T @ solver.solve(totals - members @ series)


def error_weights(x: np.ndarray, season: int) -> np.ndarray:
    """What stands for each error variance in `min_trace`, from the `(series, steps)` of a history.

    It is the root mean square of the seasonal changes, and not its square. Variances would treat
    the errors of a total's series as independent, and so trust their sum too much: one model
    forecasts them all, and its bias is common to them. A series with no such change is judged by
    its size.
    """
    squares = mean_of(np.square(x[:, season:] - x[:, :-season]))
    return np.sqrt(np.nan_to_num(np.where(np.isnan(squares), mean_of(np.square(x)), squares)))


def shared_variances(
    members: sparse.csr_array, levels: list[np.ndarray], deviations: np.ndarray
) -> np.ndarray:
    """For each level of totals, the share of a series' error variance that is common to its total.

    `levels` give the total of each series. `deviations` are those of the errors of the totals and
    then of the series.

    Notes
    -----
    A series' error is taken to be the sum of a part of its own and one factor for each total that
    it belongs to. The variance of each total is then linear in the shares. They are fitted by
    non-negative least squares, to the variances that the totals' own forecasts have.
    """
    of_totals, of_series = np.split(deviations, [members.shape[0]])
    weighted, counts = members * of_series, np.zeros(members.shape[0])
    independent = weighted @ of_series
    added = []
    for totals in levels:
        own = np.unique(totals)
        added.append((weighted @ members[own].T).power(2).sum(axis=1))
        counts[own] = len(own)
    # Misfits are relative, and each level counts alike, however many totals it has.
    sizes = np.maximum(np.square(of_totals), independent) * np.sqrt(counts)
    weights = 1 / np.where(sizes > 0, sizes, np.inf)
    system = (np.column_stack(added) - independent[:, None]) * weights[:, None]
    shares = nnls(system, (np.square(of_totals) - independent) * weights)[0]
    return shares / max(shares.sum(), 1)
