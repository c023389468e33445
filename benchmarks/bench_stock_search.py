"""Stock GridSearchCV over the pipeline against an expert's loop, and the PSD test."""

import time

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import peak_megabytes, seconds, speedup_row, verdict
from kernel_mix import ConvexKernelCombiner, Views, check_psd, clear_cache, simplex_grid
from kernel_mix.bank.cache import CACHE
from kernel_mix.datasets import make_multiomics

WEIGHTS, PENALTIES, FOLDS = simplex_grid(3, 10), [0.1, 1, 10, 100], StratifiedKFold(5)


def hand_loop(blocks, y):
    scores = np.zeros((len(WEIGHTS), len(PENALTIES)))
    for train, test in FOLDS.split(y, y):
        square, cross = [], []
        for block in blocks:
            scaler = StandardScaler()
            A, B = scaler.fit_transform(block[train]), scaler.transform(block[test])
            D = euclidean_distances(A, squared=True)
            width = np.median(D[np.triu_indices(len(D), 1)])
            square.append(np.exp(-D / width))
            cross.append(np.exp(-euclidean_distances(B, A, squared=True) / width))
        square, cross = np.stack(square), np.stack(cross)
        for i, weights in enumerate(WEIGHTS):
            K, K_test = np.tensordot(weights, square, 1), np.tensordot(weights, cross, 1)
            for j, C in enumerate(PENALTIES):
                scores[i, j] += (
                    SVC(kernel="precomputed", C=C).fit(K, y[train]).score(K_test, y[test])
                )
    return scores.ravel() / FOLDS.n_splits


def stock_search(X, y, weights=WEIGHTS):
    mix = ConvexKernelCombiner("rbf", preprocess="standardize")
    pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed"))])
    grid = {"mix__weights": weights, "svc__C": PENALTIES}
    return GridSearchCV(pipe, grid, cv=FOLDS, refit=False).fit(X, y).cv_results_["mean_test_score"]


def run():
    X, y = make_multiomics(600, [20_000, 20_000, 500], n_redundant=0, noise=3)
    blocks, y = [X[name].to_numpy() for name in X.names], y.to_numpy()
    del X
    start = time.perf_counter()
    expected = hand_loop(blocks, y)
    middle = time.perf_counter()
    scores = stock_search(Views(blocks), y)
    ours, theirs = time.perf_counter() - middle, middle - start
    np.testing.assert_allclose(scores, expected, atol=0.004)  # two patients on the boundary
    work = "stock `GridSearchCV`, 600 × 40,500, 66 weights × 4 C × 5 folds"
    row = speedup_row(work, "hand loop", ours, theirs)
    row["target"] = verdict("at most 2× its time", ours <= 2 * theirs)

    cached = []

    def short_search():  # the peak comes while kernels are built, which a few candidates do
        views = Views(blocks)
        stock_search(views, y, WEIGHTS[12:14])
        cached.append(CACHE.size / 1e6)

    clear_cache()
    given = sum(block.nbytes for block in blocks) / 1e6
    peak = given + peak_megabytes(short_search)
    limit = 3 * given + cached[0]
    row["our peak memory"] = f"{peak:,.0f} MB with the input; " + verdict(
        f"3 × input + cache = {limit:,.0f} MB", peak <= limit
    )
    yield row

    A = np.random.default_rng(0).normal(size=(4000, 50))
    K = np.exp(-euclidean_distances(A, squared=True) / 100)
    ours, theirs = seconds(lambda: check_psd(K)), seconds(lambda: np.linalg.eigvalsh(K))
    memory = peak_megabytes(lambda: check_psd(K))
    yield speedup_row("`check_psd`, 4,000 patients", "`eigvalsh`", ours, theirs, 5, memory)
