"""What a network would predict for rows that it was not trained on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..stats._ridge import Fold
from ._batches import Examples
from ._loop import train
from ._network import Network
from ._plan import Plan
from ._state import read_state, write_state


def left_out_outputs(
    network: Network, plan: Plan, examples: Examples, folds: list[Fold]
) -> np.ndarray:
    """Train without each fold in turn, and predict it. The network is left as it was.

    Rows that are in no fold get NaN.
    """
    start, plan = read_state(network.model), replace(plan, bar=None)
    x = examples.load()[0]
    outputs = np.full((len(x), *network.model.output_shape[1:]), np.nan)
    for scored, omitted in folds:
        train(network, plan, replace(examples, rows=np.delete(examples.rows, omitted)), None)
        outputs[scored] = network.predictor.bind()(x[scored], plan.chunk_size(x.shape))
        write_state(network.model, start)
    return outputs
