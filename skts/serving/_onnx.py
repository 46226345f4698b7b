"""Fitted regressors and classifiers whose networks run in ONNX Runtime."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from .._fitting import import_extra
from .._saving import Saved
from ..encoding._predicting import Forward, Predicts, PredictsClasses, PredictsNumbers

_ERRORS_ONLY = 3  # ONNX Runtime's log level.


@dataclass
class Graph(Saved, saved_as="onnx graph"):
    """A serialised ONNX model with one input and one output."""

    model: bytes

    def __call__(self, x: np.ndarray, batch_size: int) -> np.ndarray:
        session, x = self._session, np.ascontiguousarray(x, np.float32)
        name, starts = session.get_inputs()[0].name, range(0, len(x), batch_size)
        return np.concatenate(
            [session.run(None, {name: x[at : at + batch_size]})[0] for at in starts]
        )

    @cached_property
    def _session(self) -> Any:
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        # Left to itself, it would count the machine's cores, and not those that it may use.
        options.intra_op_num_threads = joblib.cpu_count(only_physical_cores=False)
        # Its waiting threads would otherwise keep the cores from the NumPy code between its runs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return runtime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])


class Exported(Saved, Predicts, BaseEstimator):
    """What `to_onnx` puts in the place of a network.

    It has the network's plain parameters as attributes and, if that was fitted, its encoder.
    """

    exported_from: str
    _parameter_names: tuple
    _graphs: dict[bool, Graph]
    _rows_at_once: int

    def fit(self, X: Any, y: Any = None, **options: Any) -> NoReturn:
        """Refuse, since an exported model can only predict."""
        raise TypeError(
            f"This {self.exported_from} was exported by to_onnx, and can only predict. Fit the "
            "original, and export it again."
        )

    def _refresh(self, X: Any, y: Any, sample_weight: Any) -> NoReturn:
        self.fit(X, y)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The original's parameters that are plain values."""
        return {name: getattr(self, name) for name in self._parameter_names}

    def _forward(self, embedding: bool = False) -> Forward:
        if embedding not in self._graphs:
            raise TypeError("to_onnx exports a network's features only within a NetworkEmbedder.")
        return self._graphs[embedding]

    def _chunk_size(self, shape: tuple[int, ...]) -> int:
        return self._rows_at_once

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_graphs")

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"to_onnx({self.exported_from})"


class OnnxRegressor(PredictsNumbers, RegressorMixin, Exported, saved_as="onnx regressor"):
    """An exported regressor."""

    _stated_quantiles: Any = None


class OnnxClassifier(PredictsClasses, ClassifierMixin, Exported, saved_as="onnx classifier"):
    """An exported classifier."""

    _gives_logits = False
