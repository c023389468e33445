"""Exact fusion of base kernels."""

from kernel_mix.combiner.combiners import (
    AdditiveKernelCombiner,
    ConvexKernelCombiner,
    KernelCombiner,
    ProductKernelCombiner,
)
from kernel_mix.combiner.fusion import KernelScaleWarning

__all__ = [
    "AdditiveKernelCombiner",
    "ConvexKernelCombiner",
    "KernelCombiner",
    "KernelScaleWarning",
    "ProductKernelCombiner",
]
