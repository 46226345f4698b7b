"""Panels on which Chronos-2 is compared with its authors' implementation.

Run this file where `chronos-forecasting` is installed, to write that one's deciles beside it.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

DECILES = [k / 10 for k in range(1, 10)]
STORED = Path(__file__).with_name("reference.npz")


def _table(n):
    """Sales with a season, which fall with the price and follow the visits of two steps before."""
    # This generator's stream is guaranteed never to change.
    noise, t = np.random.RandomState(n).normal(size=(4, n)), np.arange(n)
    price, visits = 5 + noise[0], 100 + 10 * noise[1]
    sales = 50 + t / 10 + 8 * np.sin(t * np.pi / 6) - 4 * price + np.roll(visits, 2) / 4 + noise[2]
    columns = {"sales": sales, "costs": np.cumsum(noise[3]), "price": price, "visits": visits}
    return pd.DataFrame(columns).rename_axis("step")


def _with_gaps(table):
    table.loc[[3, 50, 51, 179], "sales"] = np.nan
    table.loc[80:130, "sales"] = table.loc[110:150, "price"] = np.nan
    return table


CASES = {
    # The table, of which the last `horizon` rows are the future; the horizon; targets; known ones.
    "one channel": (_table(316)[["sales"]], 16, ["sales"], []),
    "odd horizon": (_table(140)[["sales"]], 37, ["sales"], []),
    "short": (_table(13)[["sales"]], 4, ["sales"], []),
    "covariates": (_table(170)[["sales", "price", "visits"]], 20, ["sales"], ["price"]),
    "several targets": (_table(110)[["sales", "costs"]], 10, ["sales", "costs"], []),
    "gaps": (_with_gaps(_table(190))[["sales"]], 10, ["sales"], []),
    "gaps in covariates": (_with_gaps(_table(190))[["sales", "price"]], 10, ["sales"], ["price"]),
    "constant": (_table(60)[["sales"]] * 0 + 3, 8, ["sales"], []),
}


def reference(pipeline, table, horizon, targets, known):
    """The reference's deciles, as `(targets, steps, 9)`."""
    past, future = table.iloc[:-horizon].astype("f4"), table.iloc[-horizon:].astype("f4")
    given = {
        "target": past[targets].to_numpy().T,
        "past_covariates": {name: past[name].to_numpy() for name in past.columns.drop(targets)},
        "future_covariates": {name: future[name].to_numpy() for name in known},
    }
    return pipeline.predict_quantiles([given], horizon, DECILES)[0][0].numpy()


if __name__ == "__main__":
    from chronos import Chronos2Pipeline
    from tiny import write_checkpoint

    with TemporaryDirectory() as folder:
        sources = {"real": "amazon/chronos-2", "tiny": write_checkpoint(Path(folder))}
        stored = {}
        for kind, source in sources.items():
            peer = Chronos2Pipeline.from_pretrained(source, device_map="cpu")
            stored |= {f"{kind}: {name}": reference(peer, *case) for name, case in CASES.items()}
    np.savez(STORED, **stored)
