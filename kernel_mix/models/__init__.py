"""Models that preprocess, fuse and tune by themselves."""

from kernel_mix.models.base import KernelMixModel
from kernel_mix.models.choices import Choices, Subset
from kernel_mix.models.classifier import KernelMixClassifier
from kernel_mix.models.gaussian_process import KernelMixGaussianProcessRegressor
from kernel_mix.models.low_rank import LowRankWarning
from kernel_mix.models.machines import Machine
from kernel_mix.models.novelty import NOVELTY_LIMIT, NoveltyWarning
from kernel_mix.models.regressor import KernelMixRegressor

__all__ = [
    "NOVELTY_LIMIT",
    "Choices",
    "KernelMixClassifier",
    "KernelMixGaussianProcessRegressor",
    "KernelMixModel",
    "KernelMixRegressor",
    "LowRankWarning",
    "Machine",
    "NoveltyWarning",
    "Subset",
]
