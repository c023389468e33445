"""The marginal likelihood of a Gaussian process whose covariance is a sum of kernels and noise."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from kernel_mix.psd import kernel_variance
from kernel_mix.runtime.types import FloatArray
from kernel_mix.solvers.fusion import weighted_sum

# Bounds on variances, relative to the target's. They keep the covariance factorisable.
_AMPLITUDES, _NOISES = (1e-8, 1e5), (1e-6, 1e2)
_MOST_ITERATIONS = 500


def factorize(K: FloatArray, noise: float) -> FloatArray:
    """Return the lower Cholesky factor of ``K + noise · I``, overwriting `K`."""
    K.flat[:: len(K) + 1] += noise
    return np.asarray(linalg.cholesky(K.T, lower=True, overwrite_a=True, check_finite=False))


def log_likelihood(
    log_variances: FloatArray, kernels: Sequence[FloatArray], residuals: FloatArray
) -> tuple[float, FloatArray]:
    """Return ``log N(residuals; 0, Σ a_m K_m + noise · I)`` and its gradient.

    `log_variances` holds the logarithm of each ``a_m``, then of the noise. With ``α = C⁻¹ r``, the
    derivative for a term ``V`` of the covariance ``C`` is ``½ ⟨α αᵀ − C⁻¹, V⟩``.
    """
    variances = np.exp(log_variances)
    factor = factorize(weighted_sum(kernels, variances[:-1]), variances[-1])
    alpha = linalg.cho_solve((factor, True), residuals, check_finite=False)
    value = -(residuals @ alpha + len(alpha) * np.log(2 * np.pi)) / 2
    value -= np.log(factor.diagonal()).sum()
    half = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T  # a triangle of C⁻¹
    diagonal = half.diagonal()
    slopes = [alpha @ K @ alpha - 2 * np.vdot(half, K) + diagonal @ K.diagonal() for K in kernels]
    return float(value), variances * np.array([*slopes, alpha @ alpha - diagonal.sum()]) / 2


def fit_variances(kernels: Sequence[FloatArray], residuals: FloatArray) -> tuple[FloatArray, float]:
    """Return each kernel's amplitude and the noise variance at a maximum of the likelihood."""
    unit = float(np.mean(residuals**2)) or 1.0
    scales = np.array([kernel_variance(K) or K.diagonal().mean() or 1.0 for K in kernels])
    shifts, scaled = np.log([*(1 / scales), 1.0]), residuals / np.sqrt(unit)

    def loss(point: FloatArray) -> tuple[float, FloatArray]:
        try:
            value, gradient = log_likelihood(point + shifts, kernels, scaled)
        except linalg.LinAlgError:  # a kernel that is PSD only up to rounding needs more noise
            return 1e3 * len(scaled), np.zeros(len(point))
        return -value, -gradient

    result = minimize(
        loss,
        np.log([*[0.5 / len(kernels)] * len(kernels), 0.5]),
        jac=True,
        method="L-BFGS-B",
        bounds=np.log([*[_AMPLITUDES] * len(kernels), _NOISES]),
        options={"maxiter": _MOST_ITERATIONS},
    )
    if result.nit >= _MOST_ITERATIONS:
        warnings.warn(
            f"The marginal likelihood was still rising after {result.nit} steps. Use fewer "
            "kernels, or fix their weights.",
            ConvergenceWarning,
            stacklevel=2,
        )
    variances = unit * np.exp(result.x + shifts)
    return variances[:-1], float(variances[-1])
