"""The kernel bank: preprocessing, bandwidths, normalisation, absent views and the only cache."""

from kernel_mix.bank.bank import KernelBank
from kernel_mix.bank.base_kernel import BaseKernel
from kernel_mix.bank.cache import clear_cache
from kernel_mix.bank.plan import Adjusted, KernelPlan, auto_kernel, plan_kernels

__all__ = [
    "Adjusted",
    "BaseKernel",
    "KernelBank",
    "KernelPlan",
    "auto_kernel",
    "clear_cache",
    "plan_kernels",
]
