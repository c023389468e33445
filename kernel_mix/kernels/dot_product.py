"""Kernels of the inner product."""

from numbers import Real

import numpy as np

from kernel_mix.kernels._inputs import check_whole
from kernel_mix.kernels.euclidean import inner_products, squared_norms
from kernel_mix.kernels.staged import StagedKernel
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Data, FloatArray


def inverse_roots(diagonal: FloatArray) -> FloatArray:
    """Return ``1/√d``, and 0 where `diagonal` is not positive."""
    roots = np.sqrt(np.maximum(diagonal, 0))
    return np.asarray(np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0))


def cosine_normalize(K: FloatArray, row_diagonal: FloatArray, diagonal: FloatArray) -> FloatArray:
    """Overwrite `K` with ``K(x,y) / √(K(x,x) K(y,y))``, which is 0 where a diagonal entry is 0."""
    row_factors, factors = inverse_roots(row_diagonal), inverse_roots(diagonal)
    for rows in row_chunks(K.shape):
        K[rows] *= row_factors[rows, None] * factors  # one product keeps K exactly symmetric
    return K


class _InnerProductKernel(StagedKernel):
    input_kind = "numbers"
    accepts_sparse = True
    always_psd = True
    fold_free = True


class Linear(_InnerProductKernel):
    """The inner product ``⟨x, y⟩``.

    Examples
    --------
    >>> Linear()([[1, 2], [3, 0]])
    array([[5., 3.],
           [3., 9.]])
    """

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return inner products."""
        return inner_products(A, B)

    def diag(self, A: Data) -> FloatArray:
        """Return squared norms."""
        return squared_norms(self.prepare(A))


class Cosine(_InnerProductKernel):
    """``⟨x, y⟩ / (‖x‖ ‖y‖)``, and 0 for a row of zeros."""

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return cosines."""
        return cosine_normalize(inner_products(A, B), squared_norms(A), squared_norms(B))

    def diag(self, A: Data) -> FloatArray:
        """Return 1, or 0 for a row of zeros."""
        return (squared_norms(self.prepare(A)) > 0).astype(np.float64)


class Polynomial(_InnerProductKernel):
    """``(⟨x, y⟩ / p + coef0) ** degree`` for ``p`` features.

    Parameters
    ----------
    degree : int, default=3
        A whole number from 1.
    coef0 : float, default=1.0
        Not negative, which keeps the kernel positive semidefinite.
    """

    finish_parameters = ("degree", "coef0")

    def __init__(self, degree: int = 3, coef0: float = 1.0) -> None:
        self.degree = degree
        self.coef0 = coef0

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return inner products over the number of features."""
        products = inner_products(A, B)
        products /= A.shape[1]
        return products

    def finish(self, P: FloatArray) -> FloatArray:
        """Overwrite scaled inner products with kernel values."""
        degree = check_whole(self.degree, "degree", "Polynomial", least=1)
        if not (isinstance(self.coef0, Real) and 0 <= self.coef0 < np.inf):
            raise ValueError(
                f"Polynomial's coef0 must be 0 or more for a valid kernel, got {self.coef0!r}."
            )
        P += self.coef0
        for rows in row_chunks(P.shape):
            part, base = P[rows], P[rows].copy()
            for bit in f"{degree:b}"[1:]:  # by squaring: np.power is 20 times slower
                part *= part
                if bit == "1":
                    part *= base
        return P

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)`` for each patient."""
        A = self.prepare(A)
        return self.finish(squared_norms(A)[None] / A.shape[1]).ravel()
