"""AnomalyDetector on the Numenta Anomaly Benchmark, beside a ridge regression's squared errors.

    python benchmarks/anomalies.py DATA

DATA holds nab.csv.gz, with the columns series, step, value and anomalous. Every row is scored, the
scores are averaged over 100 steps round each row, and each series gets the average precision of
those means. The figure is the mean over the series.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

import skts
from _harness import Results, duration, make_parser, table

STEPS = 100


def one_detector(panel):
    return -skts.AnomalyDetector(random_state=0).fit(panel).score_samples(panel)


def a_detector_each(panel):
    return np.concatenate([one_detector(rows) for _, rows in panel.groupby("series")])


def a_ridge_each(panel):
    errors = []
    for _, values in panel["value"].groupby("series"):
        lags = np.lib.stride_tricks.sliding_window_view(values / values.std(), STEPS + 1)
        X, y = lags[:, :-1], lags[:, -1]
        errors += [np.zeros(STEPS), np.square(y - Ridge().fit(X, y).predict(X))]
    return np.concatenate(errors)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    rows = pd.read_csv(args.data / "nab.csv.gz", usecols=["series", "step", "value", "anomalous"])
    panel, results = (
        skts.to_panel(rows, series="series", time="step"),
        Results(args.out, "anomalies"),
    )
    _ = skts.StepRegressor  # Imports are not timed.
    for model in one_detector, a_detector_each, a_ridge_each:
        start = time.process_time()
        scored = panel.assign(score=model(panel[["value"]]))
        seconds = time.process_time() - start
        precisions = [
            average_precision_score(own["anomalous"], own["score"].rolling(STEPS, 1, True).mean())
            for _, own in scored.groupby("series")
        ]
        values = {"precision": np.mean(precisions), "seconds": seconds}
        results.add({"model": model.__name__.replace("_", " ")}, values)
    lines = [(r["model"], f"{r['precision']:.3f}", duration(r["seconds"])) for r in results.find()]
    results.report([table(["model", "mean average precision", "CPU"], lines)])


if __name__ == "__main__":
    main()
