"""The Nyström map of the fused kernel."""

import numpy as np
from scipy.linalg import blas, lapack

from kernel_mix.approximation.columns import FusedColumns, training_kernel
from kernel_mix.bank import KernelBank
from kernel_mix.psd import kernel_variance
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views

_NEGLIGIBLE = 1e-10


def independent_landmarks(K: FloatArray, tolerance: float) -> tuple[Array, FloatArray]:
    """Return the landmarks that span the others, and their matrix's lower Cholesky factor.

    A landmark is dropped when its squared distance, in feature space, from the span of those
    before it is below `tolerance` times the kernel's variance.
    """
    rounding = len(K) * np.finfo(np.float64).eps * K.diagonal().max()
    least = max(tolerance * kernel_variance(K), rounding)
    factor, pivots, rank, _ = lapack.dpstrf(K.T, tol=least, lower=True)
    if not rank:  # the kernel is 0, and so is its one feature
        return np.zeros(1, dtype=int), np.ones((1, 1))
    return pivots[:rank] - 1, np.tril(factor[:rank, :rank])


def clipped_noise(bank: KernelBank, weights: FloatArray) -> float:
    """Return the size of the largest eigenvalue that clipping took from the fused kernel.

    Positive eigenvalues below it are noise too, which inverting them would magnify.
    """
    noise = 0.0
    for name, weight in zip(bank.names, weights, strict=True):
        if weight and (fitted := bank[name]).negative_part is not None:
            scale = fitted.scale if fitted.diagonal is None else np.abs(fitted.diagonal).mean()
            noise -= weight * fitted.negative_part[0].min(initial=0) / scale
    return noise


class NystroemMap:
    """``Φ(x) = L⁻¹ k(landmarks, x)``, where ``L Lᵀ`` is the landmarks' own matrix.

    `is_whole` says that every training patient is a landmark.
    """

    def __init__(self, bank: KernelBank, weights: FloatArray, is_whole: bool) -> None:
        K = training_kernel(bank, weights)
        if not is_whole:
            K.flat[:: len(K) + 1] += clipped_noise(bank, weights)
        kept, factor = independent_landmarks(K, _NEGLIGIBLE)
        self.inverse = lapack.dtrtri(factor, lower=True)[0]
        self.columns, self.n_columns = FusedColumns(bank, weights, kept), len(kept)

    def __call__(self, X: Views) -> FloatArray:
        """Return the features of these patients."""
        K = self.columns(X)
        return np.asarray(blas.dtrmm(1.0, self.inverse, K.T, lower=True, overwrite_b=True).T)
