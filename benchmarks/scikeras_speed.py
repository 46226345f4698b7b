"""Training and prediction time against stock scikeras, on generated data.

    python benchmarks/scikeras_speed.py

Both sides get the same network, optimizer, batch size and number of updates. "Tuned" is stock
scikeras with jit_compile and steps_per_execution. Each side runs in a fresh process, with
TensorFlow already imported, so a first fit includes compiling. For each regressor at its default
size, stock scikeras trains a copy of the model that skts built. The time "in compiled code" is from
a profile of a second fit: it is the arithmetic, and the rest of the first fit is building,
tracing and compiling. Pinned to one core, as by `taskset -c 0`, fits are timed in CPU seconds.

StepRegressor has no stock peer, since its features and its loss are skts's own.
"""

import cProfile
import pstats
import re
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from _contestants import import_skts
from _harness import (
    CORES,
    Results,
    add_choice,
    duration,
    make_parser,
    median_seconds,
    run_isolated,
    table,
)


class Setup(NamedTuple):
    shape: tuple  # rows, steps, channels; whole batches, so that both sides update equally often
    outputs: int
    epochs: int
    batch_size: int
    units: tuple
    loss: str
    optimizer: str
    learning_rate: float


SETUPS = {
    "Dense": Setup((992, 20, 1), 1, 100, 32, (10, 10), "mse", "sgd", 1e-6),
    "RNN": Setup((6400, 72, 6), 6, 25, 16, (20,), "mae", "adam", 1e-3),
    "LSTM": Setup((64_000, 6, 1), 1, 3, 32, (100,), "mse", "adam", 1e-2),
}
COMMON = Setup((6400, 48, 2), 2, 5, 32, (), "mse", "adam", 1e-3)
ARCHITECTURES = [
    f"{name}Regressor"
    for name in ("Dense", "RNN", "LSTM", "GRU", "Branched", "Transformer", "Conv", "Residual")
]
SIDES = ["skts", "stock", "tuned"]
GRID_EPOCHS = 50


def time_of(fit, *data, has_workers=False):
    clock = time.process_time if CORES == 1 and not has_workers else time.perf_counter
    start = clock()
    fit(*data)
    return clock() - start


def make_data(setup):
    X = np.random.default_rng(0).standard_normal(setup.shape, dtype=np.float32)
    return X, X[:, -3:, : setup.outputs].mean(axis=1).squeeze()


def count_epochs(setup, scale):
    return max(1, round(setup.epochs * scale))


def ours(name, setup, scale):
    return getattr(import_skts(), f"{name}Regressor")(
        **({"units": setup.units} if setup.units else {}),
        epochs=count_epochs(setup, scale),
        batch_size=setup.batch_size,
        loss=setup.loss,
        optimizer=setup.optimizer,
        optimizer_params={"momentum": 0.9} if setup.optimizer == "sgd" else None,
        learning_rate=setup.learning_rate,
        learning_rate_schedule="constant",
        normalize=None,
        random_state=0,
    )


def plain_network(name, setup, units):
    from keras import Input, Sequential, layers

    if name == "Dense":
        body = [layers.Flatten(), *(layers.Dense(size, activation="relu") for size in units)]
    else:
        body = [{"RNN": layers.SimpleRNN, "LSTM": layers.LSTM}[name](*units)]
    return Sequential([Input(setup.shape[1:]), *body, layers.Dense(setup.outputs)])


def stock(make_network, setup, scale, tuned=False):
    import keras
    from scikeras.wrappers import KerasRegressor

    def build(units, learning_rate):
        config = {"learning_rate": learning_rate}
        config |= {"momentum": 0.9} if setup.optimizer == "sgd" else {}
        model = make_network(units)
        model.compile(
            keras.optimizers.get({"class_name": setup.optimizer, "config": config}),
            setup.loss,
            **({"jit_compile": True, "steps_per_execution": 32} if tuned else {}),
        )
        return model

    return KerasRegressor(
        build,
        units=setup.units,
        learning_rate=setup.learning_rate,
        epochs=count_epochs(setup, scale),
        batch_size=setup.batch_size,
        verbose=0,
    )


def make_estimator(side, name, setup, scale):
    if side == "skts":
        return ours(name, setup, scale)
    return stock(lambda units: plain_network(name, setup, units), setup, scale, side == "tuned")


def time_fit(side, name, scale):
    setup = SETUPS[name]
    X, y = make_data(setup)
    model = make_estimator(side, name, setup, scale)
    updates = count_epochs(setup, scale) * len(X) // setup.batch_size
    seconds = {f"{name}, first fit of {updates:,} updates": time_of(model.fit, X, y)}
    if name == "Dense":
        again = make_estimator(side, name, setup, scale)
        seconds["Dense, the same fit again"] = time_of(again.fit, X, y)
        seconds["Dense, predicting one row"] = median_seconds(lambda: model.predict(X[:1]), 30)
    if model.model_.count_params() != plain_network(name, setup, setup.units).count_params():
        raise RuntimeError(f"{side} built another network than the plain {name}.")
    return {"seconds": seconds}


def time_search(model, grid, setup, n_jobs=1):
    from sklearn.model_selection import GridSearchCV

    options = {"scoring": "neg_mean_absolute_error", "error_score": "raise", "refit": False}
    search = GridSearchCV(model, grid, cv=3, n_jobs=n_jobs, **options)
    return time_of(search.fit, *make_data(setup), has_workers=n_jobs > 1)


def time_grid(side, scale):
    setup = SETUPS["Dense"]._replace(shape=(960, 20, 1), epochs=GRID_EPOCHS)
    grid = {"units": [(10, 10), (20, 20)], "learning_rate": [1e-6, 1e-5, 1e-4, 1e-3]}
    label = f"Dense, grid of 8 by 3 folds, {count_epochs(setup, scale)} epochs"
    return {
        "seconds": {label: time_search(make_estimator(side, "Dense", setup, scale), grid, setup)}
    }


def time_in_compiled_code(fit, *args):
    """Return the seconds that a fit spends in its compiled function, from a profile."""
    profile = cProfile.Profile()
    profile.runcall(fit, *args)
    return sum(
        row[2]
        for key, row in pstats.Stats(profile).stats.items()
        if re.search("RunCallable|TFE_Py_Execute", key[2])
    )


def time_architecture(name, scale, network=None):
    """Time skts's regressor, or with its `network` as JSON, stock scikeras."""
    import keras

    X, y = make_data(COMMON)
    updates = count_epochs(COMMON, scale) * len(X) // COMMON.batch_size
    label, model = f"{name}Regressor, {updates:,} updates", ours(name, COMMON, scale)
    if network:
        peer = stock(lambda _: keras.models.model_from_json(network), COMMON, scale)
        return {"seconds": {label: time_of(peer.fit, X, y)}}
    first = time_of(model.fit, X, y)
    seconds = {label: first, f"{label}, in compiled code": time_in_compiled_code(model.fit, X, y)}
    return {"seconds": seconds, "network": model.model_.to_json()}


def time_jobs(n_jobs, scale):
    """Time a search of about a minute, starting its workers included."""
    setup = SETUPS["LSTM"]._replace(epochs=7)
    grid = {"learning_rate": [3e-4, 1e-3, 3e-3, 1e-2]}
    return {"seconds": time_search(ours("LSTM", setup, scale), grid, setup, n_jobs)}


def measure(case, args):
    """Yield each side of a case with its figures."""
    if case in ARCHITECTURES:
        run = partial(run_isolated, time_architecture, name=case.removesuffix("Regressor"))
        values = run(scale=args.scale)
        network = values.pop("network", None)
        yield "skts", values
        if network:
            yield "stock", run(scale=args.scale, network=network)
    elif case == "n_jobs":
        for n_jobs in (1, 2):
            yield n_jobs, run_isolated(time_jobs, n_jobs=n_jobs, scale=args.scale)
    else:
        function, extra = (time_grid, {}) if case == "grid" else (time_fit, {"name": case})
        for side in args.sides:
            yield side, run_isolated(function, side=side, scale=args.scale, **extra)


def sections(results):
    by_label = {}
    for case in (*SETUPS, "grid", *ARCHITECTURES):
        for row in results.find(case=case):
            for label, seconds in row["seconds"].items():
                by_label.setdefault(label, {})[row["side"]] = seconds
    rows = [
        [
            label,
            *(duration(times[side]) if side in times else "" for side in SIDES),
            *(
                f"{times[side] / times['skts']:.1f}" if {side, "skts"} <= set(times) else ""
                for side in SIDES[1:]
            ),
        ]
        for label, times in by_label.items()
    ]
    yield table(["", *SIDES, "stock / skts", "tuned / skts"], rows)
    if jobs := results.find(case="n_jobs"):
        rows = [[row["side"], duration(row["seconds"])] for row in jobs]
        yield table(["n_jobs", "LSTM, grid of 4 by 3 folds"], rows)


def main():
    parser = make_parser(__doc__)
    add_choice(parser, "--cases", [*SETUPS, "grid", *ARCHITECTURES, "n_jobs"])
    add_choice(parser, "--sides", SIDES)
    parser.add_argument("--scale", type=float, default=1, help="factor on all numbers of epochs")
    args = parser.parse_args()

    results = Results(args.out, "scikeras_speed")
    for case in args.cases:
        for side, values in measure(case, args):
            results.add({"case": case, "side": side}, values)
    results.report(sections(results))


if __name__ == "__main__":
    main()
