"""Every Python block of the manual runs, and the example scripts reach their expected scores."""

import re
import runpy
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import kernel_mix
from kernel_mix.datasets import make_multiomics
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


def test_the_cluster_fragments_run(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    laptop, slurm = blocks(ROOT / "docs" / "large-cohorts.md", r"\{code-block\} python")
    X, y = make_multiomics(40, 4)
    model = kernel_mix.KernelMixClassifier("rbf")
    expected = model.fit(X, y).predict_proba(X)
    namespace = {"__name__": "__main__", "X": X, "y": y}

    def run(block):
        namespace["model"] = kernel_mix.KernelMixClassifier("rbf")
        exec(block.removeprefix(":caption: fit.py"), namespace)
        assert namespace["model"].predict_proba(X) == pytest.approx(expected)

    # Workers in this process start at once, and a free port cannot clash with another test's.
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with monkeypatch.context() as patch:
        patch.setattr(
            distributed, "Client", partial(distributed.Client, scheduler_kwargs=scheduler, **local)
        )
        run(laptop)
    scheduler["scheduler_file"] = "cluster.json"
    with distributed.LocalCluster(n_workers=16, scheduler_kwargs=scheduler, **local):
        run(slurm)


def test_the_reference_has_every_top_level_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"auto(?:class|function|exception):: kernel_mix\.(\w+)$", page, re.M))
    for module in re.findall(r"automodule:: (\S+)", page):
        listed.update(getattr(import_module(module), "__all__", ()))
    assert set(kernel_mix.__all__) <= listed


@pytest.mark.parametrize(
    ("script", "cohort", "expected"),
    [("nested_cross_validation.py", "rosmap", 0.78), ("absent_view.py", "breast_tcga", 0.94)],
)
def test_examples(script, cohort, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(shared_path(cohort))])
    runpy.run_path(str(ROOT / "docs" / "examples" / script))
    accuracy = float(capsys.readouterr().out.split("accuracy: ")[1])
    assert accuracy == pytest.approx(expected, abs=0.03)
