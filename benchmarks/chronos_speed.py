"""ChronosRegressor's speed beside that of chronos-forecasting in PyTorch, and its memory.

    python benchmarks/chronos_speed.py --chronos chronos/bin/python

Both forecast the deciles of the same random walks, each in a process of its own, with the same
cores and their default settings. The time is that of `Forecaster.forecast` or `predict_quantiles`,
on the clock, after one small call to warm up. Accuracy is measured by suite.py.
"""

import sys

import numpy as np
import pandas as pd

from _harness import Results, add_choice, duration, make_parser, run_isolated, table, timed

DECILES, HORIZON = [k / 10 for k in range(1, 10)], 24
# The number of series, their least and greatest length, their known covariates, and the calls.
CASES = {
    "one long series": (1, 2048, 2048, 0, 10),
    "long series": (16, 2048, 2048, 0, 1),
    "short series": (300, 48, 48, 0, 1),
    "mixed lengths": (150, 20, 300, 0, 1),
    "one series with covariates": (1, 2048, 2048, 2, 4),
    "series with covariates": (60, 100, 100, 3, 1),
}


def make_series(count, least, most, n_known):
    """Each series as `(steps, channels)`, with the horizon at its end."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(least, most + 1, count) + HORIZON
    return [rng.normal(size=(length, 1 + n_known)).cumsum(axis=0) for length in lengths]


def skts_forecast(series):
    from sklearn.pipeline import make_pipeline

    import skts

    def panel(rows):
        frames = {n: pd.DataFrame(x).add_prefix("x").iloc[rows] for n, x in enumerate(series)}
        return pd.concat(frames, names=["series", "step"])

    past, future = panel(slice(-HORIZON)), panel(slice(-HORIZON, None)).drop(columns="x0")
    pipeline = make_pipeline(skts.Windower(2048), skts.ChronosRegressor())
    options = {"horizon": HORIZON, "known_future": list(future), "quantiles": DECILES, "season": 1}
    model = skts.Forecaster(pipeline, **options).fit(past)
    return lambda: model.forecast(future=future if future.shape[1] else None)


def peer_forecast(series):
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    inputs = [
        {
            "target": x[:-HORIZON, 0],
            "past_covariates": {f"x{c}": x[:-HORIZON, c] for c in range(1, x.shape[1])},
            "future_covariates": {f"x{c}": x[-HORIZON:, c] for c in range(1, x.shape[1])},
        }
        for x in series
    ]
    return lambda: pipeline.predict_quantiles(inputs, HORIZON, DECILES)


def measure(peer, cases):
    """The seconds of one forecast, for each case."""
    prepare, seconds = peer_forecast if peer else skts_forecast, {}
    prepare(make_series(1, 32, 32, 0))()
    for name, (*shape, calls) in cases.items():
        forecast = prepare(make_series(*shape))
        seconds[name] = float(np.median([timed(forecast)[1] for _ in range(calls)]))
    return seconds


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--chronos", metavar="PYTHON", help="an interpreter that has it")
    add_choice(parser, "--parts", ["speed", "memory"])
    args = parser.parse_args()
    results, sections = Results(args.out, "chronos_speed"), []
    if "speed" in args.parts:
        if not args.chronos:
            parser.error("the speed is measured beside the peer: give --chronos")
        for name, python in ("skts", sys.executable), ("PyTorch", args.chronos):
            results.add(
                {"run": name}, run_isolated(measure, python, peer=name != "skts", cases=CASES)
            )
    if "memory" in args.parts:
        cases = {"seconds": (10_000, 100, 100, 0, 1)}
        results.add({"run": "memory"}, run_isolated(measure, peer=False, cases=cases))
    for ours, peer in zip(results.find(run="skts"), results.find(run="PyTorch"), strict=False):
        lines = [
            [c, duration(ours[c]), duration(peer[c]), f"{peer[c] / ours[c]:.1f}"] for c in CASES
        ]
        sections.append(table(["case", "skts", "PyTorch", "times as fast"], lines))
    for row in results.find(run="memory"):
        sections.append(f"10,000 series: {duration(row['seconds'])}, {row['peak_mb']:,.0f} MB")
    results.report(sections)


if __name__ == "__main__":
    main()
