"""Kernels: one family a module, each available by class and by snake-case name."""

from typing import Any

from kernel_mix.kernels.base import Function, Kernel, Product, Sum, wrap_function
from kernel_mix.kernels.clinical import Clinical
from kernel_mix.kernels.diffusion import Diffusion
from kernel_mix.kernels.discrete import Hamming, Tanimoto
from kernel_mix.kernels.dot_product import Cosine, Linear, Polynomial
from kernel_mix.kernels.euclidean import RBF
from kernel_mix.kernels.exponential import ExponentialDistance
from kernel_mix.kernels.manhattan import Laplacian
from kernel_mix.kernels.persistence import PersistenceIndicator, PersistenceScaleSpace
from kernel_mix.kernels.precomputed import Precomputed
from kernel_mix.kernels.rankings import Cayley, HighOrderKendall, Kendall, Mallows, WeightedKendall
from kernel_mix.kernels.sets import MeanEmbedding

__all__ = [
    "KERNELS",
    "RBF",
    "Cayley",
    "Clinical",
    "Cosine",
    "Diffusion",
    "ExponentialDistance",
    "Function",
    "Hamming",
    "HighOrderKendall",
    "Kendall",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mallows",
    "MeanEmbedding",
    "PersistenceIndicator",
    "PersistenceScaleSpace",
    "Polynomial",
    "Precomputed",
    "Product",
    "Sum",
    "Tanimoto",
    "WeightedKendall",
    "as_kernel",
]

#: The built-in kernels by name.
KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "cosine": Cosine,
    "polynomial": Polynomial,
    "rbf": RBF,
    "laplacian": Laplacian,
    "exponential_distance": ExponentialDistance,
    "hamming": Hamming,
    "tanimoto": Tanimoto,
    "clinical": Clinical,
    "diffusion": Diffusion,
    "kendall": Kendall,
    "mallows": Mallows,
    "cayley": Cayley,
    "weighted_kendall": WeightedKendall,
    "high_order_kendall": HighOrderKendall,
    "mean_embedding": MeanEmbedding,
    "persistence_scale_space": PersistenceScaleSpace,
    "persistence_indicator": PersistenceIndicator,
    "precomputed": Precomputed,
}


def as_kernel(kernel: Any) -> Kernel:
    """Return the `Kernel` for a name, a plain function ``f(A, B)`` or a `Kernel`."""
    if not isinstance(kernel, str):
        return wrap_function(kernel)
    if kernel.lower() not in KERNELS:
        raise ValueError(f"Unknown kernel {kernel!r}. The names are: {', '.join(KERNELS)}.")
    return KERNELS[kernel.lower()]()
