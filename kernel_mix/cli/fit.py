"""``kernel-mix fit``: from files to a report and a model."""

import shlex
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from kernel_mix import report
from kernel_mix.cli import files, outputs, workers
from kernel_mix.cli.console import Console
from kernel_mix.cli.memo import Memo
from kernel_mix.cli.parser import UsageError
from kernel_mix.cli.settings import (
    KernelOptions,
    Task,
    check_folds,
    choose_task,
    for_parts,
    read_weights,
)
from kernel_mix.cli.summary import print_summary
from kernel_mix.evaluation import Evaluation, evaluate
from kernel_mix.evaluation.linear import linear_bytes
from kernel_mix.evaluation.nested import BASELINES
from kernel_mix.io import Cohort, Source, read_gmt, save_model
from kernel_mix.models import KernelMixClassifier, KernelMixRegressor
from kernel_mix.models.recipe import MANY_VIEWS
from kernel_mix.runtime.memory import memory_limit
from kernel_mix.views import Views

#: Every file that a run may write.
FILES = (*report.FILES, outputs.MODEL)
#: Permuting needs folds of more patients than this.
_TOO_FEW_TO_PERMUTE = 3


@dataclass(frozen=True)
class Outcome:
    """All that a run has to save."""

    analysis: report.Analysis
    memo: Memo

    def save(self, folder: Path) -> None:
        """Write the model, the report, its figures and its tables."""
        save_model(self.analysis.model, folder / outputs.MODEL, metadata=self.memo.as_metadata())
        with self.analysis.model.bank_.caching():  # several figures show the training kernels
            report.write_report(self.analysis, folder)


def run(args: Namespace, console: Console) -> None:
    """Run the subcommand."""
    outputs.check_results(args.out, FILES, files.input_paths(args), args.force)
    outcome = analyse(args, console)
    console.log("Writing the report")
    with outputs.results_folder(args.out, FILES, args.force) as folder:
        outcome.save(folder)
    print_summary(outcome.analysis, args.out, console)


def analyse(args: Namespace, console: Console) -> Outcome:
    """Read the files, fit the model on all patients, and cross-validate that whole procedure."""
    report.require_extras()
    sources, options, weights = (
        files.make_sources(args),
        KernelOptions.read(args),
        read_weights(args),
    )
    _check_names(args)
    gmt = sources.get("gmt")
    sets = None if gmt is None else read_gmt(gmt.path, encoding=gmt.encoding)
    with workers.limited_to(args.jobs), workers.on_cluster(args.scheduler, console):
        cohort = files.read_training(args, sources, console)
        console.log(files.account_for(cohort))
        assert cohort.y is not None
        task = choose_task(cohort.y, args.task)
        console.log(task.reason)
        check_folds(task, cohort.groups, args.folds)

        X, parts = _split(cohort, args.split, sets)
        kernels, preprocess = options.for_cohort(cohort)
        model = _make_model(args, task).set_params(
            kernels=for_parts(kernels, args.split, list(parts)) or "auto",
            preprocess=for_parts(preprocess, args.split, list(parts)) or "auto",
            weights=for_parts(weights, args.split, list(parts), divide=True),
        )
        # One fit comes first, as it meets a faulty kernel sooner than the folds would.
        console.log("Choosing weights and penalty on all patients")
        n_jobs = workers.folds_at_once(X, args.jobs, args.scheduler)
        fitted = clone(model).set_params(n_jobs=n_jobs, verbose=int(console.shows_progress))
        fitted.fit(X, task.y, groups=cohort.groups).set_params(n_jobs=None, verbose=0)
        console.log("Cross-validating that procedure beside its baselines")
        with workers.processes(args.jobs):
            result = _evaluate(args, model, X, task, cohort, None if parts else sets, console)
    command = shlex.join(["kernel-mix", *args.words])
    analysis = report.Analysis(cohort, X, task.y, fitted, result, command, console.warnings)
    return Outcome(analysis, _memo(args, cohort, sources, parts))


def _check_names(args: Namespace) -> None:
    views = files.view_paths(args)
    files.require_views("--split", [args.split], views)
    files.require_views("--clinical", [args.clinical], views.keys() - {args.split})
    if args.split is not None and args.gmt is None:
        raise UsageError("--split needs the gene sets: --gmt FILE.")


def _split(
    cohort: Cohort, view: str | None, sets: dict[str, list[str]] | None
) -> tuple[Views, dict[str, list[str]]]:
    """Return the model's views, and the features of those that are gene sets."""
    if view is None or sets is None:
        return cohort.X, {}
    if cohort.layout["views"][view]["precomputed"]:
        raise UsageError(f"--split needs features, but view {view!r} has patients on both axes.")
    X, others = cohort.X.split(view, sets), set(cohort.X.names) - {view}
    return X, {part: list(X[:1][part].columns) for part in X.names if part not in others}


def _make_model(args: Namespace, task: Task) -> Any:
    shared = {"learner": args.learner, "on_indefinite": args.on_indefinite}
    if not task.is_classification:
        return KernelMixRegressor(**shared, random_state=args.seed)
    class_weight = None if args.class_weight == "none" else args.class_weight
    return KernelMixClassifier(**shared, class_weight=class_weight, random_state=args.seed)


def _evaluate(
    args: Namespace,
    model: Any,
    X: Views,
    task: Task,
    cohort: Cohort,
    sets: dict[str, list[str]] | None,
    console: Console,
) -> Evaluation:
    baselines = list(BASELINES)
    if args.split is not None and X.shape[1] > MANY_VIEWS:
        baselines.remove("single_views")
        console.warn(
            f"The {X.shape[1]:,} views were not cross-validated one by one, as the best of so many "
            "would owe much to chance. A run without --split shows what the whole view gives."
        )
    if linear_bytes(len(X)) > memory_limit():
        baselines.remove("linear")
        console.warn(f"The linear baseline was left out: {len(X):,} patients are too many for it.")
    choices: dict[str, bool | str] = {"features": True, "views": "views", "none": False}
    importance = choices[args.importance]
    if (importance or sets) and len(X) <= _TOO_FEW_TO_PERMUTE * (args.folds or 5):
        importance, sets = False, None
        console.warn("Importance was not measured: the folds hold too few patients to permute.")
    return evaluate(
        model,
        X,
        task.y,
        cv=args.folds,
        n_repeats=args.repeats,
        groups=cohort.groups,
        clinical=args.clinical,
        baselines=baselines,
        importance=importance,
        feature_sets=sets,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=int(console.shows_progress),
    )


def _memo(
    args: Namespace, cohort: Cohort, sources: dict[str, Source], parts: dict[str, list[str]]
) -> Memo:
    return Memo(
        layout=cohort.layout,
        ids=list(cohort.X.ids),
        groups=[] if cohort.groups is None else list(cohort.groups.unique()),
        target=args.target,
        id_form=args.id_form,
        missing={name: list(file.missing) for name, file in sources.items() if file.missing},
        layers={name: file.layer for name, file in sources.items() if file.layer},
        split=args.split,
        parts=parts,
    )
