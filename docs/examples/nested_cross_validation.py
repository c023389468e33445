"""Classify Alzheimer's disease from three assays, by nested cross-validation.

Usage: python nested_cross_validation.py FOLDER

FOLDER holds the ROSMAP cohort as prepared by Wang et al. (MOGONET, 2021): mrna.csv.gz,
methylation.csv.gz, mirna.csv.gz and labels.csv. Those authors chose its features with some of the
labels, so a new split flatters any method.
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, Views, simplex_grid

folder = Path(sys.argv[1])
names = ["mrna", "methylation", "mirna"]
X = Views({name: pd.read_csv(folder / f"{name}.csv.gz", index_col=0) for name in names})
y = X.align(pd.read_csv(folder / "labels.csv", index_col=0)["label"])

mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance")
pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed"))])
search = GridSearchCV(pipe, {"mix__weights": simplex_grid(3, steps=4), "svc__C": [0.1, 1, 10]})

scores = cross_val_score(search, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0))
print(f"accuracy: {scores.mean():.3f}")
