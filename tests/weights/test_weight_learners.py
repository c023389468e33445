"""Each learner against its definition, then what all of them promise."""

import cvxopt
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, simplex_grid
from kernel_mix.weights import (
    AlignF,
    Alignment,
    EasyMKL,
    LpNormMKL,
    Solution,
    Statis,
    Topology,
    WeightLearner,
    as_weight_learner,
)

N = 48
SUPERVISED = ["alignment", "alignf", "easymkl", "simplemkl"]
NAMES = [*SUPERVISED, "statis", "topology"]


def make_views(n_classes=2, n=N):
    """A strong view, a weak one and pure noise."""
    y = np.arange(n) % n_classes
    views = np.random.default_rng(n_classes).normal(size=(3, n, 6))
    views[:, :, :n_classes] += np.multiply.outer([2, 1, 0], np.eye(n_classes)[y])
    return views, y


def problem(n_classes=2, n=N):
    views, y = make_views(n_classes, n)
    return [rbf_kernel(view, gamma=0.1) for view in views], y


def centre(kernel):
    centring = np.eye(len(kernel)) - 1 / len(kernel)
    return centring @ kernel @ centring


def unit_sum(values):
    return np.asarray(values) / np.sum(values)


def on_simplices(gram, members):
    size = len(gram)
    parts = gram, np.zeros(size), -np.eye(size), np.zeros(size), members, np.ones(len(members))
    options = {"show_progress": False, "abstol": 1e-13, "reltol": 1e-12}
    return np.ravel(cvxopt.solvers.qp(*map(cvxopt.matrix, parts), options=options)["x"])


@pytest.mark.parametrize("n", [N, 400])  # one block of rows, and several
@pytest.mark.parametrize("target", ["two", "three", "numeric"])
def test_alignment_and_alignf_follow_their_formulas(target, n):
    kernels, y = problem(2 if target == "two" else 3, n)
    columns = np.eye(3)[y]
    if target == "numeric":
        y = y + np.linspace(0, 0.5, n)
        columns = y[:, None]
    design = np.array([centre(kernel).ravel() for kernel in kernels]).T
    ideal = centre(columns @ columns.T).ravel()
    cosines = ideal @ design / np.linalg.norm(design, axis=0)
    np.testing.assert_allclose(Alignment().fit(kernels, y).weights_, unit_sum(cosines))
    expected = unit_sum(nnls(design, ideal)[0])
    np.testing.assert_allclose(AlignF().fit(kernels, y).weights_, expected, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("lam", [0, 0.1, 0.9, 1])
def test_easymkl_matches_cvxopt(n_classes, lam):
    kernels, y = problem(n_classes)
    kernels += [kernels[0], np.ones((N, N))]
    expected = []
    for label in range(n_classes):
        signs = np.where(y == label, 1.0, -1.0)
        gram = (1 - lam) * np.outer(signs, signs) * sum(kernels) + lam * np.eye(N)
        beta = signs * on_simplices(gram, np.array([signs > 0, signs < 0]) * 1.0)
        expected.append(unit_sum([beta @ kernel @ beta for kernel in kernels]))
    found = EasyMKL(lam).fit(kernels, y).weights_
    np.testing.assert_allclose(found, np.mean(expected, axis=0), atol=1e-5)


def test_easymkl_without_a_ridge_favours_nobody_when_the_hulls_overlap():
    views, _ = make_views()
    kernels = [np.outer(view[:, 5], view[:, 5]) for view in views]
    np.testing.assert_allclose(EasyMKL(0).fit(kernels, np.arange(N) % 2).weights_, 1 / 3)


def svm_optimum(kernels, weights, y, C):
    """Return the summed one-against-rest dual optimum, and its decrease with each weight."""
    value, gains = 0, 0
    for label in np.unique(y):
        svc = SVC(kernel="precomputed", C=C, tol=1e-5)
        svc.fit(np.tensordot(weights, kernels, 1), y == label)
        beta, rows = svc.dual_coef_[0], np.ix_(svc.support_, svc.support_)
        own = np.array([beta @ kernel[rows] @ beta / 2 for kernel in kernels])
        value, gains = value + np.abs(beta).sum() - own @ weights, gains + own
    return value, gains


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [0.1, 1, 100])
@pytest.mark.parametrize("p", [1, 1.3, 4])
def test_lp_norm_closes_the_duality_gap_by_libsvms_account(p, C, n_classes):
    kernels, y = problem(n_classes)
    kernels += [kernels[1], np.ones((N, N))]
    weights = LpNormMKL(p, C).fit(kernels, y).weights_
    weights = weights / np.linalg.norm(weights, p)
    _, gains = svm_optimum(kernels, weights, y, C)
    best = np.linalg.norm(np.abs(gains), np.inf if p == 1 else p / (p - 1))
    assert best - gains @ weights < 1e-3 * best


@pytest.mark.parametrize("signal", [True, False])
def test_simplemkl_beats_a_grid_on_kernels_of_low_rank(signal):
    views, y = make_views()
    y = y if signal else np.arange(N) % 3 == 0
    kernels = [np.outer(view[:, 0], view[:, 0]) for view in views]
    found, _ = svm_optimum(kernels, LpNormMKL().fit(kernels, y).weights_, y, 1)
    on_grid = [svm_optimum(kernels, np.array(w), y, 1)[0] for w in simplex_grid(3, steps=5)]
    assert found <= min(on_grid) * (1 + 1e-4)


def test_sparse_learners_drop_noise():
    kernels, y = problem(n=200)
    assert LpNormMKL(C=0.1).fit(kernels, y).weights_[2] == 0
    assert AlignF().fit(kernels, y).weights_[2] == 0


def test_statis_is_the_leading_eigenvector():
    kernels, _ = problem()
    flat = np.array([centre(kernel).ravel() for kernel in kernels])
    flat /= np.linalg.norm(flat, axis=1, keepdims=True)
    expected = unit_sum(np.linalg.eigh(flat @ flat.T)[1][:, -1])
    np.testing.assert_allclose(Statis().fit(kernels).weights_, expected)
    unrelated = [np.outer(v, v) for v in ([1, 1, -1, -1], [1, -1, 1, -1])]
    np.testing.assert_allclose(Statis().fit(unrelated).weights_, 0.5)


def test_topology_matches_its_double_sum():
    kernels, _ = problem()
    kernels[1] = 1.3 * kernels[1]
    counts = np.zeros((N, N))
    for kernel in kernels:
        near = np.zeros((N, N), dtype=bool)
        for i in range(N):
            near[i, np.argsort(kernel[i, i] + kernel.diagonal() - 2 * kernel[i])[1:4]] = True
        counts += near | near.T
    differences = np.array([centre(k)[:, None] - centre(k)[None] for k in kernels])
    gram = np.einsum("ij,aijk,bijk->ab", counts, differences, differences, optimize=True)
    expected = on_simplices(gram, np.ones((1, 3)))
    np.testing.assert_allclose(Topology(3).fit(kernels).weights_, expected, atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
class TestEveryLearner:
    def test_two_identical_views_get_a_half_each(self, name):
        views, y = make_views()
        mix = ConvexKernelCombiner(weights=name).fit({"a": views[0], "b": views[0][:, ::-1]}, y)
        np.testing.assert_allclose(mix.weights_, [0.5, 0.5])

    def test_three_text_classes_give_one_named_vector(self, name):
        views, y = make_views(3)
        labels = np.array(["Basal", "Her2", "LumA"])[y]
        mix = ConvexKernelCombiner(weights=name).fit(dict(zip("abc", views, strict=True)), labels)
        assert mix.kernel_names_ == ["a", "b", "c"]
        assert mix.weights_.min() >= 0
        assert mix.weights_.sum() == pytest.approx(1)
        assert mix.weight_learner_.converged_

    def test_constant_kernels_get_nothing_unless_all_are(self, name):
        kernels, y = problem()
        constants = [np.full((N, N), 0.1), np.zeros((N, N))]
        learner = as_weight_learner(name)
        alone = learner.fit(kernels, y).weights_
        together = learner.fit(kernels + constants, y).weights_
        np.testing.assert_allclose(together, [*alone, 0, 0], atol=2e-3)
        np.testing.assert_allclose(learner.fit(constants, y).weights_, 0.5)

    def test_an_offset_changes_nothing_and_kernels_are_only_read(self, name):
        kernels, y = problem()
        shifted = [kernel + 1e5 for kernel in kernels]
        for kernel in shifted:
            kernel.flags.writeable = False
        expected = as_weight_learner(name).fit(kernels, y).weights_
        found = as_weight_learner(name).fit(shifted, y).weights_
        np.testing.assert_allclose(found, expected, atol=1e-3)

    @pytest.mark.parametrize("bad", [np.nan, np.inf])
    def test_a_non_finite_entry_names_its_kernel(self, name, bad):
        kernels, y = problem()
        kernels[1][3, 7] = bad
        with pytest.raises(ValueError, match="Kernel 1 has empty or infinite"):
            as_weight_learner(name).fit(kernels, y)


@pytest.mark.parametrize("learner", [Alignment(), AlignF(), EasyMKL(0), Statis(), Topology()])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_a_common_scale_changes_nothing(learner, scale):
    kernels, y = problem()
    expected = learner.fit(kernels, y).weights_
    found = learner.fit([scale * kernel for kernel in kernels], y).weights_
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", SUPERVISED)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.arange(N) // 2 + 40, "cannot tell classes from a numeric target"),
        (None, "'statis' or 'topology'"),
        (np.zeros(N), "only one class"),
        (np.zeros(N - 1), "48 patients"),
        (np.where(np.arange(N) < 2, np.nan, 1), "2 missing"),
        (np.zeros(N, dtype=[("event", bool), ("time", float)]), "survival"),
    ],
)
def test_unusable_targets(name, y, message):
    with pytest.raises(ValueError, match=message):
        as_weight_learner(name).fit(problem()[0], y)


def test_target_settles_whole_numbers():
    kernels, y = problem()
    ages = 40 + 20 * y + np.arange(N) // 4

    def weights(y, target="auto"):
        return Alignment(target=target).fit(kernels, y).weights_

    np.testing.assert_allclose(weights(ages, "numeric"), weights(ages + 0.5))
    np.testing.assert_allclose(weights(ages, "classes"), weights(ages.astype(str)))
    np.testing.assert_allclose(weights(pd.Series(ages, dtype="category")), weights(ages, "classes"))


@pytest.mark.parametrize("learner", [EasyMKL(), LpNormMKL()])
def test_a_numeric_target_points_to_the_learners_that_take_one(learner):
    with pytest.raises(ValueError, match="'alignment' or 'alignf'"):
        learner.fit(problem()[0], np.linspace(0, 1, N))


@pytest.mark.parametrize(
    "learner", [EasyMKL(max_iter=2), LpNormMKL(max_iter=2), LpNormMKL(p=2, max_iter=2)]
)
def test_stopping_early_warns(learner):
    with pytest.warns(ConvergenceWarning, match="stopped after 2 iterations"):
        learner.fit(*problem())
    assert not learner.converged_
    assert learner.weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (EasyMKL(1.5), "lam"),
        (LpNormMKL(p=0.5), "p must"),
        (LpNormMKL(C=0), "C must"),
        (Topology(0), "n_neighbors"),
        (AlignF(target="regression"), "target must"),
    ],
)
def test_bad_parameters(learner, message):
    with pytest.raises(ValueError, match=message):
        learner.fit(*problem())


def test_bad_kernels_and_names():
    with pytest.raises(ValueError, match=r"Kernel 1 has shape \(4, 6\)"):
        Statis().fit([np.eye(4), np.ones((4, 6))])
    with pytest.raises(ValueError, match="'easymkl'"):
        as_weight_learner("easy")


def test_a_new_learner_overrides_one_method():
    class ByTrace(WeightLearner):
        def solve(self, kernels, y):
            return Solution(np.array([kernel.trace() for kernel in kernels]))

    np.testing.assert_allclose(ByTrace().fit([np.eye(2), 3 * np.eye(2)]).weights_, [0.25, 0.75])


def test_a_narrow_range_of_ages_is_refused_in_a_large_cohort_too():
    codes = np.arange(400) % 16
    kernels = [np.equal.outer(codes, codes), np.eye(400)]
    with pytest.raises(ValueError, match="16 different whole numbers"):
        AlignF().fit(kernels, 65 + codes)
    np.testing.assert_allclose(AlignF().fit(kernels, codes).weights_, [1, 0], atol=1e-9)
