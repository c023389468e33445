"""A small lab's files in the current folder, and the command run on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

VIEWS = ["--view", "rna=rna.csv", "--view", "protein=protein.tsv"]
LABELS = ["--labels", "labels.csv", "--target", "status"]
#: The least work that still goes through every step.
QUICK = ["--kernel", "linear", "--weights", "equal", "--folds", "2", "--importance", "none"]
FIT = ["fit", *VIEWS, *LABELS, *QUICK, "--out", "out"]


class Lab(NamedTuple):
    rna: pd.DataFrame
    protein: pd.DataFrame
    labels: pd.DataFrame


def make_lab(n=40, prefix="p", seed=0):
    """``status`` follows the gene g0. The first 4 patients lack protein."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"{prefix}{i:02d}" for i in range(n)], name="sample_id")
    ill = np.arange(n) % 2
    rna = pd.DataFrame(rng.normal(size=(n, 6)), ids, [f"g{j}" for j in range(6)])
    rna["g0"] += 5 * ill
    protein = pd.DataFrame(rng.normal(size=(n, 3)), ids, ["ER", "PR", "AKT"])
    labels = pd.DataFrame({"status": np.where(ill, "ill", "well"), "code": ill}, ids)
    labels["size"] = 3 * rna["g0"] + rng.normal(size=n)
    labels["family"] = [f"{prefix}f{i // 4}" for i in range(n)]
    labels["sex"] = rng.choice(["f", "m"], n)
    return Lab(rna.round(4), protein.iloc[4:].round(4), labels.round(4))


def write_lab(lab, folder):
    folder.mkdir(exist_ok=True)
    lab.rna.to_csv(folder / "rna.csv")
    lab.protein.T.rename_axis("protein").to_csv(folder / "protein.tsv", sep="\t")
    lab.labels.to_csv(folder / "labels.csv")
    return lab


def read(path):
    return pd.read_csv(path, index_col=0)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
