"""The data container, and the checks that every estimator makes on `X` and `y`."""

from kernel_mix.views.blocks import Block
from kernel_mix.views.container import Views
from kernel_mix.views.schema import InputSchema
from kernel_mix.views.targets import check_target

__all__ = ["Block", "InputSchema", "Views", "check_target"]
