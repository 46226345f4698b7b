"""Saves a small model of each kind in the current format, with its predictions."""

from pathlib import Path

import joblib
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import skts
from skts._fitting import FORMAT_VERSION

SIZES = {"units": 3, "n_blocks": 1, "embed_dim": 4, "head_size": 2, "ff_dim": 4, "mlp_units": 3}
SIZES |= {"fixed_features": 200, "max_steps": 5, "random_state": 0}


def network(name, **params):
    model = getattr(skts, name)(**params)
    return model.set_params(**{k: v for k, v in SIZES.items() if k in model.get_params()})


def models(body):
    """Yield a name, a fitted model, and its training data."""
    prices = skts.datasets.make_prices(3, 40, freq="B", missing=0.02, random_state=0)
    panel = skts.to_panel(prices, series="ticker", time="date")
    xy, waves = skts.make_xy(panel), skts.datasets.make_waveforms(12, 10, random_state=0)
    for name in skts.estimators.__all__:
        model = network(name, **({"network": body} if name.startswith("Network") else {}))
        if name.endswith("Classifier"):
            yield name, model.fit(*waves), waves
        else:
            steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(6)
            yield name, make_pipeline(*steps, model).fit(*xy), xy
    steps = skts.Windower(12), network("ResidualRegressor", season=2, cycle=4)
    yield "cycle", make_pipeline(*steps).fit(*xy), xy
    steps = skts.CalendarFeatures(), skts.StandardScaler(), skts.Windower(5, flatten=True)
    search = GridSearchCV(make_pipeline(*steps, Ridge()), {}, cv=skts.SeriesTimeSplit(2))
    yield "search", search.fit(*xy), xy
    for name, pipe in {
        "default": None,
        "naive": make_pipeline(skts.Windower(5), skts.NaiveRegressor(5)),
        "columnwise": make_pipeline(skts.Windower(2, flatten=True), SVR()),
    }.items():
        yield name, skts.Forecaster(pipe, horizon=2, levels=80, random_state=0).fit(panel), (panel,)


def answers(model, data):
    if isinstance(model, skts.Forecaster):
        return np.vstack([model.forecast(), model.forecast(history=data[0][:-3])])
    return getattr(model, "predict_proba", model.predict)(data[0])


def write(path):
    from keras.activations import tanh

    saved = {name: (model, data, answers(model, data)) for name, model, data in models(tanh)}
    joblib.dump(saved, path, compress=("xz", 6))


if __name__ == "__main__":
    write(Path(__file__).with_name(f"format_{FORMAT_VERSION}.joblib"))
