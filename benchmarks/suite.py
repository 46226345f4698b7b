"""The default Forecaster beside Chronos-2, LightGBM and exponential smoothing, on many tasks.

    python benchmarks/suite.py DATA --chronos chronos/bin/python \\
        --mlforecast stats/bin/python --statsforecast stats/bin/python --seeds 0 1 2

DATA holds tasks.json, and for each task NAME.csv.gz. The last windows of each series are the test.
A model is fitted once, on what comes before them, and forecasts each window from the history up to
it. MASE is the absolute error of the median, and SQL is twice the pinball loss over the nine
deciles, both over the series' mean seasonal change. Coverage is that of the 80% bounds.

Each contestant has a process of its own, on the first core of this one (choose it with taskset).
CPU seconds include fitting, and leave out imports and reading files. A peer runs if its interpreter
is given, and only on the tasks whose forecasts are not yet under --out; delete those to run it
again. skts runs every time, unless --seeds names no seed. Its scores are medians over the seeds.

--models chooses among skts's own: the default, the default with `pretrained=True`, and
ChronosRegressor as it comes (skts_chronos) or fine-tuned with `max_steps=80` (skts_tuned).
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from _harness import make_parser, run_isolated, table
from _suite import CONTESTANTS, Task, run

OURS = [name for name in CONTESTANTS if name.startswith("skts")]
PEERS = [name for name in CONTESTANTS if name not in OURS]
MEASURES = {"MASE": ".3f", "SQL": ".3f", "coverage": ".0%", "cpu_seconds": ".1f"}


def collect(args, contestant, python, seed):
    """Run what is needed, and yield the scores of each task that has a forecast."""
    folder = args.out.resolve() / f"{contestant}_{args.split}_{seed}"
    files = {name: folder / f"{name}.npz" for name in args.tasks}
    if contestant in OURS and not args.resume:
        for path in files.values():
            path.unlink(missing_ok=True)
    missing = {name: str(path) for name, path in files.items() if not path.exists()}
    if python and missing:
        folder.mkdir(parents=True, exist_ok=True)
        options = {"folder": str(args.data.resolve()), "holdout": args.holdout, "seed": seed}
        outcome = run_isolated(run, python, contestant=contestant, files=missing, **options)
        if "error" in outcome:
            sys.exit(f"{contestant} failed: {outcome['error']}")
    for name, path in files.items():
        if path.exists():
            with np.load(path) as saved:
                scores = Task.load(args.data, name, args.holdout).score(saved["deciles"])
                scores["cpu_seconds"] = float(saved["cpu_seconds"])
            yield {"contestant": contestant, "seed": seed, "task": name} | scores


def summarise(scores):
    """The median over seeds of each contestant's ratios to Chronos-2, on their common tasks."""
    mark = scores[scores["contestant"] == "chronos"].set_index("task")
    rows = []
    for (contestant, _), own in scores.groupby(["contestant", "seed"], sort=False):
        own = own[own["task"].isin(mark.index)].set_index("task")
        other = mark.loc[own.index]
        ratios = own[["MASE", "SQL"]] / other[["MASE", "SQL"]]
        rows.append(
            {"contestant": contestant, "tasks": len(own)}
            | np.exp(np.log(ratios).mean(skipna=False)).to_dict()
            | {"worst SQL": ratios["SQL"].max(), "coverage": own["coverage"].mean()}
            | {"CPU time": own["cpu_seconds"].sum() / other["cpu_seconds"].sum()}
        )
    medians = pd.DataFrame(rows).groupby(["contestant", "tasks"], sort=False).median().round(3)
    lines = medians.reset_index()
    return table(list(lines), lines.to_numpy())


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, help="the folder of the suite")
    parser.add_argument("--tasks", nargs="+", help="default: all")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0], help="default: 0")
    parser.add_argument(
        "--holdout",
        action="store_true",
        help="score the windows before the test, to choose designs",
    )
    parser.add_argument("--models", nargs="+", choices=OURS, default=OURS[:1], help="default: skts")
    parser.add_argument("--resume", action="store_true", help="keep skts's forecasts under --out")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON", help="an interpreter that has it")
    args = parser.parse_args()
    args.tasks = args.tasks or list(json.loads((args.data / "tasks.json").read_text()))
    args.split = "holdout" if args.holdout else "test"

    runs = [(name, sys.executable, seed) for name in args.models for seed in args.seeds]
    runs += [(peer, getattr(args, peer), 0) for peer in PEERS]
    scores = pd.DataFrame([row for entry in runs for row in collect(args, *entry)])
    if scores.empty:
        parser.error("nothing to report: give --seeds, or the interpreter of a peer")
    sections = []
    for contestant, own in scores.groupby("contestant", sort=False):
        own = own.groupby("task", sort=False)[list(MEASURES)].median()
        own.to_csv(args.out / f"{contestant}_{args.split}.csv")
        lines = [[name, *map(format, row, MEASURES.values())] for name, row in own.iterrows()]
        sections += [f"## {contestant}", table(["task", *MEASURES], lines)]
    if (scores["contestant"] == "chronos").any():
        sections += ["## Ratios to Chronos-2, as geometric means", summarise(scores)]
    text = "\n\n".join(sections) + "\n"
    (args.out / f"suite_{args.split}.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
