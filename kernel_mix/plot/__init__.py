"""Figures, drawn with matplotlib.

Each function takes ``ax=`` and returns the axes. The function of the same name in `numbers` gives
the figure's numbers as a frame.
"""

from kernel_mix.plot import numbers
from kernel_mix.plot.bars import comparison, top_features, weights
from kernel_mix.plot.matrices import absent_views, kernel_heatmap, similarity
from kernel_mix.plot.predictions import calibration, confusion, patients, residuals, roc
from kernel_mix.plot.simplex import simplex_scores
from kernel_mix.plot.style import view_colors

__all__ = [
    "absent_views",
    "calibration",
    "comparison",
    "confusion",
    "kernel_heatmap",
    "numbers",
    "patients",
    "residuals",
    "roc",
    "similarity",
    "simplex_scores",
    "top_features",
    "view_colors",
    "weights",
]
