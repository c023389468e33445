"""``kernel-mix check``: what the files hold, and whether they give valid kernels."""

from argparse import Namespace

import numpy as np

from kernel_mix.cli import files
from kernel_mix.cli.console import Console
from kernel_mix.cli.settings import KernelOptions, check_folds, choose_task
from kernel_mix.combiner import ConvexKernelCombiner
from kernel_mix.inspection import kernel_similarity
from kernel_mix.io import Cohort
from kernel_mix.report.numbers import counted, eigenvalue, number

#: Kernels of features are tested on a sample of this size; a matrix from a file, whole.
_MOST_PATIENTS = 2000


def run(args: Namespace, console: Console) -> None:
    """Run the subcommand."""
    sources, options = files.make_sources(args), KernelOptions.read(args)
    cohort = files.read_training(args, sources, console)
    console.say(files.account_for(cohort))
    X, y = cohort.X, cohort.y
    if y is not None:
        task = choose_task(y, args.task)
        y = task.y
        console.say(task.reason)
        check_folds(task, cohort.groups)
    if cohort.groups is not None:
        console.say(f"{cohort.groups.name} has {cohort.groups.nunique():,} groups.")
    console.say()
    header = ["view", "holds", "patients", "columns", "constant", "empty", "min", "mean", "max"]
    console.table(header, [_describe(cohort, view) for view in X.names])

    has_matrix = any(layout["precomputed"] for layout in cohort.layout["views"].values())
    if len(X) > _MOST_PATIENTS and not has_matrix:
        console.log(f"Testing the kernels on a sample of {_MOST_PATIENTS:,} patients")
        rows = np.random.default_rng(0).choice(len(X), _MOST_PATIENTS, replace=False)
        X, y = X[rows], None if y is None else y.iloc[rows]
    kernels, preprocess = options.for_cohort(cohort)
    combiner = ConvexKernelCombiner(
        kernels, preprocess="standardize", normalize="variance", on_indefinite=args.on_indefinite
    )
    combiner.set_params(**{f"preprocess__{view}": steps for view, steps in preprocess.items()})
    _print_kernels(combiner.fit(X, y), console)
    console.say("\nThe files can be read, and their kernels are valid.")


def _describe(cohort: Cohort, view: str) -> list[str]:
    X, layout = cohort.X, cohort.layout["views"][view]
    frame = X[X.source(view)[1] >= 0][view]
    values = frame.select_dtypes("number").to_numpy()
    known = values[~np.isnan(values)]
    n_constant = (np.fmin.reduce(values) == np.fmax.reduce(values)).sum()
    n_constant += np.isnan(values).all(axis=0).sum()
    n_constant += sum(len(levels) < 2 for levels in layout["levels"].values())
    holds = counted(len(layout["levels"]), "text column") if layout["levels"] else "numbers"
    spread = (known.min(), known.mean(), known.max()) if known.size else (np.nan,) * 3
    return [
        view,
        "matrix" if layout["precomputed"] else holds,
        *(f"{count:,}" for count in (*frame.shape, n_constant, frame.isna().to_numpy().sum())),
        *("" if np.isnan(value) else f"{value:.6g}" for value in spread),
    ]


def _print_kernels(combiner: ConvexKernelCombiner, console: Console) -> None:
    summary, cosines = combiner.summary().iloc[:-1], kernel_similarity(combiner)
    rows = []
    for name, row in summary.iterrows():
        others = cosines[name].drop(name)
        nearest = f"{others.idxmax()} ({number(others.max(), 2)})" if others.any() else ""
        kind = combiner.kernels_[name].name
        rows.append([str(name), kind, eigenvalue(row.min_eigenvalue, row.trace), nearest])
        if not row.variance:
            console.warn(f"Kernel {name!r} is constant: it cannot tell patients apart.")
    console.say()
    console.table(["kernel", "kind", "smallest eigenvalue", "most like (cosine)"], rows)
