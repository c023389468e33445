"""The kernels and preprocessing that a model gives the views for which the user named none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from kernel_mix.bank import Adjusted, KernelPlan, plan_kernels
from kernel_mix.bank.plan import is_auto
from kernel_mix.kernels import RBF, Linear
from kernel_mix.preprocessing import ClippedScores, FeatureWeights, NormalScores, Standardize
from kernel_mix.runtime.types import FloatArray
from kernel_mix.views import Views

#: With more views than this, such as pathways, each gets one kernel.
MANY_VIEWS = 20
#: A sparse view with more cells than this stays sparse, and so gets no normal scores.
_MOST_CELLS_TO_FILL = 20_000_000


class _Member(NamedTuple):
    """One of a numeric view's kernels. `prior` is its weight before any evidence."""

    is_linear: bool
    steps: tuple[Any, ...]
    prior: float = 1.0


_FAMILY = {
    "linear": _Member(True, (NormalScores(),)),
    "rbf": _Member(False, (NormalScores(),)),
    "focused_linear": _Member(True, (NormalScores(), FeatureWeights())),
    "focused_rbf": _Member(False, (NormalScores(), FeatureWeights())),
    # Normal scores cannot extrapolate, nor tell how far out a new patient is. This kernel can,
    # but it suffers from skewed features, so it has to earn its weight.
    "raw_linear": _Member(True, (ClippedScores(),), prior=0.2),
}
# Whatever weights kernels by their fit to the training patients would be fooled by focused ones.
_UNSUPERVISED = {"rbf": _FAMILY["rbf"], "raw_rbf": _Member(False, (ClippedScores(),))}


def plan_recipe(
    X: Views, kernels: Any, preprocess: Any, psd_tol: float, *, target: str, held_out: bool
) -> tuple[tuple[KernelPlan, ...], FloatArray]:
    """Return a model's kernels, and each one's prior weight within its view.

    `target` is ``"classes"`` or ``"numeric"``. `held_out` says whether the weights will come from
    held-out patients.
    """
    preprocess, named = _given_preprocessing(preprocess)
    plans, priors = [], []
    for plan in plan_kernels(X, kernels, preprocess, psd_tol):
        block, _ = X.source(plan.view)
        is_numeric = block is None or block.kind in ("dense", "sparse")
        is_huge = block is not None and block.kind == "sparse"
        is_huge = is_huge and block is not None and len(X) * block.width > _MOST_CELLS_TO_FILL
        is_raw = plan.kernel.reads_raw or plan.kernel.input_kind == "precomputed"
        free_steps = named is not None and not {plan.name, plan.view} & named
        free_kernel = isinstance(plan.kernel, RBF) and _leaves_to_auto(kernels, X, plan.view)
        members: dict[str, _Member]
        if not is_numeric or is_raw or not (free_steps or free_kernel):
            members = {}
        elif free_steps and (is_huge or not free_kernel):
            members, plan = {}, replace(plan, steps=(Standardize(),))
        elif X.shape[1] > MANY_VIEWS:
            members, plan = {}, replace(plan, steps=(NormalScores(),) if free_steps else plan.steps)
        elif free_steps:
            members = _FAMILY if held_out else _UNSUPERVISED
        else:
            members = {"linear": _Member(True, plan.steps), "rbf": _Member(False, plan.steps)}
        for label, member in members.items():
            kernel = Linear() if member.is_linear else plan.kernel
            plans.append(KernelPlan(f"{plan.view}/{label}", plan.view, kernel, member.steps))
            priors.append(member.prior)
        if not members:
            plans.append(plan)
            priors.append(1.0)
    return tuple(_own_copy(plan, target) for plan in plans), np.array(priors)


def with_target(part: Any, target: str) -> Any:
    """Return a clone of a step or weight learner, told what kind the target is if it asks."""
    asks = is_auto(part.get_params(deep=False).get("target"))
    return clone(part).set_params(target=target) if asks else clone(part)


def _own_copy(plan: KernelPlan, target: str) -> KernelPlan:
    steps = tuple(with_target(step, target) for step in plan.steps)
    return replace(plan, kernel=clone(plan.kernel), steps=steps)


def _given_preprocessing(preprocess: Any) -> tuple[Any, set[str] | None]:
    """Return the setting without ``"auto"``, and what it names; ``None`` if it covers all."""
    if isinstance(preprocess, Adjusted):
        setting, named = _given_preprocessing(preprocess.setting)
        changes = {path: value for path, value in preprocess.changes.items() if not is_auto(value)}
        return Adjusted(setting, changes), None if named is None else named | set(changes)
    if is_auto(preprocess):
        return {}, set()
    if isinstance(preprocess, Mapping):
        named = {name for name, steps in preprocess.items() if not is_auto(steps)}
        return {name: steps if name in named else None for name, steps in preprocess.items()}, named
    return preprocess, None


def _leaves_to_auto(kernels: Any, X: Views, view: str) -> bool:
    if isinstance(kernels, Adjusted):
        if view in kernels.changes:
            return is_auto(kernels.changes[view])
        kernels = kernels.setting
    if isinstance(kernels, Mapping):
        return is_auto(kernels.get(view, "auto"))
    return is_auto(kernels[X.names.index(view)] if isinstance(kernels, list | tuple) else kernels)
