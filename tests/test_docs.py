"""Every Python block of the manual runs, and the example scripts reach their expected scores."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tests.shared_data import shared_path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(blocks(page, "python"), 1):
        if "sksurv" in block:
            pytest.importorskip("sksurv")
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize(
    ("script", "cohort", "expected"),
    [("nested_cross_validation.py", "rosmap", 0.78), ("absent_view.py", "breast_tcga", 0.94)],
)
def test_examples(script, cohort, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(shared_path(cohort))])
    runpy.run_path(str(ROOT / "docs" / "examples" / script))
    accuracy = float(capsys.readouterr().out.split("accuracy: ")[1])
    assert accuracy == pytest.approx(expected, abs=0.03)
