"""Predict breast cancer subtypes for patients who lack the protein assay.

Usage: python absent_view.py FOLDER

FOLDER holds the TCGA subset of the mixOmics package (Singh et al., 2019): mrna.csv.gz,
mirna.csv.gz, protein.csv.gz and labels.csv, whose split column marks the published test part.
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, Views, simplex_grid

folder = Path(sys.argv[1])
names = ["mrna", "mirna", "protein"]
blocks = {name: pd.read_csv(folder / f"{name}.csv.gz", index_col=0) for name in names}
X = Views(blocks, join="outer")
labels = X.align(pd.read_csv(folder / "labels.csv", index_col=0))
y, train = labels["label"], labels["split"] == "train"

mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance")
pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed", class_weight="balanced"))])
search = GridSearchCV(pipe, {"mix__weights": simplex_grid(3, steps=4), "svc__C": [0.1, 1, 10]})
search.fit(X[train], y[train])

print("weights:", dict(zip(names, search.best_params_["mix__weights"], strict=True)))
print(f"accuracy: {search.score(X[~train], y[~train]):.3f}")
