"""Kernels for categories and for presence or absence."""

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.kernels._inputs import as_numbers, both, check_same_width, count_rows
from kernel_mix.kernels.euclidean import inner_products, squared_norms
from kernel_mix.kernels.manhattan import sparse_gaps, summed_gaps
from kernel_mix.kernels.staged import DistanceKernel, StagedKernel
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, Data, FloatArray

# Up to this many levels, one bit for each level of each cell beats comparing cells.
_FEW_LEVELS = 32


def count_differences(A: Data, B: Data) -> FloatArray:
    """Return the number of positions at which two rows differ: floats, CSR floats or objects."""
    if object in (A.dtype, B.dtype):
        A, B = _shared_codes(A, B)
    elif sp.issparse(A) or sp.issparse(B):
        return sparse_gaps(A, B, count=True)
    if small := _as_small_integers(A, B, -128, 127):
        levels = range(int(min(map(np.min, small))), int(max(map(np.max, small))) + 1)
        if len(levels) <= _FEW_LEVELS:
            return summed_gaps(*both(lambda M: _level_bits(M, levels), *small), 0.5)
    # Adding 0 turns −0.0 into 0.0, after which equal numbers have equal bits.
    return summed_gaps(*both(lambda M: (M + 0.0).view(np.int64), A, B))


def _as_small_integers(A: Array, B: Array, low: int, high: int) -> tuple[Array, Array] | None:
    """Return both sides as bytes, if every cell is a whole number from `low` to `high`."""
    with np.errstate(invalid="ignore"):
        small = both(lambda M: M.astype(np.int8), A, B)
    sides = [(small[0], A)] if B is A else zip(small, (A, B), strict=True)
    fits = all(low <= S.min() and S.max() <= high and (S == M).all() for S, M in sides)
    return small if fits else None


def _shared_codes(A: Data, B: Data) -> tuple[Array, Array]:
    sides = [M.toarray() if sp.issparse(M) else M for M in ([A] if B is A else [A, B])]
    codes = pd.factorize(np.concatenate(sides, dtype=object).ravel(), size_hint=_FEW_LEVELS)[
        0
    ].reshape(-1, A.shape[1])
    if codes.min() < 0:
        raise ValueError('Hamming got empty cells. Fill them, with "unknown" if that is a level.')
    return (codes, codes) if B is A else (codes[: A.shape[0]], codes[A.shape[0] :])


def _level_bits(codes: Array, levels: range) -> Array:
    """Give each cell one bit a level: two cells at different levels differ in two bits."""
    planes = np.hstack([np.packbits(codes == level, axis=1) for level in levels])
    return np.pad(planes, [(0, 0), (0, -planes.shape[1] % 8)]).view(np.uint64)


def tanimoto_similarities(A: Data, B: Data) -> FloatArray:
    """Return ``⟨a,b⟩ / (‖a‖² + ‖b‖² − ⟨a,b⟩)`` for dense or CSR rows, and 1 for two empty ones."""
    binary = None if sp.issparse(A) or sp.issparse(B) else _as_small_integers(A, B, 0, 1)
    if binary:
        K = summed_gaps(*both(lambda M: _level_bits(M, range(1, 2)), *binary), -0.5)
        norms_a, norms_b = both(lambda M: M.sum(axis=1, dtype=np.float64), *binary)
    else:
        K = inner_products(A, B)
        norms_a = K.diagonal().copy() if B is A else squared_norms(A)
        norms_b = norms_a if B is A else squared_norms(B)
    for rows in row_chunks(K.shape, 1 << 16):
        union = norms_a[rows, None] + norms_b
        if binary:  # from the number of differing cells to the inner product
            K[rows] += union / 2
        union -= K[rows]
        with np.errstate(invalid="ignore"):
            K[rows] /= union
    K[np.ix_(norms_a == 0, norms_b == 0)] = 1
    return K


class Hamming(DistanceKernel):
    """``exp(−λ · number of differing positions)``, for genotypes and other categories.

    Cells are numbers or text. A list of strings of one length is read letter by letter.

    Parameters
    ----------
    lam : float or "median", default="median"
        The rate ``λ``. ``"median"`` sets ``1/λ`` to the median non-zero count between training
        patients; the fitted value is ``lam_``.

    Examples
    --------
    >>> Hamming(lam=0.5)([[0, 1, 2]], [[0, 2, 1]]).round(6)
    array([[0.367879]])
    >>> Hamming(lam=0.5)(["ACG"], ["AGC"]).round(6)
    array([[0.367879]])
    """

    accepts_sparse = True
    reads_raw = True
    always_psd = True
    fold_free = True

    def __init__(self, lam: float | str = "median") -> None:
        self.lam = lam

    def prepare(self, A: Data) -> Data:
        """Return a float matrix, or a matrix of objects if there is text."""
        if sp.issparse(A):
            return as_numbers(A, "Hamming", sparse=True)
        cells = np.asarray(A, dtype=None if hasattr(A, "shape") else object)
        if cells.ndim == 1 and all(isinstance(row, str | list | tuple | np.ndarray) for row in A):
            if len(lengths := {len(row) for row in A}) > 1:
                raise ValueError(
                    f"Hamming needs sequences of one length, but got lengths from {min(lengths)} "
                    f"to {max(lengths)}. Align or pad them."
                )
            cells = np.array([list(row) for row in A], dtype=object)
        if cells.dtype.kind in "biufc" or cells.ndim != 2 or cells.size == 0:
            return as_numbers(cells, "Hamming")
        return cells.astype(object, copy=False)

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the numbers of differing positions."""
        check_same_width(A, B, "Hamming")
        return count_differences(A, B)


class Tanimoto(StagedKernel):
    """``⟨x,y⟩ / (‖x‖² + ‖y‖² − ⟨x,y⟩)``, and 1 for two empty rows.

    On 0/1 data, such as mutations, this is the Jaccard index: shared absences count for nothing.

    Examples
    --------
    >>> Tanimoto()([[1, 1, 0]], [[0, 1, 1]]).round(6)
    array([[0.333333]])
    """

    input_kind = "numbers"
    accepts_sparse = True
    reads_raw = True
    always_psd = True
    fold_free = True

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the similarities."""
        return tanimoto_similarities(A, B)

    def diag(self, A: Data) -> FloatArray:
        """Return ones."""
        return np.ones(count_rows(A))
