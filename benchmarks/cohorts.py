"""The public cohorts in ``../shared/data``, as prediction tasks."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from kernel_mix import Views

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

#: The tasks on which the defaults were chosen, as (folder, target).
TEN_TASKS = [
    ("rosmap", "label"),
    ("breast_tcga", "label"),
    ("mini_acc", "label"),
    ("mini_acc", "event"),
    ("kirc_survival", "stage"),
    ("coad_survival", "stage"),
    ("kendall_colon", "label"),
    ("kendall_lung_adeno", "label"),
    ("kendall_medulloblastoma", "label"),
    ("kendall_prostate1", "label"),
]


@cache
def read_cohort(folder):
    """Return a cohort's frames by view, and its label table."""
    if not (DATA / folder).exists():
        raise SystemExit(f"This benchmark needs the public data set {folder} in ../shared/data.")
    files = sorted((DATA / folder).glob("*.csv.gz"))
    blocks = {path.name.split(".")[0]: pd.read_csv(path, index_col=0) for path in files}
    return blocks, pd.read_csv(DATA / folder / "labels.csv", index_col=0)


def load_task(folder, target):
    """Return arrays by view (NaN rows where absent) and `y`, for the patients with a target."""
    blocks, labels = read_cohort(folder)
    y = labels[target]
    if target == "stage":
        numeral = y.str.upper().str.extract(r"STAGE (IV|III|II|I)")[0]
        y = numeral.map({"I": "early", "II": "early", "III": "late", "IV": "late"})
    y = y.dropna()
    arrays = {name: block.reindex(y.index).to_numpy(np.float64) for name, block in blocks.items()}
    return arrays, y.to_numpy()


def take(arrays, rows):
    return {name: values[rows] for name, values in arrays.items()}


def as_views(arrays):
    return Views({name: pd.DataFrame(values).add_prefix("f") for name, values in arrays.items()})
