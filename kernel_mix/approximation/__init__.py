"""Low-rank fusion, for cohorts whose exact kernel is too large."""

from kernel_mix.approximation.features import KernelMixFeatures

__all__ = ["KernelMixFeatures"]
