"""What every weight learner shares: input checks, ties, and the report of convergence."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import FloatArray


class Solution(NamedTuple):
    """Non-negative weights of any scale, and how the search for them ended."""

    weights: FloatArray
    converged: bool = True
    n_iter: int = 1


class WeightLearner(BaseEstimator):  # type: ignore[misc]
    """Base class: map training kernels, and perhaps a target, to one point of the simplex.

    A subclass overrides `solve`. Identical kernels share their weight equally, and if no kernel
    earns any weight, all get the same.

    Attributes
    ----------
    needs_target : bool
        Whether `fit` reads ``y``.
    weights_ : ndarray of shape (n_kernels,)
        Non-negative coefficients that sum to 1.
    converged_ : bool
        False, with a ``ConvergenceWarning``, if the solver stopped at its iteration limit.
    n_iter_ : int
        Iterations used; 1 for a direct method.
    """

    needs_target: bool = True

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Find the weights for checked kernels, which must not be written to."""
        raise NotImplementedError(f"{type(self).__name__} must override solve(kernels, y).")

    def fit(self, kernels: Sequence[Any], y: Any = None) -> Self:
        """Learn the weights.

        Parameters
        ----------
        kernels : sequence of ndarray of shape (n_train, n_train)
            Symmetric positive semidefinite matrices on the same patients.
        y : array-like of shape (n_train,), optional
            Classes or a numeric target, for the learners that need one.

        Returns
        -------
        WeightLearner
            This learner, fitted.
        """
        matrices = _check_kernels(kernels)
        weights, self.converged_, self.n_iter_ = self.solve(matrices, y)
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} stopped after {self.n_iter_} iterations, before it "
                "converged. Raise max_iter or tol, or normalise the kernels.",
                ConvergenceWarning,
                stacklevel=2,
            )
        weights = np.array(weights, dtype=np.float64)
        if weights.shape != (len(matrices),) or not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError(
                f"{type(self).__name__}.solve must give {len(matrices)} finite, non-negative "
                f"weights, but gave {weights}."
            )
        if not weights.any():
            weights[:] = 1
        twins = _first_twins(matrices)
        weights = np.bincount(twins, weights)[twins] / np.bincount(twins)[twins]
        self.weights_: FloatArray = weights / weights.sum()
        return self


def require_finite(summaries: Any) -> None:
    """Refuse the first kernel whose summary, some sum over all of its entries, is not finite.

    Checking sums that a learner needs anyway saves a pass over every matrix.
    """
    for position, summary in enumerate(summaries):
        if not np.isfinite(summary).all():
            raise ValueError(
                f"Kernel {position} has empty or infinite entries. Remove or fill them first."
            )


def quadratic_forms(kernels: list[FloatArray], betas: FloatArray) -> FloatArray:
    """Return ``βᵀ K β`` for each kernel (row) and each β (column); 0 where it is only rounding."""
    forms = np.array([np.einsum("cn,cn->c", betas @ kernel, betas) for kernel in kernels])
    sizes = [np.abs(kernel.diagonal()).max() for kernel in kernels]
    return np.where(forms > 4e-16 * np.outer(sizes, (betas**2).sum(axis=1)), forms, 0.0)


def _check_kernels(kernels: Sequence[Any]) -> list[FloatArray]:
    matrices = [np.asarray(kernel) for kernel in kernels]
    if not matrices:
        raise ValueError("A weight learner needs at least one kernel, but got none.")
    for position, matrix in enumerate(matrices):
        if matrix.ndim != 2 or matrix.shape != (len(matrices[0]),) * 2 or not matrix.size:
            raise ValueError(
                f"Kernel {position} has shape {matrix.shape}, but a weight learner takes a list "
                "of square matrices on the same patients. To start from features, use "
                "ConvexKernelCombiner(weights=learner)."
            )
        if np.iscomplexobj(matrix):
            raise ValueError(f"Kernel {position} is complex. Kernels must be real.")
    return [np.ascontiguousarray(matrix, dtype=np.float64) for matrix in matrices]


def _first_twins(kernels: list[FloatArray]) -> list[int]:
    """For each kernel, the position of the first one that equals it up to rounding."""
    samples = np.array([np.concatenate([kernel[0], kernel.diagonal()]) for kernel in kernels])
    slack = 1e-12 * np.abs(samples).max(axis=1)
    sums = samples.sum(axis=1)
    twins = list(range(len(kernels)))
    for m, kernel in enumerate(kernels):
        for other in np.flatnonzero(np.abs(sums[:m] - sums[m]) <= slack[m] * samples.shape[1]):
            if all(
                np.abs(kernel[rows] - kernels[other][rows]).max() <= slack[m]
                for rows in row_chunks(kernel.shape, 1 << 14)
            ):
                twins[m] = twins[other]
                break
    return twins
