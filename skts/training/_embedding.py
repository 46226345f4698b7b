"""The part of a network that gives its features."""

from __future__ import annotations

import math

import keras

from ._network import Network


def feature_model(network: Network) -> keras.Model:
    """The network as far as the inputs of its output layers, which it gives as one vector.

    Those of skts's heads are named for it. In any other model it is the last layer with weights.
    """
    model = network.model
    if not getattr(model, "inputs", None):
        raise ValueError(
            "embed reads the features from the model's graph, and a subclass of keras.Model has "
            "none. Build the model with keras.Input."
        )
    heads = [layer for layer in model.layers if layer.name.endswith("_head")]
    heads = heads or [layer for layer in model.layers if layer.weights][-1:]
    # An ensemble lays the groups of each row along the batch.
    n_groups = getattr(network.head, "n_groups", 1)
    parts = [
        keras.ops.reshape(part, (-1, n_groups * math.prod(part.shape[1:])))
        for part in (layer.input for layer in heads)
    ]
    return keras.Model(model.inputs[0], keras.ops.concatenate(parts, axis=1))
