"""L1 distances and counts of differing cells, and the Laplacian kernel."""

import numpy as np
from scipy import sparse as sp

from kernel_mix.kernels._pairs import for_strips, mirror_upper, read_only
from kernel_mix.kernels.staged import DistanceKernel
from kernel_mix.runtime.types import Array, Data, FloatArray

# A strip of this many rows stays in the second-level cache while the other side streams past.
_STRIP = 48


def add_gaps(A: Array, B: Array, out: FloatArray, weight: float = 1.0) -> None:
    """Add the summed gaps between rows to `out`; only its upper half is right if ``B is A``.

    The gap is ``|a − b|`` for float64, ``a ≠ b`` for int64, and the differing bits for uint64.
    """
    from kernel_mix.kernels import _mismatch_loops as loops

    left, right = read_only(A), read_only(B)
    for_strips(
        lambda rows, first: loops.add_gaps(left[rows], right, first, weight, out[rows]),
        out.shape,
        B is A,
        steps=4 + A.shape[1] / 4,
        min_rows=_STRIP,
    )


def summed_gaps(A: Array, B: Array, weight: float = 1.0) -> FloatArray:
    """Return the whole matrix of `add_gaps`."""
    out = np.zeros((len(A), len(B)))
    add_gaps(A, B, out, weight)
    return mirror_upper(out) if B is A else out


def sparse_gaps(A: Data, B: Data, *, count: bool) -> FloatArray:
    """Return L1 distances, or counts of differing cells, from the cells that two rows share."""
    from kernel_mix.kernels import _mismatch_loops as loops

    A, B = sp.csr_array(A), sp.csr_array(B)
    starts, columns, values = _compressed(A)
    by_column = _compressed(B.tocsc())
    sizes_a = loops.sparse_sizes(starts, values, count)
    sizes_b = loops.sparse_sizes(read_only(B.indptr.astype(np.int64)), read_only(B.data), count)
    out = np.zeros((A.shape[0], B.shape[0]))

    def fill(rows: slice, _: int) -> None:
        part = out[rows]
        loops.add_sparse_overlaps((starts[rows.start :], columns, values), by_column, count, part)
        part *= -2
        part += sizes_a[rows, None] + sizes_b

    shared_cells = A.nnz / A.shape[0] * B.nnz / B.shape[0] / A.shape[1]
    for_strips(fill, out.shape, symmetric=False, steps=16 + 4 * shared_cells)
    return out


def _compressed(M: Data) -> tuple[Array, Array, FloatArray]:
    return read_only(M.indptr.astype(np.int64)), read_only(M.indices), read_only(M.data)


def l1_distances(A: Data, B: Data) -> FloatArray:
    """Return ``Σ |a − b|`` for all pairs of dense or CSR rows, exactly 0 for duplicates."""
    if sp.issparse(A) or sp.issparse(B):
        return sparse_gaps(A, B, count=False)
    return summed_gaps(A, B)


class Laplacian(DistanceKernel):
    """``exp(−λ Σ |x_i − y_i|)``, in which one wild feature weighs less than in `RBF`.

    Parameters
    ----------
    lam : float or "median", default="median"
        The rate ``λ``, which is scikit-learn's ``gamma``. ``"median"`` sets ``1/λ`` to the median
        non-zero distance between training patients; the fitted value is ``lam_``.

    Examples
    --------
    >>> Laplacian(lam=1 / 7)([[0, 0]], [[3, 4]]).round(6)
    array([[0.367879]])
    """

    input_kind = "numbers"
    accepts_sparse = True
    always_psd = True
    fold_free = True
    shift_invariant = True

    def __init__(self, lam: float | str = "median") -> None:
        self.lam = lam

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return L1 distances."""
        return l1_distances(A, B)
