"""Dask arrays as blocks stay lazy, and give what the same numbers give in memory."""

import pickle

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    KernelMixFeatures,
    KernelMixGaussianProcessRegressor,
    KernelMixRegressor,
    TooLargeError,
    Views,
    evaluate,
)
from kernel_mix.approximation import chunks

N = 240
RNG = np.random.default_rng(0)
Y = RNG.permutation(N) % 2
A, B = (RNG.normal(size=(N, width)) + Y[:, None] for width in (6, 4))
B[::9] = np.nan
SHUFFLED = RNG.permutation(N)
RECIPE = {"preprocess": "standardize", "normalize": "variance"}


class Stored:
    """An array on disk, as far as Dask can tell, which notes how many rows each read takes."""

    def __init__(self, values):
        self.values, self.reads = values, []
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, 2

    def __getitem__(self, key):
        self.reads.append(len(self.values[key]))
        return self.values[key]

    def lazy(self, rows=40):
        return da.from_array(self, (rows, -1), name=False, meta=np.empty((0, 0)))


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 400)


def lazy_views():
    return Views({"a": da.from_array(A, (50, 4)), "b": da.from_array(B, (70, -1))})


def test_views_read_nothing():
    stored = Stored(A)
    X = Views({"a": stored.lazy(), "b": B})[SHUFFLED[:100]]
    X = X.split("a", {"first": range(3), "last": range(3, 6)}, min_size=1)
    copied = pickle.loads(pickle.dumps(X))
    assert X.is_lazy
    assert repr(X).startswith("Views(100 patients; first: 3 columns")
    assert isinstance(X["last"], da.Array)
    assert stored.reads == []
    assert_array_equal(copied.load()["last"], A[SHUFFLED[:100], 3:])


def test_rows_of_nan_are_absent():
    X = lazy_views()[SHUFFLED]
    expected = np.column_stack([np.ones(N, bool), SHUFFLED % 9 > 0])
    assert_array_equal(X.present, expected)
    assert_array_equal(X.load().present, expected)
    for model in (KernelMixFeatures(), KernelMixClassifier(n_components=10)):
        with pytest.raises(ValueError, match="no view at all"):
            model.fit(X.select(["b"]), Y)


def test_assigning_to_the_source_changes_nothing():
    source = da.from_array(A, 50)
    X = Views([source])
    source[0] = 99
    assert_array_equal(X.load()["view0"], A)


@pytest.mark.parametrize("method", ["nystroem", "fourier"])
@pytest.mark.parametrize("rows", [slice(None), SHUFFLED, SHUFFLED[:150] % 100])
def test_features(method, rows):
    mix = KernelMixFeatures(n_components=20, method=method, **RECIPE)
    features = clone(mix).fit_transform(lazy_views()[rows])
    assert isinstance(features, da.Array)
    assert_allclose(features.compute(), mix.fit_transform(Views([A, B])[rows]), atol=1e-9)


def test_transform_reads_each_chunk_once_and_only_when_asked():
    stored = Stored(A)
    features = (
        KernelMixFeatures(n_components=8).fit([A]).transform(Views([stored.lazy()])[SHUFFLED])
    )
    assert stored.reads == []
    features.compute()
    assert stored.reads == [40] * 6


@pytest.mark.parametrize("learner", ["ridge", "svm"])
@pytest.mark.parametrize("model", [KernelMixClassifier, KernelMixRegressor])
def test_low_rank_models(model, learner):
    lazy, loaded = lazy_views()[SHUFFLED], Views({"a": A, "b": B})[SHUFFLED]
    model = model("rbf", None, n_components=20, learner=learner, cv=2)
    ours, expected = clone(model).fit(lazy, Y[SHUFFLED]), model.fit(loaded, Y[SHUFFLED])
    assert not ours.bank_.X.is_lazy
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert_allclose(getattr(ours, method)(lazy), getattr(expected, method)(loaded), atol=1e-7)
    pd.testing.assert_frame_equal(ours.novelty(lazy), expected.novelty(loaded), atol=1e-6)
    assert ours.score(lazy, Y[SHUFFLED]) == pytest.approx(expected.score(loaded, Y[SHUFFLED]))


def test_low_rank_fit_never_loads_the_cohort(monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 4000)
    values = np.random.default_rng(0).normal(size=(30_000, 2))
    sizes, with_read = [], Views.with_read
    monkeypatch.setattr(Views, "with_read", lambda X, *a: sizes.append(len(X)) or with_read(X, *a))
    X = Views([da.from_array(values, (2000, -1))])
    model = KernelMixRegressor("linear", n_components=5).fit(X, values @ [1, 2])
    assert sorted(sizes)[-2:] <= [2000, 10_000]
    assert_allclose(model.predict([values[:50]]), values[:50] @ [1, 2], atol=1e-3)


def test_one_table_sparse_chunks_and_anndata():
    mix = KernelMixFeatures(n_components=9, views={"a": slice(0, 2), "b": [2, 3, 4]})
    expected = mix.fit_transform(A)
    assert_allclose(mix.fit_transform(da.from_array(A, 50)).compute(), expected, atol=1e-9)

    counts = np.maximum(A, 0) + np.eye(6)[0]
    ids = [f"p{i}" for i in range(N)]
    chunked = da.from_array(counts, (50, -1)).map_blocks(sparse.csr_matrix)
    rna = anndata.AnnData(chunked, obs=pd.DataFrame(index=ids))
    other = pd.DataFrame(A, ids).iloc[SHUFFLED[:200]]
    mix = KernelMixFeatures(n_components=9)
    features = mix.fit_transform(Views({"other": other, "rna": rna}, join="outer"))
    loaded = Views({"other": other, "rna": pd.DataFrame(counts, ids)}, join="outer")
    assert_allclose(features.compute(), mix.fit_transform(loaded), atol=1e-9)


def test_beside_a_precomputed_kernel(monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS_A_TASK", 20_000)
    model = KernelMixClassifier(["rbf", "precomputed"], None, n_components=20, cv=2)
    lazy, loaded = Views([da.from_array(B, 50), A @ A.T]), Views([B, A @ A.T])
    expected = model.fit(loaded[:200], Y[:200]).decision_function(loaded[200:])
    assert_allclose(
        model.fit(lazy[:200], Y[:200]).decision_function(lazy[200:]), expected, atol=1e-7
    )


def test_exact_estimators_load_what_is_small():
    lazy, loaded = lazy_views()[:80], Views({"a": A, "b": B})[:80]
    pipe = make_pipeline(ConvexKernelCombiner(**RECIPE), SVC(kernel="precomputed"))
    for model, method in [
        (pipe, "decision_function"),
        (KernelGridSearchCV(pipe, {"svc__C": [0.1, 1]}, cv=2), "decision_function"),
        (KernelMixClassifier("rbf", cv=2), "decision_function"),
        (KernelMixGaussianProcessRegressor("rbf"), "predict"),
    ]:
        ours, expected = (getattr(clone(model).fit(X, Y[:80]), method)(X) for X in (lazy, loaded))
        assert_allclose(ours, expected, atol=1e-9)
    ours, expected = (evaluate(pipe, X, Y[:80], cv=2).scores for X in (lazy, loaded))
    pd.testing.assert_frame_equal(ours, expected)
    square = da.from_array(A @ A.T, 100)
    assert_allclose(ConvexKernelCombiner().fit_transform([square]), A @ A.T)


def test_refusals():
    huge = da.zeros((10**6, 10**7), chunks=(10**5, 10**6))
    with pytest.raises(TooLargeError, match=r"lazy views 'view0'.*KernelMixFeatures"):
        ConvexKernelCombiner().fit([huge])
    with pytest.raises(TooLargeError, match="square"):
        Views([huge[:, : 10**6]])
    source = da.from_array(A, 50)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        Views([source[source[:, 0] > 0]])
    with pytest.raises(ValueError, match="pandas frame"):
        Views([source.astype(str)])
