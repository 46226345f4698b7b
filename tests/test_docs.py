"""Runs the `python` blocks of each page, in order."""

import re
from pathlib import Path

import matplotlib
import pytest

import skts

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
PAGES = {
    page.stem: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(PAGES[page])
    exec(compile(code, page, "exec"), {"__name__": __name__})
    saved = re.findall(r'savefig\("(.+?)"', code)
    assert {path.name for path in tmp_path.glob("*.png")} == set(saved)


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in skts.__all__ if f":: skts.{name}\n" not in text] == []
