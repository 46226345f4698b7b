"""Next week's close of S&P 500 companies that the model has never seen."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from study import Study, timed

import skts

study = Study("sp500", __doc__)

daily = pd.read_csv(study.file("sp500", "sp500_close.csv.gz"), parse_dates=["date"])
weekly = daily.groupby(["ticker", pd.Grouper(key="date", freq="W-FRI")]).last()
X, y = skts.make_xy(skts.to_panel(weekly), target="close")

plain_lstm = skts.LSTMRegressor(
    units=100,
    epochs=1 if study.quick else 50,
    batch_size=32,
    learning_rate=0.01,
    learning_rate_schedule="constant",
    loss="mse",
    normalize=None,
    random_state=0,
)
MODELS = {
    "last value": make_pipeline(skts.Windower(6), skts.NaiveRegressor()),
    "tutorial": make_pipeline(
        skts.MinMaxScaler(),
        skts.Windower(6),
        TransformedTargetRegressor(plain_lstm, transformer=skts.MinMaxScaler()),
    ),
    "defaults": make_pipeline(
        skts.LogTransformer(),
        skts.MinMaxScaler(),
        skts.Windower(6),
        skts.LSTMRegressor(random_state=0),
    ),
}
# The first seed that puts Akamai, the tutorial's example, among the test companies.
SPLITS = {
    "by company": skts.SeriesShuffleSplit(1, test_size=0.3, random_state=2),
    "by company and time": skts.SeriesTimeSplit(3),
}

rows, predictions = {name: {} for name in MODELS}, {}
for split, cv in SPLITS.items():
    train, test = next(cv.split(X, y))
    actual = y.iloc[test]
    dearest = actual >= actual.quantile(0.99)
    for name, model in MODELS.items():
        fitted, seconds = timed(clone(model).fit, X.iloc[train], y.iloc[train])
        predicted = pd.Series(fitted.predict(X.iloc[test]), actual.index)
        predictions[split, name] = predicted
        rows[name] |= {
            (split, "MAE ($)"): (predicted - actual).abs().mean(),
            (split, "dearest 1% bias (%)"): 100 * (predicted / actual - 1)[dearest].mean(),
            (split, "fit (s)"): seconds,
        }
study.report(pd.DataFrame(rows).T)

grid = {"windower__size": [4, 8], "lstmregressor__units": [8] if study.quick else [32, 100]}
search = GridSearchCV(
    MODELS["defaults"], grid, cv=skts.SeriesKFold(3), scoring="neg_mean_absolute_error"
).fit(X, y)
print(pd.DataFrame(search.cv_results_).filter(regex="^param_|mean_test_score").to_string())

figure, axes = plt.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
for ax, name in zip(axes, ("tutorial", "defaults"), strict=True):
    predicted = predictions["by company", name]
    skts.plotting.plot_predictions(y[predicted.index], predicted, ax=ax).set_title(name)
study.save(figure, "scatter")

tested = predicted.index.unique("ticker")
company = "AKAM" if "AKAM" in tested else tested[0]
figure, ax = plt.subplots(figsize=(11, 4), layout="constrained")
ax.plot(y[company], color="0.75", linewidth=3, label="actual")
for name in ("tutorial", "defaults"):
    ax.plot(predictions["by company", name][company], linewidth=1, label=name)
ax.set(title=company, ylabel="next week's close ($)")
ax.legend()
study.save(figure, "company")
