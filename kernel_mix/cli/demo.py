"""``kernel-mix demo``: ``fit`` on the breast cancer views, whose files it leaves to try out."""

import os
import shutil
import tempfile
from argparse import Namespace
from contextlib import chdir
from itertools import count
from pathlib import Path

from kernel_mix.cli import fit, outputs
from kernel_mix.cli.console import Console
from kernel_mix.cli.parser import make_parser
from kernel_mix.cli.summary import print_summary
from kernel_mix.datasets import load_breast_cancer_views

_FOLDER, _DATA = "kernel-mix-demo", "data"


def run(args: Namespace, console: Console) -> None:
    """Run the subcommand."""
    out = args.out if args.out is not None else _FOLDER if args.force else _unused_name()
    X, y = load_breast_cancer_views()
    paths = {name: f"{_DATA}/{name}.csv" for name in (*X.names, "labels")}
    names = (*fit.FILES, *paths.values())
    outputs.check_results(out, names, (), args.force)
    console.log(
        "The Wisconsin diagnostic breast cancer data (Wolberg, Street and Mangasarian), as three\n"
        "views: the means, standard errors and worst values of ten measures of cell nuclei."
    )
    words = ["fit", *(word for view in X.names for word in ("--view", f"{view}={paths[view]}"))]
    words += ["--labels", paths["labels"], "--target", str(y.name), "--out", "results"]
    settings = make_parser().parse_args(words, Namespace(words=words))
    settings.jobs = args.jobs
    with tempfile.TemporaryDirectory() as scratch:
        with chdir(scratch):  # so that the report names the files as they will stand beside it
            os.mkdir(_DATA)
            for name, path in paths.items():
                (y if name == "labels" else X[name]).to_csv(path)
            outcome = fit.analyse(settings, console)
        console.log("Writing the report")
        with outputs.results_folder(out, names, args.force) as folder:
            shutil.copytree(Path(scratch, _DATA), folder / _DATA)
            outcome.save(folder)
    print_summary(outcome.analysis, out, console)
    console.say(f"Data:   {Path(out, _DATA)}")


def _unused_name() -> str:
    names = (_FOLDER if number == 1 else f"{_FOLDER}-{number}" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
