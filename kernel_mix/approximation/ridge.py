"""Ridge regression on the landmarks' kernel columns, from sums over chunks of patients.

With ``C`` the patients' columns and ``L Lᵀ`` the landmarks' own matrix, the ridge on Nyström
features minimises ``Σ s (y − C c − b)² + alpha · ‖Lᵀ c‖²``. That needs only ``Cᵀ S C``, so the
features ``C L⁻ᵀ``, which would double the work, are never formed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.solvers.ridge import solve_shifted

#: Rounding is harmless when the system's smallest eigenvalue is this many times larger.
_MARGIN = 10


def chunk_moments(table: Array, targets: FloatArray, weights: FloatArray) -> Array:
    """Return ``Aᵀ S A`` for ``A = (C, 1, targets)``.

    `table` holds ``C`` and room for the rest of ``A``. It is overwritten.
    """
    n_outputs = targets.shape[1]
    table[:, -n_outputs - 1], table[:, -n_outputs:] = 1, targets
    if np.any(weights != 1):
        table *= np.sqrt(weights).astype(table.dtype)[:, None]
    return np.asarray(table.T @ table)


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The ridge's linear system, from summed `chunk_moments` of precision `epsilon`."""

    gram: FloatArray
    right_sides: FloatArray
    column_means: FloatArray
    target_means: FloatArray
    #: About the largest eigenvalue of the rounding error in `gram`.
    rounding: float

    @classmethod
    def of(cls, moments: FloatArray, n_columns: int, epsilon: float) -> "NormalEquations":
        """Centre the moments on their weighted means, which fits an unpenalised intercept."""
        columns, targets = slice(n_columns), slice(n_columns + 1, None)
        sums = moments[n_columns]
        means = sums / sums[n_columns]
        return cls(
            moments[columns, columns] - np.outer(sums[columns], means[columns]),
            moments[columns, targets] - np.outer(sums[columns], means[targets]),
            means[columns],
            means[targets],
            epsilon * np.sqrt(n_columns) * moments.diagonal()[columns].mean(),
        )

    def path(self, factor: FloatArray, alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return coefficients (n_alphas, n_columns, n_outputs) and intercepts, given ``L``."""
        right_sides = solve_triangular(factor, self.right_sides, lower=True).T
        # The jitter stands in for what rounding lost; it grows if that was underrated.
        for jitter in self.rounding * 100.0 ** np.arange(8):
            whitened = lapack.dsygst(_shifted(self.gram, jitter).T, factor, lower=1, overwrite_a=1)
            lower = np.tril(whitened[0])
            solutions = solve_shifted(lower + np.tril(lower, -1).T, right_sides, alphas)
            if np.isfinite(solutions).all():
                break
        flat = solutions.reshape(-1, len(factor)).T
        coef = solve_triangular(factor, flat, lower=True, trans="T").T.reshape(solutions.shape)
        return coef.transpose(0, 2, 1), self.target_means - coef @ self.column_means

    def solve_if_precise(self, K: FloatArray, alpha: float) -> tuple[FloatArray, FloatArray] | None:
        """Return one alpha's solution, given ``K = L Lᵀ``, unless rounding could have moved it."""
        system = self.gram + alpha * K
        margin = _shifted(system, -_MARGIN * self.rounding)
        if lapack.dpotrf(margin.T, lower=1, clean=0, overwrite_a=1)[1]:
            return None
        coef = lapack.dposv(system.T, self.right_sides, lower=1, overwrite_a=1)[1]
        return coef, self.target_means - self.column_means @ coef


def _shifted(matrix: FloatArray, shift: float) -> FloatArray:
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    return shifted
