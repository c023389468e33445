"""``kernel-mix predict``: a saved model on new patients, and its score on a validation cohort."""

import os
import warnings
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.cli import files
from kernel_mix.cli.console import Console
from kernel_mix.cli.memo import Memo
from kernel_mix.cli.outputs import MODEL, protect_inputs
from kernel_mix.cli.parser import UsageError
from kernel_mix.cli.settings import as_classes
from kernel_mix.evaluation import score_predictions
from kernel_mix.io import Cohort, load_model, read_cohort
from kernel_mix.io.atomic import atomic_file, check_file
from kernel_mix.io.spelling import fold
from kernel_mix.models import KernelMixGaussianProcessRegressor, NoveltyWarning
from kernel_mix.report.numbers import counted, decimals_for, interval, number, readable_metrics
from kernel_mix.report.spreadsheet import write_csv
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array
from kernel_mix.views import Views


def run(args: Namespace, console: Console) -> None:
    """Run the subcommand."""
    path = Path(args.model, MODEL) if os.path.isdir(args.model) else Path(args.model)
    _check_options(args, path)
    model = load_model(path)
    memo = Memo.of(model, path)
    cohort = _read(args, memo)
    console.log(files.account_for(cohort, dropped_unlabelled=False))
    X = cohort.X if memo.split is None else cohort.X.split(memo.split, memo.parts, min_size=1)
    X = model.read(X)

    table = _predict(model, X)
    if cohort.y is not None:
        table.insert(1, "observed", _observed(cohort.y, model))
    table = table.join(_novelty(model, X, console))
    table["absent_views"] = _name_views(~cohort.X.present, cohort.X.names)
    table["in_training"] = False if args.reused_ids else _seen(cohort, memo)
    if cohort.y is None and (n_seen := table["in_training"].sum()):
        console.log(f"{n_seen:,} of them were training patients; see the column in_training.")
    scores = None if cohort.y is None else _score(table, model, cohort, console)
    if args.scores is not None and scores is None:
        raise ValueError("--scores has nothing to write. Leave it out to get the predictions.")

    with ExitStack() as drafts:
        for out, content in ((args.out, table), (args.scores, scores)):
            if out is not None:
                write_csv(content, drafts.enter_context(atomic_file(out, overwrite=args.force)))
    if scores is not None:
        _print_scores(scores, console)
    console.say(f"Predictions for {counted(len(table), 'patient')}: {args.out}")


def _check_options(args: Namespace, model: Path) -> None:
    for option in ("target", "group", "scores"):
        if args.labels is None and getattr(args, option) is not None:
            raise UsageError(f"--{option} needs --labels.")
    if both := [name for name in args.absent if name in files.view_paths(args)]:
        raise UsageError(f"View {show_some(both)} has a file, so it cannot be --absent.")
    outs = [out for out in (args.out, args.scores) if out is not None]
    if len(set(map(os.path.realpath, outs))) < len(outs):
        raise UsageError("--out and --scores name the same file.")
    protect_inputs(outs, [model, *files.input_paths(args)])
    for out in outs:
        check_file(out, overwrite=args.force)


def _read(args: Namespace, memo: Memo) -> Cohort:
    sources = {name: memo.applied_to(file) for name, file in files.make_sources(args).items()}
    labels = sources.pop("labels", None)
    return read_cohort(
        {**sources, **dict.fromkeys(args.absent)},
        labels,
        target=None if labels is None else args.target or memo.target,
        group=args.group,
        id_form=args.id_form or memo.id_form,
        layout=memo.layout,
    )


def _predict(model: Any, X: Views) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoveltyWarning)  # those patients get a column instead
        if hasattr(model, "classes_"):
            chances = model.predict_proba(X)
            columns = {"prediction": model.classes_[chances.argmax(axis=1)]}
            names = (f"probability_{label}" for label in model.classes_)
            columns.update(zip(names, chances.T, strict=True))
        elif isinstance(model, KernelMixGaussianProcessRegressor):
            columns = dict(zip(("prediction", "std"), model.predict(X, True), strict=True))
        else:
            columns = {"prediction": model.predict(X)}
    return pd.DataFrame(columns, X.ids.rename("sample_id"))


def _novelty(model: Any, X: Views, console: Console) -> pd.DataFrame:
    novelty, far = model.novelty(X), model.far_views(X).to_numpy()
    is_far = far.any(axis=1)
    if is_far.any():
        console.warn(
            f"{is_far.sum():,} of {len(X):,} patients ({show_some(X.ids[is_far], 3)}) are far from "
            f"every training patient in {show_some(novelty.columns[far.any(axis=0)])}, so their "
            "predictions may be unreliable; see the column far_from_training. Check units and "
            "normalisation. For another platform or batch, fit again with --kernel NAME=kendall."
        )
    columns = {"far_from_training": is_far, "far_views": _name_views(far, list(novelty.columns))}
    return pd.DataFrame({**columns, "novelty": novelty.max(axis=1).to_numpy()}, X.ids)


def _name_views(marks: Array, names: list[str]) -> list[str]:
    views = np.array(names, dtype=object)
    return [", ".join(views[row]) for row in marks]


def _seen(cohort: Cohort, memo: Memo) -> Array:
    """Return who was a training patient, or shares a group with one."""
    seen: Array = cohort.X.ids.isin(memo.ids)
    if cohort.groups is not None:
        groups = cohort.groups.map(fold, na_action="ignore")
        seen = seen | groups.isin(set(map(fold, memo.groups))).to_numpy()
    return seen


def _observed(y: pd.Series, model: Any) -> pd.Series:
    """Return the outcomes as the model writes its classes; gaps had made whole numbers floats."""
    if not hasattr(model, "classes_") or y.dtype.kind == "O":
        return y
    if isinstance(model.classes_[0], str):
        return as_classes(y)
    return y.convert_dtypes().astype(object).where(y.notna())


def _score(
    table: pd.DataFrame, model: Any, cohort: Cohort, console: Console
) -> pd.DataFrame | None:
    labelled = table["observed"].notna()
    scored = labelled & ~table["in_training"]
    if not labelled.all():
        console.log(f"{(~labelled).sum():,} patients have no outcome, and are predicted only.")
    if n_seen := (labelled & ~scored).sum():
        console.warn(
            f"{n_seen:,} patients were in the training data, by id or group, and are not scored: "
            "the report has their out-of-fold score. If they are other people, pass --reused-ids."
        )
    if scored.sum() < 2:
        console.warn("There are no scores: they need two or more new patients with an outcome.")
        return None
    rows, classes = table[scored], getattr(model, "classes_", None)
    scores = score_predictions(
        rows["observed"],
        rows["prediction"],
        None if classes is None else rows[[f"probability_{label}" for label in classes]],
        classes,
        groups=None if cohort.groups is None else cohort.groups[scored],
    )
    if classes is not None and (unmet := sorted(set(classes) - set(rows["observed"]))):
        console.warn(f"No scored patient is of class {show_some(unmet)}: the scores omit it.")
    return readable_metrics(scores).astype({"n_patients": int})


def _print_scores(scores: pd.DataFrame, console: Console) -> None:
    console.say(f"\nScores on {scores['n_patients'].iloc[0]:,} new patients:\n")
    rows = []
    for name, row in scores.iterrows():
        decimals = decimals_for(row[["score", "low", "high"]])
        rows.append([str(name), number(row.score, decimals), interval(row.low, row.high, decimals)])
    console.table(["", "score", "95% interval"], rows)
    console.say()
