"""From the options to the task, the kernels and the model."""

from argparse import Namespace
from ast import literal_eval
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kernel_mix.cli.files import ANY, by_name, require_views, view_paths
from kernel_mix.cli.parser import UsageError
from kernel_mix.io import Cohort
from kernel_mix.io.spelling import show_number
from kernel_mix.kernels import ExponentialDistance, Precomputed, as_kernel
from kernel_mix.preprocessing import as_step
from kernel_mix.runtime.messages import show_some
from kernel_mix.simplex import check_weights
from kernel_mix.weights import as_weight_learner

#: Whole numbers are classes if there are at most this many, with this many patients each.
_MOST_CLASSES, _LEAST_MEAN_SIZE = 10, 5


@dataclass(frozen=True)
class Task:
    """What is predicted, and a sentence that says why it was taken so."""

    is_classification: bool
    y: pd.Series
    reason: str


def choose_task(y: pd.Series, asked: str | None) -> Task:
    """Tell classes from numbers, unless ``--task`` settles it."""
    n_values, kind = y.nunique(), y.dtype.kind
    if n_values < 2:
        raise ValueError(
            f"Every patient has the value {show_some(y.unique())} of {y.name!r}, so there is "
            "nothing to predict. Choose another --target."
        )
    if kind == "O" and asked == "regression":
        raise ValueError(
            f"--task regression needs numbers, but {y.name!r} holds {show_some(y.unique())}."
        )
    are_few = kind == "i" and n_values <= min(_MOST_CLASSES, len(y) / _LEAST_MEAN_SIZE)
    name = asked or ("classification" if kind == "O" or n_values == 2 or are_few else "regression")
    if name == "classification":
        y = y if kind == "O" or (kind == "i" and n_values <= _MOST_CLASSES) else as_classes(y)
        sizes = [f"{label} ({n:,})" for label, n in y.value_counts().sort_index().items()]
        shown = [*sizes[:_MOST_CLASSES], *["..."] * (n_values > _MOST_CLASSES)]
        facts, other = f"{n_values:,} classes: {', '.join(shown)}", "regression"
    else:
        facts, other = f"{n_values:,} values from {y.min():g} to {y.max():g}", "classification"
    override = "" if asked or kind == "O" else f" To override: --task {other}."
    reason = f"{name.capitalize()}: {y.name} has {facts}.{override}"
    return Task(name == "classification", y, reason)


def check_folds(task: Task, groups: pd.Series | None, folds: int | None = None) -> None:
    """Refuse, before any fit, a cohort that cannot be dealt into folds."""
    unit, units = ("patient", task.y.index.to_series()) if groups is None else ("group", groups)
    counts = {f"{unit}s": units.nunique()}
    if units.nunique() < 2:
        raise ValueError("All patients are in one group, so none can be held out. Omit --group.")
    if task.is_classification:
        sizes = units.groupby(task.y).nunique()
        if len(lonely := sizes.index[sizes < 2]):
            raise ValueError(
                f"A class needs two {unit}s, one to learn from and one to hold out, but among the "
                f"{len(sizes):,} classes of {task.y.name!r} there is only one for "
                f"{show_some(lonely)}. Merge rare classes, or leave one out with --missing "
                "labels=CLASS. For numbers, use --task regression."
            )
        patients = task.y.value_counts()
        counts[f"patients of class {str(patients.idxmin())!r}"] = patients.min()
    what = min(counts, key=lambda name: counts[name])
    if folds is not None and counts[what] < folds:
        raise ValueError(f"There are only {counts[what]} {what}. Use --folds {counts[what]}.")


def as_classes(y: pd.Series) -> pd.Series:
    """Return numbers, such as the doses 0.5 and 1, as the names of classes."""
    return y.map(show_number, na_action="ignore").astype(object)


@dataclass(frozen=True)
class KernelOptions:
    """The kernels and steps that the options name, by view or for `ANY`."""

    kernels: dict[str, list[Any]]
    steps: dict[str, list[Any]]

    @classmethod
    def read(cls, args: Namespace) -> "KernelOptions":
        """Check the options, before any file is read."""
        views = view_paths(args)
        kernels = {
            view: [_make("--kernel", as_kernel, one, ["auto"]) for one in text.split(",")]
            for view, text in by_name(args, "kernel", views).items()
        }
        steps = {
            view: [_make("--preprocess", as_step, one) for one in text.split(",") if one != "none"]
            if text != "auto"
            else ["auto"]
            for view, text in by_name(args, "preprocess", views).items()
        }
        for view in dict.fromkeys(args.distances):
            if view in kernels or view in args.precomputed:
                raise UsageError(f"View {view!r} has --distances, which settles its kernel.")
            kernels[view] = [ExponentialDistance(metric="precomputed")]
        return cls(kernels, steps)

    def for_cohort(self, cohort: Cohort) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return ``kernels`` and ``preprocess`` for the views that are not left to ``"auto"``."""
        kernels, preprocess = {}, {}
        for view, layout in cohort.layout["views"].items():
            is_numeric = not (layout["precomputed"] or layout["levels"])
            usual = [Precomputed()] if layout["precomputed"] else ["auto"]
            own = self.kernels.get(view, self.kernels.get(ANY, usual) if is_numeric else usual)
            if layout["precomputed"] and any(
                getattr(kernel, "input_kind", "precomputed") != "precomputed" for kernel in own
            ):
                raise UsageError(
                    f"View {view!r} has patients on both axes. As features, its columns would "
                    "carry held-out patients into the fit, so leave out its --kernel."
                )
            if own != ["auto"]:
                kernels[view] = own
            is_raw = not is_numeric or any(getattr(kernel, "reads_raw", False) for kernel in own)
            steps = self.steps.get(view, ["auto"] if is_raw else self.steps.get(ANY, ["auto"]))
            if steps != ["auto"]:
                preprocess[view] = steps or None
        return kernels, preprocess


def _make(flag: str, by_its_name: Callable[[str], Any], text: str, words: Any = ()) -> Any:
    """Return the kernel or step for ``name:parameter=value:...``; `words` stay as they are."""
    name, *settings = (part.strip() for part in text.split(":"))
    if name in words and not settings:
        return name
    try:
        part = by_its_name(name)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from error
    for key, has_value, value in (setting.partition("=") for setting in settings):
        if not has_value or key not in part.get_params():
            known = show_some(part.get_params(), 10) or "none"
            raise UsageError(
                f"{flag} {text}: expected {name}:PARAMETER=VALUE, where the parameters are {known}."
            )
        part.set_params(**{key: _literal(value)})
    return part


def _literal(text: str) -> Any:
    try:
        return literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def read_weights(args: Namespace) -> Any:
    """Return the model's ``weights`` for ``--weights``; fixed ones come as a dict by view."""
    text, views = args.weights, list(view_paths(args))
    if text in ("auto", "equal"):
        return None if text == "equal" else text
    try:
        if text.isidentifier():
            as_weight_learner(text)
            return text
        pairs = [item.rpartition("=") for item in text.split(",")]
        names = [name.strip() for name, _, _ in pairs]
        numbers = [float(number) for _, _, number in pairs]
        if not any(names):
            return dict(zip(views, check_weights(numbers, len(views)).tolist(), strict=True))
        check_weights(numbers)
    except ValueError as error:
        raise UsageError(
            f"--weights takes auto, equal, a learner, or NAME=WEIGHT,NAME=WEIGHT: {error}"
        ) from error
    require_views("--weights", names, views)
    if len(set(names)) < len(names):
        raise UsageError("--weights names a view twice.")
    return dict(zip(names, numbers, strict=True))


def for_parts(setting: Any, view: str, parts: list[str], divide: bool = False) -> Any:
    """Hand a split view's entry in a setting to each of its parts, or `divide` it among them."""
    if not isinstance(setting, Mapping) or view not in setting:
        return setting
    value = setting[view] / len(parts) if divide else setting[view]
    return {name: one for name, one in setting.items() if name != view} | dict.fromkeys(
        parts, value
    )
