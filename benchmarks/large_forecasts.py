"""The default Forecaster's CPU time and peak memory on many series, and on one long series.

    python benchmarks/large_forecasts.py

Each size has a process of its own, which fits and forecasts with quantiles. Times leave out imports
and making the data.
"""

import sys
import time

import numpy as np
import pandas as pd

from _contestants import import_skts
from _harness import make_parser, run_isolated, table

SHAPES = [(10_000, 100), (100_000, 100), (1, 500_000), (1, 5_000_000)]


def run(n_series, n_steps):
    skts = import_skts()
    step, season = ("h", 24) if n_series == 1 else ("D", 7)
    times = pd.date_range("1700", periods=n_steps, freq=step, unit="s")
    index = pd.MultiIndex.from_product([range(n_series), times], names=["series", "time"])
    shape = np.tile(np.sin(2 * np.pi * np.arange(n_steps) / season), n_series)
    panel = pd.DataFrame({"y": np.random.default_rng(0).normal(10 + shape)}, index)
    start = time.process_time()
    skts.Forecaster(horizon=14, quantiles=(0.1, 0.5, 0.9), random_state=0).fit(panel).forecast()
    return {"cpu_seconds": time.process_time() - start}


def main():
    make_parser(__doc__).parse_args()
    rows = []
    for n_series, n_steps in SHAPES:
        result = run_isolated(run, sys.executable, n_series=n_series, n_steps=n_steps)
        if "error" in result:
            sys.exit(result["error"])
        figures = f"{result['cpu_seconds']:.1f} s", f"{result['peak_mb']:,.0f} MB"
        rows.append([f"{n_series:,}", f"{n_steps:,}", *figures])
    print(table(["series", "steps", "CPU time", "peak memory"], rows))


if __name__ == "__main__":
    main()
