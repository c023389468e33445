"""Reading a view of 1,000 patients and 20,000 features, against a bare ``pandas.read_csv``."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import peak_megabytes, seconds, show_time, verdict
from kernel_mix.io import read_view

N_PATIENTS, N_FEATURES = 1_000, 20_000
SLOWEST_RATIO = 1.5


def write_table(path, cells, rows, columns):
    with open(path, "w", encoding="utf-8") as file:
        file.write("\t".join(["id", *columns]) + "\n")
        for name, row in zip(rows, cells, strict=True):
            file.write("\t".join([name, *row]) + "\n")


def compare(path, axis, patients, expected):
    def ours():
        return read_view(path, ids=patients)

    def bare():
        return pd.read_csv(path, sep="\t")

    np.testing.assert_allclose(ours().to_numpy(), expected, rtol=1e-14)
    our_seconds, bare_seconds = seconds(ours, budget=4), seconds(bare, budget=4)
    ratio = our_seconds / bare_seconds
    return {
        "file": f"{N_PATIENTS:,} × {N_FEATURES:,} TSV, patients in {axis}",
        "size": f"{path.stat().st_size / 1e6:.0f} MB",
        "read_view": show_time(our_seconds),
        "pandas.read_csv": show_time(bare_seconds),
        "time ratio": f"{ratio:.2f}",
        "target": verdict(f"at most {SLOWEST_RATIO:g}", ratio <= SLOWEST_RATIO),
        "our peak memory": f"{peak_megabytes(ours):,.0f} MB",
        "pandas' peak memory": f"{peak_megabytes(bare):,.0f} MB",
    }


def run():
    # Log expression with four decimals, as Xena publishes it.
    steps = np.random.default_rng(0).integers(0, 160_000, (N_PATIENTS, N_FEATURES))
    texts = np.array([f"{step / 1e4:.4f}" for step in range(160_000)], dtype=object)
    patients = [f"P{i:04d}" for i in range(N_PATIENTS)]
    genes = [f"ENSG{j:011d}" for j in range(N_FEATURES)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "view.tsv"
        write_table(path, texts[steps], patients, genes)
        yield compare(path, "rows", patients, steps / 1e4)
        write_table(path, texts[steps.T], genes, patients)
        yield compare(path, "columns", patients, steps / 1e4)
