"""The parameters that all networks share, written once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import wraps
from numbers import Real
from typing import Any, dataclass_transform

import numpy as np

from .._fitting import MAX_UNITS, check_choice, check_count, check_share, is_count, require

# A parameter such as `optimizer__momentum` is routed by scikeras to the object before the `__`.
_DESTINATIONS = ("optimizer", "loss", "metrics", "callbacks", "model")
_ROUTED_TO_FIT = "fit__validation_data"
# What skts has in place of these parameters of scikeras.
_IN_PLACE_OF = {
    "validation_split": "validation_fraction with early_stopping=True",
    "build_fn": "model",
    "shuffle": "nothing, since rows are always shuffled",
}
_TRAINING_ONLY = (
    *("epochs", "max_steps", "batch_size", "learning_rate", "learning_rate_schedule", "callbacks"),
    *("early_stopping", "validation_fraction", "patience", "warm_start", "random_state", "verbose"),
    "fit",
)

SHARED_DOC = """\
units : int or tuple of int
        The size of each hidden layer.
    dropout : float
        The dropout rate after each hidden layer.
    epochs, max_steps : int, optional
        The number of passes over the data, and of weight updates. Given both, the shorter
        holds. Given neither, the length follows the size of the data.
    batch_size : int or "auto"
        Rows in each update.
    learning_rate : float or "auto"
        The full learning rate. "auto" also takes that of an optimizer object. A rate among the
        optimizer's options comes before this one.
    learning_rate_schedule : {"warmup_decay", "constant"}
        Rise over the first tenth of training and then fall to zero, or stay constant.
    optimizer : str, Keras optimizer or its class
    optimizer_params : dict, optional
        Options for the optimizer, such as `{"momentum": 0.9}`.
    loss : str, Keras loss or function
        Measured on the normalised targets.
    metrics : list of Keras metrics or their names, optional
        Measured on the normalised targets, and logged in `history_`.
    early_stopping : bool or "auto"
        Hold out rows, stop when their loss stalls, and keep the best weights. "auto" is off
        when `epochs` or `max_steps` is given, or when there are too few rows to spare.
    validation_fraction : float
        The share of rows held out: the latest of each series, or a stratified sample.
    patience : int
        Epochs without improvement before stopping.
    normalize : {"window", "global", None}
        "window" makes a regressor forecast the change from the last value, in units of the
        window's spread, and makes a classifier standardise each sample. "global" standardises
        over the training set. None gives the plain network.
    callbacks : list or dict of Keras callbacks or their classes, optional
        They are copied for each fit; the copies are in `callbacks_`.
    warm_start : bool
        Go on from the fitted weights.
    random_state : int, RandomState or None
    verbose : int
        1 shows a progress bar.
    run_eagerly : bool
        Run the network step by step in Python, to debug it. This is many times slower."""
ROUTED_DOC = """\
**routed
        Parameters that scikeras routes, such as `optimizer__momentum`, `loss__delta` or
        `callbacks__0__patience`."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: Any) -> Any:
    """Make a class's public, annotated attributes, inherited ones too, its constructor's keywords.

    Use it as a decorator on a subclass of `NeuralEstimator`. The constructor also takes routed
    parameters. `{shared}` in the class's docstring becomes the description of the inherited ones.
    """
    inherited = [vars(base).get("_parameter_doc") for base in reversed(cls.__mro__)]
    cls.__doc__ = (cls.__doc__ or cls.__name__).replace(
        "{shared}", "\n    ".join(filter(None, [*inherited, ROUTED_DOC]))
    )
    # Declared again here, each default is looked up as any attribute is. A dataclass would
    # instead let a mixin bring back the base's default over the classifier's.
    for base in cls.__mro__[1:]:
        fields = vars(base).get("__dataclass_fields__", {})
        cls.__annotations__ = {name: f.type for name, f in fields.items()} | cls.__annotations__
    cls.__annotations__ = {k: v for k, v in cls.__annotations__.items() if not k.startswith("_")}
    cls = dataclass(cls, kw_only=True, eq=False, repr=False)
    set_fields = cls.__init__

    # The signature stays that of the fields, from which scikit-learn reads the parameters.
    @wraps(set_fields)
    def __init__(self: Any, **params: Any) -> None:
        routed = {
            name: params.pop(name) for name in params.keys() - cls.__dataclass_fields__.keys()
        }
        check_routed(self, routed, TypeError)
        set_fields(self, **params)
        vars(self).update(sorted(routed.items()))

    cls.__init__ = __init__
    return cls


def is_routed(name: str) -> bool:
    """Whether scikeras routes the parameter of this name."""
    destination, _, option = name.partition("__")
    return bool(option) and (destination in _DESTINATIONS or name == _ROUTED_TO_FIT)


def check_routed(estimator: Any, names: Iterable[str], error: type[Exception]) -> None:
    """Refuse any of these `names`, which are not in the signature, unless it can be routed."""
    fields = estimator.__dataclass_fields__
    for name in names:
        if is_routed(name) and name.partition("__")[0] in (*fields, "fit"):
            continue
        plain = name.removeprefix("fit__")
        if plain in fields or plain in _IN_PLACE_OF:
            advice = f"In its place skts has {_IN_PLACE_OF.get(plain, plain)}."
        else:
            prefixes = [f"{prefix}__" for prefix in _DESTINATIONS if prefix in fields]
            advice = f"Valid are {sorted(fields)}, and names that start with one of {prefixes}."
        raise error(f"Invalid parameter {name!r} for {type(estimator).__name__}. {advice}")


def shapes_network(name: str) -> bool:
    """Whether a change to this parameter needs a new Keras model."""
    return name.partition("__")[0] not in _TRAINING_ONLY


def layer_sizes(name: str, value: Any, least: int = 0) -> tuple[int, ...]:
    """The parameter `name`, an int or a sequence of at least `least` ints, as a checked tuple."""
    sizes = tuple(value) if isinstance(value, list | tuple | np.ndarray) else (value,)
    ok = len(sizes) >= least and all(is_count(size) and size <= MAX_UNITS for size in sizes)
    require(ok, name, f"an int from 1 to {MAX_UNITS:,}, or a tuple of them", value)
    return tuple(map(int, sizes))


@parameters
class SharedParameters:
    """The shared parameters and their checks."""

    _parameter_doc = SHARED_DOC

    units: Any = 64
    dropout: float = 0.0
    epochs: int | None = None
    max_steps: int | None = None
    batch_size: int | str = "auto"
    learning_rate: float | str = "auto"
    learning_rate_schedule: str = "warmup_decay"
    optimizer: Any = "adam"
    optimizer_params: dict | None = None
    loss: Any = "mae"
    metrics: Any = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.2
    patience: int = 10
    normalize: str | None = "window"
    callbacks: Any = None
    warm_start: bool = False
    random_state: Any = None
    verbose: int = 0
    run_eagerly: bool = False

    def _check_dropout(self) -> None:
        check_share("dropout", self.dropout)

    def _check_parameters(self) -> None:
        layer_sizes("units", self.units)
        self._check_dropout()
        check_count("epochs", self.epochs, also=[None])
        check_count("max_steps", self.max_steps, also=[None])
        check_count("batch_size", self.batch_size, also=["auto"])
        rate = self.learning_rate
        ok = 0 < float(rate) < np.inf if isinstance(rate, Real) else rate == "auto"
        require(ok, "learning_rate", "a positive number or 'auto'", rate)
        schedules = ("warmup_decay", "constant")
        check_choice("learning_rate_schedule", self.learning_rate_schedule, schedules)
        options = self.optimizer_params
        require(isinstance(options, dict | None), "optimizer_params", "a dict or None", options)
        check_choice("early_stopping", self.early_stopping, ("auto", True, False))
        check_share("validation_fraction", self.validation_fraction, zero=False)
        check_count("patience", self.patience)
        check_choice("normalize", self.normalize, ("window", "global", None))
        check_choice("warm_start", self.warm_start, (False, True))
        check_choice("verbose", self.verbose, (0, 1))
        check_choice("run_eagerly", self.run_eagerly, (False, True))
