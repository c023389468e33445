"""Large cohorts: the low-rank models, Dask workers, and the exact pipeline's memory.

Each measurement runs in a process of its own, so that its peak resident memory is its own too.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import show_time, verdict
from kernel_mix import ConvexKernelCombiner, KernelMixClassifier, Views

N_VIEWS, WIDTH, FACTORS, COMPONENTS, N_TEST = 3, 200, 8, 2000, 10_000
FILE_ROWS = 25_000
LOADINGS = np.random.default_rng(0).normal(0, 0.25, (N_VIEWS, FACTORS, WIDTH))


def simulate(n_patients, seed, dtype=np.float64):
    """Views that each measure eight hidden factors, and classes that are partly non-linear."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((N_VIEWS, n_patients, FACTORS))
    risk = (hidden[..., 0] + 0.7 * hidden[..., 1] * hidden[..., 2]).sum(axis=0)
    blocks = [rng.standard_normal((n_patients, WIDTH), dtype) for _ in range(N_VIEWS)]
    for block, factors, loadings in zip(blocks, hidden, LOADINGS, strict=True):
        block += factors @ loadings
    return blocks, (risk + rng.standard_normal(n_patients) > 0).astype(int)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def fixed_weights(n_components=COMPONENTS):
    return KernelMixClassifier("rbf", [1 / N_VIEWS] * N_VIEWS, n_components=n_components)


def peer(alpha):
    """The same kernels and scales as ours: on z-scores, σ² is about twice the width."""
    columns = [slice(view * WIDTH, (view + 1) * WIDTH) for view in range(N_VIEWS)]
    nystroem = Nystroem(gamma=0.5 / WIDTH, n_components=COMPONENTS // N_VIEWS, random_state=0)
    maps = ColumnTransformer([(f"view{i}", nystroem, chosen) for i, chosen in enumerate(columns)])
    ridge = RidgeClassifier(alpha * N_VIEWS * (1 - np.exp(-1)), copy_X=False)
    return make_pipeline(StandardScaler(), maps, ridge)


def measure(model, n_patients, join=list):
    """Return the time to fit and to predict, the accuracy, the peak memory and the penalty."""
    (blocks, y), (new, y_new) = simulate(n_patients, 1), simulate(N_TEST, 2)
    X, X_new = join(blocks), join(new)
    del blocks, new
    start = time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    accuracy = model.score(X_new, y_new)
    return {
        "fit": fitted - start,
        "predict": time.perf_counter() - fitted,
        "accuracy": accuracy,
        "peak": peak_bytes(),
        "penalty": model.choices_.penalty if hasattr(model, "choices_") else None,
    }


def write_cohort(folder, n_patients):
    labels = []
    for part in range(n_patients // FILE_ROWS):
        blocks, y = simulate(FILE_ROWS, 100 + part, np.float32)
        labels.append(y)
        for view, block in enumerate(blocks):
            np.save(folder / f"view{view}-{part:03d}.npy", block)
    return np.concatenate(labels)


def measure_on_disk(folder, y):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    def read(view):
        parts = (dask.delayed(np.load)(path) for path in sorted(folder.glob(f"view{view}-*.npy")))
        return da.concatenate([da.from_delayed(p, (FILE_ROWS, WIDTH), np.float32) for p in parts])

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    # No memory limit: a worker that spilled to disk, or was restarted, would hide its true peak.
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **options)
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        model = fixed_weights().fit([read(view) for view in range(N_VIEWS)], y)
        seconds, peak = time.perf_counter() - start, peak_bytes()
        worker = max(client.run(peak_bytes).values())
    accuracy = model.score(*simulate(N_TEST, 2))
    return {"fit": seconds, "accuracy": accuracy, "peak": peak, "worker": worker}


def exact_pipeline_matrices(n_patients):
    """Return the growth of the peak, beyond the input, in matrices of n × n."""
    blocks, y = simulate(n_patients, 1)
    mix = ConvexKernelCombiner("rbf", preprocess="standardize", normalize="variance")
    before = peak_bytes()
    make_pipeline(mix, SVC(kernel="precomputed")).fit(Views(blocks), y)
    return (peak_bytes() - before) / (8 * n_patients**2)


def cost_row(work, result):
    return {
        "work": work,
        "fit": show_time(result["fit"]),
        f"predict {N_TEST:,}": show_time(result["predict"]) if "predict" in result else "",
        "accuracy": f"{result['accuracy']:.3f}",
        "peak memory, with the data": f"{result['peak'] / 1e9:.2f} GB",
    }


def target_row(work, measured, target, met):
    return {"work": work, "measured": measured, "target": verdict(target, met)}


def run():
    small, large = (apart(measure, fixed_weights(), n) for n in (10_000, 100_000))
    # The peer is spared all tuning: it is handed the penalty that ours had to find.
    theirs = apart(measure, peer(large["penalty"]), 100_000, np.hstack)
    low, exact = (apart(measure, fixed_weights(rank), 5000) for rank in (COMPONENTS, 5000))
    recipe = apart(measure, KernelMixClassifier(n_components=COMPONENTS), 100_000)
    with tempfile.TemporaryDirectory() as name:
        million = apart(measure_on_disk, Path(name), write_cohort(Path(name), 1_000_000))
    matrices = apart(exact_pipeline_matrices, 10_000)

    yield cost_row("5,000 patients, exact", exact)
    yield cost_row("5,000, low-rank", low)
    yield cost_row("10,000, low-rank", small)
    yield cost_row("100,000, low-rank", large)
    yield cost_row("100,000, `Nystroem` a view and `RidgeClassifier`, untuned", theirs)
    yield cost_row("100,000, low-rank, default kernels and tuned weights", recipe)
    yield cost_row("1,000,000, low-rank, from files on two workers (memory: the client's)", million)

    speedup, gap = theirs["fit"] / large["fit"], large["accuracy"] - theirs["accuracy"]
    work = "100,000 patients, 3 views × 200 features, 2,000 components, fixed weights"
    yield target_row(work, f"{speedup:.2f}× as fast as scikit-learn", "2×", speedup >= 2)
    yield target_row("the same, accuracy", f"{gap:+.3f}", "within .005, or better", gap >= -0.005)
    peak = large["peak"] / 1e9
    yield target_row("the same, memory", f"{peak:.2f} GB", "under 3 GB", peak < 3)
    growth = large["fit"] / small["fit"]
    yield target_row("10,000, then 100,000 patients", f"{growth:.1f}×", "at most 12×", growth <= 12)
    gap = low["accuracy"] - exact["accuracy"]
    work = "5,000 patients, low-rank accuracy less exact"
    yield target_row(work, f"{gap:+.3f}", "within .01", gap >= -0.01)
    peak = million["worker"] / 1e9
    work = "1,000,000 patients from files, the larger of two workers"
    yield target_row(work, f"{peak:.2f} GB", "under 2 GB", peak < 2)
    work = "exact pipeline, 10,000 patients, 3 kernels: memory beyond the input"
    yield target_row(work, f"{matrices:.1f} matrices", "at most 5", matrices <= 5)
