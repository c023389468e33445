"""From the `kernels` and `preprocess` settings to a list of named, unfitted base kernels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator, clone

from kernel_mix.kernels import RBF, Clinical, Kernel, Precomputed, as_kernel
from kernel_mix.kernels.staged import StagedKernel, Unstaged
from kernel_mix.preprocessing import as_step
from kernel_mix.runtime.messages import show_some
from kernel_mix.views import Block, Views
from kernel_mix.views.ids import is_default


@dataclass(frozen=True)
class KernelPlan:
    """One base kernel to build. `kernel` and `steps` may be the user's objects: clone to fit."""

    name: str
    view: str
    kernel: Kernel
    steps: tuple[Any, ...] = ()


class Adjusted(BaseEstimator):  # type: ignore[misc]
    """A setting with nested parameters that can be applied only once the views are known.

    `changes` maps paths such as ``"sigma"``, ``"mrna"`` or ``"mrna__sigma"`` to values.
    """

    def __init__(self, setting: Any, changes: dict[str, Any]) -> None:
        self.setting = setting
        self.changes = changes


def is_auto(setting: Any) -> bool:
    """Whether a `kernels` value asks for the automatic choice."""
    return isinstance(setting, str) and setting == "auto"


def auto_kernel(X: Views, view: str, psd_tol: float = 1e-5) -> Kernel:
    """Return the kernel that ``"auto"`` gives a view."""
    block, _ = X.source(view)
    if block is None:
        return RBF()
    if _is_precomputed(block, view, psd_tol):
        return Precomputed()
    if block.is_square and block.names is None and not block.is_features:
        raise ValueError(
            f"View {view!r} is square ({len(block)} × {len(block)}) but not symmetric, so it could "
            f"be features or a faulty kernel. For features, set kernels={{{view!r}: 'rbf'}} or "
            "name the columns; for a kernel, make it symmetric and set "
            f"kernels={{{view!r}: 'precomputed'}}."
        )
    return Clinical() if block.kind == "table" else RBF()


def _is_precomputed(block: Block, view: str, psd_tol: float) -> bool:
    if block.is_features:
        return False
    if block.own_columns is not None and block.names is not None and not is_default(block.labels):
        return True
    if len(block) / 2 < block.n_named < len(block) and block.names is not None:
        assert block.labels is not None
        raise ValueError(
            f"View {view!r} looks like a kernel, as {block.n_named} of its {len(block)} patient "
            "ids are column names, but it has no column for "
            f"{show_some(block.labels.difference(block.names))}. Add those columns or drop those "
            f"rows; if it holds features, set kernels={{{view!r}: 'rbf'}}."
        )
    return block.asymmetry <= psd_tol and (block.is_square or len(block) > 1)


def plan_kernels(X: Views, kernels: Any, preprocess: Any, psd_tol: float) -> list[KernelPlan]:
    """Return the base kernels that these settings ask for, in view order."""
    kernels, kernel_changes = _unpack(kernels)
    by_view = _kernels_by_view(X, kernels, psd_tol)
    by_view.update({view: kernel_changes.pop(view) for view in X.names if view in kernel_changes})
    automatic: dict[type, Kernel] = {}

    def resolve(setting: Any, view: str) -> Kernel:
        if not is_auto(setting):
            return as_kernel(setting)
        kernel = auto_kernel(X, view, psd_tol)
        return automatic.setdefault(type(kernel), kernel)  # one object, so one fingerprint

    plans = [
        KernelPlan(name, view, kernel)
        for view in X.names
        for name, kernel in _name_kernels(view, by_view[view], resolve).items()
    ]
    for path, value in kernel_changes.items():
        plans = _change(plans, "kernels", path, value)
    plans = [_as_written(plan) for plan in plans]

    preprocess, step_changes = _unpack(preprocess)
    targets = {name for plan in plans for name in (plan.name, plan.view)}
    chosen = dict(preprocess) if isinstance(preprocess, Mapping) else {}
    chosen.update({name: step_changes.pop(name) for name in targets & set(step_changes)})
    _require_known(chosen, targets, "preprocess", X)
    blanket = () if isinstance(preprocess, Mapping) else _as_steps(preprocess)
    plans = [replace(plan, steps=_steps_for(plan, chosen, blanket)) for plan in plans]
    for path, value in step_changes.items():
        plans = _change(plans, "preprocess", path, value)
    return plans


def _as_written(plan: KernelPlan) -> KernelPlan:
    if isinstance(plan.kernel, StagedKernel) and not plan.kernel.follows_stages:
        return replace(plan, kernel=Unstaged(plan.kernel))
    return plan


def _unpack(setting: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(setting, Adjusted):
        return setting.setting, dict(setting.changes)
    return setting, {}


def _require_known(given: Mapping[str, Any], known: Any, setting: str, X: Views) -> None:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(
            f"{setting} names {show_some(unknown)}, but the views are {show_some(X.names, 20)}."
        )


def _kernels_by_view(X: Views, kernels: Any, psd_tol: float) -> dict[str, Any]:
    if isinstance(kernels, Mapping):
        _require_known(kernels, set(X.names), "kernels", X)
        return {view: kernels.get(view, "auto") for view in X.names}
    if isinstance(kernels, list | tuple):
        if len(kernels) != X.shape[1]:
            raise ValueError(
                f"kernels lists {len(kernels)} kernels for {X.shape[1]} views "
                f"({show_some(X.names)}). Give one a view; for several on one view, use "
                f"{{{X.names[0]!r}: [...]}}."
            )
        return dict(zip(X.names, kernels, strict=True))
    if is_auto(kernels):
        return dict.fromkeys(X.names, kernels)
    kernel = as_kernel(kernels)
    by_view = dict.fromkeys(X.names, kernel)
    if kernel.input_kind != "precomputed":
        for view in X.names:
            block, _ = X.source(view)
            # As features, a kernel's columns would carry the held-out patients into the fit.
            if block is not None and _is_precomputed(block, view, psd_tol):
                by_view[view] = Precomputed()
    return by_view


def _name_kernels(
    view: str, setting: Any, resolve: Callable[[Any, str], Kernel]
) -> dict[str, Kernel]:
    """Return a view's kernels by full name."""
    if isinstance(setting, list | tuple | Mapping) and not setting:
        raise ValueError(
            f"View {view!r} has an empty list of kernels. To leave it out, give it weight 0."
        )
    if isinstance(setting, Mapping):
        return {f"{view}/{label}": resolve(one, view) for label, one in setting.items()}
    listed = setting if isinstance(setting, list | tuple) else [setting]
    kernels = [resolve(one, view) for one in listed]
    if len(kernels) == 1:
        return {view: kernels[0]}
    totals, seen = Counter(kernel.name for kernel in kernels), Counter[str]()
    named = {}
    for kernel in kernels:
        seen[kernel.name] += 1
        suffix = f"_{seen[kernel.name]}" if totals[kernel.name] > 1 else ""
        named[f"{view}/{kernel.name}{suffix}"] = kernel
    return named


def _as_steps(setting: Any) -> tuple[Any, ...]:
    steps = setting if isinstance(setting, list | tuple) else [setting]
    return tuple(as_step(step) for step in steps if step is not None and step != "passthrough")


def _steps_for(
    plan: KernelPlan, chosen: Mapping[str, Any], blanket: tuple[Any, ...]
) -> tuple[Any, ...]:
    precomputed = plan.kernel.input_kind == "precomputed"
    if plan.name not in chosen and plan.view not in chosen:
        return () if precomputed or plan.kernel.reads_raw else blanket
    steps = _as_steps(chosen[plan.name if plan.name in chosen else plan.view])
    if steps and precomputed:
        raise ValueError(
            f"View {plan.view!r} is precomputed: its columns are patients, so it cannot be "
            "preprocessed. Leave it out of preprocess, and use normalize to scale it."
        )
    return steps


def _change(plans: list[KernelPlan], setting: str, path: str, value: Any) -> list[KernelPlan]:
    """Set one nested parameter on the kernels or steps that `path` reaches and that have it."""
    head, _, rest = path.partition("__")
    label, _, deeper = rest.partition("__")
    if deeper and any(plan.name == f"{head}/{label}" for plan in plans):
        scope, parameter = f"{head}/{label}", deeper
    elif rest and any(head in (plan.view, plan.name) for plan in plans):
        scope, parameter = head, rest
    else:
        scope, parameter = None, path
    n_changed = 0

    def changed(part: Any) -> Any:
        nonlocal n_changed
        if parameter.partition("__")[0] not in part.get_params(deep=False):
            return part
        n_changed += 1
        return clone(part).set_params(**{parameter: value})

    def changed_plan(plan: KernelPlan) -> KernelPlan:
        if setting == "kernels":
            return replace(plan, kernel=changed(plan.kernel))
        return replace(plan, steps=tuple(map(changed, plan.steps)))

    plans = [changed_plan(p) if scope in (None, p.view, p.name) else p for p in plans]
    if not n_changed:
        parts = {p.name: p.kernel if setting == "kernels" else p.steps for p in plans}
        raise ValueError(
            f"Invalid parameter '{setting}__{path}': it names no view, or nothing there has that "
            f"parameter. There are: {show_some((f'{n}: {part}' for n, part in parts.items()), 10)}."
        )
    return plans
