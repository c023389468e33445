"""Centred kernels, read in blocks of rows so that no kernel is ever copied whole."""

import numpy as np

from kernel_mix.runtime.threads import row_chunks, run_in_threads, thread_count
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.weights.base import require_finite


class CentredKernels:
    """The kernels that are not constant, each centred and divided by its variance.

    Attributes
    ----------
    varying : ndarray of int
        Positions of the kernels that are kept.
    variances : ndarray
        What each kept kernel was divided by, so that no product over- or underflows.
    """

    def __init__(self, kernels: list[FloatArray]) -> None:
        self.n_kernels, self.n = len(kernels), len(kernels[0])
        average = np.full(self.n, 1 / self.n)
        with np.errstate(invalid="ignore"):
            means = np.array([kernel @ average for kernel in kernels])
        require_finite(means)
        diagonals = np.array([kernel.diagonal() for kernel in kernels])
        variances = diagonals.mean(axis=1) - means.mean(axis=1)
        self.varying = np.flatnonzero(variances > 1e-13 * np.abs(diagonals).max(axis=1))
        self.variances: FloatArray = variances[self.varying]
        self.kernels = [kernels[m] for m in self.varying]
        self._shifts = (means - means.mean(axis=1, keepdims=True) / 2)[self.varying]

    def spread(self, weights: Array) -> FloatArray:
        """Give the weights of the kept kernels their places, and the constant kernels 0."""
        everyone = np.zeros(self.n_kernels)
        everyone[self.varying] = weights
        return everyone

    def chunks(self) -> list[slice]:
        """Slices of rows whose blocks stay in the processor's cache where they can."""
        return row_chunks((self.n, self.n), max(1 << 14, (1 << 18) // max(1, len(self.kernels))))

    def block(self, rows: slice, first_column: int = 0) -> FloatArray:
        """Return some rows of every kept kernel, shaped (kernels, rows, columns)."""
        block = np.empty((len(self.kernels), rows.stop - rows.start, self.n - first_column))
        for kernel, shift, out in zip(self.kernels, self._shifts, block, strict=True):
            np.subtract(kernel[rows, first_column:], shift[first_column:], out=out)
        block -= self._shifts[:, rows, None]
        block *= 1 / self.variances[:, None, None]
        return block

    def products(self, columns: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
        """Return the Frobenius products among the kernels, and those with ``columns columnsᵀ``."""
        size = len(self.kernels)
        chunks = self.chunks()

        def add_up(share: list[slice]) -> FloatArray:
            total = np.zeros((size + 1, size))
            for rows in share:
                # By symmetry only the upper triangle is read; the square on the diagonal is
                # damped so that doubling the total counts it once.
                block = self.block(rows, rows.start)
                square = np.s_[..., : rows.stop - rows.start]
                block[square] *= np.sqrt(0.5)
                flat = block.reshape(size, block.shape[1] * block.shape[2])
                total[:size] += flat @ flat.T
                if columns is not None:
                    ideal = np.dot(columns[rows], columns[rows.start :].T)
                    ideal[square] *= np.sqrt(0.5)
                    total[size] += flat @ ideal.ravel()
            return total

        step = min(thread_count(), len(chunks))
        total = 2 * np.sum(run_in_threads(add_up, [chunks[t::step] for t in range(step)]), axis=0)
        return total[:size], total[size]
