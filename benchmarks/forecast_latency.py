"""The cost of forecasting with a fitted model: for one series, and recursively for many.

    python benchmarks/forecast_latency.py --neuralforecast nf/bin/python

One series: the median time to forecast 48 steps, for the default Forecaster and for NHITS. The
length of training does not affect it, so NHITS trains for one step. Many series: how often a
recursive Forecaster calls its network, which should follow the steps and not the series.
"""

import itertools
import sys

from _contestants import CONTESTANTS, import_skts
from _data import COMPETITIONS, generate
from _harness import Results, duration, make_parser, median_seconds, run_isolated, table, timed


def time_one_series(contestant):
    fit = CONTESTANTS[contestant].prepare(COMPETITIONS["m4_hourly"], seed=1, max_steps=1)
    return {"seconds": median_seconds(fit(generate(1, 960)), repeats=200)}


def count_recursive_calls(sizes):
    from sklearn.pipeline import make_pipeline

    skts = import_skts()
    calls = []

    class CountingRegressor(skts.DenseRegressor):
        def predict(self, X):
            calls.append(len(X))
            return super().predict(X)

    def make_panel(n_series):
        return skts.to_panel(generate(n_series, 96), series="unique_id", time="ds")

    pipeline = make_pipeline(skts.Windower(48), CountingRegressor(max_steps=100, random_state=0))
    model = skts.Forecaster(pipeline, horizon=48, strategy="recursive").fit(make_panel(100))
    runs = []
    for n_series, steps in itertools.product(sizes, (12, 48)):
        history = make_panel(n_series)
        model.forecast(1, history=history)  # compiles
        calls.clear()
        _, seconds = timed(model.forecast, steps, history=history)
        if not calls:
            raise RuntimeError("The Forecaster went around predict, so nothing was counted.")
        runs.append([n_series, steps, len(calls), sum(calls), seconds])
    return {"runs": runs}


def sections(results):
    rows = [
        [CONTESTANTS[row["contestant"]].title, duration(row["seconds"])]
        for row in results.find(case="one series")
    ]
    yield table(["", "forecast of one series"], rows)
    for row in results.find(case="recursive"):
        rows = [[*(f"{n:,}" for n in counts), duration(time)] for *counts, time in row["runs"]]
        yield table(["series", "steps", "predict calls", "windows predicted", "time"], rows)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--neuralforecast", metavar="PYTHON", help="an interpreter that has it")
    parser.add_argument("--series", type=int, nargs="+", default=[1, 100, 10_000])
    args = parser.parse_args()

    results = Results(args.out, "forecast_latency")
    for contestant, python in {"skts": sys.executable, "nhits": args.neuralforecast}.items():
        if python:
            values = run_isolated(time_one_series, python, contestant=contestant)
            results.add({"case": "one series", "contestant": contestant}, values)
    results.add({"case": "recursive"}, run_isolated(count_recursive_calls, sizes=args.series))
    results.report(sections(results))


if __name__ == "__main__":
    main()
