"""The methods paragraph: the model, its assessment, the software and the seed."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from kernel_mix import __version__
from kernel_mix.report.analysis import Analysis
from kernel_mix.report.numbers import counted

_PACKAGES = {"scikit-learn": "scikit-learn", "numpy": "NumPy", "scipy": "SciPy", "pandas": "pandas"}
_LEARNERS = {
    "ridge": "Kernel ridge regression with an intercept",
    "svm": "A support vector machine",
}


def describe_model(analysis: Analysis) -> str:
    """Return the sentences on what was fitted."""
    model, n_views = analysis.model, analysis.X.shape[1]
    n_kernels = len(model.kernel_names_)
    sentences = [
        f"{counted(n_views, 'view')} gave {counted(n_kernels, 'kernel')}, each scaled to unit "
        "variance on the training patients and fused as a sum with non-negative weights that "
        "total 1",
        _describe_weights(model.weights),
        f"{_LEARNERS[model.learner]} was fitted to the fused kernel"
        + (", with the classes weighted equally" if getattr(model, "class_weight", None) else "")
        + f". Its penalty was chosen by an inner {model.cv}-fold cross-validation, and is "
        f"{model.choices_.penalty:.3g} in the saved model",
    ]
    if n_components := getattr(model.choices_, "n_components", None):
        sentences.append(f"The kernel was approximated with {n_components:,} landmark patients")
    if model.on_indefinite == "clip":
        sentences.append("Any negative part of a kernel was dropped")
    if not analysis.X.present.all():
        sentences.append("Patients who lack a view were kept, and predicted from their other views")
    return ". ".join(sentences) + "."


def describe_software(analysis: Analysis) -> str:
    """Return the sentence on versions and seed."""
    packages = ", ".join(f"{name} {version(package)}" for package, name in _PACKAGES.items())
    return (
        f"The analysis used kernel-mix {__version__} on Python {platform.python_version()} "
        f"({packages}), with the random seed {analysis.model.random_state}."
    )


def _describe_weights(weights: Any) -> str:
    if weights is None:
        return "Every view had the same total weight"
    if isinstance(weights, Mapping):
        return "Each view's total weight was fixed beforehand"
    if weights == "auto":
        return "The weights came from how well each kernel predicted patients of inner folds"
    return f"The weights were learned with the method {weights}"
