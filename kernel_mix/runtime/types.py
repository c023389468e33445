"""Type aliases shared by the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.float64]
#: One row or item per patient: an array, a sparse matrix, a frame or a list of objects.
Data: TypeAlias = Any


def is_list_of_rows(data: Data) -> bool:
    """Tell a matrix written as nested lists from a list with one object per patient."""
    return (
        isinstance(data, list | tuple)
        and len(data) > 0
        and all(isinstance(row, list | tuple) and len(row) == len(data[0]) for row in data)
        and len(data[0]) > 0
        and np.ndim(data[0][0]) == 0
    )
