"""How often a total over the horizon lies within the 80% bounds of `Forecaster.sample`'s paths.

    python benchmarks/sample_paths.py DATA nn5 m3_monthly --back 0 1 2

DATA is the folder of the forecasting suite. `--back 1` cuts off the test, and scores the window
before it. Steps with no actual value are left out of the total and of the paths.
"""

from pathlib import Path

import numpy as np

import skts
from _harness import Results, make_parser, table
from _suite import Task

N_PATHS = 400


def coverage(task):
    past, future = next(task.splits())
    options = {"horizon": task.horizon, "season": task.season, "known_future": task.known}
    model = skts.Forecaster(target="y", random_state=0, **options)
    model.fit(skts.to_panel(past, series="series", time="time"))
    actual = future["y"].to_numpy(float).reshape(-1, task.horizon)
    paths = model.sample(N_PATHS, future=future.set_index(["series", "time"]), random_state=0)
    paths = paths["y"].to_numpy().reshape(*actual.shape, -1) * ~np.isnan(actual)[..., None]
    (low, high), totals = np.quantile(paths.sum(axis=1), [0.1, 0.9], axis=1), np.nansum(actual, 1)
    return np.mean((low <= totals) & (totals <= high))


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--back", nargs="+", type=int, default=[0])
    args = parser.parse_args()
    results = Results(args.out, "sample_paths")
    for name in args.tasks:
        for back in args.back:
            share = coverage(Task.load(args.data, name, back))
            results.add({"task": name, "back": back}, {"coverage": share})
    rows = [(row["task"], row["back"], f"{row['coverage']:.1%}") for row in results.find()]
    results.report([table(["task", "windows before the test", "coverage"], rows)])


if __name__ == "__main__":
    main()
