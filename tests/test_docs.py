"""Runs the `python` blocks of each page, in order."""

import importlib
import re
from pathlib import Path

import matplotlib
import pytest

import skts

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
LONG = {"README", "anomalies", "classification", "forecasting", "load", "stock", "training"}
PAGES = {
    page.stem: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=[pytest.mark.slow] * (p in LONG)) for p in PAGES]
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(PAGES[page])
    exec(compile(code, page, "exec"), {"__name__": __name__})
    saved = re.findall(r'savefig\("(.+?)"', code)
    assert {path.name for path in tmp_path.glob("*.png")} == set(saved)


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in skts.__all__ if f":: skts.{name}\n" not in text] == []


@pytest.mark.slow
def test_the_example_network_is_one_file_of_public_names_that_passes_the_checks(
    tmp_path, monkeypatch
):
    code = PAGES["architecture"][0]
    assert not re.search(r"skts[\w.]*\._", code)
    (tmp_path / "pooled.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("pooled")
    for kind in (module.PooledRegressor, module.PooledClassifier):
        passed = skts.base.check_network(kind(units=8, max_steps=10, learning_rate=0.02))
        assert {"check_estimators_pickle", "check_seed"} <= set(passed)
