"""Tuning for patients who lack views.

Without its best view a model needs a larger penalty and must be less sure, so the folds also try
some subsets of the views. Any other pattern takes the settings of the subset most like it.
"""

import numpy as np

from kernel_mix.models.choices import Choices, Subset
from kernel_mix.runtime.types import Array, FloatArray

_MOST_SUBSETS = 12


def plan_subsets(present: Array, may_weigh: Array | np.bool_) -> Array:
    """Return rows of view masks: the commonest patterns, then all views but one, then one alone.

    `present` is patients × views; `may_weigh` marks the views that can get a weight.
    """
    active = np.asarray(may_weigh & present.any(axis=0))
    patterns, counts = np.unique(present & active, axis=0, return_counts=True)
    candidates = list(patterns[np.argsort(-counts, kind="stable")])
    if active.sum() <= _MOST_SUBSETS:
        alone = np.arange(len(active)) == np.flatnonzero(active)[:, None]
        candidates[_MOST_SUBSETS - len(alone) + 1 :] = []
        candidates += [*(active & ~alone), *alone]
    distinct = {mask.tobytes(): mask for mask in candidates if 0 < mask.sum() < active.sum()}
    return np.array(list(distinct.values())[:_MOST_SUBSETS], dtype=bool).reshape(-1, len(active))


def restrict_weights(weights: FloatArray, usable: Array) -> FloatArray:
    """Return, for each row of `usable`, its kernels' weights; 1 each if they are all 0."""
    kept = weights * usable
    return np.where(kept.any(axis=1, keepdims=True), kept, usable)


def nearest_subset(choices: Choices, weights: FloatArray) -> Subset:
    """Return the tuned settings, for a subset or for all views, whose weights are most alike."""
    codes = choices.view_codes
    every_view = np.ones(codes.max() + 1, dtype=bool)
    options = [Subset(every_view, choices.penalty, choices.offset, choices.temperature)]
    options += choices.subsets
    theirs = restrict_weights(choices.weights, np.array([one.views[codes] for one in options]))
    distances = np.abs(theirs / theirs.sum(axis=1, keepdims=True) - weights).sum(axis=1)
    return options[int(distances.round(12).argmin())]
