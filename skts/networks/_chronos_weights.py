"""Reading a Chronos-2 checkpoint into the tensors that every model in a process shares."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from ..encoding._chronos_calls import ChronosLayout
from ._checkpoint import Checkpoint, Files

_READING = threading.Lock()


@dataclass(frozen=True, eq=False)
class ChronosWeights:
    """A checkpoint's sizes, and its `tensors` under short names such as `block3/time/q`.

    A kernel is `(inputs, outputs)`, which TensorFlow multiplies by fastest, and has the gains of
    the norm before it multiplied in. A block's hidden layer is cut into `n_parts` square kernels,
    since without oneDNN a wide one runs at 60% of their speed on a single series.
    """

    layout: ChronosLayout
    n_blocks: int
    n_parts: int
    n_heads: int
    head_size: int
    epsilon: float
    rotary_base: float
    tensors: dict[str, tf.Tensor]


def chronos_weights(checkpoint: Checkpoint) -> ChronosWeights:
    """The weights of a checkpoint, which are read only once."""
    with _READING:
        return _read(checkpoint.files())


# Models keep their own weights alive, so this only has to span the gaps between fits.
@lru_cache(maxsize=2)
def _read(files: Files) -> ChronosWeights:
    config = files.config()
    try:
        layout = _layout(config)
        names = "d_model", "d_ff", "num_layers", "num_heads", "d_kv"
        width, hidden, n_blocks, n_heads, head_size = (int(config[name]) for name in names)
        constants = float(config["layer_norm_epsilon"]), float(config["rope_theta"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"The checkpoint in {files.folder} is not a Chronos-2 network that skts can run: its "
            f"configuration lacks or differs in {error}."
        ) from error
    if any(name.startswith(f"encoder.block.{n_blocks}.") for name in files.names()):
        raise ValueError(
            f"The weights in {files.folder} do not fit its configuration, of {n_blocks} blocks."
        )
    tensors, inner = {}, n_heads * head_size

    def kernel(name: str, source: str, n_in: int, n_out: int, gains: Any = 1) -> np.ndarray:
        array = files.tensor(f"{source}.weight", (n_out, n_in)) * gains
        tensors[name] = tf.transpose(array)
        return array.T

    def gains_of(source: str) -> np.ndarray:
        return files.tensor(f"{source}layer_norm.weight", (width,))

    ends = {
        "input": (3 * layout.patch, width, 1),
        "output": (width, layout.patch * len(layout.levels), gains_of("encoder.final_")),
    }
    for end, (n_in, n_out, gains) in ends.items():
        parts = {
            "hidden": (n_in, hidden, gains),
            "output": (hidden, n_out, 1),
            "residual": (n_in, n_out, gains),
        }
        for part, (n_rows, n_columns, factors) in parts.items():
            source = f"{end}_patch_embedding.{part}_layer"
            kernel(f"{end}/{part}", source, n_rows, n_columns, factors)
            tensors[f"{end}/{part}/bias"] = tf.constant(
                files.tensor(f"{source}.bias", (n_columns,))
            )
    tensors["separator"] = tf.constant(files.tensor("shared.weight", (2, width))[1])
    for block in range(n_blocks):
        for place, axis in enumerate(("time", "channels")):
            name, source = f"block{block}/{axis}", f"encoder.block.{block}.layer.{place}."
            gains, source = gains_of(source), f"{source}self_attention"
            *_, value = (kernel(f"{name}/{p}", f"{source}.{p}", width, inner, gains) for p in "qkv")
            output = kernel(f"{name}/o", f"{source}.o", inner, width)
        # A lone channel attends only to itself, which leaves one linear map.
        tensors[f"block{block}/channels/alone"] = tf.constant(value @ output)
        source = f"encoder.block.{block}.layer.2."
        up = files.tensor(f"{source}mlp.wi.weight", (hidden, width)) * gains_of(source)
        down = files.tensor(f"{source}mlp.wo.weight", (width, hidden))
        for number, start in enumerate(range(0, hidden, width)):
            tensors[f"block{block}/hidden{number}"] = tf.transpose(up[start : start + width])
            tensors[f"block{block}/output{number}"] = tf.transpose(down[:, start : start + width])
    sizes = n_blocks, -(-hidden // width), n_heads, head_size
    return ChronosWeights(layout, *sizes, *constants, tensors)


def _layout(config: dict[str, Any]) -> ChronosLayout:
    """What the encoder must know. A variant that computes anything else is refused."""
    if config["architectures"] != ["Chronos2Model"]:
        raise KeyError("architectures")
    config = config | config["chronos_config"]
    patch, levels = int(config["input_patch_size"]), tuple(map(float, config["quantiles"]))
    fixed = {"input_patch_stride": patch, "output_patch_size": patch, "dense_act_fn": "relu"}
    fixed |= {"use_arcsinh": True, "use_reg_token": True, "is_gated_act": False, "reg_token_id": 1}
    for name, value in fixed.items():
        if config.get(name, value) != value:
            raise KeyError(name)
    if 0.5 not in levels or len(levels) < 2 or list(levels) != sorted(set(levels)):
        raise KeyError("quantiles")
    context = int(config["context_length"])
    return ChronosLayout(
        patch,
        levels,
        context,
        reach=patch * int(config["max_output_patches"]),
        time_scale=float(config.get("time_encoding_scale") or context),
    )
