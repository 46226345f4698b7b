"""Panels for tests, and plain loops that give the right answers."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

FREQUENCIES = ["h", "D", "W-FRI", "MS", "ME", "QE", "integer", "period"]


def times(freq, n):
    if freq == "integer":
        return pd.RangeIndex(5, 5 + n)
    if freq == "period":
        return pd.period_range("2019-11", periods=n, freq="M")
    return pd.date_range("2021-03-27", periods=n, freq=freq, tz="Europe/Rome")


@st.composite
def ragged(draw):
    """A shuffled panel with ragged ends, absent rows and NaN; also each row's step."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    calendar = times(draw(st.sampled_from(FREQUENCIES)), 70)
    names, steps = [], []
    for name in "cab"[: draw(st.integers(1, 3))]:
        own = np.arange(draw(st.integers(25, 45))) + draw(st.integers(0, 20))
        gap = draw(st.integers(1, 10)) + np.arange(draw(st.integers(0, 9)))
        own = np.delete(own, gap)
        names += [name] * len(own)
        steps += own.tolist()
    values = rng.normal(size=(len(steps), 2))
    values[rng.random(values.shape) < 0.05] = np.nan
    index = pd.MultiIndex.from_arrays([names, calendar[steps]], names=["id", "t"])
    order = rng.permutation(len(steps))
    return pd.DataFrame(values, index, ["u", "v"]).iloc[order], np.array(steps)[order]


def lookup(panel, steps):
    """A function from series and step to that row's values, or NaN."""
    rows = dict(
        zip(zip(panel.index.get_level_values(0), steps, strict=True), panel.to_numpy(), strict=True)
    )
    return lambda name, step: rows.get((name, step), np.full(panel.shape[1], np.nan))


def loop_windows(panel, steps, size):
    at = lookup(panel, steps)
    return np.array(
        [
            [at(name, step - lag) for lag in range(size - 1, -1, -1)]
            for name, step in zip(panel.index.get_level_values(0), steps, strict=True)
        ]
    )


def panel_of(series, index=None, name="y"):
    """A panel from a dict of arrays, each starting at the first time of `index`."""
    parts = {
        label: pd.DataFrame({name: values}, None if index is None else index[: len(values)])
        for label, values in series.items()
    }
    return pd.concat(parts, names=["id", "t"]).astype(float)


def seasonal(n_series=6, n_steps=120, season=12, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    wave = np.sin(2 * np.pi * np.arange(n_steps) / season)
    return panel_of(
        {
            f"s{i}": (i + 1) ** 2 * (10 + 3 * wave + noise * rng.normal(size=n_steps))
            for i in range(n_series)
        }
    )
