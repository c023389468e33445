"""EasyMKL and AlignF against MKLpy.

MKLpy is under the GPL and needs PyTorch, so it runs in an environment of its own, outside the
project. Make one, and name its Python in ``MKLPY_PYTHON``::

    python -m venv ../mklpy-env
    ../mklpy-env/bin/pip install MKLpy torch==2.13.0
    MKLPY_PYTHON=../mklpy-env/bin/python python -m benchmarks weights

Both sides get the same float64 kernels and every core, and learn the weights only. EasyMKL is
timed against the faster of MKLpy's two solvers, with PyTorch on one thread or on all, and its
weights are compared with both.
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.harness import peak_megabytes, seconds, speedup_row, verdict
from kernel_mix.weights import AlignF, EasyMKL

PEER = """
import json, sys, time, warnings
import numpy as np, torch
from MKLpy.algorithms import CKA, EasyMKL
warnings.simplefilter("ignore")
kernels, y = list(torch.from_numpy(np.load(sys.argv[1]))), torch.from_numpy(np.load(sys.argv[2]))
results, cores = {}, torch.get_num_threads()
for name in sys.argv[3:]:
    times = []
    while len(times) < 10 and sum(times) < 3:
        torch.set_num_threads(1 if len(times) % 2 else cores)
        learner = CKA() if name == "CKA" else EasyMKL(lam=0.1, solver=name)
        start = time.perf_counter()
        weights = learner.combine_kernels(kernels, y).weights
        times.append(time.perf_counter() - start)
    results[name] = min(times), weights.tolist()
print(json.dumps(results))
"""


def problem(n, n_kernels):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.45).astype(int)
    kernels = np.empty((n_kernels, n, n))
    for kernel, strength in zip(kernels, np.linspace(0.6, 0, n_kernels), strict=True):
        features = rng.normal(size=(n, 30))
        features[:, :5] += strength * y[:, None]
        kernel[:] = rbf_kernel(features, gamma=1 / 60)
    return kernels, y


def ask_mklpy(kernels, y, names):
    """Return the best time and the weights for each solver's name, or for "CKA"."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "kernels.npy"), Path(folder, "y.npy")]
        np.save(paths[0], kernels)
        np.save(paths[1], y)
        command = [os.environ["MKLPY_PYTHON"], "-c", PEER, *paths, *names]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def compare(learner, n, n_kernels, names, at_least):
    kernels, y = problem(n, n_kernels)
    ours = partial(learner.fit, list(kernels), y)
    ours()  # loads the compiled solver
    our_time, megabytes = seconds(ours, repeats=10), peak_megabytes(ours)
    theirs = ask_mklpy(kernels, y, names)
    fastest = min(theirs, key=theirs.get)
    work = f"{type(learner).__name__}, {n:,} patients, {n_kernels} kernels"
    row = speedup_row(work, f"MKLpy ({fastest})", our_time, theirs[fastest][0], at_least, megabytes)
    if names == ["CKA"]:  # it has no sign constraint, so its weights are not AlignF's
        return row | {"largest weight difference": ""}
    gap = max(np.abs(learner.weights_ - weights).max() for _, weights in theirs.values())
    return row | {"largest weight difference": f"{gap:.0e} ({verdict('1e-3', gap < 1e-3)})"}


def run():
    if "MKLPY_PYTHON" not in os.environ:
        yield {"not measured": "Set `MKLPY_PYTHON`, as `benchmarks/bench_weights.py` describes."}
        return
    for n, n_kernels, at_least in ((500, 3, 4), (2000, 10, 4), (500, 200, 2)):
        yield compare(EasyMKL(lam=0.1), n, n_kernels, ["libsvm", "cvxopt"], at_least)
    yield compare(AlignF(), 2000, 10, ["CKA"], 20)
