"""Imports point one way, and TensorFlow loads only when a network is used."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skts

ROOT = Path(skts.__file__).parent
LAYERS = [
    "_fitting",
    "_saving",
    "data",
    "metrics",
    "stats",
    "preprocessing",
    "encoding",
    "networks",
    "training",
    "base",
    "estimators",
    "forecasting",
    "model_selection",
    "sequences",
    "anomaly",
    "serving",
    "datasets",
    "plotting",
]
MODULES = sorted(str(p.relative_to(ROOT)) for p in ROOT.rglob("*.py") if p != ROOT / "__init__.py")


def imports(module):
    package = ".".join(("skts", *Path(module).parent.parts))
    for node in ast.walk(ast.parse((ROOT / module).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*source.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_down(module):
    layer = Path(module).with_suffix("").parts[0]
    for name in imports(module):
        if name[0] == "skts":
            assert LAYERS.index(name[1]) <= LAYERS.index(layer)
        if name[0] in ("tensorflow", "keras"):
            assert layer in ("networks", "training", "base", "estimators")
        if name[0] == "scikeras":
            assert Path(module) == Path("base/_bridge.py")
        assert not (name[0] == "sklearn" and layer == "networks")


def test_everything_but_the_networks_runs_without_tensorflow():
    code = """
import sys, skts
from sklearn.pipeline import make_pipeline
panel = skts.to_panel(skts.datasets.make_prices(3, 30), series="ticker", time="date")
steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.CalendarFeatures(), skts.Windower(3)
skts.backtest(skts.Forecaster(make_pipeline(*steps, skts.NaiveRegressor())), panel)
print(sorted({"tensorflow", "keras", "scikeras", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
