"""The tasks of the forecasting suite, its contestants and its scores.

This module also runs in the peers' environments, so each library is imported where it is used.
A contestant takes a task and a seed, and returns deciles as `(windows, series, steps, 9)`.
"""

import importlib
import json
import os
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

DECILES = [k / 10 for k in range(1, 10)]
LEVELS = [20, 40, 60, 80]
# Chronos-2 and statsforecast see this many of the latest steps.
CONTEXT = 2048
# Exponential smoothing has a state for each step of the season, and is slow beyond this many.
LONGEST_ETS_SEASON = 24


@dataclass
class Task:
    """A long table of `series`, `time`, `y` and covariates, whose last windows are the test."""

    table: pd.DataFrame
    horizon: int
    season: int
    windows: int
    known: list

    @classmethod
    def load(cls, folder, name, holdout):
        """Read a task. With `holdout` the test is cut off, and the windows before it are scored."""
        spec = json.loads(Path(folder, "tasks.json").read_text())[name]
        table = pd.read_csv(Path(folder, f"{name}.csv.gz"), dtype={"series": str})
        if table["time"].dtype.kind != "i":
            table["time"] = pd.to_datetime(table["time"])
        table = table.sort_values(["series", "time"], ignore_index=True)
        known, tested = spec["known_future"], spec["windows"] * spec["horizon"]
        table["left"] = table.groupby("series").cumcount(ascending=False) - tested * holdout
        observed = table.loc[(table["left"] >= tested) & table["y"].notna(), "series"]
        table = table[(table["left"] >= 0) & table["series"].isin(observed.unique())]
        return cls(table, spec["horizon"], spec["season"], spec["windows"], known)

    def splits(self):
        """Yield the history and the rows of each window, whose known values must have no gap."""
        left, table = self.table["left"], self.table.drop(columns="left")
        filled = table.assign(**{k: table.groupby("series")[k].ffill() for k in self.known})
        for end in range(self.windows * self.horizon, 0, -self.horizon):
            yield table[left >= end], filled[left.between(end - self.horizon, end - 1)]

    def score(self, deciles):
        """Return MASE, the scaled quantile loss and the coverage of the 80% bounds."""
        mase, sql, inside = [], [], []
        for (past, future), predicted in zip(self.splits(), deciles, strict=True):
            changes = past.groupby("series")["y"].diff(self.season).abs()
            scale = changes.groupby(past["series"]).mean().to_numpy()[:, None]
            actual = future["y"].to_numpy(float).reshape(-1, self.horizon)
            scored = ~np.isnan(actual) & (scale > 0)
            errors = (actual[..., None] - predicted)[scored]
            errors /= np.broadcast_to(scale, actual.shape)[scored][:, None]
            mase.append(np.abs(errors[:, DECILES.index(0.5)]).mean())
            sql.append(2 * (errors * (np.array(DECILES) - (errors < 0))).mean())
            inside.append((errors[:, 0] >= 0) & (errors[:, -1] <= 0))
        coverage = np.concatenate(inside).mean()
        return {"MASE": np.mean(mase), "SQL": np.mean(sql), "coverage": coverage}


def run_skts(task, seed, _, estimator=None, pretrained=False):
    import skts

    model = skts.Forecaster(
        estimator,
        pretrained=pretrained,
        horizon=task.horizon,
        season=task.season,
        target="y",
        known_future=task.known,
        quantiles=DECILES,
        random_state=seed,
    )
    for window, (past, future) in enumerate(task.splits()):
        past = skts.to_panel(past, series="series", time="time")
        if not window:
            model.fit(past)
        forecast = model.forecast(history=past, future=future.set_index(["series", "time"]))
        yield forecast[[f"y_q{q}" for q in DECILES]].to_numpy()


def run_skts_chronos(task, seed, _, max_steps=0):
    from sklearn.pipeline import make_pipeline

    import skts

    pipeline = make_pipeline(skts.Windower(CONTEXT), skts.ChronosRegressor(max_steps=max_steps))
    return run_skts(task, seed, None, pipeline)


def load_skts_chronos():
    """Read the weights, which later models share."""
    import skts

    skts.ChronosRegressor(target_channel=0).fit([[1.0, 2.0]], [3.0])


def load_chronos():
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def run_chronos(task, seed, pipeline):
    def columns(rows, names):
        return {name: rows[name].to_numpy(np.float32)[-CONTEXT:] for name in names}

    for past, future in task.splits():
        inputs = [
            {
                "target": columns(before, ["y"])["y"],
                "past_covariates": columns(before, before.columns.drop(["series", "time", "y"])),
                "future_covariates": columns(after, task.known),
            }
            for (_, before), (_, after) in zip(
                past.groupby("series"), future.groupby("series"), strict=True
            )
        ]
        deciles, _ = pipeline.predict_quantiles(inputs, task.horizon, DECILES)
        yield np.stack([part[0].numpy() for part in deciles])


def _nixtla_frames(task):
    """Yield each split in Nixtla's form, on integer steps, with gaps filled by the last value."""
    for past, future in task.splits():
        frames = []
        for rows, step in (
            (past, -past.groupby("series").cumcount(ascending=False)),
            (future, future.groupby("series").cumcount() + 1),
        ):
            frames.append(rows[["y", *task.known]].assign(unique_id=rows["series"], ds=step))
        columns = ["y", *task.known]
        frames[0][columns] = frames[0].groupby("unique_id")[columns].ffill()
        yield frames[0].dropna(subset="y"), frames[1].drop(columns="y")


def run_mlforecast(task, seed, _):
    """One recursive LightGBM on lags of scaled changes, with conformal bounds from one window."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    horizon, season = task.horizon, task.season
    lags = sorted({*range(1, 8), *(k * season for k in (1, 2, 3, 7))})

    def fit(rows):
        trees = LGBMRegressor(objective="l1", n_jobs=1, random_state=seed, verbosity=-1)
        steps = [LocalStandardScaler(), Differences([1])]
        model = MLForecast({"p": trees}, freq=1, lags=lags, target_transforms=steps)
        return model.fit(rows, static_features=[], dropna=False)

    def predict(model, past, future):
        future = future.drop(columns="y", errors="ignore") if task.known else None
        point = model.predict(horizon, new_df=past, X_df=future)["p"].to_numpy()
        scale = past.groupby("unique_id")["y"].diff().abs().groupby(past["unique_id"]).mean()
        last = past.groupby("unique_id")["y"].last().to_numpy()[:, None]
        point = point.reshape(-1, horizon)
        return np.where(np.isfinite(point), point, last), scale.fillna(0).to_numpy()[:, None]

    for window, (past, future) in enumerate(_nixtla_frames(task)):
        if not window:
            long = past[past.groupby("unique_id")["y"].transform("size") > horizon + 1]
            early, late = long[long["ds"] <= -horizon], long[long["ds"] > -horizon]
            point, scale = predict(fit(early), early, late)
            errors = np.abs(late["y"].to_numpy().reshape(point.shape) - point)
            errors = (errors / np.where(scale > 0, scale, np.nan))[scale[:, 0] > 0]
            # A few series have too few errors for each step, so their steps are pooled.
            errors = errors if len(errors) >= 2 * len(DECILES) else errors.reshape(-1, 1)
            shares = 2 * np.array(DECILES) - 1
            offsets = np.quantile(errors, np.abs(shares), axis=0).T * np.sign(shares)
            model = fit(past)
        point, scale = predict(model, past, future)
        yield point[..., None] + scale[..., None] * offsets


def run_statsforecast(task, seed, _):
    """The exponential smoothing model of best AICc, after MSTL where the season is long."""
    from statsforecast.models import MSTL, AutoETS, Naive

    def fit(y):
        long = task.season >= LONGEST_ETS_SEASON
        model = MSTL(task.season) if long else AutoETS(task.season)
        try:
            return model.fit(y)
        except (NotImplementedError, ValueError, IndexError):  # The series is too short for it.
            return Naive().fit(y)

    names = [f"lo-{level}" for level in LEVELS[::-1]] + ["mean"] + [f"hi-{k}" for k in LEVELS]
    for window, (past, _) in enumerate(_nixtla_frames(task)):
        series = [y.to_numpy(float)[-CONTEXT:] for _, y in past.groupby("unique_id")["y"]]
        if not window:
            models = [fit(y) for y in series]
        outputs = [
            model.forward(y, task.horizon, level=LEVELS)
            if window
            else model.predict(task.horizon, level=LEVELS)
            for model, y in zip(models, series, strict=True)
        ]
        yield np.stack([np.column_stack([out[name] for name in names]) for out in outputs])


# For each contestant: what to import or load before the clock starts, and its forecasts.
CONTESTANTS = {
    "skts": (lambda: importlib.import_module("skts").StepRegressor, run_skts),
    "skts_pretrained": (load_skts_chronos, partial(run_skts, pretrained=True)),
    "skts_chronos": (load_skts_chronos, run_skts_chronos),
    "skts_tuned": (load_skts_chronos, partial(run_skts_chronos, max_steps=80)),
    "chronos": (load_chronos, run_chronos),
    "mlforecast": (
        lambda: list(map(importlib.import_module, ["lightgbm", "mlforecast"])),
        run_mlforecast,
    ),
    "statsforecast": (lambda: importlib.import_module("statsforecast.models"), run_statsforecast),
}


def run(contestant, folder, files, holdout, seed):
    """Forecast the tasks named in `files` on one core, and save each with its CPU seconds."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    load, forecast = CONTESTANTS[contestant]
    loaded = load()
    for name, path in files.items():
        task = Task.load(folder, name, holdout)
        start = time.process_time()
        deciles = np.stack(list(forecast(task, seed, loaded)))
        seconds = time.process_time() - start
        deciles = deciles.reshape(task.windows, -1, task.horizon, len(DECILES))
        draft = Path(path).with_suffix(".draft.npz")
        np.savez(draft, deciles=deciles, cpu_seconds=seconds)
        draft.replace(path)
    return {}
