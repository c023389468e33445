"""Small quadratic programs, with one variable a kernel, solved exactly."""

import numpy as np
from scipy.optimize import nnls

from kernel_mix.runtime.types import FloatArray


def minimize_nonnegative(gram: FloatArray, linear: FloatArray) -> FloatArray:
    """Minimise ``wᵀ gram w / 2 − linearᵀ w`` over ``w ≥ 0``.

    `gram` is positive semidefinite with a positive diagonal, and may be singular as long as
    `linear` lies in its range, as it does for the normal equations of a least-squares problem.
    """
    if not np.any(linear > 0):
        return np.zeros(len(linear))
    norms = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    kept = values > 1e-14 * values[-1]
    roots, basis = np.sqrt(values[kept]), vectors[:, kept].T
    right_side = basis @ (linear / norms) / roots
    scale = np.abs(right_side).max()
    solution, _ = nnls(roots[:, None] * basis, right_side / scale, maxiter=100 * len(linear))
    return np.asarray(solution * scale / norms)


def minimize_on_simplex(gram: FloatArray) -> FloatArray:
    """Minimise ``wᵀ gram w`` over ``w ≥ 0`` with ``Σ w = 1``, for a semidefinite `gram`."""
    costless = gram.diagonal() <= 0
    if costless.any():
        return np.asarray(costless / costless.sum())
    # Adding (Σ w − 1)² in place of the constraint changes only the length of the minimiser.
    weights = minimize_nonnegative(gram / gram.diagonal().min() + 1, np.ones(len(gram)))
    return np.asarray(weights / weights.sum())


def project_on_simplex(point: FloatArray) -> FloatArray:
    """Return the nearest vector that is non-negative and sums to 1."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.asarray(np.maximum(point - shifts.max(), 0))
