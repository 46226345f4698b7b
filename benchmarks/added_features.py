"""Whether trees and added features keep up with the last value on weekly S&P 500 closes.

    python benchmarks/added_features.py DATA

Prices are close to a random walk, so a sound model has a ratio of about 1 to the last value's MAE.
Errors are summed over the folds of SeriesTimeSplit(3). The second ratio is for the same fitted
models on test prices that are 100 times as high.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline

import skts
from _harness import add_choice, make_parser

FACTORS = (1, 100)
MODELS = ("trees", "Dense", "LSTM", "GRU", "Conv", "Transformer", "Residual", "Step")
FEATURES = {
    "plain": [],
    "features": [
        skts.RollingFeatures([4, 13], ["mean", "std"], columns="close"),
        skts.ChangeFeatures([1, 4], relative=True, columns="close"),
        skts.ChangeFeatures(1, columns="close"),
    ],
}


def regressor(name):
    if name == "trees":
        return skts.RelativeRegressor(HistGradientBoostingRegressor(random_state=0))
    return getattr(skts, f"{name}Regressor")(random_state=0)


def ratios(pipe, X, y):
    errors, naive = np.zeros(len(FACTORS)), 0.0
    for train, test in skts.SeriesTimeSplit(3).split(X, y):
        fitted, actual = clone(pipe).fit(X.iloc[train], y.iloc[train]), y.iloc[test]
        errors += [np.abs(fitted.predict(k * X.iloc[test]) / k - actual).sum() for k in FACTORS]
        naive += np.abs(X["close"].iloc[test].ffill() - actual).sum()
    return errors / naive


def main():
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sp500/")
    parser.add_argument("--window", type=int, default=8)
    add_choice(parser, "--models", MODELS)
    add_choice(parser, "--inputs", FEATURES)
    args = parser.parse_args()
    daily = pd.read_csv(args.data / "sp500" / "sp500_close.csv.gz", parse_dates=["date"])
    weekly = daily.groupby(["ticker", pd.Grouper(key="date", freq="W-FRI")]).last()
    X, y = skts.make_xy(skts.to_panel(weekly), target="close")
    print("| model | inputs | ratio | at 100 times the prices |\n| --- | --- | --- | --- |")
    for name in args.models:
        for inputs in args.inputs:
            pipe = make_pipeline(*FEATURES[inputs], skts.Windower(args.window), regressor(name))
            same, dearer = ratios(pipe, X, y)
            print(f"| {name} | {inputs} | {same:.3f} | {dearer:.3f} |", flush=True)


if __name__ == "__main__":
    main()
