"""Forecast next week's price of companies that the model has never seen.

With no argument it runs on generated prices. Give it a CSV file with one row for each series
and time to run on your own.
"""

import argparse
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", help="a comma-separated UTF-8 file with a header row")
parser.add_argument("--series", default="ticker", help="the column that names each series")
parser.add_argument("--time", default="date", help="the column of times")
parser.add_argument("--target", default="close", help="the column to forecast")
parser.add_argument("--time-format", help="for ambiguous dates, such as %%d/%%m/%%Y")
parser.add_argument("--out", type=Path, default=Path("build/quickstart"), help="where to write")
args = parser.parse_args()

try:
    if args.csv:
        # Read as text, so that the ticker NA stays a name and 007 keeps its zeros.
        missing = {args.target: ["NA", "N/A", "n/a", "#N/A", "null", "NULL"]}
        prices = pd.read_csv(
            args.csv, dtype=str, keep_default_na=False, na_values=missing, skipinitialspace=True
        )
    else:
        prices = skts.datasets.make_prices(random_state=0)
    panel = skts.to_panel(prices, series=args.series, time=args.time, time_format=args.time_format)
    X, y = skts.make_xy(panel, target=args.target, horizon=1)
    X = X[[args.target]]
    train, test = next(skts.SeriesShuffleSplit(1, test_size=0.3, random_state=0).split(X))
except (OSError, ValueError) as error:
    sys.exit(
        f"Cannot use {args.csv}: {error}\n"
        "It must be comma-separated UTF-8, with the header on its first line, decimal points, "
        "and the columns named by --series, --time and --target."
    )
X_train, y_train, X_test, y_test = X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]

pipe = make_pipeline(
    skts.LogTransformer(),
    skts.MinMaxScaler(),
    skts.Windower(size=6),
    skts.LSTMRegressor(units=32, random_state=0),
)
search = GridSearchCV(
    pipe,
    {"windower__size": [4, 8]},
    cv=skts.SeriesTimeSplit(2),
    scoring="neg_mean_absolute_error",
    error_score="raise",
).fit(X_train, y_train)
predicted = search.predict(X_test)

baseline = make_pipeline(skts.Windower(size=6), skts.NaiveRegressor()).fit(X_train, y_train)
print(f"Chosen: {search.best_params_}")
print(f"Mean absolute error on {len(X_test.index.unique(args.series))} unseen series")
print(f"  LSTM        {mean_absolute_error(y_test, predicted):.4f}")
print(f"  last value  {mean_absolute_error(y_test, baseline.predict(X_test)):.4f}")

args.out.mkdir(parents=True, exist_ok=True)
joblib.dump(search.best_estimator_, args.out / "model.joblib")
reloaded = joblib.load(args.out / "model.joblib")
print(
    f"The reloaded model predicts the same: {np.array_equal(reloaded.predict(X_test), predicted)}"
)

ax = skts.plotting.plot_predictions(y_test, predicted, log=bool(y_test.min() > 0))
ax.figure.savefig(args.out / "predictions.png", dpi=120)
print(f"Wrote model.joblib and predictions.png to {args.out}")
