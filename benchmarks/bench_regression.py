"""The regressors against ridge and a tuned SVR on the joined views, by held-out R²."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.svm import SVR

from benchmarks.baselines import WIDTHS, joined, rbf_pair
from benchmarks.cohorts import as_views, load_task, take
from benchmarks.harness import verdict
from benchmarks.protocol import show
from kernel_mix import KernelMixGaussianProcessRegressor, KernelMixRegressor
from kernel_mix.models import NoveltyWarning
from kernel_mix.runtime.threads import thread_count

TASKS = [
    ("mini_acc", "purity"),
    ("mini_acc", "age"),
    ("kirc_survival", "age"),
    ("coad_survival", "age"),
    ("gbm_survival", "age"),
    ("paad_survival", "age"),
    ("diabetes", "progression"),
]
SEED = 101  # not the folds on which the defaults were tried
SVR_CS = np.logspace(-2, 2, 9)


def ridge(train, y, test):
    A, B = joined(train, test)
    return RidgeCV(np.logspace(-2, 7, 19)).fit(A, y).predict(B)


def svr_candidates(train, y, test):
    A, B = joined(train, test)
    for width in WIDTHS:
        K, held_out = rbf_pair(A, B, width)
        for C in SVR_CS:
            model = SVR(kernel="precomputed", C=C).fit(K, (y - y.mean()) / y.std())
            yield y.mean() + y.std() * model.predict(held_out)


def svr(train, y, test):
    errors = sum(
        ((np.array(list(svr_candidates(take(train, a), y[a], take(train, b)))) - y[b]) ** 2).sum(1)
        for a, b in KFold(5, shuffle=True, random_state=0).split(y)
    )
    return list(svr_candidates(train, y, test))[errors.argmin()]


def ours(train, y, test):
    with warnings.catch_warnings(action="ignore", category=NoveltyWarning):
        return KernelMixRegressor().fit(as_views(train), y).predict(as_views(test))


def gaussian_process(train, y, test):
    model = KernelMixGaussianProcessRegressor().fit(as_views(train), y)
    with warnings.catch_warnings(action="ignore", category=NoveltyWarning):
        return model.predict(as_views(test), return_std=True)


def load(folder, target):
    if folder == "diabetes":
        X, y = load_diabetes(return_X_y=True)
        return {"baseline": X}, y
    arrays, y = load_task(folder, target)
    return arrays, y.astype(np.float64)


def task_scores(arrays, y):
    """Return each method's R² over the pooled held-out patients, and the intervals' coverage."""
    folds = list(RepeatedKFold(n_repeats=2, random_state=SEED).split(y))
    truth = np.concatenate([y[test] for _, test in folds])
    *predictions, (mean, deviation) = (
        np.hstack(
            Parallel(thread_count())(
                delayed(method)(take(arrays, a), y[a], take(arrays, b)) for a, b in folds
            )
        )
        for method in (ridge, svr, ours, gaussian_process)
    )
    scores = [1 - np.mean((truth - values) ** 2) / y.var() for values in (*predictions, mean)]
    return [*scores, np.mean(np.abs(truth - mean) <= 1.96 * deviation)]


def run():
    columns = ["RidgeCV", "tuned SVR", "KernelMixRegressor", "Gaussian process", "its 95% coverage"]
    table = []
    for task in TASKS:
        table.append(task_scores(*load(*task)))
        cells = dict(zip(columns, map(show, table[-1]), strict=True))
        yield {"R²": " ".join(task), **cells, "target": ""}
    means = np.mean(table, axis=0)
    target = verdict("regressor at least both baselines", means[2] >= means[:2].max())
    yield {"R²": "**mean**", **dict(zip(columns, map(show, means), strict=True)), "target": target}
