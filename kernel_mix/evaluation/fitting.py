"""The work of one outer fold for one contender."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.bank import KernelPlan
from kernel_mix.evaluation.folds import Folds
from kernel_mix.evaluation.linear import linear_outputs
from kernel_mix.inspection.anatomy import Anatomy, fit_clone
from kernel_mix.inspection.features import FeatureSets, Units
from kernel_mix.inspection.importance import Permutations
from kernel_mix.inspection.outcomes import Outputs, Target
from kernel_mix.models.calibration import class_scores
from kernel_mix.runtime.types import Array
from kernel_mix.views import Views

FUSED, EQUAL, LINEAR = "fused model", "equal weights", "linear baseline"
VIEW_PERMUTATIONS = 20
# Every fold permutes anew, and which patients are held out matters more than how.
FEATURE_PERMUTATIONS = 3


@dataclass(frozen=True)
class Contender:
    """A model, the `views` that it is handed and the patients that it `covers`.

    The linear baseline has no `model`, and only a single-view baseline has a `view`.
    """

    model: Any
    views: list[str]
    covers: Array
    view: str | None = None


@dataclass(frozen=True)
class Study:
    """Everything that the folds read."""

    X: Views
    target: Target
    groups: Array | None
    folds: Folds
    contenders: dict[str, Contender]
    plans: list[KernelPlan]
    importance: bool | str
    feature_sets: FeatureSets | None
    seed: int


@dataclass
class FoldResult:
    """The `outputs` for the test `rows`, or the `failure`; `details` describe the fused model."""

    rows: Array
    outputs: Outputs | None = None
    failure: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def run_fold(study: Study, task: tuple[str, int]) -> FoldResult:
    """Fit a contender on one fold's training patients, and predict its test patients."""
    name, fold = task
    contender = study.contenders[name]
    train, test = (rows[contender.covers[rows]] for rows in study.folds.splits[fold])
    result = FoldResult(test)
    if not len(test):
        return result
    X, target = study.X.select(contender.views), study.target[train]
    groups = None if study.groups is None else study.groups[train]
    if contender.model is None:
        result.outputs = linear_outputs(study.plans, X[train], X[test], target, groups)
        return result
    try:
        fitted = fit_clone(contender.model, X[train], target.labels, groups)
    except ValueError as error:
        if contender.covers.all():
            raise
        result.failure = " ".join(str(error).split())  # too few have the view: no reason to stop
        return result
    anatomy = Anatomy.of(fitted)
    result.outputs = _for_all_classes(anatomy.predict(X[test]), anatomy.classes, target.classes)
    if name == FUSED:
        result.details = {
            "weights": anatomy.weights,
            "view_weights": anatomy.by_view(anatomy.weights),
            "variance_shares": anatomy.by_view(anatomy.variance_shares),
        }
        if anatomy.classes is not None:  # a class that this fit never saw has no loss
            test = test[np.isin(study.target.values[test], target.values)]
        if (study.importance or study.feature_sets is not None) and len(test) > 1:
            y = study.target[test].labels
            permutations = Permutations(fitted, X[test], y, None, study.seed + fold)
            result.details |= _importance(permutations, study)
    return result


def _importance(permutations: Permutations, study: Study) -> dict[str, Any]:
    found: dict[str, Any] = {"views": permutations.of_views(VIEW_PERMUTATIONS)}
    wanted: dict[str, FeatureSets | None] = {"features": None} if study.importance is True else {}
    if study.feature_sets is not None:
        wanted["sets"] = study.feature_sets
    for kind, feature_sets in wanted.items():
        tables: dict[str, pd.DataFrame | None] = {}
        for view in permutations.views_with_features:
            units = Units.of(permutations.anatomy.bank.X, view, feature_sets)
            if permutations.is_too_slow(view, units, FEATURE_PERMUTATIONS):
                tables[view] = None
            elif len(units.names):
                tables[view] = permutations.of_features(view, units, FEATURE_PERMUTATIONS)
        found[kind] = tables
    return found


def _for_all_classes(outputs: Outputs, seen: Array | None, classes: Array | None) -> Outputs:
    """Put outputs in the order of all `classes`; one that the fit never saw comes last in rank."""
    if seen is None or classes is None or np.array_equal(seen, classes):
        return outputs
    places, shape = Target.read(seen, classes).values, (len(outputs.values), len(classes))
    values = np.full(shape, -np.abs(outputs.values).max() - 1)
    values[:, places] = class_scores(outputs.values)[:, : len(places)]
    probabilities = None
    if outputs.probabilities is not None:
        probabilities = np.zeros(shape)
        probabilities[:, places] = outputs.probabilities
    values = np.diff(values) if len(classes) == 2 else values
    return Outputs(values, places[outputs.predicted], probabilities)
