"""LAPACK factorisations that release the GIL, which ``scipy.linalg.lapack`` does not."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack

from kernel_mix.runtime.types import FloatArray

_BLOCK = 16
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str, n_arguments: int) -> Any:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    address = _capsule_pointer(exported.function, exported.signature.encode())
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, *arguments: bytes | int | FloatArray) -> int:
    """Call a routine with every argument by reference, and return its ``info``."""
    info = np.zeros(1, np.intc)
    held = [np.array([a], np.intc) if isinstance(a, int) else a for a in (*arguments, info)]
    _routine(name, len(held))(*[a if isinstance(a, bytes) else a.ctypes.data for a in held])
    return int(info[0])


def cholesky_solve(matrix: FloatArray, rows: FloatArray) -> bool:
    """Overwrite each of `rows` with its solution, and `matrix` with its factor; tell if it exists.

    Here and below, arrays are C-contiguous float64, so LAPACK sees each row as a column.
    """
    n = len(matrix)
    return _call("dposv", b"L", n, len(rows), matrix, n, rows, n) == 0


class Tridiagonal:
    """``matrix = Q T Qᵀ``, with T given by `diagonal` and `beside`. It overwrites `matrix`."""

    def __init__(self, matrix: FloatArray) -> None:
        n = len(matrix)
        self._reflectors = matrix
        self.diagonal, self.beside, self._factors = np.empty(n), np.empty(n - 1), np.empty(n)
        work = np.empty(_BLOCK * n)
        _call(
            "dsytrd", b"L", n, matrix, n, self.diagonal, self.beside, self._factors, work, len(work)
        )

    def rotate(self, rows: FloatArray, *, back: bool) -> None:
        """Overwrite each of `rows` with ``Qᵀ row``, or with ``Q row`` on the way back."""
        n, count = len(self.diagonal), rows.size // len(self.diagonal)
        # With little workspace LAPACK applies the reflectors singly, the faster way for few rows.
        work = np.empty(count if count < 8 else 64 * (count + 65))
        how = b"N" if back else b"T"
        reflectors = self._reflectors, n, self._factors
        _call("dormtr", b"L", b"L", how, n, count, *reflectors, rows, n, work, len(work))
