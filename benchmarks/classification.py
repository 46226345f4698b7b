"""Accuracy and time of the classifiers at their defaults, beside two of aeon's.

    python benchmarks/classification.py DATA [DATA ...] --aeon-python aeon/bin/python

Every pair of files NAME_TRAIN and NAME_TEST (.ts or .tsv, with or without .gz) under a DATA is a
data set. Without --aeon-python, the peers are left out; MultiRocket-Hydra also needs PyTorch there.
Every run has a process of its own, on the cores of this one (choose them with taskset). The table
gives medians over the seeds.

Times are CPU seconds of `fit` and `predict`. Ours include compiling. The peers' do not, since Numba
keeps what it compiles. They need equal lengths, so shorter sequences get zeros at the end.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from _harness import CORES, Results, add_choice, duration, make_parser, run_isolated, table

RIDGE = "FilterBankFeatures and ridge"
OURS = ["SequenceClassifier", RIDGE, "ConvClassifier", "TransformerClassifier"]
PEERS = ["MultiRocketHydraClassifier", "MiniRocketClassifier"]


def read(train):
    """Return the samples and labels of a training file, then those of its test file."""
    from skts.datasets import load_ucr

    train = Path(train)
    return *load_ucr(train), *load_ucr(train.with_name(train.name.replace("_TRAIN.", "_TEST.")))


def score(model, X, y, X_test, y_test):
    start = time.process_time()
    accuracy = float(np.mean(model.fit(X, y).predict(X_test) == y_test))
    return {"accuracy": accuracy, "seconds": time.process_time() - start}


def run_ours(name, train, seed):
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import skts

    if name != RIDGE:
        return score(getattr(skts, name)(random_state=seed), *read(train))
    # These are the steps that aeon puts after MiniRocket's features.
    head = StandardScaler(with_mean=False), RidgeClassifierCV(np.logspace(-3, 3, 10))
    return score(make_pipeline(skts.FilterBankFeatures(random_state=seed), *head), *read(train))


def save_for_aeon(train, path):
    """Write arrays of shape (samples, channels, steps), since aeon's environment lacks skts."""
    X, y, X_test, y_test = read(train)
    steps = max(map(len, [*X, *X_test]))
    X, X_test = (
        np.nan_to_num([np.pad(x.T, [(0, 0), (0, steps - len(x))]) for x in part])
        for part in (X, X_test)
    )
    np.savez(path, X=X, y=y, X_test=X_test, y_test=y_test)


def run_peer(name, path, seed):
    from aeon.classification import convolution_based

    data = dict(np.load(path))
    model = getattr(convolution_based, name)(random_state=seed, n_jobs=CORES)
    model.clone().fit(data["X"][:4], np.arange(4) % 2).predict(data["X"][:2])
    return score(model, **data)


def measure(name, train, seed, aeon_python):
    if name in OURS:
        return run_isolated(run_ours, name=name, train=str(train), seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "data.npz"))
        save_for_aeon(train, path)
        return run_isolated(run_peer, aeon_python, name=name, path=path, seed=seed)


def summary(results):
    names = [name for name in OURS + PEERS if results.find(model=name)]
    sets = sorted({row["data"] for row in results.rows})

    def median(field, data, name):
        values = [row[field] for row in results.find(data=data, model=name)]
        return statistics.median(values or [np.nan])

    def line(label, among):
        def mean(field):
            return [np.mean([median(field, data, name) for data in among]) for name in names]

        return [label, *(f"{a:.4f}" for a in mean("accuracy")), *map(duration, mean("seconds"))]

    rows = [*(line(data, [data]) for data in sets), line("mean", sets)]
    return table(["", *names, *(f"{name}, time" for name in names)], rows)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="folders of the data sets")
    parser.add_argument("--aeon-python", help="interpreter of an environment with aeon")
    parser.add_argument("--sets", nargs="*", help="names of data sets (default: all)")
    parser.add_argument("--seeds", type=int, default=3, help="default: %(default)s")
    add_choice(parser, "--classifiers", OURS)
    add_choice(parser, "--peers", PEERS)
    args = parser.parse_args()

    files = sorted(path for data in args.data for path in data.resolve().rglob("*_TRAIN.ts*"))
    found = {path.name.rpartition("_TRAIN.")[0]: path for path in files}
    if not found or set(args.sets or ()) - set(found):
        parser.error(f"the data sets that were found are {sorted(found)}")
    results = Results(args.out, "classification")
    for data in found if args.sets is None else args.sets:
        for name in args.classifiers + args.peers * bool(args.aeon_python):
            for seed in range(args.seeds):
                values = measure(name, found[data], seed, args.aeon_python)
                results.add({"data": data, "model": name, "seed": seed}, values)
    results.report([summary(results)])


if __name__ == "__main__":
    main()
