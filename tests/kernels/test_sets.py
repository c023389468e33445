"""Kernels on sets of points and on persistence diagrams, against formulas and GUDHI."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import NotFittedError

from kernel_mix.kernels import RBF, MeanEmbedding, PersistenceIndicator, PersistenceScaleSpace

D, E = [(0, 1), (0.5, 2)], [(0, 1.5)]
SIZES = [3, 300, 0, 1, 260, 7]  # sets that straddle the blocks of points


def over_pairs(function, items):
    return np.array([[function(a, b) for b in items] for a in items])


def make_diagrams(sizes=SIZES):
    rng = np.random.default_rng(0)
    return [np.sort(rng.random((size, 2)).round(2), axis=1) for size in sizes]


def test_check_values():
    assert MeanEmbedding(RBF(1))([{0, 1}], [[0, 2]]).item() == pytest.approx(0.438519, abs=5e-7)
    assert PersistenceScaleSpace(0.5)([D], [E]).item() == pytest.approx(0.0868714, abs=5e-8)
    universal = PersistenceScaleSpace(0.5, universal=True)
    assert universal([D], [E]).item() == pytest.approx(np.exp(0.0868714))
    assert PersistenceIndicator(1)([D], [E]).item() == pytest.approx(np.exp(-1))
    assert_array_equal(PersistenceScaleSpace(0.5)([[]], [D, []]), 0)
    assert_array_equal(PersistenceIndicator().pairwise([[]], [D, []]), [[2.5, 0]])


@pytest.mark.parametrize(
    ("base", "offset", "formula"),
    [
        (RBF(2), 0, lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 4)),
        (RBF(2), 1e8, lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 4)),
        (RBF(0.05), 0, lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") * 400)),
        ("linear", 0, lambda a, b: a @ b.T),
        (lambda a, b: (a @ b.T) ** 2, 0, lambda a, b: (a @ b.T) ** 2),
    ],
)
def test_mean_embedding(base, offset, formula):
    rng = np.random.default_rng(0)
    sets = [rng.normal(size=(size, 3)) + offset for size in SIZES]
    expected = over_pairs(lambda a, b: formula(a, b).sum() / max(1, len(a) * len(b)), sets)
    assert_allclose(MeanEmbedding(base)(sets), expected, atol=1e-12)
    assert_allclose(MeanEmbedding(base)(sets[:2], sets), expected[:2], atol=1e-12)
    assert_allclose(MeanEmbedding(base).diag(sets), expected.diagonal(), atol=1e-12)
    squares = expected.diagonal()[:, None] + expected.diagonal() - 2 * expected
    outer = np.exp(-squares / np.median(squares[np.triu_indices(len(sets), 1)]))
    assert_allclose(MeanEmbedding(base, outer="rbf").fit(sets)(sets[:2], sets), outer[:2])


def test_bandwidths_come_from_the_training_points():
    diagrams = [np.array(D), np.array([(0, 1.5), (1, 4)])]
    median = np.median(pdist(np.vstack(diagrams), "sqeuclidean"))
    assert MeanEmbedding().fit(diagrams).base_.sigma_ == pytest.approx(median**0.5)
    assert PersistenceScaleSpace().fit(diagrams).sigma_ == pytest.approx(median / 8)
    with pytest.raises(NotFittedError, match="give sigma as a number"):
        PersistenceScaleSpace()(diagrams)


def test_a_bandwidth_from_many_points_is_close_and_repeatable():
    sets = list(np.random.default_rng(0).normal(size=(5, 400, 3)))
    first, second = (MeanEmbedding().fit(sets).base_.sigma_ for _ in range(2))
    assert first == second == pytest.approx(np.median(pdist(np.vstack(sets))), rel=0.03)


def test_shuffled_copies_of_a_set_are_at_distance_zero():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(90, 3))
    copies = [rng.permutation(cells) for _ in range(6)]
    assert_array_equal(MeanEmbedding(RBF(1), outer="rbf").pairwise(copies), 0)


def test_markers_are_matched_by_name():
    cells = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2)), columns=["CD4", "CD8"])
    kernel, swapped = MeanEmbedding(RBF(1)), cells[["CD8", "CD4"]]
    assert_allclose(kernel([swapped, cells], [cells, swapped]), kernel([cells]).item())
    with pytest.raises(ValueError, match="same features for every point"):
        kernel([cells, cells.assign(CD3=1)])


def test_base_parameters_are_reached_by_name_and_leave_the_given_object_alone():
    assert MeanEmbedding().get_params()["base__sigma"] == "median"
    assert MeanEmbedding().set_params(base__sigma=2).base.sigma == 2
    assert MeanEmbedding().set_params(base="laplacian", base__lam=3).base.lam == 3
    base = RBF(1)
    assert MeanEmbedding(base).set_params(base__sigma=2).base.sigma == 2
    assert base.sigma == 1


def test_scale_space_is_the_formula():
    def formula(u, v):
        near, far = (np.exp(-cdist(u, w, "sqeuclidean") / 0.8) for w in (v, v[:, ::-1]))
        return (near - far).sum() / (0.8 * np.pi)

    diagrams = make_diagrams()
    expected = over_pairs(formula, diagrams)
    assert_allclose(PersistenceScaleSpace(0.1)(diagrams), expected)
    assert_allclose(PersistenceScaleSpace(0.1)(diagrams[3:], diagrams), expected[3:])
    assert_allclose(PersistenceScaleSpace(0.1).diag(diagrams), expected.diagonal())


def test_scale_space_keeps_its_precision_for_short_lives():
    # For one point of life l, the sum is 1 − exp(−2l²/8σ), which is 2l²/8σ for a small l.
    assert_allclose(PersistenceScaleSpace(1)([[(0, 1e-10)]]), 2e-20 / 8 / (8 * np.pi))


def test_scale_space_equals_gudhi():
    peer = pytest.importorskip("gudhi.representations").PersistenceScaleSpaceKernel
    diagrams, h = make_diagrams([5, 9, 2]), 2 * np.sqrt(0.1)
    expected = peer(bandwidth=h).fit_transform(diagrams) / (np.sqrt(2 * np.pi) * h)
    assert_allclose(PersistenceScaleSpace(0.1)(diagrams), expected)


def test_indicator_integrates_the_gap_between_betti_curves():
    diagrams, middles = make_diagrams(), np.arange(100) / 100 + 0.005
    curves = [((d[:, :1] < middles) & (middles < d[:, 1:])).sum(axis=0) for d in diagrams]
    expected = cdist(curves, curves, "cityblock") / 100
    assert_allclose(PersistenceIndicator().pairwise(diagrams), expected)
    assert_allclose(PersistenceIndicator().pairwise(diagrams[2:], diagrams), expected[2:])
    assert PersistenceIndicator().pairwise([diagrams[1]], [diagrams[1][::-1]]).item() == 0


@pytest.mark.parametrize("kernel", [PersistenceScaleSpace, PersistenceIndicator])
def test_max_death_caps_deaths(kernel):
    endless = np.array([(0, np.inf), (1, 5), (4, np.inf)])
    assert_allclose(kernel(1, max_death=3)([endless, E]), kernel(1)([[(0, 3), (1, 3)], E]))
    assert np.isinf(endless[0, 1])


@pytest.mark.parametrize("kernel", [PersistenceScaleSpace(1), PersistenceIndicator(1)])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([D, [(2, 1)]], r"diagram 1 has a death before its birth: \[2.0, 1.0\].*swap"),
        ([[(0, np.inf)]], "infinite death. Set max_death"),
        ([[(np.nan, 1)]], "NaN"),
        (D, r"pass \[diagram\]"),
        ([[(0, (0, 1))]], "one homology dimension"),
        ([], "a diagram for each patient"),
    ],
)
def test_bad_diagrams(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        kernel(data)


@pytest.mark.parametrize(
    ("kernel", "data", "message"),
    [
        (MeanEmbedding(), [np.ones((2, 2)), np.ones((2, 3))], r"\[2, 3\] columns"),
        (MeanEmbedding(), [[1, 2], [np.nan]], "set 1.*NaN"),
        (MeanEmbedding(outer="linear"), [[1]], 'None or "rbf"'),
        (PersistenceIndicator(max_death=np.inf), [D], "max_death must be a finite"),
        (PersistenceScaleSpace(1e-6, universal=True), [D], "overflow.*Raise sigma"),
    ],
)
def test_errors(kernel, data, message):
    with pytest.raises(ValueError, match=message):
        kernel.fit(data)(data)
