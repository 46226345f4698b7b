"""One recurrent branch and head for each channel."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._fitting import check_choice, require
from ..base import layer_sizes, parameters
from ..networks._branched import branched_body
from ..networks._heads import BranchHead, Head
from ..networks._recurrent import CELLS
from ._recurrent import EachStepRegressor


@parameters
class BranchedRegressor(EachStepRegressor):
    """One model with an independent recurrent branch and head for each channel.

    Each channel's future is predicted from that channel alone, so `y` must have the same number
    of columns for every channel.

    Parameters
    ----------
    cell : {"lstm", "gru", "rnn"}, or one for each channel
    branch_units : tuple, optional
        For each channel, an int or a tuple of layer sizes. By default all have `units`.
    {shared}

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = skts.make_xy(skts.to_panel(np.random.default_rng(0).normal(size=(50, 2))))
    >>> model = skts.BranchedRegressor(cell=("lstm", "gru"), branch_units=(4, 6), epochs=2)
    >>> make_pipeline(skts.Windower(3), model).fit(X, y).predict(X).shape
    (49, 2)
    """

    _any_length = _masks_padding = True

    cell: Any = "lstm"
    branch_units: Any = None

    def _body(self, x: Any) -> Any:
        n = self._n_channels
        cells = self.cell if isinstance(self.cell, list | tuple) else [self.cell] * n
        units = [self.units] * n if self.branch_units is None else self.branch_units
        for name, value in (("cell", cells), ("branch_units", units)):
            ok = isinstance(value, list | tuple | np.ndarray) and len(value) == n
            require(ok, name, f"a tuple with an entry for each of X's {n} channels", value)
        for cell in cells:
            check_choice("cell", cell, CELLS)
        sizes = [layer_sizes("branch_units", size, 1) for size in units]
        return branched_body(x, cells, sizes, float(self.dropout), self._each_step)

    def _head(self) -> Head:
        n, owners = self._n_channels, [link.channel for link in self._links if link]
        each = self._n_outputs // n
        if len(owners) < self._n_outputs:
            owners = np.repeat(np.arange(n), each).tolist()
        if not each or list(np.bincount(owners, minlength=n)) != [self._n_outputs / n] * n:
            raise ValueError(
                f"BranchedRegressor predicts each of X's {n} channels from itself, so y needs "
                f"equally many columns for each; got {self._n_outputs} in all."
            )
        levels = self.quantiles_ or ()
        return BranchHead(self._n_outputs, bool(self.normalize), tuple(owners), levels=levels)
