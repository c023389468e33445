"""Inner products and Euclidean distances through BLAS, and the RBF kernel."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from kernel_mix.kernels.staged import DistanceKernel
from kernel_mix.runtime.threads import row_chunks, run_in_threads, run_on_rows
from kernel_mix.runtime.types import Array, Data, FloatArray

# A squared distance below this share of the squared norms has lost half its digits.
_CANCELLATION = 1e-7
# Centring pays once the offset's square is this many times the variance.
_LARGE_OFFSET = 1e3
# So many rows tell an offset well enough.
_OFFSET_ROWS = 16
# Above this share of stored cells, dense BLAS beats the sparse product.
_DENSE_ENOUGH = 0.03


def inner_products(A: Data, B: Data) -> FloatArray:
    """Return ``A Bᵀ`` as a dense matrix, for dense or CSR input."""
    if not (sp.issparse(A) and sp.issparse(B)):
        return np.ascontiguousarray(A @ B.T)
    products = np.zeros((A.shape[0], B.shape[0]))
    if min(M.nnz / max(1, M.shape[0] * M.shape[1]) for M in (A, B)) < _DENSE_ENOUGH:
        transposed = B.T.tocsr()
        run_in_threads(
            lambda rows: (A[rows] @ transposed).toarray(out=products[rows]),
            row_chunks(products.shape),
        )
        return products
    left = A.tocsc()
    right = left if B is A else B.tocsc()
    for columns in row_chunks((A.shape[1], max(products.shape)), max(1 << 21, products.size)):
        part = left[:, columns].toarray()
        products += part @ (part if B is A else right[:, columns].toarray()).T
    return products


def squared_norms(A: Data) -> FloatArray:
    """Return ``‖a‖²`` for each row of a dense or CSR matrix."""
    return np.asarray(A.multiply(A).sum(axis=1) if sp.issparse(A) else np.vecdot(A, A)).ravel()


def large_offset(A: Data) -> FloatArray | None:
    """Return rough column means if they dwarf the spread, so that centring keeps precision."""
    if sp.issparse(A):
        return None
    A = A[:: max(1, len(A) // _OFFSET_ROWS)]
    mean: FloatArray = A.mean(axis=0)
    offset = mean @ mean
    return mean if offset > _LARGE_OFFSET * (squared_norms(A).mean() - offset) else None


def squared_distances(A: Data, B: Data, offset: FloatArray | None = None) -> FloatArray:
    """Return ``‖a − b‖²`` for all pairs, exactly 0 for duplicates, after subtracting `offset`."""
    if offset is not None and len(offset) == A.shape[1] and not (sp.issparse(A) or sp.issparse(B)):
        A, B = (A - offset,) * 2 if B is A else (A - offset, B - offset)
    return distances_from_products(inner_products(A, B), A, B)


def distances_from_products(D: FloatArray, A: Data, B: Data) -> FloatArray:
    """Overwrite the inner products ``A Bᵀ`` with squared distances."""
    norms_a = D.diagonal().copy() if B is A else squared_norms(A)
    norms_b = norms_a if B is A else squared_norms(B)

    def expand(rows: slice) -> Array:
        part, total = D[rows], norms_a[rows, None] + norms_b
        part *= -2
        part += total
        total *= _CANCELLATION
        doubtful = part < total
        if B is A:
            np.fill_diagonal(doubtful[:, rows], False)
        return np.flatnonzero(doubtful) + int(rows.start) * len(norms_b)

    doubtful = np.concatenate(run_on_rows(expand, D.shape))
    if len(doubtful):
        D.flat[doubtful] = _paired_squared_distances(A, B, *np.divmod(doubtful, D.shape[1]))
    return D


def _paired_squared_distances(A: Data, B: Data, rows: Array, columns: Array) -> FloatArray:
    """Subtract the given pairs directly, each distinct pair once: duplicates can be many."""
    rows, columns = _first_twins(A, rows), _first_twins(B, columns)
    pairs, inverse = np.unique(rows * B.shape[0] + columns, return_inverse=True)
    rows, columns = np.divmod(pairs, B.shape[0])
    parts = [
        squared_norms(A[rows[chunk]] - B[columns[chunk]])
        for chunk in row_chunks((len(pairs), A.shape[1]))
    ]
    return np.concatenate(parts)[inverse]


def _first_twins(A: Data, rows: Array) -> Array:
    """Replace each row number by that of the first identical row among them."""
    first: dict[bytes, int] = {}
    twin = np.arange(A.shape[0])
    for row in np.flatnonzero(np.bincount(rows)):
        if sp.issparse(A):
            cells = slice(A.indptr[row], A.indptr[row + 1])
            content = A.indices[cells].tobytes() + A.data[cells].tobytes()
        else:
            content = A[row].tobytes()
        twin[row] = first.setdefault(content, int(row))
    return twin[rows]


class SquaredDistanceKernel(DistanceKernel):
    """``exp(−d² / σ²)`` of the squared distances that `measure` gives."""

    finish_parameters = ("sigma",)
    bandwidth_parameter = "sigma"

    def bandwidth_from_median(self, median: float) -> float:
        """Return ``σ`` for the median squared distance."""
        return float(np.sqrt(median))

    def rate(self) -> float:
        """Return ``1/σ²``."""
        return self.bandwidth() ** -2


class RBF(SquaredDistanceKernel):
    """The Gaussian kernel ``exp(−‖x − y‖² / σ²)``.

    There is no factor 2: scikit-learn's ``gamma`` is ``1/σ²``.

    Parameters
    ----------
    sigma : float or "median", default="median"
        The bandwidth. ``"median"`` sets ``σ²`` to the median non-zero squared distance between
        training patients; the fitted value is ``sigma_``.

    Examples
    --------
    >>> RBF(sigma=5)([[0, 0]], [[3, 4]]).round(6)
    array([[0.367879]])
    """

    input_kind = "numbers"
    accepts_sparse = True
    always_psd = True
    shift_invariant = True

    def __init__(self, sigma: float | str = "median") -> None:
        self.sigma = sigma

    @property
    def fold_free(self) -> bool:  # type: ignore[override]
        """False once distances are taken around the training mean."""
        return getattr(self, "offset_", None) is None

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Note a large common offset of the features."""
        self.offset_ = large_offset(self.prepare(A))

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return squared Euclidean distances."""
        return squared_distances(
            A, B, self.offset_ if hasattr(self, "offset_") else large_offset(B)
        )
