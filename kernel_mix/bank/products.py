"""One matrix product for the linear and the RBF kernel on the same wide features."""

import weakref
from typing import Any

import numpy as np

from kernel_mix.kernels import RBF, Kernel, Linear
from kernel_mix.kernels.euclidean import distances_from_products, inner_products
from kernel_mix.runtime.types import Data, FloatArray


class SharedProducts:
    """Remembers the latest training and held-out products of a fold's preprocessed arrays."""

    def __init__(self) -> None:
        self._latest: dict[bool, tuple[Any, Any, FloatArray]] = {}

    def pairwise(self, kernel: Kernel, A: Data, B: Data = None) -> FloatArray:
        """Return ``kernel.pairwise(A, B)``, for checked input that nobody modifies."""
        C = A if B is None else B
        is_wide = (
            isinstance(A, np.ndarray) and isinstance(C, np.ndarray) and A.size > len(A) * len(C)
        )
        if not (is_wide and type(kernel) in (Linear, RBF) and kernel.fold_free):
            return kernel.pairwise(A, B)
        known = self._latest.get(B is None)
        if known is None or known[0]() is not A or known[1]() is not C:
            known = self._latest[B is None] = weakref.ref(A), weakref.ref(C), inner_products(A, C)
        products = known[2].copy()
        return products if type(kernel) is Linear else distances_from_products(products, A, C)
