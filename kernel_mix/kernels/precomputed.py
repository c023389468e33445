"""The kernel whose matrix the user brings."""

import numpy as np

from kernel_mix.kernels._inputs import as_numbers
from kernel_mix.kernels.base import Kernel
from kernel_mix.runtime.types import Data, FloatArray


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


def precomputed_block(A: Data, B: Data, kernel: str) -> FloatArray:
    """Return a copy of `A`, after checking that it has a column for each row of `B`."""
    block = np.array(as_numbers(A, kernel))
    if block.shape[1] != np.shape(B)[0]:
        raise ValueError(
            f"{kernel} expects a {len(block)} × {np.shape(B)[0]} matrix, got {len(block)} × "
            f"{block.shape[1]}. If these are features, use a kernel such as Linear."
        )
    return block
