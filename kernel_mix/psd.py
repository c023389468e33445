"""The test for positive semidefiniteness, and the measure of a kernel's scale."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg
from scipy import sparse as sp

from kernel_mix.runtime.types import FloatArray

_TILE = 128
_ROUNDING = 1e-13


class NotPSDError(ValueError):
    """A matrix that should be a kernel is not symmetric and positive semidefinite."""


def kernel_variance(K: FloatArray) -> float:
    """Return the mean diagonal minus the mean entry; 0 if that is only rounding noise."""
    mean_diagonal = float(K.diagonal().mean())
    variance = mean_diagonal - float(K.mean())
    return variance if variance > _ROUNDING * abs(mean_diagonal) else 0.0


def asymmetry(K: FloatArray) -> float:
    """Return the largest ``|K[i, j] − K[j, i]|``, passing over pairs that are not finite."""
    largest = 0.0
    for i in range(0, len(K), _TILE):  # tiles stay in the processor's cache when transposed
        for j in range(i, len(K), _TILE):
            with np.errstate(invalid="ignore"):
                gaps = K[i : i + _TILE, j : j + _TILE] - K[j : j + _TILE, i : i + _TILE].T
            largest = np.fmax.reduce(np.abs(gaps, out=gaps), axis=None, initial=largest)
    return float(largest)


def smallest_eigenvalue(K: FloatArray) -> float:
    """Return the smallest eigenvalue of a symmetric matrix."""
    return float(linalg.eigvalsh(K, subset_by_index=(0, 0), check_finite=False)[0])


def check_symmetric(K: FloatArray, psd_tol: float, name: str) -> None:
    """Refuse what no clipping can mend: a distance matrix, or an asymmetric one."""
    largest_diagonal = np.abs(K.diagonal()).max()
    largest = max(K.max(), -K.min())
    if largest > 0 and largest_diagonal <= 1e-6 * largest:
        raise NotPSDError(
            f"{name} has a zero diagonal, so it probably holds distances, not similarities. Use "
            'ExponentialDistance(metric="precomputed") to turn distances into a kernel.'
        )
    if (gap := asymmetry(K)) > psd_tol * largest_diagonal:
        raise NotPSDError(
            f"{name} is not symmetric: K[i, j] and K[j, i] differ by up to {gap:.3g}. Check that "
            "its rows and columns list the same patients in the same order; if so, use "
            "(K + K.T) / 2. If its columns are features, give the view a kernel such as RBF."
        )


def eigenvalue_bound(K: FloatArray, psd_tol: float) -> float:
    """Return how far below zero an eigenvalue may lie by rounding alone."""
    scale = max(kernel_variance(K), np.abs(K.diagonal()).max() / 10)
    return float(psd_tol * np.sqrt(len(K)) * scale)


def factorizes(K: FloatArray, shift: float) -> bool:
    """Whether ``K + shift·I`` has a Cholesky factor, which proves eigenvalues above ``−shift``."""
    shifted = np.array(K, order="C")
    shifted.flat[:: len(K) + 1] += shift
    # The transpose is in Fortran order, which LAPACK overwrites without another copy.
    _, failed_at = linalg.lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
    return bool(failed_at == 0)


def check_tolerance(value: Any, parameter: str) -> float:
    """Return `value` if it is a finite number that is not negative."""
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{parameter} must be a number that is 0 or more, got {value!r}.")
    return float(value)


def check_psd(K: Any, psd_tol: float = 1e-5, *, name: str = "The matrix") -> FloatArray:
    """Check that `K` is a valid kernel matrix, up to rounding.

    It must be symmetric within ``psd_tol · d``, with no eigenvalue below
    ``−psd_tol · √n · max(variance, d/10)``, where ``d`` is the largest absolute diagonal entry.

    Parameters
    ----------
    K : array-like of shape (n, n)
        The matrix.
    psd_tol : float, default=1e-5
        The default accepts a singular kernel saved in float32 or with six decimals.
    name : str, optional
        What error messages call the matrix.

    Returns
    -------
    ndarray of shape (n, n)
        `K` in float64.

    Raises
    ------
    NotPSDError
        If `K` is asymmetric, indefinite, or looks like distances.

    Examples
    --------
    >>> check_psd([[1, 0.2], [0.2, 1]]).shape
    (2, 2)
    """
    psd_tol = check_tolerance(psd_tol, "psd_tol")
    given = np.asarray(K.toarray() if sp.issparse(K) else K)
    if np.iscomplexobj(given):
        raise ValueError(f"{name} is complex, but a kernel must be real.")
    matrix = given.astype(np.float64, copy=False)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(
            f"{name} must be square, with a row and a column for each patient, but has shape "
            f"{matrix.shape}. If its columns are features, compute a kernel from them first."
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{name} has {matrix[row, column]} at row {row}, column {column}. Every entry must be "
            "finite, not NaN or inf."
        )
    check_symmetric(matrix, psd_tol, name)
    bound = eigenvalue_bound(matrix, psd_tol)
    if not factorizes(matrix, bound) and (smallest := smallest_eigenvalue(matrix)) < -bound:
        raise NotPSDError(
            f"{name} is not positive semidefinite: its smallest eigenvalue is {smallest:.4g}, and "
            f"rounding explains no less than {-bound:.2g}. Check how it was computed, or set "
            'on_indefinite="clip" to drop its negative part.'
        )
    return matrix
