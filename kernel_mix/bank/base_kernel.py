"""One fitted base kernel: validity, normalisation and absent patients."""

from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np
from scipy import linalg

from kernel_mix.bank.features import FittedStep
from kernel_mix.kernels import Kernel
from kernel_mix.kernels.dot_product import cosine_normalize
from kernel_mix.psd import check_psd, check_symmetric, eigenvalue_bound, factorizes, kernel_variance
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray

NORMALIZATIONS = (None, "trace", "cosine", "variance")


@dataclass(frozen=True)
class Stage:
    """Fitted preprocessing, and the kernel as far as `fit_rows`: all that a bandwidth shares."""

    steps: tuple[FittedStep, ...]
    kernel: Kernel
    token: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class BaseKernel:
    """What the training patients taught one kernel. It holds no patient's features.

    Attributes
    ----------
    kernel : Kernel
        The fitted kernel.
    stage : Stage
        The fitted preprocessing.
    present : ndarray of bool
        Which training patients have the view. Other vectors here cover those patients only.
    scale : float
        What ``"trace"`` or ``"variance"`` normalisation divides by.
    variance : float
        The variance of the normalised kernel.
    means : ndarray
        Each training patient's mean entry: the row of a patient who lacks the view.
    """

    stage: Stage
    kernel: Kernel
    present: Array
    scale: float = 1.0
    variance: float = 0.0
    means: FloatArray = field(default_factory=lambda: np.empty(0))
    #: The training diagonal, kept only for cosine normalisation.
    diagonal: FloatArray | None = None
    #: The eigenvalues and eigenvectors that clipping removes.
    negative_part: tuple[FloatArray, FloatArray] | None = None
    token: str = field(default_factory=lambda: uuid4().hex)

    @property
    def grand_mean(self) -> float:
        """The entry between two patients who both lack the view."""
        return float(self.means.mean()) if len(self.means) else 0.0

    def learn(
        self, P: FloatArray, name: str, normalize: str | None, on_indefinite: str, psd_tol: float
    ) -> FloatArray:
        """Learn from the training `pairwise` matrix, which is overwritten; return the kernel."""
        K = self._finish(P)
        if not self.kernel.always_psd:
            self._check(K, f"Kernel {name!r}", on_indefinite, psd_tol)
        self._clip_square(K)
        if normalize == "cosine":
            self.diagonal = K.diagonal().copy()
        elif normalize is not None:
            variance = kernel_variance(K) if normalize == "variance" else 0.0
            self.scale = variance or float(K.diagonal().mean()) or 1.0
        self._normalize(K, self.diagonal)
        self.means = K.mean(axis=0)
        self.variance = kernel_variance(K)
        return self.fill_absent(K, self.present)

    def _check(self, K: FloatArray, name: str, on_indefinite: str, psd_tol: float) -> None:
        if on_indefinite == "raise":
            check_psd(K, psd_tol, name=name)
            return
        check_symmetric(K, psd_tol, name)
        if not factorizes(K, eigenvalue_bound(K, psd_tol)):
            values, vectors = linalg.eigh(K, driver="evd", check_finite=False)
            negative = values < -len(K) * np.finfo(np.float64).eps * np.abs(values).max()
            self.negative_part = values[negative], vectors[:, negative]

    def _clip_square(self, K: FloatArray) -> None:
        if self.negative_part is not None:
            values, vectors = self.negative_part
            root = vectors * np.sqrt(-values)
            K += root @ root.T

    def _finish(self, P: FloatArray) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):
            K = self.kernel.finish(P)
            finite = np.isfinite(K.sum())
        if not finite:
            raise ValueError(
                f"{type(self.kernel).__name__} gave NaN or infinite values. Scale the features "
                'with preprocess="standardize", or check the kernel\'s formula.'
            )
        return K

    def _normalize(self, K: FloatArray, row_diagonal: FloatArray | None) -> None:
        if self.diagonal is not None and row_diagonal is not None:
            cosine_normalize(K, row_diagonal, self.diagonal)
        elif self.scale != 1:
            K /= self.scale

    def training_matrix(self, P: FloatArray) -> FloatArray:
        """Return again what `learn` returned."""
        K = self._finish(P)
        self._clip_square(K)
        self._normalize(K, self.diagonal)
        return self.fill_absent(K, self.present)

    def new_matrix(
        self, P: FloatArray, present: Array, raw_diagonal: FloatArray | None = None
    ) -> FloatArray:
        """Return the ``(n_new, n_train)`` kernel from the `pairwise` values of present patients.

        `P` is overwritten. Cosine normalisation needs `raw_diagonal`, their own ``k(x, x)``.
        """
        K = self._finish(P)
        if self.negative_part is not None:
            if raw_diagonal is not None:
                raw_diagonal = self.clipped_diagonal(K, raw_diagonal)
            vectors = self.negative_part[1]
            K -= (K @ vectors) @ vectors.T
        self._normalize(K, raw_diagonal)
        return self.fill_absent(K, present)

    def clipped_diagonal(self, K: FloatArray, raw_diagonal: FloatArray) -> FloatArray:
        """Return new patients' ``k(x, x)`` without the negative part, given their raw rows `K`."""
        assert self.negative_part is not None
        values, vectors = self.negative_part
        return np.asarray(raw_diagonal - (K @ vectors) ** 2 @ (1 / values))

    def fill_absent(self, K: FloatArray, present: Array) -> FloatArray:
        """Add rows and columns for absent patients, who stand at the training mean."""
        if present.all() and self.present.all():
            return K
        full = np.empty((len(present), len(self.present)))
        absent_row = np.full(len(self.present), self.grand_mean)
        absent_row[self.present] = self.means
        full[~present] = absent_row
        if not K.size:
            full[present] = absent_row
            return full
        # The training rows reuse the column means, which keeps the matrix exactly symmetric.
        row_means = self.means if present is self.present else K.mean(axis=1)
        columns = np.where(self.present, np.cumsum(self.present) - 1, K.shape[1])
        rows = np.flatnonzero(present)
        for chunk in row_chunks(K.shape, 1 << 16):
            full[rows[chunk]] = np.column_stack([K[chunk], row_means[chunk]]).take(columns, axis=1)
        return full
