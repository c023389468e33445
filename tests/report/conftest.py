from pathlib import Path
from typing import NamedTuple

import pytest

from kernel_mix.cli import fit
from kernel_mix.cli.console import Console
from kernel_mix.cli.parser import make_parser
from kernel_mix.report import Analysis, write_report
from tests.cli.lab import make_lab
from tests.report.names import CLASSES, GENE, GENE_SET, PATIENT, TARGET, VIEWS


class Report(NamedTuple):
    analysis: Analysis
    folder: Path


def make_report(folder, words):
    words = ["fit", *map(str, words), "--folds", "2", "--kernel", "linear", "--out", "unused"]
    args = make_parser().parse_args(words)
    args.words = words
    analysis = fit.analyse(args, Console(quiet=True)).analysis
    (folder / "out").mkdir()
    write_report(analysis, folder / "out")
    return Report(analysis, folder / "out")


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    """A classification in which every name is long, or looks like markup, a formula or TeX."""
    folder = tmp_path_factory.mktemp("odd")
    rna, protein, labels = (part.rename(index={"p09": PATIENT}) for part in make_lab())
    rna.rename(columns={"g0": GENE, "g1": "遺伝子\x01"}).to_csv(folder / "rna.csv")
    protein.to_csv(folder / "protein.csv")
    status = labels["code"].map(dict(enumerate(CLASSES)))
    status.iloc[[0, 2, 5]] = status.iloc[[1, 1, 0]].to_numpy()  # three who will be misclassified
    status.rename(TARGET).to_csv(folder / "labels.csv")
    (folder / "sets.gmt").write_text(f"{GENE_SET}\t\t{GENE}\tg2\n", encoding="utf-8")
    views = [f"{VIEWS[0]}={folder / 'rna.csv'}", f"{VIEWS[1]}={folder / 'protein.csv'}"]
    words = ["--view", *views, "--labels", folder / "labels.csv", "--target", TARGET]
    return make_report(folder, [*words, "--gmt", folder / "sets.gmt", "--seed", "11"])


@pytest.fixture(scope="session")
def regression(tmp_path_factory):
    folder, lab = tmp_path_factory.mktemp("regression"), make_lab()
    lab.rna.to_csv(folder / "rna.csv")
    lab.labels.to_csv(folder / "labels.csv")
    words = ["--view", f"rna={folder / 'rna.csv'}", "--labels", folder / "labels.csv"]
    return make_report(folder, [*words, "--target", "size"])
