"""All that training changes in a model, as arrays under names that are the same in any process."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import keras

from ._private import all_layers

State = dict[str, dict[str, Any]]
"""The `weights`, the dropout `seeds`, the `optimizer`'s variables, and which are `trainable`."""


def forward_variables(model: keras.Model) -> list[keras.Variable]:
    """The variables that the model's output may depend on: its weights, and its seeds."""
    variables = [*model.weights, *(v for layer in model.layers for v in layer.variables)]
    return list({id(variable): variable for variable in variables}.values())


def named_variables(model: keras.Model) -> State:
    """The model's variables, and under `trainable` its layers and weights, by part and name."""
    weights: dict[str, Any] = {}
    seeds: dict[str, Any] = {}
    layers: dict[str, Any] = {}
    named: dict[int, str] = {}
    # Keras numbers layers across the process. Here those of one name are numbered in the model.
    stems = ((_stem(layer.name), layer) for layer in model.layers)
    for prefix, layer in [*_numbered(stems), ("model", model)]:
        own = layer.weights
        is_weight = {id(variable) for variable in own}
        others = [v for v in layer.variables if id(v) not in is_weight and layer is not model]
        for part, variables in (weights, own), (seeds, others):
            variables = [variable for variable in variables if id(variable) not in named]
            for name, variable in _numbered((f"{prefix}/{_stem(v.name)}", v) for v in variables):
                part[name], named[id(variable)] = variable, name
        if own and layer is not model:
            layers |= _numbered((prefix, inner) for inner in all_layers(layer))
    owners = {v.path.replace("/", "_"): named[id(v)] for v in model.weights}
    slots = _numbered((_slot_name(v.name, owners), v) for v in model.optimizer.variables)
    ordered = {named[id(variable)]: variable for variable in model.weights}
    return {
        "weights": ordered,
        "seeds": seeds,
        "optimizer": dict(slots),
        "trainable": layers | weights,
    }


def read_state(model: keras.Model) -> State:
    """The values of `named_variables`."""
    return {
        part: {name: v.trainable if part == "trainable" else v.numpy() for name, v in named.items()}
        for part, named in named_variables(model).items()
    }


def write_trainable(model: keras.Model, state: State) -> None:
    """Freeze what was frozen. This comes before the optimizer is built."""
    for name, part in named_variables(model)["trainable"].items():
        if state["trainable"].get(name, part.trainable) != part.trainable:
            part.trainable = not part.trainable


def write_state(model: keras.Model, state: State) -> None:
    """The inverse of `read_state`, into a model that was built in the same way."""
    named = named_variables(model)
    if named["weights"].keys() != state["weights"].keys():
        differing = sorted(named["weights"].keys() ^ state["weights"].keys())
        raise ValueError(
            f"The saved weights do not fit the network that is built now; they differ in "
            f"{differing[:5]}. Has the function that builds it changed?"
        )
    # How many seeds a layer has differs between Keras versions, and any seed will do.
    for part in ("weights", "seeds", "optimizer"):
        for name in named[part].keys() & state[part].keys():
            named[part][name].value.assign(state[part][name], read_value=False)
    refresh_constants(model)


def refresh_constants(model: keras.Model) -> None:
    """After its weights are set, have each adapted layer copy them to the constants it uses."""
    for layer in all_layers(model):
        if hasattr(layer, "finalize_state"):
            layer.finalize_state()


def _stem(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _numbered(pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The pairs, with `#2`, `#3` and so on after a name that repeats."""
    counts: Counter = Counter()
    numbered = []
    for name, item in pairs:
        counts[name] += 1
        numbered.append((name if counts[name] == 1 else f"{name}#{counts[name]}", item))
    return numbered


def _slot_name(name: str, owners: dict[str, str]) -> str:
    """An optimizer names a slot after the path of its weight, such as `dense_7_kernel_momentum`."""
    for cut in (found.start() for found in reversed(list(re.finditer("_", name)))):
        if name[:cut] in owners:
            return f"{owners[name[:cut]]}/{name[cut + 1 :]}"
    return name
