"""Kernel ridge regression for several penalties at once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg.lapack import dptsv

from kernel_mix.runtime.types import FloatArray
from kernel_mix.solvers._lapack import Tridiagonal, cholesky_solve
from kernel_mix.solvers.fusion import weighted_sum

_MOST_CHOLESKY = 4  # a reduction to tridiagonal form costs about as many factorisations
_LEAST_PENALTY = 1e-12  # relative to the trace; below it the system may be singular in float64


class RidgeLearner:
    """Minimise ``Σ_i s_i (y_i − (K c)_i − b)² + alpha · cᵀ K c`` for several values of alpha.

    Parameters
    ----------
    targets : ndarray of shape (n_train,) or (n_train, n_outputs)
        What to predict.
    alphas : array-like of shape (n_penalties,)
        The penalties.
    sample_weight : ndarray of shape (n_train,), optional
        The non-negative weights ``s``.
    fit_intercept : bool, default=True
        Whether to fit ``b``, which is not penalised. Without it this is ``KernelRidge``.
    nan_if_singular : bool, default=False
        Where a penalty is too small to make the system safely positive definite, give NaN in
        place of the least-squares solution.
    """

    def __init__(
        self,
        targets: Any,
        alphas: Any,
        sample_weight: FloatArray | None = None,
        *,
        fit_intercept: bool = True,
        nan_if_singular: bool = False,
    ) -> None:
        self.targets = np.asarray(targets, dtype=np.float64).reshape(len(targets), -1)
        self.alphas = np.asarray(alphas, dtype=np.float64)
        self.sample_weight = np.ones(len(targets)) if sample_weight is None else sample_weight
        self.fit_intercept = fit_intercept
        self.nan_if_singular = nan_if_singular

    def path(
        self, kernels: Sequence[FloatArray], weights: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield dual coefficients and intercepts for each row of `weights`.

        Their shapes are (n_penalties, n_outputs, n_train) and (n_penalties, n_outputs).
        """
        roots = np.sqrt(self.sample_weight)
        # The intercept is fitted by centring the kernel and the targets on their weighted means.
        average = self.sample_weight / self.sample_weight.sum() * self.fit_intercept
        target_means = average @ self.targets
        right_sides = np.ascontiguousarray((self.targets - target_means).T * roots)
        kernel_means = np.array([kernel @ average for kernel in kernels])

        def system(row: FloatArray) -> FloatArray:
            matrix = weighted_sum(kernels, row)
            if self.fit_intercept:
                means = row @ kernel_means
                matrix -= means
                matrix -= (means - means @ average)[:, None]
            if np.any(roots != 1):
                matrix *= roots
                matrix *= roots[:, None]
            return matrix

        for row in weights:
            solutions = solve_shifted(system(row), right_sides, self.alphas)
            if not self.nan_if_singular:
                for a in np.flatnonzero(np.isnan(solutions).any(axis=(1, 2))):
                    shifted = system(row) + self.alphas[a] * np.eye(len(roots))
                    solutions[a] = np.linalg.lstsq(shifted, right_sides.T, rcond=None)[0].T
            coefficients = solutions * roots
            # With an intercept they sum to 0; a kernel's offset would magnify any residue.
            coefficients -= coefficients.sum(axis=2, keepdims=True) * average
            yield coefficients, target_means - coefficients @ (row @ kernel_means)


def solve_shifted(matrix: FloatArray, right_sides: FloatArray, shifts: FloatArray) -> FloatArray:
    """Solve ``(matrix + shift · I) x = row`` for each shift and each row of `right_sides`.

    The symmetric `matrix` is overwritten. The result is shaped (shifts, rows, n), and is NaN where
    the shifted matrix is not safely positive definite.
    """
    matrix = np.ascontiguousarray(matrix, dtype=np.float64)
    solutions = np.empty((len(shifts), *right_sides.shape))
    solved = shifts > _LEAST_PENALTY * matrix.trace()
    if solved.sum() <= _MOST_CHOLESKY or len(matrix) == 1:
        for s in np.flatnonzero(solved):
            shifted = matrix.copy() if solved[s + 1 :].any() else matrix
            shifted.flat[:: len(matrix) + 1] += shifts[s]
            solutions[s] = right_sides
            solved[s] = cholesky_solve(shifted, solutions[s])
    else:
        # A shift commutes with Q, so one reduction serves all, at a third of the cost of eigh.
        reduced = Tridiagonal(matrix)
        rotated = np.array(right_sides, dtype=np.float64, order="C")
        reduced.rotate(rotated, back=False)
        for s in np.arange(len(shifts)):
            *_, columns, info = dptsv(reduced.diagonal + shifts[s], reduced.beside, rotated.T)
            solutions[s] = columns.T
            solved[s] &= info == 0
        reduced.rotate(solutions, back=True)
    solutions[~solved] = np.nan
    return solutions
