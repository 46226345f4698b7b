import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from skts.networks._recurrent import CELLS, recurrent_body
from skts.training._private import use_faster_loops


def output_and_gradients(model, x, training):
    with tf.GradientTape() as tape:
        output = model(x, training=training)
        loss = tf.reduce_sum((output - 1) ** 2)
    return [output, *tape.gradient(loss, model.trainable_variables)]


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("each_step", [False, True])
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("training", [False, True])
def test_our_loop_equals_the_stock_layers_of_an_export_on_padded_sequences(
    cell, each_step, training
):
    rng = np.random.default_rng(0)
    inputs = keras.Input((None, 2))
    ours = keras.Model(inputs, recurrent_body(inputs, cell, (4, 3), 0.0, each_step))
    use_faster_loops(ours)
    stock = keras.models.model_from_json(ours.to_json())
    weights = [rng.normal(size=w.shape) for w in ours.weights]
    ours.set_weights(weights)
    stock.set_weights(weights)
    x = rng.normal(size=(6, 5, 2)).astype(np.float32)
    x[np.arange(5) < np.arange(6)[:, None]] = np.nan
    for found, expected in zip(
        *(output_and_gradients(m, x, training) for m in (ours, stock)), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5, equal_nan=False)
