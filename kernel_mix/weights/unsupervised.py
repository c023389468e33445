"""Weights that need no target (Mariette and Villa-Vialaneix 2018)."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import FloatArray
from kernel_mix.solvers.quadratic import minimize_on_simplex
from kernel_mix.weights._centred import CentredKernels
from kernel_mix.weights.base import Solution, WeightLearner


class Statis(WeightLearner):
    """The consensus: the leading eigenvector of the cosines between the centred kernels.

    A kernel that resembles the others gets more weight, and a constant one none. Two kernels
    always get the same weight.
    """

    needs_target = False

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the leading eigenvector."""
        centred = CentredKernels(kernels)
        gram, _ = centred.products()
        norms = np.sqrt(gram.diagonal())
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        # Unrelated kernels tie for the largest eigenvalue: take the vector nearest to equal.
        leading = vectors[:, values >= values.max(initial=0) * (1 - 1e-10)]
        return Solution(centred.spread(np.maximum(leading @ leading.sum(axis=0), 0)))


class Topology(WeightLearner):
    """Keep neighbours close: minimise ``wᵀ S w`` over the simplex (sparse UMKL).

    ``S_mm' = Σ_ij W_ij ⟨K̃_m[i] − K̃_m[j], K̃_m'[i] − K̃_m'[j]⟩``, where ``W_ij`` counts the kernels
    in which one of ``i`` and ``j`` is among the other's nearest neighbours. The criterion favours
    kernels of small scale, so normalise them. A constant kernel, which would always win, gets 0.

    Parameters
    ----------
    n_neighbors : int, default=5
        Neighbours of each patient, by the distance that each kernel induces.
    """

    needs_target = False

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the minimiser."""
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        centred = CentredKernels(kernels)
        size = len(centred.kernels)
        if size == 0:
            return Solution(np.zeros(len(kernels)))
        n_neighbors = min(self.n_neighbors, centred.n - 1)
        counts = sum(_neighbour_graph(kernel, n_neighbors) for kernel in centred.kernels)
        laplacian = sparse.csgraph.laplacian(counts).tocsr()
        # S is twice tr(K̃_m L K̃_m'), with L the Laplacian of W.
        roughness = np.zeros((size, size))
        for rows in centred.chunks():
            block = centred.block(rows)
            smoothed = block.reshape(-1, centred.n) @ laplacian
            roughness += block.reshape(size, -1) @ smoothed.reshape(size, -1).T
        scales = centred.variances / centred.variances.max()
        return Solution(centred.spread(minimize_on_simplex(roughness * np.outer(scales, scales))))


def _neighbour_graph(kernel: FloatArray, n_neighbors: int) -> Any:
    n = len(kernel)
    nearest = np.empty((n, n_neighbors), dtype=np.intp)
    for rows in row_chunks(kernel.shape):
        distances = kernel.diagonal() - 2 * kernel[rows]  # squared, less a constant in each row
        np.fill_diagonal(distances[:, rows], np.inf)
        nearest[rows] = np.argpartition(distances, n_neighbors - 1, axis=1)[:, :n_neighbors]
    edges = (np.repeat(np.arange(n), n_neighbors), nearest.ravel())
    graph = sparse.csr_array((np.ones(nearest.size), edges), shape=(n, n))
    return graph.maximum(graph.T)
