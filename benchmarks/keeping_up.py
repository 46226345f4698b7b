"""A forecaster's daily calls at three sizes, each beside a plain forecast of the same panel.

    python benchmarks/keeping_up.py

The panel has 100 days of each series, and the model is the default, for 14 days ahead. Each size
runs in a process of its own. The ratio is to `forecast()` with bounds, or for `fit` and the
detector to `Forecaster.fit`.
"""

import numpy as np
import pandas as pd

from _harness import Results, duration, make_parser, median_seconds, run_isolated, table, timed

N_DAYS, HORIZON, N_PATHS = 100, 14, 20


def make_panel(n_series, n_days):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=n_days, name="day")
    numbers = np.arange(n_series).repeat(n_days)
    index = pd.MultiIndex.from_arrays(
        [numbers % 10, numbers // 10, np.tile(days, n_series)], names=["store", "item", "day"]
    )
    promo = rng.random(len(index)) < 0.1
    rates = rng.uniform(5, 50, n_series)[numbers] * (1 + np.tile(days.day_of_week, n_series) / 6)
    sales = rng.poisson(rates * (1 + 0.5 * promo)).astype(float)
    return pd.DataFrame({"sales": sales, "promo": promo}, index).sort_index()


def split(n_series, n_days):
    panel = make_panel(n_series, n_days + 3 * HORIZON)
    days = panel.index.get_level_values("day")
    past = days < days[n_days]
    return panel[past], panel[~past], [rows for _, rows in panel[~past].groupby("day")]


def forecaster():
    import skts

    return skts.Forecaster(horizon=HORIZON, known_future=["promo"], levels=(80,), random_state=0)


def daily(n_series, n_days):
    past, future, days = split(n_series, n_days)
    forecaster().fit(make_panel(2, N_DAYS))  # TensorFlow's start is not timed.
    model, fit = timed(forecaster().fit, past)
    repeats, days = 5 if n_series < 5000 else 1, iter(days)
    calls = {
        "forecast": lambda: model.forecast(future=future),
        "update and forecast": lambda: model.update(next(days)).forecast(future=future),
        "explain": lambda: model.explain(future=future),
        "sample": lambda: model.sample(N_PATHS, future=future),
        "partial_fit": lambda: model.partial_fit(next(days)),
    }
    return {"fit": fit} | {name: median_seconds(call, repeats) for name, call in calls.items()}


def totals(n_series, n_days):
    import skts

    past, future, _ = split(n_series, n_days)
    forecaster().fit(make_panel(2, N_DAYS))
    model = skts.HierarchicalForecaster(forecaster(), [[], ["store"], ["item"]])
    fit = timed(model.fit, past)[1]
    return {"fit of totals": fit, "forecast of totals": timed(model.forecast, future=future)[1]}


def anomalies(n_series, n_days):
    import skts

    past, _, days = split(n_series, n_days)
    forecaster().fit(make_panel(2, N_DAYS))
    detector, fit = timed(skts.AnomalyDetector(forecaster()).fit, past)
    return {"fit of a detector": fit, "score a new day": timed(detector.predict, days[0])[1]}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--series", nargs="*", type=int, default=[10, 1000, 100_000])
    parser.add_argument("--days", type=int, default=N_DAYS)
    jobs = {job.__name__: job for job in (daily, totals, anomalies)}
    parser.add_argument("--jobs", nargs="*", choices=list(jobs), default=list(jobs))
    args = parser.parse_args()
    results, rows = Results(args.out, "keeping_up"), []
    for n_series in args.series:
        size = {"n_series": n_series, "n_days": args.days}
        for name in args.jobs:
            results.add(size | {"job": name}, run_isolated(jobs[name], **size))
        plain = results.find(**size, job="daily")
        for found in results.find(**size):
            for call in found.keys() - {*size, "job", "peak_mb", "cores", "measured"}:
                against = plain and plain[0]["fit" if "fit" in call else "forecast"]
                ratio = f"{found[call] / against:.2f}" if against else ""
                memory = f"{found['peak_mb']:,.0f} MB"
                rows.append((call, f"{n_series:,}", duration(found[call]), ratio, memory))
    results.report([table(["call", "series", "time", "ratio", "process's peak"], sorted(rows))])


if __name__ == "__main__":
    main()
