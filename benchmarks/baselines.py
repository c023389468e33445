"""What a biostatistician would otherwise use.

Each baseline z-scores on its training part, sets empty cells to 0, weights the classes equally,
and tunes by an inner 5-fold search on balanced accuracy. It maps training arrays by view, class
codes and held-out arrays to a score for each held-out patient and class.
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from benchmarks.cohorts import take
from kernel_mix.weights import EasyMKL

SVM_CS = np.logspace(-2, 4, 7)
WIDTHS = (0.25, 1, 4)
LOGISTIC_CS = np.logspace(-4, 2, 7)
EASYMKL_LAMS = (0.1, 0.5, 0.9)


def z_scores(train, test):
    """Return each view's training and held-out z-scores."""
    pairs = []
    for name, values in train.items():
        mean, deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        deviation[deviation < 1e-12] = np.inf
        pairs.append([np.nan_to_num((part - mean) / deviation) for part in (values, test[name])])
    return pairs


def joined(train, test):
    return [np.hstack(parts) for parts in zip(*z_scores(train, test), strict=True)]


def rbf_pair(A, B, width=1):
    """Return the training and held-out RBF kernels at `width` times the median bandwidth."""
    D, held_out = (euclidean_distances(part, A, squared=True) for part in (A, B))
    scale = width * np.median(D[D > 1e-9])
    return np.exp(-D / scale), np.exp(-held_out / scale)


def balanced_accuracy(y, predicted):
    return np.mean([np.mean(predicted[y == code] == code) for code in np.unique(y)])


def tuned(candidates):
    """Make a baseline from a generator of (fit and score) functions, one for each setting."""

    def baseline(train, y, test):
        totals = 0
        for a, b in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
            fits = candidates(take(train, a), y[a], take(train, b))
            totals += np.array([balanced_accuracy(y[b], fit().argmax(axis=1)) for fit in fits])
        return list(candidates(train, y, test))[totals.argmax()]()

    return baseline


def svms(K, y, held_out):
    def fit(C):
        model = SVC(kernel="precomputed", C=C, class_weight="balanced").fit(K, y)
        return np.eye(y.max() + 1)[model.predict(held_out)]

    return (lambda C=C: fit(C) for C in SVM_CS)


@tuned
def joined_svm(train, y, test):
    A, B = joined(train, test)
    for width in WIDTHS:
        K, held_out = rbf_pair(A, B, width)
        yield from svms(K, y, held_out)


@tuned
def mean_kernel_svm(train, y, test):
    kernels, held_out = zip(*(rbf_pair(*pair) for pair in z_scores(train, test)), strict=True)
    yield from svms(np.mean(kernels, axis=0), y, np.mean(held_out, axis=0))


@tuned
def easymkl_svm(train, y, test):
    kernels, held_out = zip(*(rbf_pair(*pair) for pair in z_scores(train, test)), strict=True)
    for lam in EASYMKL_LAMS if len(kernels) > 1 else EASYMKL_LAMS[:1]:
        weights = EasyMKL(lam=lam, target="classes").fit(kernels, y).weights_
        yield from svms(np.tensordot(weights, kernels, 1), y, np.tensordot(weights, held_out, 1))


def forest(train, y, test):
    A, B = joined(train, test)
    model = RandomForestClassifier(300, class_weight="balanced", random_state=0)
    return model.fit(A, y).predict_proba(B)


@tuned
def joined_logistic(train, y, test):
    A, B = joined(train, test)
    if A.shape[1] > len(A):  # the L2 solution lies in the span of the rows, so this is exact
        values, vectors = np.linalg.eigh(A @ A.T)
        kept = values > 1e-10 * values[-1]
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        A, B = vectors * roots, (B @ A.T) @ (vectors / roots)

    def fit(C):
        model = LogisticRegression(C=C, class_weight="balanced", max_iter=2000)
        return model.fit(A, y).predict_proba(B)

    return (lambda C=C: fit(C) for C in LOGISTIC_CS)


def mean_logistic(train, y, test):
    return np.mean([joined_logistic({name: train[name]}, y, test) for name in train], axis=0)


BASELINES = {
    "RBF SVM, views joined": joined_svm,
    "mean kernel SVM": mean_kernel_svm,
    "EasyMKL SVM": easymkl_svm,
    "random forest": forest,
    "logistic, views joined": joined_logistic,
    "logistic, mean over views": mean_logistic,
}
