"""Recurrent networks."""

from __future__ import annotations

from typing import Any, ClassVar

from .._fitting import check_choice
from ..base import NeuralClassifier, NeuralEstimator, NeuralRegressor, layer_sizes, parameters
from ..networks._recurrent import recurrent_body

_DOC = """{layers} layers, for {task}.

    Parameters
    ----------
    {{shared}}

    Examples
    --------
    >>> import skts
    >>> X, y = skts.datasets.make_waveforms(30, 8, random_state=0)
    >>> skts.{name}(units=8, epochs=2).fit(X, y).predict(X).shape
    (30,)
    """


class _Recurrent(NeuralEstimator):
    _any_length = _masks_padding = True
    _cell: ClassVar[str]

    def _body(self, x: Any) -> Any:
        units, each_step = layer_sizes("units", self.units, 1), getattr(self, "_each_step", False)
        return recurrent_body(x, self._cell, units, float(self.dropout), each_step)


@parameters
class EachStepRegressor(NeuralRegressor):
    """A regressor that can give an output at every step."""

    _parameter_doc = """\
return_sequences : bool
        Predict at every step of the window, for `y` of shape `(rows, steps, channels)`. The
        data is then standardised globally, so that no step's output depends on a later step."""

    return_sequences: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("return_sequences", self.return_sequences, (False, True))


@parameters
class RNNRegressor(_Recurrent, EachStepRegressor):
    __doc__ = _DOC.format(layers="Simple tanh recurrent", task="regression", name="RNNRegressor")
    _cell = "rnn"


@parameters
class LSTMRegressor(_Recurrent, EachStepRegressor):
    __doc__ = _DOC.format(layers="LSTM", task="regression", name="LSTMRegressor")
    _cell = "lstm"


@parameters
class GRURegressor(_Recurrent, EachStepRegressor):
    __doc__ = _DOC.format(layers="GRU", task="regression", name="GRURegressor")
    _cell = "gru"


@parameters
class RNNClassifier(_Recurrent, NeuralClassifier):
    __doc__ = _DOC.format(
        layers="Simple tanh recurrent", task="classification", name="RNNClassifier"
    )
    _cell = "rnn"


@parameters
class LSTMClassifier(_Recurrent, NeuralClassifier):
    __doc__ = _DOC.format(layers="LSTM", task="classification", name="LSTMClassifier")
    _cell = "lstm"


@parameters
class GRUClassifier(_Recurrent, NeuralClassifier):
    __doc__ = _DOC.format(layers="GRU", task="classification", name="GRUClassifier")
    _cell = "gru"
