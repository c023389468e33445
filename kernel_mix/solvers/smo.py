"""The dual problem that the SVM, EasyMKL and Lp-norm MKL share, solved from any starting point."""

import numpy as np

from kernel_mix.runtime.types import Array, FloatArray


def solve_dual(
    kernel: FloatArray,
    linear: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    start: FloatArray,
    *,
    groups: Array | None = None,
    tol: float,
    max_iter: int,
) -> tuple[FloatArray, int, bool]:
    """Minimise ``βᵀ K β / 2 − linearᵀ β`` in a box, keeping each group's sum as in `start`.

    Parameters
    ----------
    kernel : ndarray of shape (n, n)
        Positive semidefinite, of any scale.
    linear, lower, upper, start : ndarray of shape (n,)
        The linear term, the box, and a point inside the box.
    groups : ndarray of shape (n,), optional
        Each variable's group, counted from 0. By default there is one group.
    tol : float
        Stop when no feasible pair's gradients differ by this much.
    max_iter : int
        The most pairs to update.

    Returns
    -------
    beta : ndarray of shape (n,)
    n_iter : int
    converged : bool
    """
    from kernel_mix.solvers._smo_loops import minimize

    # Pairs are ranked in float32, so the kernel and the gradient are brought into its range.
    size = float(kernel.diagonal().max())
    size = size if size > 0 else 1.0
    in_range = 1e-3 < size < 1e6 and kernel.flags.writeable and kernel.flags.c_contiguous
    matrix, scale = (kernel, 1.0) if in_range else (np.divide(kernel, size, order="C"), size)
    unit = 1e3 * tol
    beta = np.array(start, dtype=np.float64)
    codes = np.zeros(len(beta), np.int32) if groups is None else groups.astype(np.int32)
    n_iter, converged = minimize(
        matrix,
        scale / unit,
        linear / unit,
        np.array(lower, dtype=np.float64),
        np.array(upper, dtype=np.float64),
        codes,
        int(codes.max()) + 1,
        beta,
        (linear - kernel @ beta) / unit,
        tol / unit,
        int(max_iter),
        np.inf,
    )
    return beta, n_iter, converged
