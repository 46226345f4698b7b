"""Copying any fitted object, with each network in it exported to ONNX."""

from __future__ import annotations

import io
import pickle
from importlib import import_module
from numbers import Number
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._fitting import import_extra
from ..encoding._chronos import ChronosEncoder
from ..encoding._predicting import Predicts, PredictsClasses
from ..sequences import NetworkEmbedder
from ._onnx import Exported, Graph, OnnxClassifier, OnnxRegressor

Fitted = TypeVar("Fitted")

# What predicting reads of a fitted network, and what a user may want to see of it.
_KEPT = (
    *("_encoder", "_flat_input", "_output_shape", "_y_shape", "_stated_quantiles", "_gives_logits"),
    *("_names", "_size", "_n_channels", "_ragged", "_tabular", "_any_length"),
    *("n_features_in_", "feature_names_in_", "classes_", "target_channels_", "history_"),
)
# An exported network takes any number of rows, so its chunks are those of a large input.
_MANY_ROWS = 1_000_000
# The export is checked on this many rows, to this share of the size of the network's output.
_CHECKED_ROWS, _TOLERANCE = 3, 1e-3
_TRAINING_LIBRARIES = ("keras", "tensorflow", "scikeras")


def to_onnx(fitted: Fitted) -> Fitted:
    """Copy a fitted model, so that it loads and predicts where TensorFlow is not installed.

    Each network in it is exported by Keras, checked against the original, and from then on run by
    ONNX Runtime. All else is the same code, so the copy takes the same input and gives the same
    results, to the rounding of float32. It cannot be trained. Save it with joblib.

    It needs `pip install "skts[onnx]"`.

    Parameters
    ----------
    fitted : estimator, pipeline, search, forecaster or detector

    Returns
    -------
    The copy. `fitted` is not changed.
    """
    check_is_fitted(fitted)
    copier = _Copier(stream := io.BytesIO())
    copier.dump(fitted)
    stream.seek(0)
    loader = pickle.Unpickler(stream)
    loader.persistent_load = copier.replacements.__getitem__  # type: ignore[method-assign]
    return loader.load()


class _Copier(pickle.Pickler):
    """Pickling visits all that is saved, however a network is wrapped or nested."""

    def __init__(self, stream: io.BytesIO):
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.replacements: dict[int, Any] = {}
        self._originals: list = []  # They are kept alive, so that no other object gets their id.
        self._embeds = False

    def persistent_id(self, part: Any) -> int | None:
        self._embeds |= isinstance(part, NetworkEmbedder)
        if id(part) not in self.replacements:
            if isinstance(part, Predicts) and not isinstance(part, Exported):
                self.replacements[id(part)] = _exported(part, self._embeds)
            elif _needs_tensorflow(part):  # Such as an optimizer in the grid of a search.
                self.replacements[id(part)] = getattr(part, "__name__", type(part).__name__)
            elif _is_arrow_text(part):  # pandas makes these if it can, and they need pyarrow.
                self.replacements[id(part)] = _as_python_text(part)
            else:
                return None
            self._originals.append(part)
        return id(part)


def _needs_tensorflow(part: Any) -> bool:
    kinds = part.__mro__ if isinstance(part, type) else type(part).__mro__
    modules = [kind.__module__ for kind in kinds] + [getattr(part, "__module__", None)]
    return any(str(module).partition(".")[0] in _TRAINING_LIBRARIES for module in modules)


def _is_arrow_text(part: Any) -> bool:
    dtype = part.dtype if isinstance(part, pd.api.extensions.ExtensionArray) else part
    return isinstance(dtype, pd.StringDtype) and dtype.storage != "python"


def _as_python_text(part: Any) -> Any:
    """A pandas array of text, or its dtype, with the same meaning but held by Python."""
    dtype = getattr(part, "dtype", part)
    options = {} if dtype.na_value is pd.NA else {"na_value": dtype.na_value}
    plain = pd.StringDtype("python", **options)
    return plain if part is dtype else part.astype(plain)


def _exported(network: Any, embeds: bool) -> Exported:
    made: Any = OnnxClassifier() if isinstance(network, PredictsClasses) else OnnxRegressor()
    params = network.get_params(deep=False)
    plain = {name: v for name, v in params.items() if isinstance(v, str | Number | None)}
    vars(made).update(plain, exported_from=type(network).__name__, _parameter_names=tuple(plain))
    if not network.__sklearn_is_fitted__():  # A search or a forecaster keeps an unfitted one too.
        return made
    kept = {name: getattr(network, name) for name in _KEPT if hasattr(network, name)}
    vars(made).update(pickle.loads(pickle.dumps(kept)))
    made._rows_at_once = network._chunk_size((_MANY_ROWS, network._size, network._n_channels))
    made._graphs = {embedding: _graph(network, embedding) for embedding in {False, embeds}}
    return made


def _graph(network: Any, embedding: bool) -> Graph:
    import_extra("tf2onnx", "onnx")
    export = import_module("..training._export", __package__)
    shape = network._model_input_shape()
    if isinstance(encoder := network._encoder, ChronosEncoder):  # Its steps come in whole patches.
        shape = shape[0], encoder.n_ahead + 2 * encoder.layout.patch
    # Values from 0 to 1 are valid for every input, even one that a network reads as a lead.
    x = np.random.default_rng(0).random((_CHECKED_ROWS, *shape), np.float32)
    free = network._input_shape if not network._flat_input else shape
    problem = f"{type(network).__name__} could not be exported to ONNX"
    try:
        graph = Graph(export.onnx_bytes(network._network, free, embedding))
        given = graph(x, len(x))
    except ImportError:
        raise
    except Exception as error:  # The converter and the runtime raise errors of many kinds.
        raise ValueError(f"{problem}; a layer may have no counterpart there: {error}") from error
    expected = network._forward(embedding)(x, len(x))
    if not np.allclose(given, expected, rtol=0, atol=_TOLERANCE * max(np.abs(expected).max(), 1)):
        raise ValueError(f"{problem}: the export's output differs from the network's.")
    return graph
