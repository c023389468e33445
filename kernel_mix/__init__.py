"""Fuse kernels from several omics assays, inside scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `kernel-mix --help` need not import scikit-learn.
_EXPORTS = {
    "approximation": ["KernelMixFeatures"],
    "bank": ["clear_cache"],
    "combiner": [
        "AdditiveKernelCombiner",
        "ConvexKernelCombiner",
        "KernelScaleWarning",
        "ProductKernelCombiner",
    ],
    "evaluation": ["evaluate"],
    "io": ["load_model", "save_model"],
    "models": [
        "KernelMixClassifier",
        "KernelMixGaussianProcessRegressor",
        "KernelMixRegressor",
        "LowRankWarning",
        "NoveltyWarning",
    ],
    "psd": ["NotPSDError", "check_psd"],
    "runtime.memory": ["TooLargeError"],
    "search": ["KernelGridSearchCV"],
    "simplex": ["SimplexDistribution", "check_weights", "simplex_grid"],
    "views": ["Views"],
}
_SUBPACKAGES = ("datasets", "inspection", "io", "kernels", "plot", "preprocessing", "weights")
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from kernel_mix.approximation import KernelMixFeatures as KernelMixFeatures
    from kernel_mix.bank import clear_cache as clear_cache
    from kernel_mix.combiner import AdditiveKernelCombiner as AdditiveKernelCombiner
    from kernel_mix.combiner import ConvexKernelCombiner as ConvexKernelCombiner
    from kernel_mix.combiner import KernelScaleWarning as KernelScaleWarning
    from kernel_mix.combiner import ProductKernelCombiner as ProductKernelCombiner
    from kernel_mix.evaluation import evaluate as evaluate
    from kernel_mix.io import load_model as load_model
    from kernel_mix.io import save_model as save_model
    from kernel_mix.models import KernelMixClassifier as KernelMixClassifier
    from kernel_mix.models import (
        KernelMixGaussianProcessRegressor as KernelMixGaussianProcessRegressor,
    )
    from kernel_mix.models import KernelMixRegressor as KernelMixRegressor
    from kernel_mix.models import LowRankWarning as LowRankWarning
    from kernel_mix.models import NoveltyWarning as NoveltyWarning
    from kernel_mix.psd import NotPSDError as NotPSDError
    from kernel_mix.psd import check_psd as check_psd
    from kernel_mix.runtime.memory import TooLargeError as TooLargeError
    from kernel_mix.search import KernelGridSearchCV as KernelGridSearchCV
    from kernel_mix.simplex import SimplexDistribution as SimplexDistribution
    from kernel_mix.simplex import check_weights as check_weights
    from kernel_mix.simplex import simplex_grid as simplex_grid
    from kernel_mix.views import Views as Views
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *_SUBPACKAGES, "__version__"]
