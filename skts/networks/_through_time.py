"""Training a recurrent layer with one matrix product a step in each direction.

Notes
-----
Each cell is written as `z = [x, 1, h] W`, followed by a function of `z` and the states that works
element by element. Backpropagation through time (Werbos, 1990) then needs only `dz W'` at each
step. The weights' gradient is the sum of `[x, 1, h]' dz` over the steps, which is one large product
after the loop. TensorFlow's own gradient of a loop would take it, and add it up, at every step.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ._gradients import with_own_gradient


def _rnn(z: Any, states: list) -> list:
    return [tf.tanh(z)]


def _lstm(z: Any, states: list) -> list:
    enter, forget, candidate, leave = tf.split(z, 4, axis=1)
    carry = tf.sigmoid(forget) * states[1] + tf.sigmoid(enter) * tf.tanh(candidate)
    return [tf.sigmoid(leave) * tf.tanh(carry), carry]


def _gru(z: Any, states: list) -> list:
    update, reset, of_input, of_state = tf.split(z, 4, axis=1)
    candidate = tf.tanh(of_input + tf.sigmoid(reset) * of_state)
    return [candidate + tf.sigmoid(update) * (states[0] - candidate)]


_NEW_STATES = {"rnn": _rnn, "lstm": _lstm, "gru": _gru}


def _joined_weights(kind: str, cell: Any) -> Any:
    """`W`, from the weights of a Keras cell."""
    kernel, recurrent, bias = map(tf.convert_to_tensor, cell.weights)
    if kind != "gru":
        return tf.concat([kernel, bias[None], recurrent], axis=0)
    # A GRU has two biases, and resets only the state's part of its candidate.
    gates, candidate = tf.split(tf.concat([bias[1:], recurrent], 0), [2 * cell.units, -1], axis=1)
    of_input = tf.pad(tf.concat([kernel, bias[:1]], 0), [[0, 0], [0, cell.units]])
    return tf.concat([of_input, tf.concat([gates, tf.zeros_like(candidate), candidate], 1)], 0)


def outputs_in_training(
    kind: str, cell: Any, x: Any, present: Any, start: list, each_step: bool
) -> Any:
    """A layer's output at each step, or at the last alone. Time is the first axis throughout."""
    count = x.shape[0] or tf.shape(x)[0]
    x = tf.pad(x, [[0, 0], [0, 0], [0, 2 if kind == "gru" else 1]], constant_values=1)
    width = x.shape[2]

    def advance(t: Any, z: Any, states: list) -> list:
        keep = tf.gather(present, t)
        return [state * keep for state in _NEW_STATES[kind](z, states)]

    def loop(step: Callable, states: list, n_kept: int) -> tuple[list, list]:
        """Run `step(t, states)`, which gives new states, a place, and values to keep there."""

        def body(t: Any, states: list, kept: list) -> tuple:
            states, place, values = step(t, states)
            return t + 1, states, [a.write(place, v) for a, v in zip(kept, values, strict=True)]

        first = 0, states, [tf.TensorArray(x.dtype, count) for _ in range(n_kept)]
        _, states, kept = tf.while_loop(lambda t, *_: t < count, body, first, parallel_iterations=1)
        return states, [array.stack() for array in kept]

    def run(x: Any, weights: Any) -> tuple[Any, Callable]:
        def forward(t: Any, states: list) -> tuple:
            seen = tf.concat([tf.gather(x, t), states[0]], axis=1)
            z = tf.matmul(seen, weights)
            return advance(t, z, states), t, [seen, z, *states[1:]]

        last, (seen, zs, *carries) = loop(forward, start, 1 + len(start))

        def gradient(d_outputs: Any) -> tuple[Any, Any]:
            back = tf.transpose(weights[width:])

            def backward(done: Any, d_states: list) -> tuple:
                t = count - 1 - done
                z, states = tf.gather(zs, t), [tf.gather(seen, t)[:, width:]]
                states += [tf.gather(carry, t) for carry in carries]
                if each_step:
                    d_states = [d_states[0] + tf.gather(d_outputs, t), *d_states[1:]]
                with tf.GradientTape() as tape:
                    tape.watch([z, states])
                    new = advance(t, z, states)
                d_z, (d_direct, *d_carries) = tape.gradient(new, [z, states], d_states)
                d_h = tf.matmul(d_z, back)
                return [d_h if d_direct is None else d_h + d_direct, *d_carries], t, [d_z]

            d_last = [tf.zeros_like(state) for state in start]
            if not each_step:
                d_last[0] = d_outputs[0]
            _, (d_zs,) = loop(backward, d_last, 1)
            rows, d_rows = (tf.reshape(part, (-1, part.shape[2])) for part in (seen, d_zs))
            d_x = tf.matmul(d_rows, weights[:width], transpose_b=True)
            return tf.reshape(d_x, tf.shape(x)), tf.matmul(rows, d_rows, transpose_a=True)

        outputs = last[0][None]
        return (tf.concat([seen[1:, :, width:], outputs], 0) if each_step else outputs), gradient

    return with_own_gradient(run, x, _joined_weights(kind, cell))
