"""Ranking kernels against their formulas, written out over all pairs and tuples."""

from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kendalltau, rankdata
from sklearn.metrics.pairwise import cosine_similarity

from kernel_mix.kernels import Cayley, HighOrderKendall, Kendall, Mallows, WeightedKendall

x, y, t, v = [1, 2, 3, 4], [2, 1, 4, 3], [1, 1, 2, 3], [1, 2, 4, 3]


def rows(p, ties, n=7):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(n, p)) + rng.normal(size=p)
    if ties:
        X[1:] = np.round(X[1:] * np.arange(1, n)[:, None])
        X[-1] = 0.1
    return X


def signs(X):
    i, j = np.triu_indices(X.shape[1], 1)
    return np.sign(X[:, i] - X[:, j])


@pytest.mark.parametrize(
    ("kernel", "a", "b", "expected"),
    [
        (Kendall(), x, y, 1 / 3),
        (Kendall(), t, y, 0.547723),
        (Mallows(1), x, y, np.exp(-2)),
        (Mallows(1), t, y, np.exp(-1.25)),
        (Cayley(), x, y, 2**-2),
        (WeightedKendall("multiplicative"), x, y, 0.351648),
        (WeightedKendall("additive"), x, y, 0.568116),
        (WeightedKendall("top", k=3), x, v, 2 / 3),
        (HighOrderKendall(3), x, v, 0.5),
    ],
)
def test_check_values(kernel, a, b, expected):
    assert kernel([a], [b]).item() == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize("limit", [0, np.inf], ids=["counted", "packed"])
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("p", [2, 3, 8, 9, 32, 33, 64, 65, 200, 513, 700])
def test_kendall_and_mallows_by_both_routes(p, ties, limit, monkeypatch):
    monkeypatch.setattr("kernel_mix.kernels._rank_loops.MAX_PACKED_FEATURES", limit)
    X = rows(p, ties)
    S = signs(X)
    distances = np.array([((S - s) ** 2).sum(axis=1) / 4 for s in S])
    assert_array_equal(Mallows().pairwise(X), distances)
    assert_array_equal(Mallows().pairwise(X[:1], X), distances[:1])
    assert_allclose(Kendall()(X), cosine_similarity(S), atol=1e-12)
    assert_allclose(Kendall()(X[2:], X[:3]), cosine_similarity(S[2:], S[:3]), atol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(131, 300), (4, 70_000)])
def test_kendall_equals_scipy_on_many_patients_or_features(n, p):
    X = np.round(rows(p, False, n), 2)
    assert_allclose(Kendall()(X)[-1], [kendalltau(X[-1], row).statistic for row in X], atol=1e-12)


def test_an_increasing_change_of_one_patient_alters_nothing():
    X = rows(20, ties=True)
    assert_array_equal(Kendall()(np.exp(X) * np.arange(1, 8)[:, None]), Kendall()(X))


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("p", [2, 9, 70])
@pytest.mark.parametrize(
    ("weighting", "k", "U"),
    [
        ("multiplicative", 2, lambda a, b: 1 / (a * b)),
        ("additive", 2, lambda a, b: 1 / a + 1 / b),
        ("top", 2, lambda a, b: (a <= 2) & (b <= 2)),
        ("top", 20, lambda a, b: (a <= 20) & (b <= 20)),
    ],
)
def test_weighted_kendall(weighting, k, U, p, ties):
    X = rows(p, ties)
    features = [((r[:, None] < r) * U(r[:, None], r)).ravel() for r in rankdata(-X, axis=1)]
    expected = cosine_similarity(features)
    assert_allclose(WeightedKendall(weighting, k)(X), expected, atol=1e-12)
    assert_allclose(WeightedKendall(weighting, k)(X[:2], X), expected[:2], atol=1e-12)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("order", [2, 3, 5, 10])
def test_high_order_kendall(order, ties):
    X = rows(10, ties)
    tuples = X[:, list(combinations(range(10), order))]
    gaps = np.sign(tuples[..., None] - tuples[..., None, :])
    alike = (gaps[:, None] * gaps[None] > 0).sum(axis=(-1, -2)) == order * (order - 1)
    assert_allclose(HighOrderKendall(order)(X), alike.mean(axis=-1), atol=1e-12)


def test_a_high_order_does_not_overflow():
    assert HighOrderKendall(600)(rows(1500, False, 1)).item() == pytest.approx(1)


def test_cayley_counts_the_swaps_of_a_selection_sort():
    def swaps(a, b):
        a, b, count = list(np.argsort(a)), np.argsort(b), 0
        for i, wanted in enumerate(b):
            if (j := a.index(wanted)) != i:
                a[i], a[j], count = a[j], a[i], count + 1
        return count

    X = rows(40, False)
    assert_array_equal(Cayley().pairwise(X), [[swaps(a, b) for b in X] for a in X])


@pytest.mark.parametrize("base", [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 9])
def test_cayley_refuses_exactly_the_rates_that_are_not_psd(base):
    X = np.array(list(permutations(range(5))))
    expected = float(base) ** -Cayley().pairwise(X)
    kernel = Cayley(np.log(base))
    if np.linalg.eigvalsh(expected)[0] > -1e-10:
        assert_allclose(kernel(X), expected)
        assert_allclose(kernel.fit(X).finish(kernel.pairwise(X)), expected)
    else:
        for use in (kernel, kernel.fit):
            with pytest.raises(ValueError, match="whole number from 1 to 4, or above 4"):
                use(X)


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        (Cayley(), [x, t], "without ties.*row 1.*Kendall or Mallows"),
        (Cayley("median"), [x], "lam='median'"),
        (Kendall(), [[1], [2]], "at least 2"),
        (Kendall(), [[1, np.nan]], "NaN"),
        (WeightedKendall("flat"), [x], "multiplicative.*'flat'"),
        (WeightedKendall("top", k=1), [x], "k must be a whole number from 2"),
        (HighOrderKendall(5), [x], "only 4 features"),
        (HighOrderKendall(2.5), [x], "order must be a whole number"),
    ],
)
def test_errors(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        kernel(data)
