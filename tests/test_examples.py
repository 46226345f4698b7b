"""The example scripts, on small generated files in the layouts of the public data."""

import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import skts

matplotlib.use("Agg")
EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
RNG = np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *args):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, args), "--out", str(tmp_path / "out")])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return run


@pytest.fixture
def study(run, tmp_path):
    def study(name, files, labels=1):
        for path, (table, options) in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            table.to_csv(tmp_path / path, index=False, **options)
        run(name, tmp_path, "--quick")
        table = pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=list(range(labels)))
        assert list((tmp_path / "out").glob(f"{name}_*.png"))
        return table

    return study


def test_quickstart_on_a_users_file(run, tmp_path, capsys):
    prices = skts.datasets.make_prices(8, 40, random_state=0).replace({"S000": "NA"})
    prices.rename(columns={"close": "usd"}).to_csv(tmp_path / "mine.csv", index=False)
    names = run("quickstart", tmp_path / "mine.csv", "--target", "usd")
    assert "predicts the same: True" in capsys.readouterr().out
    assert "NA" in names["panel"].index
    forecast = pd.read_csv(tmp_path / "out" / "forecast.csv", keep_default_na=False)
    assert forecast.columns[:3].tolist() == ["ticker", "date", "usd"]
    assert set(forecast.ticker) == set(prices.ticker)
    assert (tmp_path / "out" / "forecast.png").exists()


def test_quickstart_on_one_series_with_semicolons(run, tmp_path):
    days = pd.date_range("2024-01-01", periods=63)
    table = pd.DataFrame({"Day ": days[:60].strftime("%d.%m.%Y"), "Sales": 50 + RNG.random(60)})
    table = table.assign(note=["n.a.", *range(59)])
    table.to_csv(tmp_path / "mine.csv", index=False, sep=";", decimal=",")
    names = run(
        "quickstart", tmp_path / "mine.csv", "--time", "day", "--target", "sales", "--horizon", 3
    )
    assert names["X_train"].index.max() < names["X_test"].index.min()
    forecast = pd.read_csv(tmp_path / "out" / "forecast.csv")
    assert forecast.Day.tolist() == days[60:].astype(str).tolist()
    assert forecast.Sales.between(49, 52).all()
    assert (forecast.Sales_lo_80 < forecast.Sales_hi_80).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day\tclose\n1\t5\n", r"no column 'date' among \['day', 'close'\].*--time"),
        (
            "date,close\n01/02/2024,5\n01/03/2024,6\n",
            "--time-format '%d/%m/%Y' if it is 2024-02-01",
        ),
        ("date;close\n1;1,200\n2;1,300\n", "(?s)1200 or 1.2.*--decimal"),
    ],
)
def test_quickstart_names_what_is_wrong_with_a_file(run, tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        run("quickstart", tmp_path / "mine.csv")


def test_a_missing_file_gives_its_origin(run, tmp_path):
    with pytest.raises(SystemExit, match=r"AirQualityUCI\.csv is missing.*UCI.*De Vito"):
        run("air_quality", tmp_path)


@pytest.mark.slow
def test_several_series(study, tmp_path):
    stems = "daily-minimum-temperatures-in-me", "monthly-production-of-gas-in-aus"
    files = {
        f"tsdl/{stem}-{part}.csv": (pd.DataFrame(RNG.uniform(1, 9, (30, 2))), {"header": False})
        for stem in stems
        for part in ("train", "test")
    }
    table = study("several_series", files, labels=2)
    assert table.shape == (10, 4)
    assert table.notna().all(axis=None)
    logs = tmp_path / "out" / "tensorboard" / "reproduce" / "branched GRU" / "train"
    assert [e.step for e in EventAccumulator(str(logs)).Reload().Tensors("epoch_loss")] == [0, 1]


@pytest.mark.slow
def test_air_quality(study):
    hours = pd.date_range("2004-12-01", "2005-01-15", freq="h")
    names = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "T", "AH"]
    values = 9 + np.sin(hours.hour.to_numpy() * np.pi / 12)[:, None] + RNG.random((len(hours), 6))
    values[-30:-20] = -200
    table = pd.DataFrame(values, columns=names)
    table = table.assign(Date=hours.strftime("%d/%m/%Y"), Time=hours.strftime("%H.%M.%S"))
    files = {
        "air_quality/AirQualityUCI.csv": (
            table.reindex(range(len(hours) + 9)),
            {"sep": ";", "decimal": ","},
        )
    }
    assert (study("air_quality", files).loc["defaults, direct"].drop("seconds") < 1).all()


@pytest.mark.slow
def test_sp500(study):
    prices = skts.datasets.make_prices(9, 200, freq="B", random_state=0)
    errors = study("sp500", {"sp500/sp500_close.csv.gz": (prices, {})}).iloc[1:, 0].astype(float)
    assert errors["defaults"] < 1.1 * errors["last value"] < errors["tutorial"]


@pytest.mark.slow
def test_dense(study):
    errors = study("dense", {}).MAE
    assert errors["last value"] == pytest.approx(5.938, abs=1e-3)
    assert errors["defaults"] < 5


@pytest.mark.slow
def test_forda(study):
    X, y = skts.datasets.make_waveforms(80, 16, n_classes=2, noise=0.05, random_state=0)
    table, options = (
        pd.DataFrame(X[:, :, 0], 2 * y - 1).reset_index(),
        {"sep": "\t", "header": False},
    )
    files = {
        "forda/FordA_TRAIN.tsv.gz": (table[:60], options),
        "forda/FordA_TEST.tsv.gz": (table[60:], options),
    }
    accuracy = study("forda", files).accuracy
    assert accuracy["defaults"] > accuracy["commonest class"]
