"""The fused kernel between many patients and the landmarks, in single or double precision."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernel_mix.approximation.chunks import count_features, patient_chunks
from kernel_mix.bank import BaseKernel, KernelBank
from kernel_mix.bank.reader import Made
from kernel_mix.kernels import RBF, Linear
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.views import Views

# An RBF's exponent is a difference of terms up to this size; larger ones would cost it digits.
_LARGEST_TERM = 30.0
# Squares of larger values come near the end of single precision.
_LARGEST_VALUE = 1e12


@dataclass(frozen=True)
class _Product:
    """A linear kernel, or the logarithm of an RBF, as one matrix product.

    With ``a = x − centre``, the RBF's exponent ``−λ‖a − b‖² − log(scale)`` is the product of
    ``(a, ‖a‖², 1)`` and ``(2λb, −λ, −λ‖b‖² − log(scale))``. That spares the several passes over
    the matrix that the exact kernel makes so that equal patients are at distance 0.
    """

    right: Array
    centre: FloatArray | None = None

    @classmethod
    def of(cls, fitted: BaseKernel, B: Data, dtype: Any) -> "_Product | None":
        """Return the product for landmarks `B`, if the kernel is one and that is accurate."""
        kernel = fitted.kernel
        if not isinstance(B, np.ndarray) or fitted.diagonal is not None:
            return None
        if type(kernel) is Linear:
            return cls((B / fitted.scale).astype(dtype))
        assert isinstance(kernel, RBF)
        centre, rate = B.mean(axis=0), kernel.rate()
        B = B - centre
        terms = rate * np.vecdot(B, B)
        if terms.max() > _LARGEST_TERM or not _LARGEST_VALUE**-2 < rate < _LARGEST_VALUE**2:
            return None
        right = [2 * rate * B, np.full(len(B), -rate), -terms - np.log(fitted.scale)]
        return cls(np.column_stack(right).astype(dtype), centre)

    def __call__(self, A: Data) -> Array | None:
        """Return the kernel's rows for the features `A`, unless they do not suit."""
        if not isinstance(A, np.ndarray) or not np.vdot(A, A) < _LARGEST_VALUE**2:
            return None
        if self.centre is None:
            return np.asarray(A.astype(self.right.dtype, copy=False) @ self.right.T)
        left = np.empty((len(A), self.right.shape[1]), self.right.dtype)
        centred = np.subtract(A, self.centre, out=left[:, :-2])
        left[:, -2], left[:, -1] = np.vecdot(centred, centred), 1
        K: Array = left @ self.right.T
        return np.exp(K, out=K)


def weighted_kernels(bank: KernelBank, weights: FloatArray) -> dict[str, float]:
    """Return the weights that are not 0, by kernel name."""
    return {name: float(w) for name, w in zip(bank.names, weights, strict=True) if w}


def training_kernel(bank: KernelBank, weights: FloatArray) -> FloatArray:
    """Return the fused square matrix of the training patients of `bank`."""
    used = weighted_kernels(bank, weights)
    return weighted_sum(map(bank.train_matrix, used), used.values())


class FusedColumns:
    """``Σ w_m K_m(x, landmark)``; `landmarks` are positions among the patients of `bank`."""

    def __init__(
        self, bank: KernelBank, weights: FloatArray, landmarks: Array, dtype: Any = np.float64
    ) -> None:
        self.bank, self.landmarks, self.dtype = bank, landmarks, dtype
        self.weights = weighted_kernels(bank, weights)
        self._products = {name: self._product(name) for name in self.weights}

    def _product(self, name: str) -> _Product | None:
        fitted = self.bank[name]
        if type(fitted.kernel) not in (RBF, Linear) or not fitted.present.any():
            return None
        B = self.bank.features(name)
        return _Product.of(fitted, B[self.landmarks] if self._is_direct(name) else B, self.dtype)

    def _is_direct(self, name: str) -> bool:
        """The column of a landmark who lacks the view is the mean of all the bank's columns."""
        return bool(self.bank[name].present.all())

    def __call__(self, X: Views, out: Array | None = None) -> Array:
        """Return the ``(len(X), len(landmarks))`` matrix, in `out` if that is given."""
        out = np.empty((len(X), len(self.landmarks)), self.dtype) if out is None else out
        for rows in patient_chunks(len(X), max(len(self.bank.X), count_features(X))):
            patients, total = X[rows], out[rows]
            by_view: dict[str, Made] = {}
            for position, (name, weight) in enumerate(self.weights.items()):
                view = self.bank.view_of(name)
                by_view = {view: by_view.get(view, {})}  # a view's kernels come together
                K = self._matrix(name, patients, by_view[view])
                if position:
                    total += np.multiply(K, weight, out=K)
                else:
                    np.multiply(K, weight, out=total)
        return out

    def _matrix(self, name: str, X: Views, made: Made) -> Array:
        """Return one kernel's columns as a new matrix."""
        fitted, present = self.bank[name], X.source(self.bank.view_of(name))[1] >= 0
        product = self._products[name] if present.any() else None
        K = None if product is None else product(self.bank.features(name, X, made))
        if K is None:
            return self.bank.matrix(name, X).take(self.landmarks, axis=1)
        if not self._is_direct(name):
            return fitted.fill_absent(K, present).take(self.landmarks, axis=1)
        means, has_view = fitted.means[self.landmarks], fitted.present[self.landmarks]
        return replace(fitted, means=means, present=has_view).fill_absent(K, present)
