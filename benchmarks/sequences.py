"""The default estimators for sequences: remaining life, a small fit, and a very large one.

    python benchmarks/sequences.py life --cmapss FOLDER
    python benchmarks/sequences.py small
    python benchmarks/sequences.py large

FOLDER holds C-MAPSS's train_FD001, test_FD001 and RUL_FD001. As is customary, remaining life is
capped at 125 cycles, and is scored at each test engine's last row. Times are CPU seconds.
"""

import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline

import skts
from _harness import make_parser, memory_mb, table

LONGEST_LIFE = 125


def fit(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return f"{time.process_time() - start:.3g} s"


def life(args):
    def read(name):
        path = next(args.cmapss.glob(f"{name}_FD001*"))
        return pd.read_csv(path, sep=r"\s+", header=None).add_prefix("c")

    train, test = (skts.to_panel(read(name), series="c0", time="c1") for name in ("train", "test"))
    left = train.groupby("c0").cumcount(ascending=False).clip(upper=LONGEST_LIFE)
    truth = read("RUL")["c0"].clip(upper=LONGEST_LIFE)
    last = (test.groupby("c0").cumcount(ascending=False) == 0).to_numpy()
    for name in args.regressors:
        for seed in args.seeds:
            pipe = make_pipeline(skts.Windower(30), getattr(skts, name)(random_state=seed))
            seconds = fit(pipe, train, left)
            # The test engines have the numbers of the training ones, but are others.
            predicted = pipe[-1].predict(skts.Windower(30).fit_transform(test)[last])
            error = root_mean_squared_error(truth, predicted)
            yield name, seed, f"RMSE {error:.2f}", seconds


def waveforms(n_samples, n_steps, args):
    X, y = skts.datasets.make_waveforms(n_samples + 2000, n_steps, noise=1.5, random_state=0)
    for seed in args.seeds:
        model = skts.SequenceClassifier(random_state=seed)
        seconds = fit(model, X[:n_samples], y[:n_samples])
        vote, result = model.estimator_, f"{memory_mb():,.0f} MB at the peak"
        result += f"; accuracy {model.score(X[n_samples:], y[n_samples:]):.3f}"
        for (name, member), share in zip(vote.named_estimators_.items(), vote.weights, strict=True):
            right = model.classes_[member.predict(X[n_samples:])] == y[n_samples:]
            result += f"; {name} {right.mean():.3f}, with {share:.0%} of the vote"
        yield "SequenceClassifier", seed, result, seconds


JOBS = {
    "life": life,
    "small": lambda args: waveforms(100, 150, args),
    "large": lambda args: waveforms(100_000, 200, args),
}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--cmapss", type=Path)
    parser.add_argument("--regressors", nargs="+", default=["SequenceRegressor"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    print(table(["model", "seed", "result", "fit"], JOBS[args.job](args)))


if __name__ == "__main__":
    main()
