"""Forecasts that add up: HierarchicalForecaster beside hierarchicalforecast's MinT on AutoETS.

    python benchmarks/totals.py DATA --peer stats/bin/python --seeds 0 1 2

DATA holds the suite's trips.csv.gz: monthly trips in Australia by region and purpose. The levels
are the total, states, zones and regions, and each of those by purpose. The last 12 months are the
test. The score is the root mean squared scaled error (RMSSE), with the error of last year's value
as the scale, averaged within each level and then over the levels.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from _harness import Results, duration, make_parser, run_isolated, table

PLACES = [[], ["state"], ["state", "zone"], ["state", "zone", "region"]]
LEVELS = PLACES + [[*ids, "purpose"] for ids in PLACES]
IDS, SEASON = LEVELS[-1], 12


def load(folder, years_back=0):
    """Return the training rows and the test rows, without the last `years_back` years."""
    rows = pd.read_csv(Path(folder, "trips.csv.gz"), parse_dates=["time"])
    code = rows.pop("series").str
    rows = rows.assign(state=code[:1], zone=code[:2], region=code[:3], purpose=code[3:])
    left = rows.groupby(IDS).cumcount(ascending=False) - SEASON * years_back
    return rows[left >= SEASON], rows[left.between(0, SEASON - 1)]


def score(past, test, forecast):
    """Return the RMSSE of each level, for a table of forecasts of the bottom series."""
    scores = []
    for ids in LEVELS:
        before, actual, predicted = (
            rows.assign(total=0).pivot_table("y", "time", ["total", *ids], "sum").to_numpy()
            for rows in (past, test, forecast)
        )
        scale = np.square(before[SEASON:] - before[:-SEASON]).mean(axis=0)
        scores.append(np.sqrt(np.square(actual - predicted).mean(axis=0) / scale).mean())
    return scores


def run_skts(folder, method, seed):
    import skts

    past, test = load(folder)
    _ = skts.StepRegressor  # Imports are not timed.
    start = time.process_time()
    forecaster = skts.Forecaster(horizon=SEASON, random_state=seed)
    model = skts.HierarchicalForecaster(forecaster, LEVELS[:-1], method)
    forecast = model.fit(skts.to_panel(past, series=IDS, time="time")).forecast().reset_index()
    seconds = time.process_time() - start
    bottom = forecast[(forecast[IDS] != "all").all(axis=1)]
    return {"scores": score(past, test, bottom), "seconds": seconds}


def run_peer(folder):
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTrace
    from hierarchicalforecast.utils import aggregate
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    past, test = load(folder)
    start = time.process_time()
    rows = past.rename(columns={"time": "ds"}).assign(total="all")
    history, summing, tags = aggregate(rows, [["total", *ids] for ids in LEVELS])
    models = StatsForecast([AutoETS(season_length=SEASON)], freq="MS")
    base = models.forecast(df=history, h=SEASON, fitted=True)
    methods = [MinTrace(name) for name in ("mint_shrink", "wls_var", "wls_struct", "ols")]
    forecast = HierarchicalReconciliation(methods).reconcile(
        Y_hat_df=base, Y_df=models.forecast_fitted_values(), S_df=summing, tags=tags
    )
    seconds = time.process_time() - start
    bottom = forecast[forecast["unique_id"].str.count("/") == len(IDS)]
    ids = bottom["unique_id"].str.split("/", expand=True).iloc[:, 1:].set_axis(IDS, axis=1)
    scores = {
        name: score(past, test, ids.assign(time=bottom["ds"], y=bottom[name]))
        for name in bottom.filter(like="MinTrace")
    }
    return {"scores": scores, "seconds": seconds}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", help="an interpreter with hierarchicalforecast and statsforecast")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0])
    args = parser.parse_args()
    results, folder = Results(args.out, "totals"), str(args.data.resolve())
    for method in ("min_trace", "bottom_up"):
        for seed in args.seeds:
            values = run_isolated(run_skts, folder=folder, method=method, seed=seed)
            results.add({"model": f"skts {method}", "seed": seed}, values)
    if args.peer:
        values = run_isolated(run_peer, args.peer, folder=folder)
        for name, scores in values.get("scores", {"AutoETS": None}).items():
            results.add({"model": name, "seed": 0}, values | {"scores": scores})
    rows = [
        (row["model"], row["seed"], f"{np.mean(row['scores']):.4f}", duration(row["seconds"]))
        for row in results.find()
    ]
    results.report([table(["model", "seed", "RMSSE", "CPU"], rows)])


if __name__ == "__main__":
    main()
