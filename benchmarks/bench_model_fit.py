"""The time of a default fit, against a stock grid search of an RBF SVM on the joined views."""

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import peak_megabytes, seconds, speedup_row
from kernel_mix import KernelMixClassifier
from kernel_mix.datasets import make_multiomics
from kernel_mix.runtime.threads import thread_count


def run():
    X, y = make_multiomics(600, (2000, 2000, 500), n_informative=2, n_redundant=0, noise=3.0)
    table = np.hstack([X[name] for name in X.names])
    grid = {
        "svc__gamma": np.array([0.25, 1, 4]) / table.shape[1] / 2,
        "svc__C": np.logspace(-2, 4, 7),
    }
    search = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()),
        grid,
        cv=[next(StratifiedKFold(5).split(table, y))],
        refit=False,
        n_jobs=thread_count(),
    )
    KernelMixClassifier().fit(X[:30], y[:30])  # compiles
    search.fit(table[:, :2], y)  # starts the workers

    def fit():
        KernelMixClassifier().fit(X, y)

    yield speedup_row(
        "default fit, 600 patients × 4,500 features",
        "GridSearchCV of scaler and RBF SVC, 3 widths × 7 C (one fold timed, times 5)",
        seconds(fit),
        5 * seconds(lambda: search.fit(table, y), repeats=1),
        at_least=2,
        megabytes=peak_megabytes(fit),
    )
