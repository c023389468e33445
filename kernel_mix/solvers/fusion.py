"""Weighted sums of matrices."""

from collections.abc import Sequence

import numpy as np

from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray


def weighted_sum(matrices: Sequence[Array], weights: Array) -> FloatArray:
    """Return ``Σ weights[m] · matrices[m]`` as a new array, with no temporary of that size."""
    total = np.zeros(matrices[0].shape)
    terms = [(w, matrix) for w, matrix in zip(weights, matrices, strict=True) if w != 0]
    for rows in row_chunks(total.shape, 1 << 16):
        part = total[rows]
        for weight, matrix in terms:
            part += matrix[rows] if weight == 1 else weight * matrix[rows]
    return total
