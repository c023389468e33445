"""The dual solver and the small quadratic programs, against cvxopt and optimality conditions."""

import cvxopt
import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.metrics.pairwise import rbf_kernel

from kernel_mix.solvers.hulls import nearest_points
from kernel_mix.solvers.quadratic import (
    minimize_nonnegative,
    minimize_on_simplex,
    project_on_simplex,
)
from kernel_mix.solvers.smo import solve_dual


def reference(kernel, linear, lower, upper, groups, sums):
    eye = np.eye(len(kernel))
    members = (groups == np.arange(len(sums))[:, None]) * 1.0
    parts = kernel, -linear, np.vstack([eye, -eye]), np.append(upper, -lower), members, sums
    options = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-12, "feastol": 1e-12}
    solution = cvxopt.solvers.qp(*map(cvxopt.matrix, parts), options=options)
    return np.ravel(solution["x"])


def svm_problem(seed, n=60, C=3.0):
    rng = np.random.default_rng(seed)
    signs = np.where(rng.random(n) < 0.4, 1.0, -1.0)
    kernel = rbf_kernel(rng.normal(size=(n, 6)) + 0.4 * signs[:, None], gamma=0.2)
    bounds = signs * C * rng.uniform(0.5, 2, n)
    return kernel, signs, np.minimum(bounds, 0), np.maximum(bounds, 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_groups", [1, 2, 3])
def test_matches_cvxopt_and_keeps_each_groups_sum(seed, n_groups):
    kernel, signs, lower, upper = svm_problem(seed)
    groups, start = np.arange(60) % n_groups, (lower + upper) / 3
    beta, _, converged = solve_dual(
        kernel, signs, lower, upper, start, groups=groups, tol=1e-9, max_iter=10**6
    )
    sums = np.bincount(groups, start)
    assert converged
    np.testing.assert_allclose(np.bincount(groups, beta), sums, atol=1e-10)
    np.testing.assert_allclose(
        beta, reference(kernel, signs, lower, upper, groups, sums), atol=1e-5
    )


@pytest.mark.parametrize("scale", [1e-60, 1e-8, 1e8, 1e60])
def test_a_kernels_scale_only_rescales_the_solution(scale):
    kernel, signs, lower, upper = svm_problem(0)
    expected = reference(kernel, signs, lower, upper, np.zeros(60), np.zeros(1))
    box = lower / scale, upper / scale
    beta, _, _ = solve_dual(kernel * scale, signs, *box, np.zeros(60), tol=1e-9, max_iter=10**6)
    np.testing.assert_allclose(beta * scale, expected, atol=1e-5)


def test_a_warm_start_saves_steps_and_the_limit_is_kept():
    kernel, *rest = svm_problem(1)
    beta, cold, _ = solve_dual(kernel, *rest, np.zeros(60), tol=1e-3, max_iter=10**6)
    _, warm, _ = solve_dual(kernel * 1.01, *rest, beta, tol=1e-3, max_iter=10**6)
    assert warm < cold / 2
    assert solve_dual(kernel, *rest, np.zeros(60), tol=1e-3, max_iter=7)[1:] == (7, False)


@pytest.mark.parametrize("scale", [1, 1e4])
def test_nearest_points_are_optimal_even_where_pairwise_steps_crawl(scale):
    rng = np.random.default_rng(0)
    positive = np.arange(150) < 60
    features = rng.normal(size=(150, 4)) + 0.5 * positive[:, None]
    kernel = scale * features @ features.T + 0.1 * np.eye(150)
    beta, _, converged = nearest_points(kernel, positive, 1e-6, 10**6)
    box = np.where(positive, 0.0, -1), np.where(positive, 1.0, 0)
    expected = reference(kernel, np.zeros(150), *box, positive * 1, np.array([-1.0, 1]))
    assert converged
    np.testing.assert_allclose(beta, expected, atol=1e-5)


def test_nonnegative_minimiser_matches_nnls_on_badly_scaled_columns():
    rng = np.random.default_rng(0)
    design, target = rng.normal(size=(30, 6)), rng.normal(size=30)
    scales = 10.0 ** np.arange(-9, 9, 3)
    found = minimize_nonnegative((design * scales).T @ (design * scales), target @ design * scales)
    np.testing.assert_allclose(found * scales, nnls(design, target)[0], atol=1e-10)


def test_simplex_minimiser_and_projection():
    np.testing.assert_allclose(minimize_on_simplex(np.diag([1.0, 3.0])), [0.75, 0.25])
    np.testing.assert_allclose(minimize_on_simplex(np.array([[1.0, 2], [2, 5]])), [1, 0])
    np.testing.assert_allclose(project_on_simplex(np.array([1, 0.5, -2])), [0.75, 0.25, 0])
