"""Each forecasting library, behind one interface.

A contestant does its imports, which are not timed, and returns `fit(train)`. That returns
`forecast()`, which gives a frame with the columns unique_id, ds and y.
"""

from functools import partial
from typing import NamedTuple

from _harness import CORES


def import_skts():
    """Import skts along with what it would otherwise load during the first fit."""
    import skts

    for name in skts.__all__:
        getattr(skts, name)
    return skts


def skts_default(task, seed, max_steps):
    skts = import_skts()

    def fit(train):
        panel = skts.to_panel(train, series="unique_id", time="ds")
        model = skts.Forecaster(horizon=task.horizon, season=task.season, random_state=seed)
        model.fit(panel)
        return lambda: model.forecast().reset_index()

    return fit


def neuralforecast(architecture, task, seed, max_steps, **settings):
    from neuralforecast import NeuralForecast, models

    if max_steps:
        settings["max_steps"] = max_steps

    def fit(train):
        network = getattr(models, architecture)(
            h=task.horizon,
            input_size=task.window,
            random_seed=seed,
            alias="forecast",
            accelerator="cpu",
            logger=False,
            enable_progress_bar=False,
            **settings,
        )
        model = NeuralForecast([network], freq=1)
        model.fit(train)
        return lambda: model.predict().rename(columns={"forecast": "y"})

    return fit


def theta(task, seed, max_steps):
    from statsforecast import StatsForecast
    from statsforecast.models import Theta

    def fit(train):
        model = StatsForecast([Theta(season_length=task.season)], freq=1, n_jobs=CORES).fit(train)
        return lambda: model.predict(task.horizon).rename(columns={"Theta": "y"})

    return fit


def lightgbm(task, seed, max_steps):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    def fit(train):
        model = MLForecast(
            {"forecast": LGBMRegressor(n_jobs=CORES, random_state=seed, verbosity=-1)},
            freq=1,
            lags=range(1, task.window + 1),
            target_transforms=[Differences([task.season]), LocalStandardScaler()],
            num_threads=CORES,
        ).fit(train)
        return lambda: model.predict(task.horizon).rename(columns={"forecast": "y"})

    return fit


def seasonal_naive(task, seed, max_steps):
    def fit(train):
        last_season = train.groupby("unique_id").tail(task.season)

        def forecast():
            repeats = -(-task.horizon // task.season)
            rows = last_season.loc[last_season.index.repeat(repeats)]
            rows = rows.assign(ds=rows.ds + task.season * (rows.groupby(level=0).cumcount() + 1))
            return rows.sort_values(["unique_id", "ds"]).groupby("unique_id").head(task.horizon)

        return forecast

    return fit


class Contestant(NamedTuple):
    title: str
    environment: str
    prepare: object


CONTESTANTS = {
    "skts": Contestant("skts", "skts", skts_default),
    "naive": Contestant("Seasonal naive", "skts", seasonal_naive),
    "theta": Contestant("Theta", "statsforecast", theta),
    "lightgbm": Contestant("mlforecast, LightGBM", "mlforecast", lightgbm),
    "nhits_robust": Contestant(
        "NHITS, robust scaling",
        "neuralforecast",
        partial(neuralforecast, "NHITS", scaler_type="robust"),
    ),
    "nhits": Contestant("NHITS, default", "neuralforecast", partial(neuralforecast, "NHITS")),
    "lstm": Contestant("neuralforecast LSTM", "neuralforecast", partial(neuralforecast, "LSTM")),
}
