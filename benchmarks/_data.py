"""The benchmarks' data, as long frames with the columns unique_id, ds (an integer step) and y."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Task(NamedTuple):
    title: str
    horizon: int
    season: int  # the competition's own, which also scales MASE
    window: int  # for the peers that have no default


COMPETITIONS = {
    "m4_hourly": Task("M4 Hourly", horizon=48, season=24, window=168),
    "m4_weekly": Task("M4 Weekly", horizon=13, season=1, window=52),
    "m3_monthly": Task("M3 Monthly", horizon=18, season=12, window=36),
}
ETTH1 = Task("ETTh1", horizon=96, season=24, window=336)
ETTH1_TRAIN_END, ETTH1_TEST_START, ETTH1_TEST_END = 8640, 11520, 14400


def load_competition(folder, name):
    """Return the official training and test parts, sorted by series and step."""
    folder = Path(folder, name)
    if name == "m3_monthly":
        train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    else:
        stem = name.removeprefix("m4_").capitalize()
        train, test = (_read_m4(folder / f"{stem}-{end}") for end in ("train.csv.gz", "test.csv"))
        test["ds"] += test["unique_id"].map(train.groupby("unique_id")["ds"].max())
    return [
        part.astype({"y": float}).sort_values(["unique_id", "ds"], ignore_index=True)
        for part in (train, test)
    ]


def load_etth1(folder):
    """Return the seven channels by date, standardised by the training rows."""
    frame = pd.read_csv(Path(folder, "etth1", "ETTh1.csv.gz"), index_col="date", parse_dates=True)
    train = frame.iloc[:ETTH1_TRAIN_END]
    return (frame.iloc[:ETTH1_TEST_END] - train.mean()) / train.std(ddof=0)


def generate(n_series, n_steps):
    """Return positive series of many sizes, each with a cycle of 24 steps and noise."""
    rng = np.random.default_rng(0)
    steps = np.arange(n_steps)
    cycle = np.sin(2 * np.pi * (steps / 24 + rng.random((n_series, 1))))
    y = rng.lognormal(3, 1, (n_series, 1)) * (3 + cycle + 0.3 * rng.random((n_series, n_steps)))
    names = "S" + pd.RangeIndex(n_series).astype(str)
    return pd.DataFrame(
        {"unique_id": names.repeat(n_steps), "ds": np.tile(steps, n_series), "y": y.ravel()}
    )


def _read_m4(path):
    wide = pd.read_csv(path, index_col=0)
    values = wide.to_numpy(float)
    series, step = np.nonzero(~np.isnan(values))
    return pd.DataFrame(
        {"unique_id": wide.index[series], "ds": step + 1, "y": values[series, step]}
    )
