"""``kernel-mix fit`` from TSV files to the report, and how soon ``--help`` answers.

The default settings tune five kernels a view in every fold, so this topic is the slowest.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench_reading import write_table
from benchmarks.harness import seconds, show_time, verdict

N_PATIENTS, N_FEATURES, VIEWS = 1_000, 20_000, ("mrna", "methylation", "cnv")
MOST_BYTES, SLOWEST_HELP = 2e9, 0.5
COMMAND = [sys.executable, "-m", "kernel_mix"]


def write_cohort(folder):
    """Write views with genes in rows and four decimals; 100 genes of two views follow the class."""
    rng = np.random.default_rng(0)
    texts = np.array([f"{step / 1e4:.4f}" for step in range(160_000)], dtype=object)
    patients = [f"P{i:04d}" for i in range(N_PATIENTS)]
    genes = [f"ENSG{j:011d}" for j in range(N_FEATURES)]
    classes = rng.permutation(N_PATIENTS) % 2
    pd.Series(classes, patients, name="label").rename_axis("id").to_csv(folder / "labels.csv")
    for view, effect in zip(VIEWS, (0.5, 0.5, 0), strict=True):
        values = rng.standard_normal((N_FEATURES, N_PATIENTS), dtype=np.float32)
        values[:100] += effect * classes
        steps = np.clip(1e4 * (values + 8), 0, len(texts) - 1).astype(np.int32)
        write_table(folder / f"{view}.tsv", (texts[row] for row in steps), genes, patients)


def measure(words):
    """Return a command's wall time and peak resident bytes."""
    # A child's peak starts at its parent's, so a small process starts the command and reports.
    script = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", script, *COMMAND, *words]))
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024)


def fit_row(folder, options):
    words = ["fit", "--view", *(f"{view}={folder / view}.tsv" for view in VIEWS), *options]
    words += ["--labels", folder / "labels.csv", "--target", "label", "--out", folder / "out"]
    elapsed, peak = measure([*words, "--quiet", "--force"])
    assert pd.read_csv(folder / "out" / "scores.csv")["low"][0] > 0.5, "the signal was not found"
    return {
        "command": f"`{' '.join(['kernel-mix fit', *options])}`: {N_PATIENTS:,} patients × "
        f"{len(VIEWS)} views × {N_FEATURES:,} features, from TSV to report",
        "time": show_time(elapsed),
        "peak resident memory": f"{peak / 1e6:,.0f} MB",
        "target": verdict(f"under {MOST_BYTES / 1e9:g} GB", peak < MOST_BYTES),
    }


def run():
    starting = seconds(lambda: subprocess.check_output([*COMMAND, "--help"]), repeats=5)
    yield {
        "command": "`kernel-mix --help`",
        "time": show_time(starting),
        "peak resident memory": f"{measure(['--help'])[1] / 1e6:,.0f} MB",
        "target": verdict(f"under {SLOWEST_HELP:g} s", starting < SLOWEST_HELP),
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_cohort(Path(scratch))
        yield fit_row(Path(scratch), ["--kernel", "rbf", "--weights", "equal"])
        yield fit_row(Path(scratch), [])
