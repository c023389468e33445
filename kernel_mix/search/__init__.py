"""Searches over kernel weights and penalties that do each piece of work once."""

from kernel_mix.search.grid import KernelGridSearchCV

__all__ = ["KernelGridSearchCV"]
