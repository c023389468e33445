"""Weighted sums of matrices."""

from collections.abc import Iterable

import numpy as np

from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import FloatArray


def weighted_sum(matrices: Iterable[FloatArray], weights: Iterable[float]) -> FloatArray:
    """Return ``Σ w K`` as a new C-ordered matrix, holding one of `matrices` at a time."""
    stream, total = iter(matrices), None
    for weight in weights:
        K = next(stream)
        if total is None:
            total = np.multiply(weight, K, order="C")
        elif weight != 0:
            for rows in row_chunks(K.shape, 1 << 15):
                total[rows] += K[rows] if weight == 1 else weight * K[rows]
        del K  # before the next one is built
    assert total is not None
    return total
