"""Scoring the default classifier and the baselines on the same repeated folds."""

import warnings
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.baselines import BASELINES, balanced_accuracy
from benchmarks.cohorts import as_views, load_task, take
from kernel_mix import KernelMixClassifier
from kernel_mix.models import NoveltyWarning
from kernel_mix.runtime.threads import thread_count

OURS = "KernelMixClassifier"


def default_classifier(train, y, test):
    model = KernelMixClassifier().fit(as_views(train), y)
    with warnings.catch_warnings(action="ignore", category=NoveltyWarning):
        return model.predict_proba(as_views(test))


METHODS = {**BASELINES, OURS: default_classifier}


def cross_validate(method, arrays, labels, seed=0, n_repeats=3):
    """Return the mean balanced accuracy and log loss over repeated stratified 5-fold splits."""
    y = np.unique(labels, return_inverse=True)[1]
    folds = list(RepeatedStratifiedKFold(n_repeats=n_repeats, random_state=seed).split(y, y))
    outcomes = Parallel(thread_count())(
        delayed(method)(take(arrays, train), y[train], take(arrays, test)) for train, test in folds
    )
    scores = [
        (
            balanced_accuracy(y[test], proba.argmax(axis=1)),
            -np.log(np.maximum(proba[np.arange(len(test)), y[test]], 1e-15)).mean(),
        )
        for (_, test), proba in zip(folds, outcomes, strict=True)
    ]
    return np.mean(scores, axis=0)


@cache
def task_scores(name, task, seed, n_repeats):
    return cross_validate(METHODS[name], *load_task(*task), seed, n_repeats)


def show(value):
    return f"{value:.3f}"


def comparison(title, tasks, seed=0, n_repeats=3):
    """Yield a row of balanced accuracies for each task and their mean; return the array."""
    table = []
    for task in tasks:
        table.append([task_scores(name, task, seed, n_repeats)[0] for name in METHODS])
        yield {title: " ".join(task), **dict(zip(METHODS, map(show, table[-1]), strict=True))}
    means = np.mean(table, axis=0)
    yield {title: "**mean**", **dict(zip(METHODS, map(show, means), strict=True))}
    return np.array(table)
