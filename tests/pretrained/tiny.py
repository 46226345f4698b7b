"""A Chronos-2 checkpoint of random weights, small enough to write in each run of the tests."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, HEADS, HEAD_SIZE, BLOCKS, PATCH = 16, 40, 2, 6, 2, 4
LEVELS = [0.01, *(k / 10 for k in range(1, 10)), 0.99]
CONFIG = {
    "architectures": ["Chronos2Model"],
    "chronos_pipeline_class": "Chronos2Pipeline",
    "model_type": "t5",
    "chronos_config": {
        "context_length": 256,
        "input_patch_size": PATCH,
        "input_patch_stride": PATCH,
        "output_patch_size": PATCH,
        "max_output_patches": 10,
        "quantiles": LEVELS,
        "time_encoding_scale": 256,
        "use_arcsinh": True,
        "use_reg_token": True,
    },
    "d_model": WIDTH,
    "d_ff": HIDDEN,
    "d_kv": HEAD_SIZE,
    "num_heads": HEADS,
    "num_layers": BLOCKS,
    "feed_forward_proj": "relu",
    "layer_norm_epsilon": 1e-6,
    "rope_theta": 10000.0,
    "vocab_size": 2,
}


def tensors(seed=0):
    """Random tensors, but for an output bias that keeps the quantiles in order."""
    inner, n_out = HEADS * HEAD_SIZE, PATCH * len(LEVELS)
    shapes = {"shared.weight": (2, WIDTH), "encoder.final_layer_norm.weight": (WIDTH,)}
    for end, n, m in ("input", 3 * PATCH, WIDTH), ("output", WIDTH, n_out):
        layers = {"hidden": (HIDDEN, n), "output": (m, HIDDEN), "residual": (m, n)}
        for layer, shape in layers.items():
            shapes[f"{end}_patch_embedding.{layer}_layer.weight"] = shape
            shapes[f"{end}_patch_embedding.{layer}_layer.bias"] = shape[:1]
    for block in range(BLOCKS):
        stem = f"encoder.block.{block}.layer"
        shapes |= {f"{stem}.{n}.layer_norm.weight": (WIDTH,) for n in range(3)}
        for n in range(2):
            shapes |= {f"{stem}.{n}.self_attention.{p}.weight": (inner, WIDTH) for p in "qkv"}
            shapes[f"{stem}.{n}.self_attention.o.weight"] = WIDTH, inner
        shapes[f"{stem}.2.mlp.wi.weight"] = HIDDEN, WIDTH
        shapes[f"{stem}.2.mlp.wo.weight"] = WIDTH, HIDDEN
    rng, out = np.random.RandomState(seed), {}  # This generator's stream will never change.
    for name, shape in shapes.items():
        out[name] = rng.normal(size=shape) / np.sqrt(shape[-1]) + ("norm" in name)
        out[name] *= 0.03 if name.startswith("output") and "hidden" not in name else 1
    steps = np.linspace(-1.5, 1.5, len(LEVELS))
    out["output_patch_embedding.output_layer.bias"] += np.repeat(steps, PATCH)
    return {name: tensor.astype(np.float32) for name, tensor in out.items()}


def write_checkpoint(folder, weights=None, **changes):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    save_file(weights or tensors(), folder / "model.safetensors", {"format": "pt"})
    return str(folder)
