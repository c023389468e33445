"""KernelGridSearchCV against an expert's hand-written loop, and against himalaya.

Every side may use every core. The hand loop runs its folds through joblib, in threads and in
processes, and the faster counts. himalaya runs with threaded BLAS and with its weights shared among
processes, and the faster counts. Our time is a whole ``fit`` from a plain dict. The peers do not
refit, so the ratio is for ``refit=False``; the time with the refit stands beside it.

himalaya is optional: ``pip install himalaya``.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec

import numpy as np
from joblib import Parallel, cpu_count, delayed
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import peak_megabytes, seconds, show_time, speedup_row, verdict
from kernel_mix import ConvexKernelCombiner, KernelGridSearchCV, simplex_grid

WEIGHTS = simplex_grid(3, steps=10)
CS = [0.1, 1, 10, 100]
ALPHAS = np.logspace(-3, 3, 10)

FIRST_CALLS = """
import time
import numpy as np
from kernel_mix.solvers.svm import SVMLearner
from kernel_mix.weights import EasyMKL
kernel, y = np.diag([1.0, 2, 3, 4]), np.array([0, 0, 1, 1])
start = time.perf_counter()
next(SVMLearner(y, [1]).path([kernel], np.ones((1, 1))))
EasyMKL().fit([kernel], y)
print(time.perf_counter() - start)
"""


def cohort(n, widths):
    """Two classes, with a strong, a weak and an empty view."""
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.45).astype(int)
    blocks = {}
    for name, width, strength in zip("abc", widths, (1.6, 1.0, 0.0), strict=True):
        factors = rng.normal(size=(n, 10))
        factors[:, 0] += strength * y
        blocks[name] = factors @ rng.normal(size=(10, width)) / 3 + rng.normal(size=(n, width))
    return blocks, y


def median_rbf(train, test=None):
    distances = euclidean_distances(train, squared=True)
    width = np.median(distances[np.triu_indices(len(train), 1)])
    if test is None:
        return np.exp(-distances / width)
    new = euclidean_distances(test, train, squared=True)
    return np.exp(-distances / width), np.exp(-new / width)


def precomputed(n):
    blocks, y = cohort(n, (100, 100, 100))
    return {name: median_rbf(block) for name, block in blocks.items()}, y


def cut(kernel, train, test):
    return kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]


def standardised_rbf(block, train, test):
    scaler = StandardScaler(copy=False)
    return median_rbf(scaler.fit_transform(block[train]), scaler.transform(block[test]))


def hand_fold(build, blocks, y, train, test, weights):
    trains, tests = map(np.array, zip(*(build(b, train, test) for b in blocks), strict=True))
    scores = []
    for w in weights:
        fused, new = np.tensordot(w, trains, 1), np.tensordot(w, tests, 1)
        for C in CS:
            svc = SVC(kernel="precomputed", C=C).fit(fused, y[train])
            scores.append(np.mean(svc.predict(new) == y[test]))
    return scores


def measure(search, X, y):
    """Return the seconds without the refit, a cell for those with it, and the peak memory."""
    fit = partial(search.fit, X, y)
    with_refit = seconds(fit, budget=3)
    search.set_params(refit=False)
    return seconds(fit), {"ours with refit": show_time(with_refit)}, peak_megabytes(fit)


def svc_row(work, X, y, build, at_least, every=1, **settings):
    """Time the hand loop on one in `every` of the weights, and scale that part up."""
    pipe = Pipeline([("mix", ConvexKernelCombiner(**settings)), ("svc", SVC(kernel="precomputed"))])
    search = KernelGridSearchCV(pipe, {"mix__weights": WEIGHTS, "svc__C": CS})
    our_time, with_refit, megabytes = measure(search, X, y)
    found = []

    def hand_loop(backend, weights):
        fold = partial(hand_fold, build, list(X.values()), y, weights=weights)
        splits = StratifiedKFold().split(y, y)
        found[:] = Parallel(-1, backend)(delayed(fold)(*split) for split in splits)

    times = []
    for backend in ("threading", "loky"):
        setup = seconds(partial(hand_loop, backend, []), repeats=2)  # also starts the processes
        times.append(
            setup + every * (seconds(partial(hand_loop, backend, WEIGHTS[::every])) - setup)
        )
    scores = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(5)])
    same = np.mean(scores.reshape(5, len(WEIGHTS), -1)[:, ::every].reshape(5, -1) == found)
    peer = "hand loop" + (f", timed on 1/{every} of the weights" if every > 1 else "")
    row = speedup_row(work, peer, our_time, min(times), at_least, megabytes)
    return row | with_refit | {"agreement": f"{same:.1%} of fold scores identical"}


def himalaya_scores(stack, y, weights):
    """Return each weighting's score at its best penalty."""
    from himalaya.kernel_ridge import solve_multiple_kernel_ridge_random_search

    with np.errstate(divide="ignore"):  # it takes the logarithm of the weights
        _, _, scores = solve_multiple_kernel_ridge_random_search(
            stack, y[:, None], weights, alphas=ALPHAS, cv=KFold(), progress_bar=False
        )
    return scores.ravel()


def ridge_row(every=11):
    X, labels = precomputed(1000)
    y = labels + np.random.default_rng(1).normal(scale=0.3, size=len(labels))
    y -= y.mean()
    ridge = KernelRidge(kernel="precomputed")
    pipe = Pipeline([("mix", ConvexKernelCombiner()), ("ridge", ridge)])
    grid = {"mix__weights": WEIGHTS, "ridge__alpha": ALPHAS}
    search = KernelGridSearchCV(pipe, grid, scoring="neg_mean_squared_error")
    our_time, with_refit, megabytes = measure(search, X, y)
    stack, weights, found = np.array(list(X.values())), np.array(WEIGHTS[::every]), []

    def theirs(n_jobs):
        shares = np.array_split(weights, n_jobs)
        found[:] = Parallel(n_jobs)(delayed(himalaya_scores)(stack, y, part) for part in shares)

    n_jobs = min(cpu_count(), len(weights))
    Parallel(n_jobs)(delayed(himalaya_scores)(stack[:, :9, :9], y[:9], weights) for _ in range(9))
    their_time = len(WEIGHTS) / len(weights) * min(seconds(partial(theirs, n)) for n in (1, n_jobs))
    peer = f"himalaya, timed on {len(weights)} of the weights"
    row = speedup_row("kernel ridge, 1,000 patients", peer, our_time, their_time, 2, megabytes)
    best = search.cv_results_["mean_test_score"].reshape(len(WEIGHTS), -1).max(axis=1)
    gap = np.abs(np.concatenate(found) / best[::every] - 1).max()
    return row | with_refit | {"agreement": f"scores within {gap:.0e}"}


def compilation_row():
    with tempfile.TemporaryDirectory() as empty:
        command, env = [sys.executable, "-c", FIRST_CALLS], os.environ | {"NUMBA_CACHE_DIR": empty}
        cold, cached = (float(subprocess.check_output(command, env=env)) for _ in range(2))
    return {
        "first call": "the dual solver, in both precisions",
        "compiling": show_time(cold),
        "from the disk cache": show_time(cached),
        "target": verdict("under 15 s", cold < 15),
    }


def run():
    for n, at_least, every in ((200, 5, 1), (600, 10, 1), (2000, 10, 6)):
        work = f"SVC, 3 precomputed kernels, {n:,} patients"
        yield svc_row(work, *precomputed(n), cut, at_least, every)
    work = "SVC, 600 patients, 40,500 features, standardised RBF"
    wide = cohort(600, (20_000, 20_000, 500))
    yield svc_row(work, *wide, standardised_rbf, 3, preprocess="standardize")
    if find_spec("himalaya"):
        yield ridge_row()
    else:
        print("Skipping kernel ridge: pip install himalaya", file=sys.stderr)
    yield compilation_row()
