"""Kernels: one family a module, each available by class and by snake-case name."""

from typing import Any

from kernel_mix.kernels.base import Function, Kernel, Product, Sum, wrap_function
from kernel_mix.kernels.clinical import Clinical
from kernel_mix.kernels.dot_product import Cosine, Linear, Polynomial
from kernel_mix.kernels.euclidean import RBF
from kernel_mix.kernels.precomputed import Precomputed

__all__ = [
    "KERNELS",
    "RBF",
    "Clinical",
    "Cosine",
    "Function",
    "Kernel",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Product",
    "Sum",
    "as_kernel",
]

#: The built-in kernels by name.
KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "cosine": Cosine,
    "polynomial": Polynomial,
    "rbf": RBF,
    "clinical": Clinical,
    "precomputed": Precomputed,
}


def as_kernel(kernel: Any) -> Kernel:
    """Return the `Kernel` for a name, a plain function ``f(A, B)`` or a `Kernel`."""
    if not isinstance(kernel, str):
        return wrap_function(kernel)
    if kernel.lower() not in KERNELS:
        raise ValueError(f"Unknown kernel {kernel!r}. The names are: {', '.join(KERNELS)}.")
    return KERNELS[kernel.lower()]()
