"""Permutation importance against scikit-learn's and on wide data; the coverage of intervals."""

import numpy as np
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import peak_megabytes, seconds, show_time, speedup_row
from kernel_mix import ConvexKernelCombiner, KernelMixClassifier, Views, evaluate
from kernel_mix.datasets import make_multiomics
from kernel_mix.inspection import feature_importance

WIDTH, PERMUTATIONS, PEER_SHARE = 200, 5, 20


def svm(kernel="rbf", **settings):
    mix = ConvexKernelCombiner(kernel, preprocess="standardize", normalize="variance", **settings)
    return make_pipeline(mix, SVC(kernel="precomputed"))


class WithFixedColumns:
    """Shows scikit-learn some columns of a table, so that its work can be timed in part."""

    def __init__(self, model, table, columns):
        self.model, self.table, self.columns = model, table.copy(), columns

    def fit(self, X, y):
        return self  # scikit-learn asks for this method, but never calls it

    def score(self, X, y):
        self.table[:, self.columns] = X
        return self.model.score(self.table, y)


def against_scikit_learn(name, make_model):
    X, y = make_multiomics(600, WIDTH, n_redundant=0, noise=3)
    table, y = np.hstack([X[view] for view in X.names]), y.to_numpy()
    views = {view: slice(n * WIDTH, (n + 1) * WIDTH) for n, view in enumerate(X.names)}
    model, new, y_new = make_model(views=views).fit(table[:300], y[:300]), table[300:], y[300:]
    columns = np.arange(0, 3 * WIDTH, PEER_SHARE)
    part, found = WithFixedColumns(model, new, columns), {}

    def ours():
        found["ours"] = feature_importance(
            model, new, y_new, scoring="accuracy", n_repeats=PERMUTATIONS
        )

    def theirs():
        found["theirs"] = permutation_importance(
            part, new[:, columns], y_new, n_repeats=PERMUTATIONS, random_state=0
        )

    with threadpool_limits(1):  # on matrices this small, threads can slow the peer down
        peer_seconds = seconds(theirs)
    row = speedup_row(
        f"{name}, 300 patients, 3 × {WIDTH} features, {PERMUTATIONS} permutations",
        f"`permutation_importance`, timed on 1/{PEER_SHARE} of the features",
        seconds(ours),
        min(peer_seconds, seconds(theirs)) * PEER_SHARE,
        at_least=10,
        megabytes=peak_megabytes(ours),
    )
    same = found["ours"].sort_index().iloc[columns]
    gaps = same["importance"] - found["theirs"].importances_mean
    variances = (same["std"] ** 2 + found["theirs"].importances_std ** 2) / (PERMUTATIONS - 1)
    return row | {"gap over sampling error": f"{np.sqrt((gaps**2).sum() / variances.sum()):.2f}"}


def wide_data():
    X, y = make_multiomics(1000, 20_000, n_redundant=0, noise=8)
    model = svm().fit(X[:800], y[:800])
    folds = [(np.arange(800), np.arange(800, 1000))]
    for work, call in {
        "importance of every feature, RBF SVM, 3 permutations": lambda: feature_importance(
            model, X[800:], y[800:], n_repeats=3
        ),
        "one fold of `evaluate`: RBF SVM and the linear baseline": lambda: evaluate(
            svm(), X, y, cv=folds, baselines=["linear"]
        ),
    }.items():
        yield {
            "800 + 200 patients, 3 × 20,000 features": work,
            "time": show_time(seconds(call, repeats=1)),
            "peak memory beyond the data": f"{peak_megabytes(call):,.0f} MB",
        }


def intervals(n_cohorts=100):
    """Two equally good views: the true gain of a model on one over a model on the other is 0."""
    rng = np.random.default_rng(0)

    def draw(n):
        y = np.arange(n) % 2
        return Views({view: rng.normal(size=(n, 10)) + 0.4 * y[:, None] for view in "ab"}), y

    model, (X_new, y_new) = svm(weights=[1, 0]), draw(2000)
    truth = np.mean([model.fit(*draw(64)).score(X_new, y_new) for _ in range(50)])
    results = [evaluate(model, *draw(80), baselines=[], clinical="b") for _ in range(n_cohorts)]
    for what, value, rows in (
        ("a score", truth, [result.scores.iloc[0] for result in results]),
        ("a paired difference", 0, [result.differences.iloc[0] for result in results]),
    ):
        covered = np.mean([row["low"] <= value <= row["high"] for row in rows])
        yield {
            f"95% interval, {n_cohorts} simulated cohorts of 80": what,
            "holds the true value": f"{covered:.0%}",
            "mean width": f"{np.mean([row['high'] - row['low'] for row in rows]):.2f}",
        }


def run():
    yield against_scikit_learn("RBF SVM", svm)
    yield against_scikit_learn("linear SVM", lambda views: svm("linear", views=views))
    yield against_scikit_learn("`KernelMixClassifier`", KernelMixClassifier)
    yield from wide_data()
    yield from intervals()
