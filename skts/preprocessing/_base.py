"""What the transformers share: every kind of input seen as a table of channels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._saving import Saved
from ..data._columns import require_same_columns
from ..data._windows import Windows, is_sequence_list


class Transformer(Saved, TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that passes NaN through, and that `set_output` cannot make lose an index."""

    _looks_back = 0
    """How many earlier rows a row's output depends on, which a forecast must then keep too."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs | {"auto_wrap_output_keys": None})

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what a 2-D array becomes. Frames, windows and 3-D arrays keep their kind.

        `"polars"` is refused, because a polars frame cannot hold a panel's index.
        """
        if transform is not None:
            self._check_output(transform)
            self._sklearn_output_config = {"transform": transform}
        return self

    def _transform_runs(self, X: Any, lengths: np.ndarray) -> Any:
        """Transform the runs of consecutive steps that make up `X`, each as if it were alone.

        A forecast starts from such runs. They may overlap, and need nothing that `fit` kept.
        """
        return self.transform(X)

    def _check_output(self, kind: str | None = None) -> str:
        """The kind of output asked of this step, or else of scikit-learn, if it can be given."""
        chosen = getattr(self, "_sklearn_output_config", {})
        kind = kind or chosen.get("transform", get_config()["transform_output"])
        if kind not in ("default", "pandas"):
            raise ValueError(
                f"{type(self).__name__} cannot give {kind!r} output, because series and time "
                'live in a pandas index. Use set_output(transform="pandas"), or '
                'sklearn.config_context(transform_output="pandas"), and convert the final result.'
            )
        return kind

    def _by_channel(self, X: Any, change: Callable[[Any], Any]) -> Any:
        """Apply `change` to the table of `X`'s channels, and return the same kind as `X`."""
        output = self._check_output()
        table = table_of(X, lazy=True)
        out = change(table)
        if isinstance(X, Windows):
            return replace(X, values=np.ascontiguousarray(out, dtype=np.float64))
        if is_sequence_list(X):
            parts = np.split(np.asarray(out), np.cumsum([len(x) for x in X])[:-1])
            return [part.reshape(np.shape(x)) for part, x in zip(parts, X, strict=True)]
        if isinstance(table, pd.DataFrame):
            if isinstance(out, pd.DataFrame):
                return out.set_axis(table.columns, axis=1).__finalize__(table)
            return pd.DataFrame(out, table.index, table.columns, copy=False).__finalize__(table)
        if table is not X:
            return np.asarray(out).reshape(np.shape(X))
        if output == "pandas" and isinstance(out, np.ndarray):
            return pd.DataFrame(out, columns=self.get_feature_names_out(), copy=False)
        return out

    def _remember_columns(self, names: Any, count: int) -> None:
        self._check_output()
        self.n_features_in_ = count
        self._columns = None if names is None else list(names)
        self.__dict__.pop("feature_names_in_", None)
        if self._columns and all(isinstance(name, str) for name in self._columns):
            self.feature_names_in_ = np.array(self._columns, dtype=object)

    def _check_columns(self, names: Any, count: int) -> None:
        self._check_output()
        if names is not None and self._columns is not None:
            require_same_columns(self._columns, names)
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def table_of(X: Any, lazy: bool = False) -> Any:
    """`X` with one column a channel. For windows: each observation, or with `lazy` their store."""
    if isinstance(X, Windows):
        values = X.values if lazy else X.observations()
        return pd.DataFrame(values, columns=X.channels, copy=False)
    if is_sequence_list(X):
        return np.concatenate([np.reshape(x, (len(x), -1)) for x in X])
    if isinstance(X, pd.Series):
        return X.to_frame()
    if len(X.shape if hasattr(X, "shape") else np.asarray(X).shape) == 3:
        array = np.asarray(X)
        return array.reshape(-1, array.shape[2])
    return X
