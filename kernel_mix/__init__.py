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
    "models": ["KernelMixClassifier", "KernelMixGaussianProcessRegressor", "KernelMixRegressor"],
    "psd": ["NotPSDError", "check_psd"],
    "runtime.memory": ["TooLargeError"],
    "search": ["KernelGridSearchCV"],
    "simplex": ["SimplexDistribution", "check_weights", "simplex_grid"],
    "views": ["Views"],
}
_SUBPACKAGES = ("datasets", "inspection", "io", "kernels", "plot", "preprocessing", "weights")
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    pass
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
