"""Exporting a network to ONNX, through Keras."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from pathlib import Path

import tensorflow as tf

from ._embedding import feature_model
from ._network import Network
from ._private import KERAS_LOCK


def onnx_bytes(network: Network, shape: tuple, embedding: bool) -> bytes:
    """The network, or its `embedding`, for any number of rows of this shape."""
    model = feature_model(network) if embedding else network.model
    with KERAS_LOCK, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for layer in model.layers:
            if hasattr(layer, "inlining_constants"):
                stack.enter_context(layer.inlining_constants())
        path, signature = Path(folder, "network.onnx"), [tf.TensorSpec((None, *shape), name="x")]
        model.export(str(path), format="onnx", verbose=False, input_signature=signature)
        return path.read_bytes()
