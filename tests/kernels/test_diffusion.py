"""The diffusion kernel against SciPy's matrix exponentials."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse as sp
from scipy.linalg import expm
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import expm_multiply

from kernel_mix.kernels import Diffusion, diffusion

GENES = ["a", "b", "c", "alone"]
W = np.array([[0, 1, 0, 0], [1, 0, 2, 0], [0, 2, 0, 0], [0, 0, 0, 0.0]])
EDGES = [("b", "a", 1), ("a", "b", 1), ("b", "c", 2), ("c", "c", 5), ("a", "unmeasured", 1)]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 4)), columns=GENES)


@pytest.mark.parametrize("graph", [[[0, 1], [1, 0]], [(0, 1)], np.array([[0, 1, 1.0]])])
def test_check_value(graph):
    assert Diffusion(graph, 0.5)([[1, 0]], [[0, 1]]).item() == pytest.approx(0.316060, abs=5e-7)


@pytest.mark.parametrize("dense_limit", [0, 4000], ids=["series", "cheapest"])
@pytest.mark.parametrize("beta", [1e-9, 0.3, 40])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_equals_the_matrix_exponential(form, beta, dense_limit, monkeypatch):
    monkeypatch.setattr(diffusion, "_MAX_DENSE_FEATURES", dense_limit)
    rng = np.random.default_rng(1)
    graph = rng.random((40, 40)) * (rng.random((40, 40)) < 0.05)
    graph[0] = 1  # a hub
    graph += graph.T
    X = rng.normal(size=(19, 40))
    expected = X @ expm(-beta * laplacian(graph)) @ X.T
    kernel = Diffusion(form(graph), beta)
    assert_allclose(kernel(form(X)), expected, atol=1e-10)
    assert_allclose(kernel(form(X[:3]), form(X)), expected[:3], atol=1e-10)
    assert_allclose(kernel(form(X), form(X[:3])), expected[:, :3], atol=1e-10)
    assert_allclose(kernel.diag(form(X)), expected.diagonal(), atol=1e-10)


@pytest.mark.parametrize(
    "graph",
    [
        EDGES,
        [list(edge) for edge in EDGES[1:4]],
        pd.DataFrame(EDGES, columns=["from", "to", "score"]),
        pd.DataFrame(W, GENES, GENES).iloc[[2, 0, 1], [1, 2, 0]],
    ],
)
def test_a_graph_is_matched_by_name(graph):
    expected = FRAME.to_numpy() @ expm(-laplacian(W)) @ FRAME.to_numpy().T
    shuffled = FRAME[["c", "alone", "a", "b"]]
    assert_allclose(Diffusion(graph)(shuffled), expected)
    assert_allclose(Diffusion(graph)(shuffled, FRAME), expected)
    assert_allclose(Diffusion(graph)(shuffled.astype(pd.SparseDtype(float, 0))), expected)
    fitted = Diffusion(graph).fit(FRAME)
    assert_allclose(fitted(shuffled), expected)
    assert_allclose(fitted(FRAME.to_numpy()), expected)


def test_a_graph_without_edges_gives_the_linear_kernel():
    assert_allclose(Diffusion(np.zeros((4, 4)))(FRAME), FRAME @ FRAME.T)


def test_twenty_thousand_genes_need_no_dense_matrix():
    rng = np.random.default_rng(2)
    ends = rng.integers(20_000, size=(2, 60_000))
    upper = sp.csr_array((np.ones(60_000), tuple(ends)), shape=(20_000, 20_000))
    graph, X = upper + upper.T, rng.normal(size=(3, 20_000))
    kernel = Diffusion(graph, 0.5)
    assert_allclose(kernel(X), X @ expm_multiply(-0.5 * laplacian(graph).tocsr(), X.T))
    tracemalloc.start()
    kernel(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    with pytest.raises(ValueError, match="Lower beta"):
        Diffusion(graph, 1e9)(X)


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        (Diffusion(), FRAME, "needs a graph"),
        (Diffusion(-W), FRAME, "negative weights"),
        (Diffusion([("a", "b", -1)]), FRAME, "negative weights"),
        (Diffusion(np.triu(W)), FRAME, "not symmetric"),
        (Diffusion(W[:3, :3]), FRAME, "3 × 3, but there are 4 features"),
        (Diffusion(EDGES), FRAME.to_numpy(), "No edge.*as a frame"),
        (Diffusion([("a", "b", 1), ("b", "a", 2)]), FRAME, "'a' – 'b' different weights"),
        (Diffusion([("a",)]), FRAME, "1 columns"),
        (Diffusion(EDGES), FRAME[["a", "a", "b"]], "these repeat: 'a'"),
        (Diffusion(W, beta=-1), FRAME, "beta must be a positive"),
    ],
)
def test_errors(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        kernel(data)
