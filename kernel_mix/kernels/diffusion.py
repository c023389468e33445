"""The kernel that smooths each patient's values along a graph of the features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse as sp
from scipy.special import ive

from kernel_mix.kernels._graphs import graph_laplacian
from kernel_mix.kernels._inputs import (
    as_numbers,
    check_positive,
    check_same_width,
    column_names,
    match_columns,
)
from kernel_mix.kernels._pairs import mirror_upper
from kernel_mix.kernels.euclidean import inner_products, squared_norms
from kernel_mix.kernels.staged import StagedKernel
from kernel_mix.runtime.memory import TooLargeError
from kernel_mix.runtime.threads import row_chunks, run_in_threads, thread_count
from kernel_mix.runtime.types import Data, FloatArray

# The number of patients that `chebyshev_step` takes at a time.
_LANES = 8
_MAX_DENSE_FEATURES = 4000
# The largest time × degree: the series then has about 8,000 terms.
_MAX_REACH = 1e6


def heat_flow(L: Data, time: float, n_rows: int) -> Callable[[Data], FloatArray]:
    """Return the map ``X → X exp(−time·L)``, by the cheaper route for `n_rows` rows in all."""
    p, degrees = L.shape[0], L.diagonal()
    # No eigenvalue exceeds a node's degree plus the mean degree of its neighbours.
    linked = degrees > 0
    bound = float(np.max((abs(L) @ degrees)[linked] / degrees[linked], initial=1e-300))
    reach = time * bound / 2
    n_terms = 20 + 9 * np.sqrt(reach)
    if p <= _MAX_DENSE_FEATURES and (reach > _MAX_REACH or p**3 < n_terms * L.nnz * n_rows):
        rates, modes = np.linalg.eigh(L.toarray())
        kept = np.exp(-time * np.where(rates > 1e-14 * bound, rates, 0))
        return lambda X: np.asarray((X @ modes * kept) @ modes.T)
    if reach > _MAX_REACH:
        raise TooLargeError(
            f"Diffusion's beta is too large for a graph of {p:,} features with degrees up to "
            f"{degrees.max():.3g}. Lower beta, or scale the weights to at most 1."
        )
    coefficients = ive(np.arange(int(n_terms)), reach)
    coefficients = coefficients[: max(2, np.count_nonzero(coefficients > 1e-16))]
    coefficients[1:] *= 2
    doubled = sp.csr_array(2 * sp.eye_array(p) - 4 * (L / bound))
    return lambda X: _chebyshev_series(doubled, coefficients, X)


def _chebyshev_series(doubled: Data, coefficients: FloatArray, X: Data) -> FloatArray:
    """Return ``X Σ c_k T_k(M)`` for `doubled` ``= 2M``.

    With ``M = I − 2L/bound`` and Bessel coefficients, the sum is the heat kernel.
    """
    from kernel_mix.kernels._diffusion_loops import chebyshev_step

    M = (doubled.indptr.astype(np.uint64), doubled.indices.astype(np.uint32), doubled.data)
    out = np.empty(X.shape)

    def flow(rows: slice) -> None:
        height = rows.stop - rows.start
        current = np.zeros((X.shape[1], _LANES))
        current[:, :height] = (X[rows].toarray() if sp.issparse(X) else X[rows]).T
        previous, total = doubled @ current / 2, coefficients[0] * current  # T₋₁ = T₁
        for coefficient in coefficients[1:]:
            chebyshev_step(M, current, previous, coefficient, total)
            current, previous = previous, current
        out[rows] = total[:, :height].T

    run_in_threads(flow, row_chunks((X.shape[0], 1), _LANES))
    return out


class _Table(NamedTuple):
    values: Data
    features: pd.Index | None


class Diffusion(StagedKernel):
    """``xᵀ exp(−βL) y``, where ``L`` is the Laplacian of a graph on the features.

    Patients are alike if their values lie on the same or on neighbouring features. A large sparse
    graph is never made dense: time grows with its edges and with ``√(β · largest degree)``.

    Parameters
    ----------
    graph : matrix, frame or list of tuples
        A symmetric adjacency matrix, dense or sparse, in the order of the features; a square frame
        with names on both axes; or edges ``(from, to)`` or ``(from, to, weight)``, as tuples or a
        table. Names are matched to the view's columns, or to positions if it has no names. Edges
        have no direction and count once. An edge with an end outside the features is left out.
    beta : float, default=1.0
        How far values spread. Near 0 the kernel is `Linear`.

    Examples
    --------
    >>> genes = pd.DataFrame({"TP53": [1, 0], "MDM2": [0, 1]})
    >>> Diffusion([("TP53", "MDM2")], beta=0.5)(genes).round(5)
    array([[0.68394, 0.31606],
           [0.31606, 0.68394]])
    """

    input_kind = "frame"
    accepts_sparse = True
    always_psd = True
    fold_free = True

    def __init__(self, graph: Any = None, beta: float = 1.0) -> None:
        self.graph = graph
        self.beta = beta

    def prepare(self, A: Data) -> _Table:
        """Return the values with their feature names, in the training order if there is one."""
        A = match_columns(A, getattr(self, "features_", None))
        return _Table(as_numbers(A, "Diffusion", sparse=True), column_names(A))

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Match the graph to the features."""
        self.features_ = column_names(A)
        self.laplacian_ = self._match(
            self.prepare(A) if self.features_ is None else _Table(A, self.features_)
        )

    def _match(self, table: _Table) -> Data:
        positions = pd.RangeIndex(table.values.shape[1])
        return graph_laplacian(self.graph, positions if table.features is None else table.features)

    def _flow(self, table: _Table, share: float, n_rows: int) -> Callable[[Data], FloatArray]:
        L = self.laplacian_ if hasattr(self, "laplacian_") else self._match(table)
        check_same_width(table.values, L, "Diffusion")
        return heat_flow(L, share * check_positive(self.beta, "beta", "Diffusion"), n_rows)

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the kernel matrix."""
        check_same_width(A.values, B.values, "Diffusion")
        if B is A and not sp.issparse(A.values):  # half the time on each side takes fewer terms
            smooth = self._flow(A, 0.5, len(A.values))(A.values)
            return inner_products(smooth, smooth)
        swap = B.values.shape[0] < A.values.shape[0]
        few, many = (B.values, A.values) if swap else (A.values, B.values)
        flow = self._flow(A if B.features is None else B, 1, few.shape[0])
        K = np.empty((A.values.shape[0], B.values.shape[0]))
        for rows in _batches(few):
            (K if swap else K.T)[:, rows] = many @ flow(few[rows]).T
        return mirror_upper(K) if B is A else K

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)`` for each patient."""
        table = self.prepare(A)
        X = table.values
        flow = self._flow(table, 0.5, X.shape[0])
        return np.concatenate([squared_norms(flow(X[rows])) for rows in _batches(X)])


def _batches(X: Data) -> list[slice]:
    """Cut `X` into as many rows as keep all threads busy, since each becomes dense."""
    return row_chunks((X.shape[0], 1), _LANES * max(2 * thread_count(), (1 << 16) // X.shape[1]))
