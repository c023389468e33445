"""Preprocessing steps: scikit-learn transformers that also have a name for ``preprocess=``."""

from typing import Any

from kernel_mix.preprocessing.base import Step
from kernel_mix.preprocessing.counts import CLR, Log1p, LogCPM
from kernel_mix.preprocessing.feature_weights import FeatureWeights
from kernel_mix.preprocessing.robust import ClippedScores, NormalScores
from kernel_mix.preprocessing.scaling import Quantile, Standardize

__all__ = [
    "CLR",
    "STEPS",
    "ClippedScores",
    "FeatureWeights",
    "Log1p",
    "LogCPM",
    "NormalScores",
    "Quantile",
    "Standardize",
    "Step",
    "as_step",
]

#: The built-in steps by name.
STEPS: dict[str, type[Step]] = {
    "standardize": Standardize,
    "log1p": Log1p,
    "logcpm": LogCPM,
    "clr": CLR,
    "quantile": Quantile,
    "normal_scores": NormalScores,
    "clipped_scores": ClippedScores,
    "feature_weights": FeatureWeights,
}


def as_step(step: Any) -> Any:
    """Return the transformer for a name, or a scikit-learn transformer as it is."""
    if isinstance(step, str) and step.lower() in STEPS:
        return STEPS[step.lower()]()
    if isinstance(step, type) or not (hasattr(step, "fit") and hasattr(step, "transform")):
        raise ValueError(
            f"Unknown preprocessing step {step!r}. Give a scikit-learn transformer object, or one "
            f"of: {', '.join(STEPS)}."
        )
    return step
