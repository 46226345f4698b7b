"""Temperature and gas production as two channels of one model: joint or branched?"""

import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from study import Study, timed

import skts

study = Study("several_series", __doc__)
FILES = {
    "temperature": "daily-minimum-temperatures-in-me",
    "gas": "monthly-production-of-gas-in-aus",
}


def load(*parts):
    """Each series sorted by date, and both cut to the shorter one's length."""
    channels = {}
    for name, stem in FILES.items():
        files = [study.file("tsdl", f"{stem}-{part}.csv") for part in parts]
        table = pd.concat(pd.read_csv(file, names=["year", name]) for file in files)
        channels[name] = skts.to_panel(table, time="year", freq=None)[name]
    return pd.DataFrame(channels).dropna()


def tutorial(network, task, name, **options):
    """The tutorial's model: log and min-max on both sides of a plain network."""
    network = clone(network).set_params(
        epochs=2 if study.quick else 400,
        batch_size=32,
        learning_rate=0.001,
        learning_rate_schedule="constant",
        loss="mse",
        normalize=None,
        callbacks=[keras.callbacks.TensorBoard(study.out / "tensorboard" / task / name)],
        **options,
    )
    scale = make_pipeline(skts.LogTransformer("log1p"), skts.MinMaxScaler())
    return make_pipeline(clone(scale), TransformedTargetRegressor(network, transformer=scale))


NETWORKS = {
    "joint LSTM": skts.LSTMRegressor(units=120),
    "branched LSTM": skts.BranchedRegressor(cell="lstm", branch_units=(120, 150)),
    "joint GRU": skts.GRURegressor(units=120),
    "branched GRU": skts.BranchedRegressor(cell="gru", branch_units=(120, 150)),
}
rows, predictions = {}, {}


def evaluate(task, name, model, X_train, y_train, X_test, y_test):
    """Record the median of three seeds, which also leaves out the time to compile."""
    runs = []
    for seed in range(1 if study.quick else 3):
        model.set_params(**{key: seed for key in model.get_params() if "random_state" in key})
        _, fit_time = timed(model.fit, X_train, y_train)
        predicted, predict_time = timed(model.predict, X_test)
        squares = (predicted - np.asarray(y_test)).reshape(-1, 2) ** 2
        runs.append([*np.sqrt(squares.mean(axis=0)), fit_time, 1000 * predict_time])
    rows[task, name], predictions[task, name] = np.median(runs, axis=0), predicted


# As published: give back the input window, step by step.
train, test = (np.asarray(skts.Windower(3).fit_transform(load(p)))[2:] for p in ("train", "test"))
for name, network in NETWORKS.items():
    model = tutorial(network, "reproduce", name, return_sequences=True)
    evaluate("reproduce", name, model, train, train, test, test)

# As a forecast: join the two files, split by date, and predict the next step.
X, y = skts.make_xy(load("train", "test"))
cut = int(0.8 * len(X))
split = X[:cut], y[:cut], X[cut:], y[cut:]
evaluate("forecast", "last value", make_pipeline(skts.Windower(1), skts.NaiveRegressor()), *split)
for name, network in NETWORKS.items():
    model = make_pipeline(skts.Windower(3), tutorial(network, "forecast", name))
    evaluate("forecast", name, model, *split)
defaults = make_pipeline(skts.Windower(24), skts.BranchedRegressor())
evaluate("forecast", "defaults", defaults, *split)

columns = ["RMSE temperature", "RMSE gas", "fit (s)", "predict (ms)"]
study.report(pd.DataFrame(rows, columns).T)

figure, axes = plt.subplots(2, 2, figsize=(11, 6), layout="constrained")
for channel, (name, (left, right)) in enumerate(zip(FILES, axes, strict=True)):
    left.plot(test[:, -1, channel], color="0.75", linewidth=2.5, label="actual")
    for model in ("joint LSTM", "branched LSTM"):
        left.plot(predictions["reproduce", model][:, -1, channel], linewidth=0.8, label=model)
    right.plot(y[cut:].to_numpy()[:, channel], color="0.75", linewidth=2.5, label="actual")
    for model, color in (("branched LSTM", "C1"), ("defaults", "C2")):
        right.plot(predictions["forecast", model][:, channel], color, linewidth=1, label=model)
    left.set(title=f"Reproducing {name}", xlabel="test step")
    right.set(title=f"Forecasting {name}", xlabel="test step")
for ax in axes[1]:
    ax.legend(loc="upper left")
study.save(figure, "channels")
