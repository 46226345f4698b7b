"""The time of the added features, metrics and comparisons, beside the same job done in pandas.

    python benchmarks/daily_work.py

The panel has daily series of 100 steps. Times are processor seconds; a quick call gets the best
of three. Each pair of results is checked to agree. pandas is given sorted rows with no gaps, and
checks nothing.
"""

import time
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import skts
from _harness import add_choice, make_parser
from skts import metrics

STEPS, WINDOW, ORIGINS = 100, 7, 14


class Data:
    def __init__(self, n_rows):
        rng = np.random.default_rng(0)
        names = [f"s{number:07}" for number in range(n_rows // STEPS)]
        days = pd.date_range("2024-01-01", periods=STEPS)
        index = pd.MultiIndex.from_product([names, days], names=["id", "day"])
        walks = 100 + rng.normal(size=(len(names), STEPS)).cumsum(axis=1)
        self.panel = skts.to_panel(pd.DataFrame({"y": walks.ravel()}, index))
        self.y = self.panel["y"]
        self.forecast = self.y + rng.normal(0.5, 1, n_rows)

    @cached_property
    def quantiles(self):
        return pd.DataFrame({"y_q0.1": self.forecast - 1, "y_q0.9": self.forecast + 1})

    @cached_property
    def backtest(self):
        """A backtest with as many rows as the panel: ten steps from each of ten origins."""
        naive = skts.Forecaster(make_pipeline(skts.Windower(1), skts.NaiveRegressor()), horizon=10)
        return skts.backtest(naive, self.panel, skts.RollingOriginSplit(10, 10, step=5), False)


def by_series(values):
    return values.groupby(level="id")


def scaled(errors, data, power):
    scale = by_series(by_series(data.y).diff().abs() ** power).mean()
    return ((by_series(errors).mean() / scale) ** (1 / power)).mean()


def pinball_by_hand(data):
    low, high = (data.y - column for _, column in data.quantiles.items())
    loss = np.maximum(0.1 * low, -0.9 * low) + np.maximum(0.9 * high, -0.1 * high)
    return scaled(loss / 2, data, 1)


def mase_by_hand(result, y):
    scale = by_series(by_series(y).diff().abs().fillna(0)).cumsum() / by_series(y).cumcount()
    scale = scale.reindex(pd.MultiIndex.from_frame(result[["series", "origin"]])).to_numpy()
    errors = (result["actual"] - result["forecast"]).abs() / scale
    return errors.groupby(result["series"]).mean().mean()


def lags_of(y):
    """Each row's window relative to its last value and its spread, with those two."""
    lags = np.column_stack([by_series(y).shift(lag) for lag in range(WINDOW - 1, -1, -1)])
    level, spread = lags[:, -1], lags.std(axis=1)
    return (lags - level[:, None]) / spread[:, None], level, spread


def fit_by_hand(y):
    table, level, spread = lags_of(y)
    target = (by_series(y).shift(-1).to_numpy() - level) / spread
    return Ridge().fit(table[~np.isnan(target)], target[~np.isnan(target)])


def predict_by_hand(model, y):
    table, level, spread = lags_of(y)
    return level + spread * model.predict(np.nan_to_num(table))


def backtest_by_hand(data):
    """One step ahead from each of the last origins, with a new fit at every seventh."""
    step, parts = np.tile(np.arange(STEPS), len(data.y) // STEPS), []
    for number, origin in enumerate(range(STEPS - 1 - ORIGINS, STEPS - 1)):
        if number % 7 == 0:
            model = fit_by_hand(data.y[step <= origin])
        recent = data.y[(step <= origin) & (step > origin - WINDOW)]
        actual = data.y[step == origin + 1]
        columns = {"series": actual.index.get_level_values("id"), "actual": actual.to_numpy()}
        columns["forecast"] = predict_by_hand(model, recent)[WINDOW - 1 :: WINDOW]
        columns["last"] = recent.to_numpy()[WINDOW - 1 :: WINDOW]
        columns["seasonal"] = recent.to_numpy()[::WINDOW]
        parts.append(pd.DataFrame(columns).assign(origin=recent.index[-1][1]))
    return pd.concat(parts, ignore_index=True)


def compare_by_hand(data):
    result = backtest_by_hand(data)
    columns = "forecast", "last", "seasonal"
    scores = [mase_by_hand(result.assign(forecast=result[name]), data.y) for name in columns]
    return sorted(scores), wape_by_hand(result["actual"], result["forecast"])


def wape_by_hand(actual, forecast):
    return (forecast - actual).abs().sum() / actual.abs().sum()


def relative():
    return make_pipeline(skts.Windower(WINDOW), skts.RelativeRegressor(Ridge()))


def relative_error(data):
    X, y = skts.make_xy(data.panel)
    return np.abs(relative().fit(X, y).predict(X) - y).mean()


def relative_error_by_hand(data):
    return (predict_by_hand(fit_by_hand(data.y), data.y) - by_series(data.y).shift(-1)).abs().mean()


CV = skts.RollingOriginSplit(ORIGINS)
STATS = ["mean", "std", "max"]
# For each name, its call and the same in pandas. The models differ in the weights of calm windows.
JOBS = {
    "RollingFeatures": (
        lambda d: skts.RollingFeatures(28, STATS).fit_transform(d.panel).iloc[-5:, 1:],
        lambda d: by_series(d.y).rolling(28).agg(STATS).iloc[-5:],
    ),
    "ChangeFeatures": (
        lambda d: skts.ChangeFeatures([1, 7]).fit_transform(d.panel).iloc[-5:],
        lambda d: d.panel.assign(a=by_series(d.y).diff(1), b=by_series(d.y).diff(7)).iloc[-5:],
    ),
    "RelativeRegressor": (relative_error, relative_error_by_hand),
    "wape": (lambda d: metrics.wape(d.y, d.forecast), lambda d: wape_by_hand(d.y, d.forecast)),
    "bias": (
        lambda d: metrics.bias(d.y, d.forecast),
        lambda d: (d.forecast - d.y).sum() / d.y.abs().sum(),
    ),
    "rmsse": (
        lambda d: metrics.rmsse(d.y, d.forecast, d.y),
        lambda d: scaled((d.y - d.forecast) ** 2, d, 2),
    ),
    "scaled_pinball": (lambda d: metrics.scaled_pinball(d.y, d.quantiles, d.y), pinball_by_hand),
    "mase_of_backtest": (
        lambda d: metrics.mase(d.backtest, d.panel),
        lambda d: mase_by_hand(d.backtest, d.y),
    ),
    "backtest_refit_7": (
        lambda d: skts.backtest(skts.Forecaster(relative()), d.panel, CV, refit=7)["forecast"],
        lambda d: backtest_by_hand(d)["forecast"],
    ),
    "compare": (
        lambda d: skts.compare({"a": skts.Forecaster(relative())}, d.panel, CV, 7).wape["a"],
        lambda d: compare_by_hand(d)[1],
    ),
}
MODELLED = {"RelativeRegressor", "backtest_refit_7", "compare"}


def best_seconds(call, data):
    runs = []
    while len(runs) < 3 and sum(runs) < 1:
        start = time.process_time()
        result = call(data)
        runs.append(time.process_time() - start)
    return result, min(runs)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--rows", nargs="*", type=int, default=[1000, 100_000, 10_000_000])
    add_choice(parser, "--jobs", JOBS)
    args = parser.parse_args()
    print("| job | rows | skts (s) | pandas (s) | ratio |\n| --- | --- | --- | --- | --- |")
    for n_rows in args.rows:
        data = Data(n_rows)
        for name in args.jobs:
            if name == "mase_of_backtest":
                assert len(data.backtest) == n_rows  # Made before the clock starts.
            (ours, seconds), (theirs, peer) = (best_seconds(call, data) for call in JOBS[name])
            np.testing.assert_allclose(ours, theirs, rtol=0.03 if name in MODELLED else 1e-6)
            cells = name, f"{n_rows:,}", f"{seconds:.3g}", f"{peer:.3g}", f"{seconds / peer:.2f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
