"""The default classifier on three published splits, on which nothing was tuned."""

import warnings

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

from benchmarks.cohorts import as_views, load_task, read_cohort
from benchmarks.protocol import show
from kernel_mix import KernelMixClassifier
from kernel_mix.models import NOVELTY_LIMIT, NoveltyWarning

PROTEIN_HEAVY = {"mirna": 0.1, "mrna": 0.1, "protein": 0.8}


def row(folder, setting, published, views=None, **parameters):
    arrays, y = load_task(folder, "label")
    X = as_views(arrays).select(views or arrays)
    train = (read_cohort(folder)[1]["split"] == "train").to_numpy()
    model = KernelMixClassifier(**parameters).fit(X[train], y[train])
    X, y = X[~train], y[~train]
    with warnings.catch_warnings(action="ignore", category=NoveltyWarning):
        predicted, values = model.predict(X), model.decision_function(X)
    return {
        "published split": folder,
        "classifier": setting,
        "accuracy": show(accuracy_score(y, predicted)),
        "balanced error": show(1 - balanced_accuracy_score(y, predicted)),
        "AUC": show(roc_auc_score(y, values)) if values.ndim == 1 else "",
        "flagged as novel": f"{np.sum(model.novelty(X).max(axis=1) > NOVELTY_LIMIT)} of {len(y)}",
        "published": published,
    }


def run():
    yield row("rosmap", "default", "Multimodal Dynamics: accuracy 0.842, AUC 0.912")
    yield row("breast_tcga", "default", "DIABLO: balanced error 0.068")
    yield row("breast_tcga", "weight 0.8 on protein, which is absent", "", weights=PROTEIN_HEAVY)
    yield row("breast_tcga", "default, trained without protein", "", views=["mirna", "mrna"])
    yield row("kendall_prostate1", "default", "RBF SVM: accuracy 0.265")
    yield row("kendall_prostate1", "Kendall kernel", "Kendall SVM: accuracy 1", kernels="kendall")
