"""Every interface on cohorts of many shapes, growth with size, and the import time."""

import compileall
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import kernel_mix
from benchmarks.harness import peak_megabytes, seconds, show_time, verdict
from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    SimplexDistribution,
    Views,
    clear_cache,
)
from kernel_mix.inspection import view_importance

USUAL = {"patients": 300, "features": 1000, "views": 2, "classes": 2, "form": "arrays"}
SHAPES = {
    "300 patients, 2 views × 1,000 features, 2 classes": {},
    "30 patients": {"patients": 30},
    "3,000 patients": {"patients": 3000},
    "10 features": {"features": 10},
    "200,000 features, 100 patients": {"features": 100_000, "patients": 100},
    "500 views × 20 features": {"views": 500, "features": 20},
    "20 classes": {"classes": 20},
    "float32": {"form": "float32"},
    "sparse, 2% of 2 × 50,000": {"form": "sparse", "features": 50_000},
    "data frames": {"form": "frames"},
}
COMMAND_CELLS = 1e6  # larger files are the command benchmark's


def cohort(patients, features, views, classes, form):
    rng, y = np.random.default_rng(1), np.arange(patients) % classes
    blocks = {}
    for name in (f"v{number}" for number in range(views)):
        if form == "sparse":
            blocks[name] = sparse.random_array((patients, features), density=0.02, rng=rng).tocsr()
            continue
        values = rng.normal(size=(patients, features))
        values[:, :10] += 0.7 * rng.normal(size=(classes, 10))[y]
        if form == "frames":
            values = pd.DataFrame(values).add_prefix("g").rename(index="p{}".format)
        blocks[name] = values.astype(np.float32) if form == "float32" else values
    return blocks, y


def combiner():
    return ConvexKernelCombiner(preprocess="standardize", normalize="variance")


def search(kind, blocks, y):
    weights = list(SimplexDistribution(len(blocks)).rvs(5, random_state=0))
    pipe = Pipeline([("mix", combiner()), ("svc", SVC(kernel="precomputed"))])
    kind(pipe, {"mix__weights": weights, "svc__C": [1, 10]}).fit(Views(blocks), y)


def command_seconds(blocks, y):
    with tempfile.TemporaryDirectory() as name:
        folder, ids = Path(name), pd.Index([f"p{i}" for i in range(len(y))], name="id")
        arguments = ["--labels", folder / "y.csv", "--target", "y", "--out", folder / "out"]
        pd.DataFrame({"y": [f"class{label}" for label in y]}, ids).to_csv(folder / "y.csv")
        for view, values in blocks.items():
            pd.DataFrame(np.asarray(values), ids).add_prefix("g").to_csv(folder / f"{view}.csv")
            arguments += ["--view", f"{view}={folder / view}.csv"]
        command = [sys.executable, "-m", "kernel_mix", "fit", *arguments]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)


def time_interfaces(shape):
    blocks, y = cohort(**shape)
    model, first = KernelMixClassifier(), {name: block[:1] for name, block in blocks.items()}
    work = {
        "combiner": lambda: combiner().fit_transform(blocks),
        "stock search": lambda: search(GridSearchCV, blocks, y),
        "fast search": lambda: search(KernelGridSearchCV, blocks, y),
        "classifier fit": lambda: model.fit(blocks, y),
        "predict one": lambda: model.predict(first),
        "view importance": lambda: view_importance(model, blocks, y),
    }
    row = {}
    for interface, call in work.items():
        clear_cache()
        row[interface] = show_time(seconds(call, 5 if interface == "predict one" else 2, 1.5))
    small = shape["patients"] * shape["features"] * shape["views"] <= COMMAND_CELLS
    in_files = small and shape["form"] == "arrays"
    row["command"] = show_time(command_seconds(blocks, y)) if in_files else ""
    return row


def growth(axis, bound):
    """Compare the usual size with ten times as much of one thing."""
    usual = {**USUAL, "features": 2000}
    for name, fit in {
        "combiner": lambda blocks, y: combiner().fit_transform(blocks),
        "classifier fit": lambda blocks, y: KernelMixClassifier().fit(blocks, y),
    }.items():
        costs = []
        for shape in (usual, {**usual, axis: 10 * usual[axis]}):
            data = cohort(**shape)

            def call(fit=fit, data=data):
                fit(*data)

            costs.append((seconds(call, 2), peak_megabytes(call)))
        time_ratio, memory_ratio = np.divide(*costs[::-1])
        yield {
            "ten times the": axis,
            "interface": name,
            "time": f"{time_ratio:.1f}×",
            "memory": f"{memory_ratio:.1f}× ({costs[1][1]:,.0f} MB)",
            "the mathematics needs": bound,
        }


def import_row():
    script = (
        "import time, pandas, sklearn.model_selection, sklearn.pipeline, sklearn.svm\n"
        "start = time.perf_counter()\n"
        "from kernel_mix import *\n"
        "print(time.perf_counter() - start)"
    )
    compileall.compile_dir(Path(kernel_mix.__file__).parent, quiet=1)  # as an installation does
    added = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
    return {
        "work": "importing every top-level name, after scikit-learn and pandas",
        "time": show_time(added),
        "target": verdict("under 0.2 s", added < 0.2),
    }


def run():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, change in SHAPES.items():
            yield {"cohort": name, **time_interfaces({**USUAL, **change})}
    yield from growth("patients", "time 100× (kernels) to 1,000× (solving), memory 100×")
    yield from growth("features", "10×")
    yield from growth("views", "10×")
    yield import_row()
