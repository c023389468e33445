"""`evaluate`: cross-validation of a whole procedure, beside baselines on the same folds."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target

from kernel_mix.evaluation import tables
from kernel_mix.evaluation.fitting import (
    EQUAL,
    FUSED,
    LINEAR,
    Contender,
    FoldResult,
    Study,
    run_fold,
)
from kernel_mix.evaluation.folds import Folds, make_folds
from kernel_mix.evaluation.intervals import check_confidence, resample_counts
from kernel_mix.evaluation.linear import linear_bytes
from kernel_mix.evaluation.result import Evaluation
from kernel_mix.evaluation.variants import Variants
from kernel_mix.evaluation.wording import Judge, describe_methods
from kernel_mix.inspection.anatomy import is_search, steps_of
from kernel_mix.inspection.diagnostics import training_views
from kernel_mix.inspection.features import FeatureSets, Units, require_matches
from kernel_mix.inspection.metrics import REPORTED, Metric, as_metric
from kernel_mix.inspection.outcomes import Target, require_predictor
from kernel_mix.models.classifier import sort_classes
from kernel_mix.models.folds import read_groups
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data
from kernel_mix.search.parallel import map_folds
from kernel_mix.views import Views, check_target

BASELINES = ("single_views", "equal_weights", "linear")
# Above this size one fit keeps the cores busy, and a second thread would double the memory.
_BYTES_FOR_THREADS = 1 << 26
_LEAST_TO_PERMUTE = 4


def evaluate(
    model: Any,
    X: Data,
    y: Any,
    *,
    cv: Any = None,
    n_repeats: int = 1,
    groups: Any = None,
    scoring: Any = None,
    clinical: str | None = None,
    baselines: Iterable[str] = BASELINES,
    importance: bool | str = False,
    feature_sets: FeatureSets | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> Evaluation:
    """Cross-validate a model beside each single view, equal weights and a linear baseline.

    All that the model learns or tunes is repeated on every fold's training patients, so a search
    or a one-line model gives nested cross-validation. Intervals allow for the overlap of folds.

    Parameters
    ----------
    model : estimator
        A one-line model, a pipeline that starts with a combiner, or a search over one. It is
        cloned, and stays as it is.
    X : Views, dict or list of blocks, or 2-D table
        The patients.
    y : array-like of shape (n_patients,)
        Classes, numbers, or scikit-survival's records of event and time.
    cv : int, splitter or iterable of splits, optional
        A number gives shuffled folds, stratified by class or event, that keep `groups` together.
        The default is 5, or the size of the smallest class if that is less.
    n_repeats : int, default=1
        How often to draw a number of folds anew. Repeats steady the scores and their intervals.
    groups : array-like of shape (n_patients,), optional
        Samples that must stay together, such as one patient's biopsies, in the inner folds too.
        By default, the repeats of one row of a `Views`.
    scoring : str or scorer, optional
        A scikit-learn scorer or its name. The default is balanced accuracy, R² or concordance.
    clinical : str, optional
        The view that the others should add to. The default is a view named ``"clinical"``, or else
        the only one that has text columns.
    baselines : list of str, default=("single_views", "equal_weights", "linear")
        What to compare with. Each single view costs a cross-validation of its own. Equal weights
        are left out for a model that has them already.
    importance : bool or "views", default=False
        Whether to measure the importance of views and features on every fold's held-out patients,
        or of views only.
    feature_sets : dict, optional
        Feature names by set name, whose importance is measured likewise.
    confidence : float, default=0.95
        The level of the intervals.
    n_jobs : int, optional
        As in joblib, whose backends apply, Dask too. By default small cohorts use threads.
    random_state : int, RandomState or None, default=0
        The seed of the folds, permutations and bootstrap.
    verbose : int, default=0
        Above 0, show a progress bar.

    Returns
    -------
    Evaluation
        Scores, paired differences, verdicts, out-of-fold predictions, weights and importance.
    """
    check_confidence(confidence)
    if importance not in (True, False, "views"):
        raise ValueError(f"importance must be True, False or 'views', got {importance!r}.")
    views = training_views(model, X)
    target, groups = _read_target(model, views, y), read_groups(views, groups)
    metric = as_metric(scoring, target.task, REPORTED[target.task][0])
    rng = check_random_state(random_state)
    folds = make_folds(cv, n_repeats, target, groups, rng)
    if importance or feature_sets is not None:
        _check_importance(views, folds, feature_sets)
    variants, clinical = Variants(model, views), _find_clinical(views, clinical)
    contenders = _contenders(variants, views, baselines, clinical)
    study = Study(
        *(views, target, groups, folds, contenders, variants.plans),
        importance=importance if isinstance(importance, str) else bool(importance),
        feature_sets=feature_sets,
        seed=rng.randint(2**30),
    )
    tasks = [(name, fold) for name in contenders for fold in range(len(folds.splits))]
    done = map_folds(
        run_fold,
        tasks,
        study,
        n_jobs=n_jobs,
        verbose=verbose,
        releases_gil=n_jobs is None and sys.getsizeof(views) < _BYTES_FOR_THREADS,
        bytes_per_fold=8 * len(views) ** 2 * (5 * views.shape[1] + 5),
    )
    results: dict[str, list[FoldResult]] = {name: [] for name in contenders}
    for (name, _), result in zip(tasks, done, strict=True):
        results[name].append(result)
    ids = X.index if isinstance(X, pd.DataFrame) else views.ids
    counts = resample_counts(len(views), groups, rng)
    questions = clinical, variants.chooses_weights
    return _report(study, results, metric, counts, confidence, ids, questions)


def _read_target(model: Any, X: Views, y: Any) -> Target:
    require_predictor(steps_of(model.estimator if is_search(model) else model)[-1][1])
    if is_search(model) and not model.refit:
        raise ValueError("A search predicts only with refit=True.")
    y = check_target(X, y)
    if y is None or not is_classifier(model):
        return Target.read(y, None)
    if y.dtype.names or (y.dtype.kind == "f" and type_of_target(y).startswith("continuous")):
        raise ValueError(
            "y holds numbers or survival times rather than classes, but the model is a classifier. "
            "Use a regressor, such as KernelMixRegressor, or a scikit-survival learner."
        )
    classes, codes = sort_classes(y)
    sizes = np.bincount(codes.ravel())
    if len(classes) < 2 or sizes.min() < 2:
        raise ValueError(
            "Cross-validation needs two or more classes with two or more patients each, but y has "
            f"{show_some(f'{classes[c]}: {sizes[c]}' for c in np.argsort(sizes))}. Merge or leave "
            "out the rarest, or use a regressor if these are numbers."
        )
    return Target.read(y, classes)


def _check_importance(X: Views, folds: Folds, feature_sets: FeatureSets | None) -> None:
    if max(len(test) for _, test in folds.splits) < _LEAST_TO_PERMUTE:
        raise ValueError(
            "Importance permutes values among a fold's held-out patients, so it needs folds of "
            f"{_LEAST_TO_PERMUTE} or more. Use fewer folds, or importance=False."
        )
    if feature_sets is not None:
        given = (view for view in X.names if X.source(view)[0] is not None)
        require_matches(Units.of(X, view, feature_sets) for view in given)


def _find_clinical(X: Views, clinical: str | None) -> str | None:
    if clinical is not None and clinical not in X.names:
        raise ValueError(f"clinical is {clinical!r}, but the views are {show_some(X.names, 20)}.")
    named = [view for view in X.names if view.lower() == "clinical"]
    with_text = [view for view in X.names if getattr(X.source(view)[0], "kind", "") == "table"]
    found = [clinical] if clinical is not None else named or with_text
    return found[0] if len(found) == 1 else None


def _contenders(
    variants: Variants, X: Views, baselines: Iterable[str], clinical: str | None
) -> dict[str, Contender]:
    baselines = [baselines] if isinstance(baselines, str) else list(baselines)
    if unknown := [name for name in baselines if name not in BASELINES]:
        raise ValueError(
            f"Unknown baselines {show_some(unknown)}; choose from {show_some(BASELINES)}."
        )
    everyone = np.ones(len(X), dtype=bool)
    contenders = {FUSED: Contender(variants.model, X.names, everyone)}
    if "equal_weights" in baselines and variants.chooses_weights and len(variants.plans) > 1:
        contenders[EQUAL] = Contender(variants.with_equal_weights(), X.names, everyone)
    if "linear" in baselines:
        require_memory(
            linear_bytes(len(X)),
            f"The linear baseline on {len(X):,} patients",
            'Leave it out with baselines=["single_views", "equal_weights"].',
        )
        contenders[LINEAR] = Contender(None, X.names, everyone)
    for view, present in zip(X.names, X.present.T, strict=True):
        if X.shape[1] > 1 and ("single_views" in baselines or view == clinical):
            contenders[f"{view} alone"] = Contender(*variants.with_one_view(view), present, view)
    return contenders


def _usable(study: Study, results: dict[str, list[FoldResult]], notes: list[str]) -> list[str]:
    """Return the contenders that have a score; `notes` gains what limits the others."""
    usable, partial = [], []
    for name, contender in study.contenders.items():
        n_covered, failures = (
            contender.covers.sum(),
            [r.failure for r in results[name] if r.failure],
        )
        if failures or all(result.outputs is None for result in results[name]):
            reason = f" The fit said: {failures[0][:300]}" if failures else ""
            notes.append(
                f"{name} has no score: only {n_covered:,} patients have that view.{reason}"
            )
            continue
        usable.append(name)
        if n_covered < len(study.X):
            partial.append(f"{contender.view} ({n_covered:,})")
    if partial:
        listed = ", ".join(partial[:10]) + (
            f" and {len(partial) - 10} more" if partial[10:] else ""
        )
        notes.append(
            f"Of the {len(study.X):,} patients, a single-view score covers those who have the "
            f"view: {listed}. The fused model's gain over it is measured on the same patients."
        )
    return usable


def _report(
    study: Study,
    results: dict[str, list[FoldResult]],
    metric: Metric,
    counts: Array,
    confidence: float,
    ids: pd.Index,
    questions: tuple[str | None, bool],
) -> Evaluation:
    notes: list[str] = []
    runs = {
        name: tables.out_of_fold(study, results[name]) for name in _usable(study, results, notes)
    }
    board, fused = tables.Scoreboard(study, runs, counts, confidence), results[FUSED]
    ids = ids.rename(ids.name or "sample_id") if ids.nlevels == 1 else ids
    coverage = pd.DataFrame(board.covered, ids)
    metrics = {one.name: board.scores(one) for one in (metric, *REPORTED[study.target.task])}
    views = pd.Series({name: study.contenders[name].view for name in runs}, dtype=object)
    scores = metrics[metric.name].assign(n_patients=coverage.sum(), view=views)
    differences = board.differences(metric)
    fold_scores = {name: board.measure(name, metric).per_fold for name in runs}
    return Evaluation(
        task=study.target.task,
        classes=study.target.classes,
        views=study.X.names,
        metric=metric.name,
        metric_label=metric.label,
        confidence=confidence,
        scores=scores,
        differences=differences,
        metrics=pd.concat(metrics, names=["metric"]).swaplevel().loc[list(runs)],
        fold_scores=pd.DataFrame(fold_scores).rename_axis("fold"),
        verdicts=Judge(scores, differences, metric, confidence).verdicts(study.target, *questions),
        notes=notes,
        methods=describe_methods(study, metric, board.measure(FUSED, metric).by_fold, confidence),
        predictions=tables.prediction_table(study, runs[FUSED], ids),
        coverage=coverage,
        fold_weights=tables.by_fold(fused, "weights"),
        fold_view_weights=tables.by_fold(fused, "view_weights"),
        fold_variance_shares=tables.by_fold(fused, "variance_shares"),
        view_importance=tables.view_table(study, fused, confidence),
        feature_importance=tables.feature_table(fused, "features", notes),
        set_importance=tables.feature_table(fused, "sets", notes),
    )
