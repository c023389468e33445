"""Work through all pairs of patients in threads, only the upper half of a symmetric matrix."""

from collections.abc import Callable

import numpy as np

from kernel_mix.runtime.threads import row_chunks, run_in_threads
from kernel_mix.runtime.types import Array, FloatArray

# About a millisecond of compiled code: less is not worth a thread.
_STEPS_A_TASK = 1 << 22
_MIRROR_BLOCK = 128


def for_strips(
    work: Callable[[slice, int], object],
    shape: tuple[int, ...],
    symmetric: bool,
    steps: float,
    min_rows: int = 1,
) -> None:
    """Call ``work(rows, first_column)`` on strips that cover a matrix, or its upper half.

    `steps` is the rough cost of one entry, in machine operations.
    """
    n_rows, n_columns = shape
    height = max(min_rows, int(_STEPS_A_TASK / max(1, steps * n_columns)))
    run_in_threads(
        lambda rows: work(rows, rows.start if symmetric else 0), row_chunks((n_rows, 1), height)
    )


def fill_by_row(
    work: Callable[[int, int, FloatArray], object],
    shape: tuple[int, int],
    symmetric: bool,
    steps: float,
) -> FloatArray:
    """Return the matrix whose rows ``work(row, first_column, out)`` fills from that column on."""
    matrix = np.zeros(shape)

    def fill(rows: slice, _: int) -> None:
        for row in range(rows.start, rows.stop):
            first = row if symmetric else 0
            work(row, first, matrix[row, first:])

    for_strips(fill, shape, symmetric, steps)
    return mirror_upper(matrix) if symmetric else matrix


def mirror_upper(matrix: FloatArray) -> FloatArray:
    """Overwrite the lower half of a square matrix with its upper half."""
    for rows in row_chunks((len(matrix), 1), _MIRROR_BLOCK):
        corner = matrix[rows, rows]
        np.copyto(corner, corner.T.copy(), where=np.tri(len(corner), k=-1, dtype=bool))
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T
    return matrix


def read_only(array: Array) -> Array:
    """Return a read-only C-ordered view: numba would compile again for each other kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
