"""A real Dask cluster of two processes gives the local results, even when it loses a worker."""

import os
import pickle
from collections import Counter
from pathlib import Path

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    KernelMixFeatures,
    KernelMixRegressor,
    Views,
    evaluate,
    simplex_grid,
)
from kernel_mix.approximation import chunks, sampling
from kernel_mix.datasets import make_multiomics
from kernel_mix.kernels import RBF

RECIPE = {"preprocess": "standardize", "normalize": "variance"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path_factory.mktemp("dask"),
        silence_logs="CRITICAL",
        # Even without a dashboard the scheduler opens a port, by default a fixed one.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def worker_pids(client):
    return set(client.run(os.getpid).values())


def sign(path):
    with open(path, "a") as file:
        print(os.getpid(), file=file)


def signatures(path):
    return Counter(map(int, Path(path).read_text().split()))


class Stamp:
    """Signs a file in each process that unpickles it."""

    def __init__(self, path):
        self.path = path

    def __setstate__(self, state):
        vars(self).update(state)
        sign(self.path)


class FatalRBF(RBF):
    """Ends the worker that is the `call`-th to use it, without any cleaning up."""

    def __init__(self, sigma="median", folder=None, call=3):
        self.sigma, self.folder, self.call = sigma, folder, call

    def measure(self, A, B):
        folder = Path(self.folder)
        if not (folder / f"spare {os.getpid()}").exists():
            sign(folder / "calls")
            if signatures(folder / "calls").total() >= self.call:
                try:
                    (folder / "killed").touch(exist_ok=False)
                    os._exit(1)
                except FileExistsError:
                    pass
        return super().measure(A, B)


def stamped_cohort(path, **settings):
    X, y = make_multiomics(90, 40, n_redundant=0, **settings)
    X.source("noise0")[0].stamp = Stamp(path)
    return X, y


def search(kernels="rbf"):
    mix = ConvexKernelCombiner(kernels, **RECIPE)
    pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed"))])
    grid = {"mix__weights": simplex_grid(3, 2), "svc__C": [0.1, 1]}
    return KernelGridSearchCV(pipe, grid, cv=8, error_score="raise")


def search_scores(X, y):
    return search().fit(X, y).cv_results_["mean_test_score"]


def probabilities(X, y):
    return KernelMixClassifier("rbf").fit(X, y).predict_proba(X)


def regression(X, y):
    return KernelMixRegressor("linear").fit(X, y).predict(X)


def evaluation(X, y):
    result = evaluate(KernelMixClassifier("linear", None, cv=2), X, y, cv=3)
    return np.append(result.scores["score"], result.predictions["probability_1"])


@pytest.mark.parametrize("work", [search_scores, probabilities, regression, evaluation])
def test_same_results_with_the_data_sent_once_a_worker(client, tmp_path, work):
    X, y = stamped_cohort(tmp_path / "arrivals")
    expected = work(X, y)
    with joblib.parallel_config(backend="dask"):
        assert_allclose(work(X, y), expected, atol=1e-9)
    arrivals = signatures(tmp_path / "arrivals")
    del arrivals[os.getpid()]
    assert arrivals == dict.fromkeys(worker_pids(client), 1)


def test_low_rank_fit_sends_each_patient_once(client, monkeypatch):
    values = np.random.default_rng(0).normal(size=(30_000, 40))
    model = KernelMixRegressor("rbf", n_components=30)
    expected = clone(model).fit([values], values[:, 0]).predict([values[:50]])
    sent, scatter = [], client.scatter

    def weighing(data, **options):
        sent.append(len(pickle.dumps(data)))
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", weighing)
    with joblib.parallel_config(backend="dask"):
        model.fit([values], values[:, 0])
    assert_allclose(model.predict([values[:50]]), expected, atol=1e-8)
    assert values.nbytes < sum(sent) < 1.3 * values.nbytes


def read_signed(path, log):
    sign(log)
    return np.load(path)


def on_disk(folder, values, n_files=6):
    parts = []
    for number, part in enumerate(np.array_split(values, n_files)):
        np.save(path := folder / f"{number}.npy", part)
        task = dask.delayed(read_signed)(path, folder / "reads")
        parts.append(da.from_delayed(task, part.shape, part.dtype))
    return da.concatenate(parts)


def test_files_are_read_by_the_workers(client, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 1000)
    rng = np.random.default_rng(0)
    y = rng.permutation(600) % 2
    values, ages = rng.normal(size=(600, 8)) + y[:, None], pd.DataFrame({"age": rng.random(600)})
    lazy, loaded = Views([on_disk(tmp_path, values), ages]), Views([values, ages])
    model = KernelMixClassifier("rbf", None, n_components=30, cv=2)
    expected = clone(model).fit(loaded, y).predict_proba(loaded)
    assert_allclose(model.fit(lazy, y).predict_proba(lazy), expected, atol=1e-8)
    mix = KernelMixFeatures(n_components=10, **RECIPE)
    assert_allclose(mix.fit_transform(lazy).compute(), mix.fit_transform(loaded), atol=1e-9)
    expected = evaluate(model, loaded, y, cv=2, baselines=())
    with joblib.parallel_config(backend="dask"):
        result = evaluate(model, lazy, y, cv=2, baselines=())
    pd.testing.assert_frame_equal(result.predictions, expected.predictions, atol=1e-8)
    assert set(signatures(tmp_path / "reads")) == worker_pids(client)


class HighWater(WorkerPlugin):
    """Notes the most bytes of results that a worker has held."""

    def setup(self, worker):
        self.worker, worker.most = worker, 0

    def transition(self, key, start, finish, **details):
        self.worker.most = max(self.worker.most, self.worker.state.nbytes)


def test_workers_hold_a_few_chunks_at_a_time(client, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 100_000)
    monkeypatch.setattr(sampling, "_PREPROCESSING_PATIENTS", 0)
    values = np.random.default_rng(0).normal(size=(60_000, 100))
    client.register_plugin(HighWater())
    KernelMixRegressor("linear", n_components=5).fit([on_disk(tmp_path, values, 60)], values[:, 0])
    assert sum(client.run(lambda dask_worker: dask_worker.most).values()) < values.nbytes / 2


def test_search_survives_a_killed_worker(client, tmp_path):
    X, y = make_multiomics(90, 40, n_redundant=0)
    (tmp_path / f"spare {os.getpid()}").touch()
    before = worker_pids(client)
    with joblib.parallel_config(backend="dask"):
        fitted = search(FatalRBF(folder=str(tmp_path), call=15)).fit(X, y)
    assert_allclose(fitted.cv_results_["mean_test_score"], search_scores(X, y))
    client.wait_for_workers(2, timeout=60)
    assert len(before - worker_pids(client)) == 1


def test_lazy_fit_survives_a_killed_worker(client, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 4000)
    values = np.random.default_rng(0).normal(size=(6000, 4))
    (tmp_path / f"spare {os.getpid()}").touch()
    model = KernelMixRegressor(FatalRBF(folder=str(tmp_path)), n_components=30)
    model.fit([on_disk(tmp_path, values)], values[:, 0])
    assert (tmp_path / "killed").exists()
    expected = KernelMixRegressor("rbf", n_components=30).fit([values], values[:, 0])
    assert_allclose(model.predict([values[:50]]), expected.predict([values[:50]]), atol=1e-7)
