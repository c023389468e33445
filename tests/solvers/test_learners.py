"""The warm-started learners, through the sweep, against scikit-learn."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from kernel_mix.search.sweep import FoldKernels, fit_dual, sweep_all
from kernel_mix.simplex import simplex_grid
from kernel_mix.solvers import svm
from kernel_mix.solvers.ridge import RidgeLearner
from kernel_mix.solvers.svm import SVMLearner

N = 70
WEIGHTS = np.array(simplex_grid(3, steps=2))


def problem(seed, n_classes=2, scale=1.0, offset=0.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=N + 25)
    views = rng.normal(size=(3, len(y), 12))
    views[:2, :, :n_classes] += np.eye(n_classes)[y]
    kernels = scale * np.array([rbf_kernel(view, gamma=0.05) for view in views]) + offset
    return kernels[:, :N, :N].copy(), kernels[:, N:, :N].copy(), y[:N]


def decide(train, test, learner, weights=WEIGHTS):
    return sweep_all(FoldKernels(train.__getitem__, test.__getitem__), weights, learner)


def svc_decisions(train, test, y, Cs, sample_weight=None, tol=1e-3):
    def one(w, C):
        svc = SVC(kernel="precomputed", C=C, tol=tol, decision_function_shape="ovo")
        svc.fit(np.tensordot(w, train, 1), y, sample_weight)
        return svc.decision_function(np.tensordot(w, test, 1)).reshape(test.shape[1], -1)

    return np.array([[one(w, C) for C in Cs] for w in WEIGHTS])


@pytest.fixture
def without_libsvm(monkeypatch):
    monkeypatch.delattr(svm, "SVC")


@pytest.mark.usefixtures("without_libsvm")
@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_svm_agrees_with_svc(n_classes, weighted):
    train, test, y = problem(n_classes, n_classes)
    Cs, weight = [10, 0.7, 1e3], np.linspace(0.5, 2, N) if weighted else None
    found = decide(train, test, SVMLearner(y, Cs, weight))
    expected = svc_decisions(train, test, y, Cs, weight, tol=1e-7)
    np.testing.assert_allclose(found, expected, atol=4e-3)


@pytest.mark.usefixtures("without_libsvm")
@pytest.mark.parametrize("scale", [1e-50, 1e-6, 1e6, 1e50])
def test_svm_is_right_beyond_the_range_of_float32(scale):
    train, test, y = problem(0)
    found = decide(scale * train, scale * test, SVMLearner(y, [1 / scale, 100 / scale]))
    np.testing.assert_allclose(found, svc_decisions(train, test, y, [1, 100]), atol=4e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e5)])
def test_svm_agrees_with_svc_for_every_C(scale, offset):
    train, test, y = problem(1, scale=scale, offset=offset)
    Cs = 10.0 ** np.arange(-4, 7)
    found, expected = decide(train, test, SVMLearner(y, Cs)), svc_decisions(train, test, y, Cs)
    np.testing.assert_allclose(found, expected, atol=5e-3)
    # Even decision values far below the tolerance rank the patients alike.
    spread = np.ptp(expected, axis=2, keepdims=True)
    assert np.all(np.abs(found - expected) <= 0.1 * spread + 1e-9)


@pytest.mark.parametrize("balanced_by_weights", [False, True])
def test_intercept_without_free_support_vectors(balanced_by_weights):
    train, test, y = problem(2)
    y = y if balanced_by_weights else np.arange(N) % 2
    weight = N / 2 / np.bincount(y)[y]
    found = decide(train, test, SVMLearner(y, [0.03, 0.1], weight, intercept_as_libsvm=True))
    np.testing.assert_allclose(found, svc_decisions(train, test, y, [0.03, 0.1], weight), atol=3e-3)


@pytest.mark.usefixtures("without_libsvm")
def test_by_default_a_loose_intercept_lies_midway_between_the_classes():
    train, _, y = problem(2)
    weight = N / 2 / np.bincount(y)[y]
    coef, intercept = fit_dual(train[0], SVMLearner(y, [1e-4], weight))
    np.testing.assert_allclose(coef.ravel(), 1e-4 * weight * (2 * y - 1))
    values = (train[0] @ coef + intercept).ravel()
    assert values[y == 1].max() + values[y == 0].min() == pytest.approx(0, abs=1e-6)


def test_iteration_limit_and_fine_tolerance_hand_over_to_libsvm(monkeypatch):
    train, test, y = problem(3)
    expected = svc_decisions(train, test, y, [5], tol=1e-8)
    np.testing.assert_allclose(
        decide(train, test, SVMLearner(y, [5], tol=1e-8)), expected, atol=1e-6
    )
    monkeypatch.setattr(svm, "_STEPS_PER_PATIENT", 0)
    expected = svc_decisions(train, test, y, [5])
    np.testing.assert_allclose(decide(train, test, SVMLearner(y, [5])), expected, atol=1e-6)


def test_one_against_rest_and_zero_weights():
    train, test, y = problem(4, n_classes=4)
    kept = (np.arange(N) % 5 > 0) & (y != 1)
    found = decide(train, test, SVMLearner(y, [2], kept * 1.0, one_against_rest=True))
    for label in (0, 2, 3):
        expected = svc_decisions(train[:, kept][..., kept], test[..., kept], y[kept] == label, [2])
        np.testing.assert_allclose(found[..., [label]], expected, atol=4e-3)
    assert np.all(found[..., 1] == -1)


@pytest.mark.parametrize("n_alphas", [1, 3, 9])
def test_ridge_agrees_with_kernel_ridge(n_alphas):
    train, test, _ = problem(5)
    rng = np.random.default_rng(0)
    y, weight, alphas = rng.normal(size=(N, 2)), rng.random(N), np.logspace(-4, 2, n_alphas)
    found = decide(train, test, RidgeLearner(y, alphas, weight, fit_intercept=False))
    for w, row in zip(WEIGHTS, found, strict=True):
        for alpha, values in zip(alphas, row, strict=True):
            ridge = KernelRidge(alpha, kernel="precomputed")
            ridge.fit(np.tensordot(w, train, 1), y, weight)
            np.testing.assert_allclose(values, ridge.predict(np.tensordot(w, test, 1)), atol=1e-8)


@pytest.mark.parametrize("alphas", [[0.0], [0.5], np.logspace(-2, 3, 6)])
def test_ridge_intercept_is_unpenalised(alphas):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(N + 9, 5)) + 3, rng.normal(size=(N, 3)) + 100
    weight, kernel = rng.integers(3, size=N) * 1.0, (X @ X[:N].T)[None]
    found = decide(kernel[:, :N], kernel[:, N:], RidgeLearner(y, alphas, weight), [[1]])[0]
    expected = [Ridge(alpha).fit(X[:N], y, weight).predict(X[N:]) for alpha in alphas]
    np.testing.assert_allclose(found, expected, atol=1e-7)
    coef, intercept = fit_dual(kernel[0, :N], RidgeLearner(y, alphas[:1], weight))
    np.testing.assert_allclose(kernel[0, N:] @ coef + intercept, expected[0], atol=1e-7)


def test_sweep_asks_once_for_each_kernel_that_has_weight(monkeypatch):
    monkeypatch.setattr("kernel_mix.search.sweep._BATCH_CELLS", 100)
    monkeypatch.setattr("kernel_mix.search.sweep._WALK_BLOCK", 3)
    train, test, y = problem(6)
    asked = []
    fold = FoldKernels(lambda m: asked.append(m) or train[m], lambda m: asked.append(m) or test[m])
    weights = [(a, 0, 1 - a) for a in (0.3, 1, 0.1, 0.9, 0, 0.5, 0.3)]
    found = sweep_all(fold, weights, RidgeLearner(y, [1], fit_intercept=False))
    assert sorted(asked) == [0, 0, 2, 2]
    for w, values in zip(weights, found, strict=True):
        coef = np.linalg.solve(np.tensordot(w, train, 1) + np.eye(N), y)
        np.testing.assert_allclose(values.ravel(), np.tensordot(w, test, 1) @ coef, atol=1e-10)
