"""Reading a model's `weights` parameter."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kernel_mix.bank import KernelPlan
from kernel_mix.bank.plan import is_auto
from kernel_mix.combiner.fusion import in_kernel_order, is_learner
from kernel_mix.models.recipe import with_target
from kernel_mix.runtime.types import FloatArray
from kernel_mix.simplex import check_weights
from kernel_mix.weights import WeightLearner, as_weight_learner


class WeightSetting(NamedTuple):
    """What the user settled. At most one field is set; with none, all weights are tuned."""

    by_kernel: FloatArray | None = None
    by_view: FloatArray | None = None
    learner: WeightLearner | None = None


def names_a_learner(weights: Any) -> bool:
    """Whether a model's `weights` ask for a weight learner."""
    return is_learner(weights) and not is_auto(weights)


def read_weights(
    weights: Any, plans: tuple[KernelPlan, ...], tolerance: float, target: str
) -> WeightSetting:
    """Check `weights` against the kernels; `target` is ``"classes"`` or ``"numeric"``."""
    names, views = [plan.name for plan in plans], list(dict.fromkeys(plan.view for plan in plans))
    if names_a_learner(weights):
        return WeightSetting(learner=with_target(as_weight_learner(weights), target))
    if is_auto(weights):
        return WeightSetting(by_kernel=np.ones(1) if len(names) == 1 else None)
    if weights is None:
        weights = np.full(len(views), 1 / len(views))
    if isinstance(weights, pd.Series) and weights.index.inferred_type == "string":
        weights = weights.to_dict()
    if isinstance(weights, Mapping):
        is_by_kernel = any("/" in str(name) for name in weights)
    else:
        is_by_kernel = np.size(weights) == len(names)
    if is_by_kernel or len(names) == len(views):
        fixed = check_weights(in_kernel_order(weights, names), len(names), tolerance)
        return WeightSetting(by_kernel=fixed)
    return WeightSetting(
        by_view=check_weights(in_kernel_order(weights, views), len(views), tolerance)
    )
