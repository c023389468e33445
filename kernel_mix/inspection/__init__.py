"""What each view and feature does in a fitted model, pipeline or search."""

from kernel_mix.inspection.diagnostics import kernel_similarity, weight_stability
from kernel_mix.inspection.importance import feature_importance, view_importance
from kernel_mix.inspection.terms import explain

__all__ = [
    "explain",
    "feature_importance",
    "kernel_similarity",
    "view_importance",
    "weight_stability",
]
