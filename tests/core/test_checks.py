from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import kernel_mix
from kernel_mix import (
    NotPSDError,
    SimplexDistribution,
    TooLargeError,
    check_psd,
    check_weights,
    simplex_grid,
)
from kernel_mix.runtime.extras import import_extra


def singular_kernel(n):
    A = np.random.default_rng(0).normal(size=(n, 3))
    A /= np.linalg.norm(A, axis=1, keepdims=True)
    return A @ A.T


@pytest.mark.parametrize("n", [5, 600])
def test_rounding_passes(n):
    K = singular_kernel(n)
    for saved in (K.astype(np.float32), K.round(6), K - 1e-14 * np.eye(n), np.zeros((n, n))):
        assert_array_equal(check_psd(saved), saved)


@pytest.mark.parametrize("offset", [0, 50])
def test_the_eigenvalue_bound_is_the_defined_one(offset):
    K = singular_kernel(200) + offset
    variance = K.diagonal().mean() - K.mean()
    bound = 1e-5 * np.sqrt(200) * max(variance, K.diagonal().max() / 10)
    check_psd(K - 0.95 * bound * np.eye(200))
    with pytest.raises(NotPSDError):
        check_psd(K - 1.05 * bound * np.eye(200))


def test_asymmetry_is_found_in_any_tile():
    K = singular_kernel(300) + np.eye(300)
    K[290, 3] += 1.9e-5
    check_psd(K)
    K[290, 3] += 0.2e-5
    with pytest.raises(NotPSDError, match="not symmetric"):
        check_psd(K)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], "smallest eigenvalue is -1,"),
        (cdist(np.eye(3), np.eye(3)), "distances"),
        (np.ones((4, 6)), "square"),
        ([[1, np.nan], [np.nan, 1]], "row 0, column 1"),
        (np.eye(2) + 0j, "complex"),
    ],
)
def test_invalid_kernels(matrix, message):
    with pytest.raises(ValueError, match=message):
        check_psd(matrix)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1.5, -0.5], "non-negative"),
        ([np.nan, 1], "finite"),
        ([0.5, 0.50001], "sum to 1"),
        ([1.0], "Expected 2 weights"),
        ([[0.5, 0.5]], "parameter grid"),
        (["a", "b"], "real numbers"),
    ],
)
def test_invalid_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weights, 2)


def test_weights_are_not_renormalised():
    assert_array_equal(check_weights([0.5, 0.5000005]), [0.5, 0.5000005])


@pytest.mark.parametrize(("n_kernels", "steps"), [(1, 3), (2, 1), (3, 10), (5, 4), (40, 2)])
def test_simplex_grid(n_kernels, steps):
    grid = simplex_grid(n_kernels, steps)
    assert len(set(grid)) == len(grid) == comb(steps + n_kernels - 1, steps)
    assert_allclose(np.sum(grid, axis=1), 1)
    assert_allclose(np.multiply(grid, steps), np.multiply(grid, steps).round())
    assert set(map(tuple, np.eye(n_kernels))) <= set(grid)


@pytest.mark.parametrize("size", [(300, 10), (3, 10**6), (10**9, 10**9), (10**5, 1)])
def test_an_enormous_grid_is_refused(size):
    with pytest.raises(TooLargeError, match="SimplexDistribution"):
        simplex_grid(*size)


@pytest.mark.parametrize("alpha", [1e-3, 1, 5])
def test_simplex_distribution_is_dirichlet(alpha):
    draws = SimplexDistribution(3, alpha).rvs(20_000, random_state=0)
    assert_allclose(draws.sum(axis=1), 1)
    assert_allclose(draws.var(axis=0), 2 / 9 / (3 * alpha + 1), rtol=0.05)
    assert_array_equal(draws, SimplexDistribution(3, alpha).rvs(20_000, random_state=0))


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match=r"kernel-mix\[plot\]"):
        import_extra("not_installed_anywhere", "plot")


def test_every_exported_name_loads():
    assert all(getattr(kernel_mix, name) for name in dir(kernel_mix))
