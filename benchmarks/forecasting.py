"""Accuracy, time and memory of the default Forecaster beside other libraries.

    python benchmarks/forecasting.py DATA --neuralforecast nf/bin/python \\
        --statsforecast stats/bin/python --mlforecast stats/bin/python

DATA holds m4_hourly/Hourly-{train.csv.gz,test.csv}, m4_weekly/Weekly-{train.csv.gz,test.csv},
m3_monthly/{train,test}.csv.gz and etth1/ETTh1.csv.gz. A peer whose interpreter is not given is
left out. Every run has a process of its own, on the cores of this one (choose them with taskset).
Times leave out imports and reading files, and include compiling. Memory is that process's peak.
With `--contestants` and no names, nothing runs, and the saved results are reported.
"""

import itertools
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from _contestants import CONTESTANTS, import_skts
from _data import (
    COMPETITIONS,
    ETTH1,
    ETTH1_TEST_END,
    ETTH1_TEST_START,
    ETTH1_TRAIN_END,
    load_competition,
    load_etth1,
)
from _harness import Results, add_choice, duration, make_parser, run_isolated, table, timed

TASKS = COMPETITIONS | {"etth1": ETTH1}
TITLES = {name: entry.title for name, entry in CONTESTANTS.items()}
TITLES["ridge"] = f"Ridge on {ETTH1.window} centred steps"
ORIGINS = np.arange(ETTH1_TEST_START, ETTH1_TEST_END - ETTH1.horizon + 1)


def run_competition(folder, data, contestant, seed, max_steps):
    train, _ = load_competition(folder, data)
    fit = CONTESTANTS[contestant].prepare(COMPETITIONS[data], seed, max_steps)
    frame, seconds = timed(lambda: fit(train)())
    return {"seconds": seconds, "columns": frame[["unique_id", "ds", "y"]].to_dict("list")}


def score_competition(folder, data, columns):
    from skts.metrics import mase, smape

    frames = [*load_competition(folder, data), pd.DataFrame(columns)]
    train, test, forecast = (frame.set_index(["unique_id", "ds"])["y"] for frame in frames)
    season = COMPETITIONS[data].season
    try:
        return {"sMAPE": smape(test, forecast), "MASE": mase(test, forecast, train, season=season)}
    except ValueError as error:  # such as a forecast with NaN in it
        return {"error": str(error)}


def etth1_skts(seed):
    skts = import_skts()

    def forecast(frame):
        # The first split's training rows fit the model. Each later split is one test window.
        rows = np.arange(len(frame))
        cv = [(rows[:ETTH1_TRAIN_END], rows[[ETTH1_TRAIN_END]])]
        cv += [(rows[:origin], rows[origin : origin + ETTH1.horizon]) for origin in ORIGINS]
        model = skts.Forecaster(horizon=ETTH1.horizon, season=ETTH1.season, random_state=seed)
        result = skts.backtest(model, frame, cv=cv, refit=False)
        forecasts = result["forecast"][result["time"] >= frame.index[ETTH1_TEST_START]]
        return forecasts.to_numpy().reshape(len(ORIGINS), ETTH1.horizon, -1).transpose(0, 2, 1)

    return forecast


def etth1_ridge(seed):
    """One ridge regression for all channels, on windows less their own mean."""
    from sklearn.linear_model import Ridge

    def forecast(frame):
        values, size = frame.to_numpy(), ETTH1.window
        spans = sliding_window_view(values[:ETTH1_TRAIN_END], size + ETTH1.horizon, axis=0)
        spans = spans.reshape(-1, spans.shape[-1])
        spans = spans - spans[:, :size].mean(axis=1, keepdims=True)
        model = Ridge().fit(spans[:, :size], spans[:, size:])
        windows = sliding_window_view(values, size, axis=0)[ORIGINS - size]
        level = windows.mean(axis=2, keepdims=True)
        return (windows - level) @ model.coef_.T + model.intercept_ + level

    return forecast


ETTH1_CONTESTANTS = {"skts": etth1_skts, "ridge": etth1_ridge}


def run_etth1(folder, contestant, seed):
    """Fit on the training rows, and forecast every window that lies within the test rows."""
    frame = load_etth1(folder)
    predicted, seconds = timed(ETTH1_CONTESTANTS[contestant](seed), frame)
    errors = predicted - sliding_window_view(frame.to_numpy(), ETTH1.horizon, axis=0)[ORIGINS]
    return {"seconds": seconds, "MSE": np.mean(errors**2), "MAE": np.mean(np.abs(errors))}


def measure(args, data, contestant, seed):
    """Return one run's figures, or None if the contestant does not take part."""
    folder = str(args.folder.resolve())
    if contestant not in (ETTH1_CONTESTANTS if data == "etth1" else CONTESTANTS):
        return None
    if data == "etth1":
        return run_isolated(run_etth1, folder=folder, contestant=contestant, seed=seed)
    environment = CONTESTANTS[contestant].environment
    python = sys.executable if environment == "skts" else getattr(args, environment)
    if python is None:
        print(f"{contestant} is left out: no --{environment} interpreter.", file=sys.stderr)
        return None
    max_steps = args.neuralforecast_steps if environment == "neuralforecast" else None
    run = {"data": data, "contestant": contestant, "seed": seed, "max_steps": max_steps}
    values = run_isolated(run_competition, python, folder=folder, **run)
    if "error" not in values:
        values |= score_competition(folder, data, values.pop("columns"))
    return values | {"max_steps": max_steps}


def summarise(results, data):
    """Return each contestant's medians over its seeds."""
    summary = {}
    for contestant, title in TITLES.items():
        if runs := results.find(data=data, contestant=contestant):
            fields = [*scores_of(data), "seconds", "peak_mb"]
            cut = f" (cut to {runs[0]['max_steps']} steps)" if runs[0].get("max_steps") else ""
            summary[contestant] = {"title": title + cut, "seeds": len(runs)} | {
                field: statistics.median(run[field] for run in runs) for field in fields
            }
    return summary


def scores_of(data):
    return ["MSE", "MAE"] if data == "etth1" else ["MASE", "sMAPE"]


def section(data, summary):
    scores = scores_of(data)
    rows = [
        [
            row["title"],
            *(f"{row[score]:.3f}" for score in scores),
            duration(row["seconds"]),
            f"{row['peak_mb']:,.0f} MB",
            row["seeds"],
        ]
        for row in sorted(summary.values(), key=lambda row: row[scores[0]])
    ]
    header = ["", *scores, "fit and forecast", "peak memory", "seeds"]
    return f"## {TASKS[data].title}\n\n{table(header, rows)}"


def plot(summaries, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(4 * len(summaries), 7), 4.4), layout="constrained")
    axes = figure.subplots(1, len(summaries), squeeze=False)[0]
    styles = {name: (f"C{i}", "*XsD^vPo"[i]) for i, name in enumerate(TITLES)}
    keys = {}
    for ax, (data, summary) in zip(axes, summaries.items(), strict=True):
        score = scores_of(data)[0]
        for name, row in summary.items():
            color, marker = styles[name]
            size = 260 if name == "skts" else 60
            keys[row["title"]] = ax.scatter(row["seconds"], row[score], size, color, marker=marker)
        ax.set(title=TASKS[data].title, xscale="log", xlabel="seconds to fit and forecast")
        ax.set_ylabel(f"{score} (lower is better)")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.tick_params(which="minor", labelbottom=False)
        ax.margins(0.12)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
        ax.set_axisbelow(True)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=130)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("folder", metavar="DATA", type=Path)
    for peer in ("neuralforecast", "statsforecast", "mlforecast"):
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"an interpreter that has {peer}")
    add_choice(parser, "--data", TASKS)
    add_choice(parser, "--contestants", TITLES)
    parser.add_argument("--seeds", type=int, default=3, help="runs of skts; peers run once")
    parser.add_argument("--neuralforecast-steps", type=int, help="cut its training, for a trial")
    args = parser.parse_args()

    results = Results(args.out, "forecasting")
    for contestant, data in itertools.product(args.contestants, args.data):
        for seed in range(1, args.seeds + 1) if contestant == "skts" else [1]:
            if values := measure(args, data, contestant, seed):
                results.add({"data": data, "contestant": contestant, "seed": seed}, values)

    summaries = {data: summary for data in TASKS if (summary := summarise(results, data))}
    if plotted := {data: summaries[data] for data in COMPETITIONS if data in summaries}:
        plot(plotted, args.out / "forecasting.png")
    results.report([section(data, summary) for data, summary in summaries.items()])


if __name__ == "__main__":
    main()
