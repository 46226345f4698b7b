"""Attention networks."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._fitting import MAX_UNITS, check_count, check_share
from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..networks._transformer import TransformerSettings, transformer_body

_SIZES = ("embed_dim", "n_blocks", "n_heads", "head_size", "ff_dim")
# Rows are predicted in chunks whose attention scores fit in a processor's cache.
_CHUNK_PATCHES, _LARGEST_CHUNK = 2048, 128


@parameters
class _Transformer(NeuralEstimator):
    _parameter_doc = """\
patch_size : int or "auto"
        The steps in each patch. A new patch starts every quarter of that. "auto" gives at most
        64 patches to a classifier, and 16 to a regressor.
    embed_dim : int
        The size of each patch's embedding. `units` are the hidden layers that lead to it.
    n_blocks, n_heads, head_size : int
        The number of encoder blocks, of attention heads in each, and the size of a head.
    ff_dim : int
        The width of each block's feed-forward layer. `dropout` applies within the blocks.
    mlp_units : int or tuple of int
        The sizes of dense layers after pooling; by default there are none.
    mlp_dropout : float
        The dropout rate after each of those."""
    _masks_padding = True
    _settings = TransformerSettings()

    patch_size: int | str = "auto"
    embed_dim: int = 32
    n_blocks: int = 2
    n_heads: int = 2
    head_size: int = 16
    ff_dim: int = 64
    mlp_units: Any = ()
    mlp_dropout: float = 0.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("patch_size", self.patch_size, also=["auto"], most=MAX_UNITS)
        for name in _SIZES:
            check_count(name, getattr(self, name), most=MAX_UNITS)
        layer_sizes("mlp_units", self.mlp_units)
        check_share("mlp_dropout", self.mlp_dropout)

    def _patch_size(self) -> int:
        if self.patch_size != "auto":
            return int(self.patch_size)
        return self._settings.overlap * -(-self._size // self._settings.most_patches)

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        stride = self._settings.stride(self._patch_size())
        return int(np.clip(_CHUNK_PATCHES * stride // shape[1], 1, _LARGEST_CHUNK))

    def _body(self, x: Any) -> Any:
        return transformer_body(
            x,
            patch_size=self._patch_size(),
            units=layer_sizes("units", self.units),
            dropout=float(self.dropout),
            mlp_units=layer_sizes("mlp_units", self.mlp_units),
            mlp_dropout=float(self.mlp_dropout),
            settings=self._settings,
            **{name: int(getattr(self, name)) for name in _SIZES},
        )


@parameters
class TransformerRegressor(_Transformer, NeuralRegressor):
    """A Transformer encoder over patches beside a linear path, for regression.

    Sequences are aligned at their ends, and cropped to the longest seen in `fit`.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import numpy as np, skts
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = skts.make_xy(skts.to_panel(np.sin(np.arange(400) / 3)))
    >>> pipe = make_pipeline(skts.Windower(12), skts.TransformerRegressor(random_state=0))
    >>> pipe.fit(X, y).score(X, y) > 0.99
    True
    """

    _settings = TransformerSettings(most_patches=16)

    def _default_batch_size(self, n_rows: int) -> int:
        return min(super()._default_batch_size(n_rows), 64)


@parameters
class TransformerClassifier(_Transformer, NeuralClassifier):
    """A Transformer encoder over patches, for classification.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 16, random_state=0)
    >>> skts.TransformerClassifier(epochs=2).fit(X, y).predict_proba(X).shape
    (30, 3)
    """

    _any_length = True

    def _body(self, x: Any) -> Any:
        return super()._body(self._jittered(x, self._settings.stride(self._patch_size())))

    def _default_batch_size(self, n_rows: int) -> int:
        return 32

    def _default_steps(self, n_rows: int, batch_size: int) -> int:
        return int(np.clip(150 * n_rows / batch_size, 300, 2000))
