"""Kernels on numeric rows against formulas, SciPy and scikit-learn."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as sp
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise

from kernel_mix import kernels as k
from kernel_mix.kernels.metrics import METRICS

PRESENCE = {"dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"}
E = k.ExponentialDistance


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("kernel", "a", "b", "expected"),
    [
        (k.RBF(5), [0, 0], [3, 4], np.exp(-1)),
        (E("euclidean", 0.2), [0, 0], [3, 4], np.exp(-1)),
        (k.Hamming(0.5), [0, 1, 2], [0, 2, 1], np.exp(-1)),
        (k.Hamming(0.5), ["A", 1, "G"], ["A", 1.0, "C"], np.exp(-0.5)),
        (k.Hamming(0.5), [0.0, 0.5], [-0.0, 0.5], 1),
        (k.Hamming(0.5), "ACGT", "ACTG", np.exp(-1)),
        (k.Tanimoto(), [1, 1, 0], [0, 1, 1], 1 / 3),
        (k.Tanimoto(), [0, 0], [0, 0], 1),
        (k.Tanimoto(), [0, 0], [0, 1], 0),
        (E("braycurtis", 1), [0, 0], [0, 0], 1),
        (E("dice", 1), [0, 0], [0, 0], 1),
    ],
)
def test_check_values(kernel, a, b, expected):
    assert kernel([a], [b]).item() == pytest.approx(expected)


@pytest.mark.parametrize("density", [None, 0.01, 0.3])
@pytest.mark.parametrize(
    ("kernel", "oracle"),
    [
        (k.Linear(), pairwise.linear_kernel),
        (k.Cosine(), pairwise.cosine_similarity),
        (k.Polynomial(5, 0.5), lambda A, B: pairwise.polynomial_kernel(A, B, 5, coef0=0.5)),
        (k.RBF(30), lambda A, B: pairwise.rbf_kernel(A, B, gamma=1 / 900)),
        (k.Laplacian(0.003), lambda A, B: pairwise.laplacian_kernel(A, B, gamma=0.003)),
    ],
)
def test_against_scikit_learn(kernel, oracle, density, rng, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    dense = rng.normal(size=(203, 530)) * (rng.random((203, 530)) < (density or 1))
    X = sp.csr_array(dense) if density else dense
    expected = oracle(dense, dense)
    assert_array_equal(kernel(X), kernel(X).T)
    assert_allclose(kernel(X), expected, atol=1e-11)
    assert_allclose(kernel(X[:51], X[40:]), expected[:51, 40:], atol=1e-11)


@pytest.mark.parametrize(
    "levels",
    [[0, 1], [0, 1, 2], [-1, 0, 1], range(100), [0, 0.5, 1], [0, 256, 1e300], ["AA", "AG", "GG"]],
)
def test_hamming_counts_differing_cells(levels, rng):
    X = rng.choice(list(levels), size=(53, 601))
    expected = (X[:, None] != X).sum(axis=2)
    assert_array_equal(k.Hamming().pairwise(X), expected)
    assert_array_equal(k.Hamming().pairwise(X[:1], X), expected[:1])


def test_tanimoto_is_the_formula_and_the_jaccard_index(rng):
    X = rng.normal(size=(9, 30))
    expected = [[a @ b / (a @ a + b @ b - a @ b) for b in X] for a in X]
    assert_allclose(k.Tanimoto()(X), expected)
    assert_allclose(k.Tanimoto()(X > 0), 1 - cdist(X > 0, X > 0, "jaccard"))


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"aitchison", "manhattan", "matching"}))
def test_every_metric_equals_scipy_with_training_statistics(metric, rng):
    X = rng.poisson(1.5, size=(40, 12)).astype(float)
    train = X[:25]
    learned = {
        "seuclidean": {"V": train.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(train.T))},
    }
    values = X > 0 if metric in PRESENCE else X
    D = cdist(values, values, metric, **learned.get(metric, {}))
    distances = D[np.triu_indices(25, 1)]
    expected = np.exp(-D / np.median(distances[distances > 1e-12]))
    kernel = E(metric).fit(train)
    assert kernel.fold_free == (metric not in learned)
    for form in [np.asarray, sp.csr_array]:
        assert_allclose(kernel(form(X)), expected, atol=1e-9)
        assert_allclose(kernel(form(X[25:]), form(train)), expected[25:, :25], atol=1e-9)
    assert_allclose(kernel.diag(X), expected.diagonal(), atol=1e-9)


def test_aitchison_is_the_distance_over_all_log_ratios(rng):
    X = rng.poisson(2, size=(8, 6))
    logs = np.log(X + 0.5)
    ratios = (logs[:, :, None] - logs[:, None]).reshape(8, -1)
    assert_allclose(E("aitchison", pseudocount=0.5).pairwise(X), cdist(ratios, ratios) / 12**0.5)


@pytest.mark.parametrize("metric", ["aitchison", "cosine", "correlation", "jensenshannon"])
def test_proportional_rows_are_at_distance_zero(metric, rng):
    X = rng.uniform(1, 9, size=(30, 1)) * rng.uniform(1, 9, size=50)
    assert_array_equal(E(metric).pairwise(X), 0)


def test_metric_options_functions_and_objects(rng):
    X = rng.normal(size=(6, 4))
    expected = cdist(X, X, "minkowski", p=3)
    with_options = E("minkowski", metric_params={"p": 3})
    assert_allclose(with_options.pairwise(X), expected)
    by_function = E(lambda u, v, p: np.linalg.norm(u - v, p), metric_params={"p": 3})
    assert_allclose(by_function.pairwise(pd.DataFrame(X)), expected)
    assert not any(e.always_psd for e in (with_options, by_function, E("chebyshev"), E("yule")))
    gene_sets = [{"a", "b"}, {"b"}, set()]
    assert_array_equal(E(lambda u, v: len(u ^ v)).pairwise(gene_sets)[0], [0, 1, 2])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_a_feature_that_is_constant_in_training_is_ignored(metric, rng):
    X = rng.normal(size=(30, 3))
    train, new = np.c_[X[:21], np.full(21, 0.1)], np.c_[X[21:], np.full(9, 0.2)]
    assert_allclose(E(metric).fit(train)(new, train), E(metric).fit(X[:21])(X[21:], X[:21]))
    with pytest.raises(NotFittedError, match="call fit"):
        E(metric, lam=1)(X)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_learned_scales_follow_their_columns(metric, rng):
    frame = pd.DataFrame(rng.normal(size=(20, 3)) * [1, 10, 100], columns=list("abc"))
    kernel = E(metric).fit(frame)
    assert_array_equal(kernel(frame[list("cab")]), kernel(frame))
    with pytest.raises(ValueError, match="1 and 3 columns"):
        kernel(np.ones((2, 1)))


@pytest.mark.parametrize("offset", [30, 1e4, 1e9])
@pytest.mark.parametrize(
    ("kernel", "metric"), [(k.RBF, "sqeuclidean"), (E, "euclidean"), (k.Laplacian, "cityblock")]
)
def test_a_large_common_offset_keeps_its_precision(kernel, metric, offset, rng):
    X = rng.normal(size=(30, 40)) + offset
    expected = np.exp(-cdist(X, X[:20], metric) / np.median(pdist(X[:20], metric)))
    assert_allclose(kernel().fit(X[:20])(X, X[:20]), expected, atol=1e-11)
    assert_allclose(kernel().pairwise(X), cdist(X, X, metric), rtol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("kernel", "metric"), [(k.RBF, "sqeuclidean"), (E, "euclidean"), (k.Laplacian, "cityblock")]
)
def test_mostly_identical_rows_do_not_set_the_bandwidth(kernel, metric, form, rng):
    X = np.zeros((60, 300))
    X[:5] = rng.random((5, 300)) < 0.1
    X[:, 0] = 0.1
    X = (X - X.mean(axis=0)) / 0.37
    distances = pdist(X, metric)
    K = kernel().fit(form(X))(form(X))
    assert_allclose(K, np.exp(-squareform(distances) / np.median(distances[distances > 0])))
    assert_array_equal(K[5:, 5:], 1)


@pytest.mark.parametrize(
    "kernel",
    [k.RBF(1), k.Cosine(), k.Laplacian(1), k.Hamming(1), k.Tanimoto(), E("braycurtis", 1)],
)
def test_sparse_input_stays_sparse(kernel, rng):
    S = sp.csr_array((rng.random(2000), (np.arange(2000) % 200, np.arange(2000) * 100)))
    kernel(S[:2])
    tracemalloc.start()
    kernel(S)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * S.shape[0] * S.shape[1] / 20


def test_precomputed_blocks_and_distances(rng):
    D = squareform(pdist(rng.normal(size=(9, 3))))
    kernel = E("precomputed").fit(D[:6, :6].round(6))
    assert (kernel.input_kind, kernel.fold_free, kernel.always_psd) == ("precomputed", False, False)
    expected = np.exp(-D[6:, :6] / np.median(squareform(D[:6, :6])))
    assert_allclose(kernel(D[6:, :6], D[:6, :6]), expected, atol=1e-6)
    assert_array_equal(k.Precomputed()(D[6:, :6], D[:6, :6]), D[6:, :6])
    assert_array_equal(k.Precomputed().diag(D + 1), 1)
    assert not np.shares_memory(k.Precomputed()(D), D)


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        (E("braycurtis"), [[1, 2], [1, -2]], "negative values.*row 1.*Pass counts"),
        (E("braycurtis"), sp.csr_array([[1, -2]]), "negative values"),
        (E("braycurtis", metric_params={"w": [1, 2]}), [[1, -2]], "negative values"),
        (E("aitchison"), [[1, 0]], "zeros.*pseudocount=1"),
        (E("aitchison", pseudocount=3), [[1, -1]], "negative values"),
        (E("aitchison", pseudocount=-1), [[1, 2]], "pseudocount must be"),
        (E("jensenshannon"), [[0, 0]], "row of zeros"),
        (E("cosine"), [[0, 0]], "row of zeros"),
        (E("correlation"), [[0.1] * 3], "constant row"),
        (E("mahalanobis"), np.eye(3), "more training patients than features"),
        (E("mahal"), [[1]], "Unknown metric.*mahalanobis"),
        (E("seuclidean", metric_params={"V": None}), [[1]], "takes only V"),
        (E(lambda u, v: -1), [[1]], "negative"),
        (E(lambda u, v: max(u[0] - v[0], 0)), [[1], [2]], "not symmetric"),
        (E("precomputed"), [[0, -1], [-1, 0]], "must not be negative"),
        (E("precomputed"), [[0, 1], [2, 0]], "must be symmetric"),
        (E("precomputed"), [[1, 0.5], [0.5, 1]], "zero diagonal.*use Precomputed"),
        (E("precomputed"), np.ones((2, 3)), "expects a 2 × 2"),
        (k.Precomputed(), np.ones((4, 6)), "expects a 4 × 4.*Linear"),
        (k.Hamming(), ["ACG", "AC"], "one length"),
        (k.Hamming(), [["A", None]], "empty cells"),
        (k.Laplacian(0), [[1]], "lam must be a positive number"),
        (k.RBF("mean"), [[1]], 'positive number or "median"'),
        (k.RBF(), [[1j]], "complex"),
        (k.RBF(), [["a"]], "use Clinical"),
        (k.RBF(), [1, 2], "2-D"),
        (k.RBF(), [[1, 2], [3]], "rows of one length"),
        (k.RBF(), np.empty((3, 0)), "at least one"),
        (k.Linear(), [[np.inf]], "infinite"),
        (k.Polynomial(2.5), [[1]], "degree must be a whole number"),
        (k.Polynomial(2, -1), [[1]], "coef0 must be 0 or more"),
    ],
)
def test_errors(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        kernel.fit(data)(data)
