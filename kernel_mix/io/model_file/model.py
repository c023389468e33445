"""A fitted model as the records of the format, and back."""

from copy import copy
from typing import Any

import numpy as np

from kernel_mix.bank import KernelPlan
from kernel_mix.io.model_file.catalogue import MODELS
from kernel_mix.io.model_file.checks import describe_checks, failed_checks
from kernel_mix.io.model_file.container import ArrayStore
from kernel_mix.io.model_file.encoding import describe, encode
from kernel_mix.io.model_file.limits import check_work
from kernel_mix.io.model_file.patients import (
    describe_table,
    describe_views,
    read_table,
    read_views,
)
from kernel_mix.io.model_file.records import Invalid, Record, Unstorable, require
from kernel_mix.kernels import Kernel
from kernel_mix.models import Choices, KernelMixModel, Machine, Subset
from kernel_mix.preprocessing import Step
from kernel_mix.runtime.types import Array
from kernel_mix.views import Views

_TINY = float(np.finfo(np.float64).tiny)
_FIELDS = (
    *("kind", "settings", "table", "ids", "has_ids", "targets", "sample_weight", "views"),
    *("kernels", "fusion", "learner", "low_rank", "solution", "checks"),
)
_KINDS = {cls: kind for kind, cls in MODELS.items()}


def describe_model(model: KernelMixModel) -> Record:
    """Return all that a file says of a fitted model."""
    choices = model.choices_
    _require_built_in(choices.plans)
    own = copy(model.bank_)  # which keeps the training patients only
    machine = _complete_machine(model)
    low_rank = Record(
        landmarks=choices.n_components, coef=choices.coef, intercept=choices.intercept
    )
    return Record(
        kind=_KINDS[type(model)],
        settings=Record({k: _setting(v) for k, v in model.get_params(deep=False).items()}),
        table=describe_table(model.schema_),
        ids=own.X.ids,
        has_ids=own.X.has_ids,
        targets=model.y_,
        sample_weight=model.sample_weight_,
        views=describe_views(own.X, own.precomputed_columns),
        kernels=[
            Record(name=p.name, view=p.view, kernel=p.kernel, steps=list(p.steps), weight=weight)
            for p, weight in zip(choices.plans, choices.weights, strict=True)
        ],
        fusion=Record(
            normalize=choices.normalize,
            on_indefinite=choices.on_indefinite,
            psd_tol=choices.psd_tol,
        ),
        learner=Record(
            name=choices.learner,
            penalty=choices.penalty,
            class_weights=choices.class_weights,
            offset=choices.offset,
            temperature=choices.temperature,
            amplitude=choices.amplitude,
            subsets=[
                Record(views=s.views, penalty=s.penalty, offset=s.offset, temperature=s.temperature)
                for s in choices.subsets
            ],
        ),
        low_rank=None if choices.n_components is None else low_rank,
        solution=Record(weights=machine.weights, coef=machine.coef, intercept=machine.intercept),
        checks=describe_checks(model.bank_, machine),
    )


def _complete_machine(model: KernelMixModel) -> Machine:
    return model.machines(np.ones((1, model.bank_.X.shape[1]), dtype=bool))[0][1]


def _require_built_in(plans: tuple[KernelPlan, ...]) -> None:
    for plan in plans:
        for part in (plan.kernel, *plan.steps):
            try:
                encode(part, ArrayStore())
            except Unstorable as error:
                way_out = (
                    "Use a built-in kernel, or compute the matrix yourself and pass it as a "
                    "precomputed view"
                    if part is plan.kernel
                    else "Use the built-in steps ('standardize' also fills empty cells), or "
                    "transform the view before fit"
                )
                raise ValueError(
                    f"Kernel {plan.name!r} uses {error}, which a model file cannot hold, since it "
                    f"holds no code. {way_out}. Or use joblib.dump, whose files run code when "
                    "opened."
                ) from error


def _setting(value: Any) -> Any:
    """A splitter or scorer has done its work. Text in its place makes a refit fail, not differ."""
    try:
        encode(value, ArrayStore(), depth=2)
    except Unstorable:
        return f"<not stored: {describe(value)}>"
    return value


def read_model(record: Record) -> tuple[Any, list[str]]:
    """Return the model that `describe_model` wrote, and the kernels that fail their checks."""
    kind = record.only(*_FIELDS).choice("kind", MODELS)
    known = MODELS[kind]().get_params(deep=False)
    model = MODELS[kind](**{k: v for k, v in record.take("settings", Record).items() if k in known})
    X, columns = read_views(record)
    schema = read_table(record.take("table", Record, None), X.names)
    y = record.array("targets", "biufUSOmM", len(X))
    sample_weight = record.floats("sample_weight", len(X), least=_TINY)
    n_classes = _count_classes(y) if kind == "classifier" else 0
    choices = _read_choices(record, X, n_classes)
    precomputed = {p.view for p in choices.plans if p.kernel.input_kind == "precomputed"}
    held = {view for view in precomputed if X.source(view)[0] is not None}
    require(columns.keys() == held, "the precomputed views are not those of the kernels")
    check_work(X, choices.plans)

    machine = _read_machine(record.take("solution", Record), choices, len(X), n_classes)
    model.fit_chosen(schema, X, y, choices, sample_weight, machine=machine)
    model.bank_.precomputed_columns.update(columns)
    return model, failed_checks(model.bank_, machine, record.items_of("checks", Record))


def _count_classes(y: Array) -> int:
    try:
        return len(set(y.tolist()))
    except TypeError as error:
        raise Invalid("'targets' are not labels") from error


def _count_outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _read_choices(record: Record, X: Views, n_classes: int) -> Choices:
    kernels = record.items_of("kernels", Record)
    plans = tuple(map(_read_plan, kernels))
    views = [plan.view for plan in plans]
    runs = [view for view, last in zip(views, [None, *views], strict=False) if view != last]
    require(runs == X.names, "the kernels do not follow the views")
    names = {plan.name for plan in plans}
    require(len(names) == len(plans), "two kernels have one name")
    require(all(p.name == p.view or p.view not in names for p in plans), "a kernel is misnamed")
    weights = np.array([kernel.number("weight", least=0) for kernel in kernels])
    _require_convex(weights)

    fusion = record.take("fusion", Record).only("normalize", "on_indefinite", "psd_tol")
    learner = record.take("learner", Record)
    learner.only(
        "name", "penalty", "class_weights", "offset", "temperature", "amplitude", "subsets"
    )
    class_weights = None
    if learner.take("class_weights") is not None:
        class_weights = learner.floats("class_weights", n_classes, least=_TINY)
        require(n_classes, "a regression has class weights")
    n_outputs = _count_outputs(n_classes)
    subsets = tuple(
        Subset(
            subset.only("views", "penalty", "offset", "temperature").array(
                "views", "b", X.shape[1]
            ),
            **_read_calibration(subset, n_outputs),
        )
        for subset in learner.items_of("subsets", Record)
    )
    is_gp = record["kind"] == "gaussian_process"
    return Choices(
        plans,
        normalize=fusion.choice("normalize", (None, "trace", "cosine", "variance")),
        on_indefinite=fusion.choice("on_indefinite", ("raise", "clip")),
        psd_tol=fusion.number("psd_tol", least=0),
        learner=learner.choice("name", ("gp",) if is_gp else ("ridge", "svm")),
        weights=weights,
        class_weights=class_weights,
        subsets=subsets,
        amplitude=learner.number("amplitude", least=_TINY),
        **_read_low_rank(record.take("low_rank", Record, None), len(X), n_outputs),
        **_read_calibration(learner, n_outputs),
    )


def _read_calibration(record: Record, n_outputs: int) -> dict[str, Any]:
    offset = record.floats("offset", None)
    require(len(offset) in (1, n_outputs), "'offset' has the wrong length")
    return {
        "penalty": record.number("penalty", least=_TINY),
        "offset": offset,
        "temperature": record.number("temperature", least=_TINY),
    }


def _read_low_rank(record: Record | None, n_patients: int, n_outputs: int) -> dict[str, Any]:
    if record is None:
        return {}
    require(record.only("landmarks", "coef", "intercept").count("landmarks"), "it has 0 landmarks")
    return {
        "n_components": record["landmarks"],
        "coef": record.floats("coef", n_patients, n_outputs),
        "intercept": record.floats("intercept", n_outputs),
    }


def _read_plan(record: Record) -> KernelPlan:
    record.only("name", "view", "kernel", "steps", "weight")
    name, view = record.take("name", str), record.take("view", str)
    require(name.partition("/")[0] == view, "a kernel is not named after its view")
    steps = tuple(record.items_of("steps", Step))
    return KernelPlan(name, view, record.take("kernel", Kernel), steps)


def _require_convex(weights: Array) -> None:
    # Loosely, since a user's weight_tol may have let fixed weights pass.
    require(0 < weights.sum() <= 2, "the weights do not sum to 1")


def _read_machine(record: Record, choices: Choices, n_patients: int, n_classes: int) -> Machine:
    record.only("weights", "coef", "intercept")
    weights = record.floats("weights", len(choices.plans), least=0)
    _require_convex(weights)
    n_outputs = _count_outputs(n_classes)
    coef = record.floats("coef", n_patients, n_outputs)
    intercept = record.floats("intercept", n_outputs)
    if choices.learner != "gp":
        return Machine(weights, coef, intercept)
    return Machine(weights, coef, intercept, choices.amplitude, choices.amplitude * choices.penalty)
