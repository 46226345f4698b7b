"""How time and memory grow with the number of rows, for each public path.

    python benchmarks/scaling.py

"long" is 10 series, and "short" is series of 50 steps. Networks train for a fixed number of steps,
and are compiled beforehand. Memory is the peak above what the process held before the call. Growth
is for ten times the rows, between the two largest sizes: 10 is linear. "Computing" is processor
time outside the kernel, so it leaves out the cost of fresh memory, high on virtual machines.
The other architectures and the default Forecaster run only when named in --paths.

The last table is a pipeline with windows of 168 that fits and predicts the largest size, in a
process of its own. Its memory is the whole process's, with TensorFlow and the data.
"""

import ctypes
import gc
import itertools
import math
import resource
from pathlib import Path

from _harness import (
    Results,
    add_choice,
    duration,
    make_parser,
    memory_mb,
    run_isolated,
    table,
    timed,
)
from _paths import PATHS, SLOW_PATHS, Inputs, pipeline

ALL_PATHS = PATHS | SLOW_PATHS
FLOORS = {"seconds": 1e-3, "computing": 1e-3, "added_mb": 2}
SHAPES = {"long": lambda rows: (10, rows // 10), "short": lambda rows: (rows // 50, 50)}


def measure_call(call):
    """Return the times and the added memory of a call. A quick one gets the best of three."""
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the call would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory_mb("VmRSS")
    runs = [times_of(call)]
    added = max(memory_mb() - before, 0)
    if runs[0][0] < 0.5:
        runs += [times_of(call), times_of(call)]
    seconds, computing = min(runs)
    return {"seconds": seconds, "computing": computing, "added_mb": added}


def times_of(call):
    """Return the seconds of a call on the clock, and of the processors outside the kernel."""
    start = resource.getrusage(resource.RUSAGE_SELF).ru_utime
    return timed(call)[1], resource.getrusage(resource.RUSAGE_SELF).ru_utime - start


def run_paths(paths, shape, rows):
    warm_up, inputs = Inputs(*SHAPES[shape](1000)), Inputs(*SHAPES[shape](rows))
    figures = {}
    for path in paths:
        try:
            ALL_PATHS[path](warm_up)()
            figures[path] = measure_call(ALL_PATHS[path](inputs))
        except Exception as error:  # reported with the results; the other paths still run
            figures[path] = {"error": repr(error)[:300]}
    return {"figures": figures}


def run_wide_windows(shape, rows):
    X, y = Inputs(*SHAPES[shape](rows)).xy
    model, fit_seconds = timed(pipeline(window=168).fit, X, y)
    return {"fit": fit_seconds, "predict": timed(model.predict, X)[1]}


def growth(runs, field, floor):
    """Return the factor for ten times the rows, if the figures are large enough to tell."""
    if len(runs) < 2 or runs[-2][field] < floor:
        return ""
    small, large = runs[-2:]
    factor = (large[field] / small[field]) ** (1 / math.log10(large["rows"] / small["rows"]))
    return f"**{factor:.1f}**" if factor > 12 else f"{factor:.1f}"


def sections(results):
    sizes = sorted({row["rows"] for row in results.rows if row["path"] in ALL_PATHS})
    for shape in SHAPES:
        rows = []
        for path in ALL_PATHS:
            if runs := sorted(results.find(path=path, shape=shape), key=lambda run: run["rows"]):
                cells = {
                    r["rows"]: f"{duration(r['seconds'])}, {r['added_mb']:,.0f} MB" for r in runs
                }
                growths = [growth(runs, field, floor) for field, floor in FLOORS.items()]
                rows.append([path, *(cells.get(size, "") for size in sizes), *growths])
        if rows:
            header = [
                "",
                *(f"{size:,} rows" for size in sizes),
                *(f"growth in {name}" for name in ("time", "computing", "memory")),
            ]
            yield f"## {shape.capitalize()} series\n\n{table(header, rows)}"
    if runs := results.find(path="window_168"):
        rows = [
            [
                run["shape"],
                f"{run['rows']:,}",
                *(duration(run[field]) for field in ("fit", "predict")),
                f"{run['peak_mb']:,.0f} MB",
            ]
            for run in runs
        ]
        header = ["series", "rows", "fit", "predict", "peak memory"]
        yield f"## Windows of 168\n\n{table(header, rows)}"


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**5, 10**7])
    add_choice(parser, "--shapes", SHAPES)
    parser.add_argument(
        "--paths", nargs="*", choices=[*ALL_PATHS, "window_168"], default=[*PATHS, "window_168"]
    )
    args = parser.parse_args()

    results = Results(args.out, "scaling")
    paths = [path for path in args.paths if path in ALL_PATHS]
    for rows, shape in itertools.product(sorted(args.rows), args.shapes):
        size = {"shape": shape, "rows": rows}
        if paths:
            values = run_isolated(run_paths, paths=paths, **size)
            for path in paths:
                results.add({"path": path} | size, values.get("figures", {}).get(path, values))
        if "window_168" in args.paths and rows == max(args.rows):
            results.add({"path": "window_168"} | size, run_isolated(run_wide_windows, **size))
    results.report(sections(results))


if __name__ == "__main__":
    main()
