"""Tune and save an LSTM, then forecast the next steps of one series or many, with bounds.

With no argument it runs on generated prices. To run on your own data, give it a UTF-8 file with
a header, one row for each series and time, and commas, semicolons or tabs between the columns.
"""

import argparse
import csv
import io
import re
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skts

parser = argparse.ArgumentParser(description=__doc__)
add = parser.add_argument
add("csv", nargs="?", help="your file")
add("--series", nargs="+", action="extend", help="the columns that tell the series apart, if any")
add("--time", nargs="+", default=["date"], help="the column of times, or its parts: year month")
add("--target", default="close", help="the column to forecast")
add("--horizon", type=int, help="how many steps to forecast: 12, or fewer for short series")
add("--time-format", help="for dates that can be read in two ways, such as %%d/%%m/%%Y")
add("--freq", default="infer", help="the step, such as D or 15min; None takes rows as steps")
add("--fill", type=float, help="the value of an absent step: 0 for sales, nan for unknown")
add("--decimal", choices=".,", help="the decimal mark, for numbers such as 1,200")
add("--out", type=Path, default=Path("build/quickstart"), help="where to write")
args = parser.parse_args()


def read_panel():
    """The file's target column, indexed by series and time."""
    file = args.csv or io.StringIO(skts.datasets.make_prices(random_state=0).to_csv())
    # Read as text, so that the ticker NA stays a name and 007 keeps its zeros.
    options = {"dtype": str, "keep_default_na": False, "encoding": "utf-8-sig"}
    table = pd.read_csv(file, sep=None, engine="python", skipinitialspace=True, **options)
    table = table.rename(columns=str.strip)

    def column(name):
        found = [c for c in table if c == name] or [c for c in table if c.lower() == name.lower()]
        if len(found) != 1:
            raise ValueError(
                f"There is no column {name!r} among {list(table)}. Put the header on the first "
                "line, and name the columns with --series, --time and --target."
            )
        return found[0]

    series = [column(c) for c in args.series or [c for c in table if c.lower() == "ticker"]]
    time, target = [column(c) for c in args.time], column(args.target)
    values = table[target].replace(["NA", "N/A", "n/a", "#N/A", "null", "NULL"], "")
    if args.decimal:
        values = values.str.replace(".,".replace(args.decimal, ""), "").str.replace(",", ".")
    return skts.to_panel(
        table[series + time].assign(**{target: values}),
        series=series if len(series) > 1 else next(iter(series), None),
        time=time if len(time) > 1 else time[0],
        time_format=args.time_format,
        freq=int(args.freq) if args.freq.isdigit() else None if args.freq == "None" else args.freq,
        **({} if args.fill is None else {"fill": args.fill}),
    )


try:
    panel = read_panel()
    target = panel.columns[0]
    X, y = skts.make_xy(panel, target=target, horizon=1, dropna=False)

    # Test on series that the model has never seen or, with too few of them, on the latest times.
    keys = panel.index.names[:-1]
    lengths = y.groupby(keys).size().tolist() if keys else [len(y)]
    if len(lengths) >= 4:
        holdout, cv = (
            skts.SeriesShuffleSplit(1, test_size=0.3, random_state=0),
            skts.SeriesTimeSplit(2),
        )
    else:
        fifth = max(1, min(lengths) // 5)
        holdout, cv = (skts.RollingOriginSplit(n, fifth, align="end") for n in (1, 2))
    train, test = next(holdout.split(X, y))
    X_train, y_train, X_test, y_test = X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]

    pipe = make_pipeline(
        skts.LogTransformer(),
        skts.MinMaxScaler(),
        skts.Windower(size=6),
        skts.LSTMRegressor(units=32, random_state=0),
    )
    score = skts.metrics.neg_mae_scorer  # It skips the steps that have no value.
    search = GridSearchCV(
        pipe, {"windower__size": [4, 8]}, cv=cv, scoring=score, error_score="raise"
    )
    search.fit(X_train, y_train)

    # Forecaster chooses a network of its own, and gives dates and bounds.
    horizon = args.horizon or int(np.clip(max(lengths) // 5, 1, 12))
    forecaster = skts.Forecaster(horizon=horizon, levels=(80, 95), random_state=0)
    forecast = forecaster.fit(panel).forecast()
except csv.Error:
    sys.exit(f"Cannot use {args.csv}: its first line is empty, or is not a header of columns.")
except (OSError, ValueError) as error:
    # Where the library names a parameter, name this script's option.
    message = re.sub(r"\b(time_format|freq|fill|series|target|horizon)=", r"--\1 ", str(error))
    message = message.replace("np.nan", "nan").replace("levels=None", "a shorter --horizon")
    message = re.sub("Give thousands=.*", "Give --decimal . or --decimal ,", message)
    message = re.sub("(--)?time_format", "--time-format", message)
    sys.exit(f"Cannot use {args.csv or 'the generated prices'}: {message}")

baseline = make_pipeline(skts.Windower(size=6), skts.NaiveRegressor()).fit(X_train, y_train)
print(f"Chosen: {search.best_params_}")
print(f"Mean absolute error one step ahead, on {len(X_test):,} held-out rows")
print(f"  LSTM        {-score(search, X_test, y_test):.4f}")
print(f"  last value  {-score(baseline, X_test, y_test):.4f}")

args.out.mkdir(parents=True, exist_ok=True)
joblib.dump(search.best_estimator_, args.out / "model.joblib")
reloaded = joblib.load(args.out / "model.joblib")
same = np.array_equal(reloaded.predict(X_test), search.predict(X_test), equal_nan=True)
print(f"The reloaded model predicts the same: {same}")

forecast.to_csv(args.out / "forecast.csv")
recent = (panel.groupby(keys) if keys else panel).tail(8 * horizon)
skts.plotting.plot_forecast(forecast, recent).figure.savefig(args.out / "forecast.png", dpi=120)
print(f"Wrote model.joblib, forecast.csv and forecast.png to {args.out}")
