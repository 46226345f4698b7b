"""A small dense network on a synthetic seasonal series, and the choice of its learning rate."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.pipeline import make_pipeline
from study import Study, timed

import skts

study = Study("dense", __doc__)

X, y = skts.make_xy(skts.to_panel(skts.datasets.make_seasonal_series()))
# Row t predicts point t + 1, so 999 rows cover the first 1,000 points.
X_train, y_train, X_test, y_test = X[:999], y[:999], X[999:], y[999:]

tutorial = make_pipeline(
    skts.Windower(20),
    skts.DenseRegressor(
        units=(10, 10),
        epochs=2 if study.quick else 100,
        batch_size=32,
        optimizer="sgd",
        optimizer_params={"momentum": 0.9},
        learning_rate=1e-6,
        learning_rate_schedule="constant",
        loss="mse",
        normalize=None,
    ),
)
sweep = skts.find_learning_rate(
    tutorial, X_train, y_train, min_rate=1e-8, max_rate=1e-8 * 10 ** (99 / 20), steps_per_rate=32
)
print(f"Suggested rate: {sweep.suggestion:.1e}")

MODELS = {
    "last value": make_pipeline(skts.Windower(20), skts.NaiveRegressor()),
    "tutorial": tutorial,
    "tutorial, suggested rate": clone(tutorial).set_params(
        denseregressor__learning_rate=sweep.suggestion
    ),
    "defaults": make_pipeline(skts.Windower(20), skts.DenseRegressor()),
}
rows = {}
for name, model in MODELS.items():
    runs = []
    for seed in range(1 if study.quick else 5):
        model.set_params(**{key: seed for key in model.get_params() if "random_state" in key})
        _, seconds = timed(model.fit, X_train, y_train)
        errors = model.predict(X_test) - y_test
        runs.append([errors.abs().mean(), (errors**2).mean(), seconds])
    rows[name] = np.median(runs, axis=0)
study.report(pd.DataFrame(rows, ["MAE", "MSE", "fit (s)"]).T)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
skts.plotting.plot_loss(tutorial, ax=left).set(title="Training at 1e-6", yscale="log")
skts.plotting.plot_learning_rate(sweep, ax=right).set_title("The sweep")
study.save(figure, "training")

figure, ax = plt.subplots(figsize=(11, 4), layout="constrained")
ax.plot(y_test.index + 1, y_test, color="0.75", label="actual")
for name in ("tutorial", "defaults"):
    ax.plot(y_test.index + 1, MODELS[name].predict(X_test), linewidth=1, label=name)
ax.set(xlabel="step", ylabel="value")
ax.legend()
study.save(figure, "forecast")
