"""The kernel whose matrix the user brings."""

import numpy as np

from kernel_mix.kernels._inputs import as_numbers
from kernel_mix.kernels.base import Kernel
from kernel_mix.runtime.types import Data, FloatArray

# Shares of the largest distance: what saving as text may cost, and what is no distance at all.
_DISTANCE_TOLERANCE = 1e-5
_ROUNDING = 1e-12


class Precomputed(Kernel):
    """The block itself is the kernel matrix; a combiner picks its training columns."""

    input_kind = "precomputed"
    reads_raw = True
    uses_target = False

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Return a copy of `A`, which has one column for each patient of `B`."""
        return precomputed_block(A, B, "Precomputed")

    def prepare_pair(self, A: Data, B: Data = None) -> tuple[Data, Data]:
        """Leave both sides as they are: their columns are patients, not features."""
        return A, A if B is None else B

    def diag(self, A: Data) -> FloatArray:
        """Return the diagonal of the square matrix `A`."""
        return self(A).diagonal().copy()


def precomputed_distances(A: Data, B: Data) -> FloatArray:
    """Return a checked copy of the distances `A`, which are square if ``B is A``."""
    D = precomputed_block(A, B, 'ExponentialDistance(metric="precomputed")')
    tolerance = _DISTANCE_TOLERANCE * max(D.max(), 0)
    if (least := D.min()) < -tolerance:
        raise ValueError(
            f"Precomputed distances must not be negative, got {least:.3g}. "
            "If this is a matrix of similarities, use Precomputed."
        )
    if B is A:
        if (own := D.diagonal().max()) > tolerance:
            raise ValueError(
                f"Precomputed distances must have a zero diagonal, got {own:.3g}. "
                "If this is a matrix of similarities, use Precomputed."
            )
        if (gap := (D - D.T).max()) > tolerance:
            raise ValueError(
                f"Precomputed distances must be symmetric, but d(i, j) and d(j, i) differ by up "
                f"to {gap:.3g}. Put rows and columns in one order, and fill both triangles."
            )
        D = (D + D.T) / 2
        np.fill_diagonal(D, 0)
        D[_ROUNDING * D.max() > D] = 0  # or rounding between duplicates becomes the median
    return np.maximum(D, 0, out=D)


def precomputed_block(A: Data, B: Data, kernel: str) -> FloatArray:
    """Return a copy of `A`, after checking that it has a column for each row of `B`."""
    block = np.array(as_numbers(A, kernel))
    if block.shape[1] != np.shape(B)[0]:
        raise ValueError(
            f"{kernel} expects a {len(block)} × {np.shape(B)[0]} matrix, got {len(block)} × "
            f"{block.shape[1]}. If these are features, use a kernel such as Linear."
        )
    return block
