"""The subcommands, their options and their help."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from kernel_mix import __version__

_EXAMPLES = {
    "": """
  kernel-mix demo
  kernel-mix check --view mrna=mrna.tsv --view protein=rppa.csv
  kernel-mix fit --view mrna=mrna.tsv --view protein=rppa.csv \\
      --labels clinical.csv --target subtype --out results
  kernel-mix predict results/model.kmx --view mrna=new.tsv --absent protein \\
      --out new.csv

For a command's options: kernel-mix COMMAND --help""",
    "demo": """
  kernel-mix demo
  kernel-mix demo --out demo""",
    "check": """
  kernel-mix check --view mrna=mrna.tsv --view protein=rppa.csv
  kernel-mix check --view mrna=mrna.tsv --labels clinical.csv --target subtype""",
    "fit": """
  kernel-mix fit --view mrna=mrna.tsv --view protein=rppa.csv \\
      --labels clinical.csv --target subtype --out results

  # Counts, clinical columns and a distance matrix; families stay in one fold.
  kernel-mix fit --view rna=counts.tsv --preprocess rna=logcpm,standardize \\
      --view clinical=clinical.csv --columns clinical=age,sex \\
      --view gut=unifrac.tsv --distances gut \\
      --labels clinical.csv --target response --group family --out results""",
    "predict": """
  kernel-mix predict results/model.kmx --view mrna=new.tsv --absent protein \\
      --out new.csv

  # Score a validation cohort.
  kernel-mix predict results/model.kmx --view mrna=new.tsv --view protein=new.csv \\
      --labels outcomes.csv --out validation.csv""",
}

#: Options of `io.Source` that every command takes, and those that a model remembers.
READING = {
    "patients": ("rows|columns", "where the patients are (default: where the ids match)"),
    "id_column": ("COLUMN", "the column that names the rows (default: the first)"),
    "keep_ids": ("PATTERN", "read only the samples whose id matches this regular expression"),
    "header_line": ("N", "the line that names the columns"),
    "separator": ("MARK", "what stands between cells: a mark, tab or space"),
    "decimal": ("MARK", "the decimal mark, a point or a comma"),
    "missing": ("A,B", "more spellings of 'missing', such as mrna=-999"),
    "encoding": ("NAME", "the text encoding, such as cp1252 (default: utf-8)"),
    "sheet": ("SHEET", "the sheet of a workbook"),
    "modality": ("NAME", "the modality of an .h5mu file"),
    "layer": ("LAYER", "the layer of an .h5ad or .h5mu file"),
}
CHOOSING = {
    "columns": ("A,B", "use only these features; patterns such as 'ENSG*' work"),
    "exclude": ("A,B", "leave out these features"),
    "categorical": ("A,B", "read these columns as categories"),
}


class UsageError(ValueError):
    """The options are wrong, whatever the files hold."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, *, examples: str, **options: Any) -> None:
        super().__init__(
            epilog=f"examples:{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new option could change what a script means
            **options,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"kernel-mix: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command."""
    parser = _Parser(
        prog="kernel-mix",
        description="Predict an outcome from several assays of the same patients.",
        examples=_EXAMPLES[""],
    )
    parser.add_argument("--version", action="version", version=f"kernel-mix {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    views, labels = "--view NAME=FILE [--view ...]", "--labels FILE --target COLUMN"
    for name, usage, summary, add_options in (
        ("demo", "[--out DIR]", "run fit on the bundled breast cancer data", _demo),
        ("check", views, "read the files and test their kernels, without fitting", _check),
        ("fit", f"{views} {labels} --out DIR", "cross-validate, and save a report and model", _fit),
        ("predict", f"MODEL {views} --out FILE", "apply a model to new patients", _predict),
    ):
        command = commands.add_parser(
            name,
            prog=f"kernel-mix {name}",
            usage=f"%(prog)s {usage} [options]",
            help=summary,
            description=f"{summary.capitalize()}.",
            examples=_EXAMPLES[name],
        )
        add_options(command)
        command.add_argument("-q", "--quiet", action="store_true", help="no log and no progress")
        command.add_argument("--debug", action="store_true", help="show an error's traceback")
    return parser


def _demo(parser: argparse.ArgumentParser) -> None:
    _add_output(parser, "DIR", "the folder (default: a new one, kernel-mix-demo)", required=False)
    _add_jobs(parser)


def _check(parser: argparse.ArgumentParser) -> None:
    _add_cohort(parser, needs_labels=False)
    _add_kernels(parser)
    _add_file_options(parser, READING | CHOOSING)


def _fit(parser: argparse.ArgumentParser) -> None:
    _add_output(parser, "DIR", "the folder for the report, the tables and the model")
    _add_cohort(parser, needs_labels=True)
    _add_kernels(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--weights",
        default="auto",
        help="auto (default), equal, fixed as in mrna=0.7,protein=0.3, or a learner such as alignf",
    )
    add("--learner", choices=["ridge", "svm"], default="ridge", help="default: ridge")
    add(
        "--class-weight",
        choices=["balanced", "none"],
        default="balanced",
        help="treat the classes as equally common (default), or keep their frequencies",
    )
    add("--gmt", metavar="FILE", help="gene sets, whose importance is reported")
    add("--split", metavar="NAME", help="with --gmt: give each gene set of this view a kernel")

    add = parser.add_argument_group("cross-validation").add_argument
    add("--folds", type=_whole(2), metavar="N", help="default: 5, or the smallest class's size")
    add("--repeats", type=_whole(1), default=1, metavar="N", help="draw the folds N times")
    add("--clinical", metavar="NAME", help="the view that the others should add to")
    add(
        "--importance",
        choices=["features", "views", "none"],
        default="features",
        help="measure that of views and features (default), of views only, or none",
    )
    add("--seed", type=_whole(0), default=0, metavar="N", help="default: 0")
    where = parser.add_mutually_exclusive_group()
    _add_jobs(where)
    where.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")
    _add_file_options(parser, READING | CHOOSING)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.kmx, or the folder that holds it")
    _add_output(parser, "FILE", "the CSV file for the predictions")
    add = parser.add_argument_group("new patients").add_argument
    _add_views(add)
    add("--absent", action="append", default=[], metavar="NAME", help="a view that they all lack")
    add("--id-form", metavar="FORM", help="how to compare ids (default: as in fit)")
    add(
        "--reused-ids",
        action="store_true",
        help="these are other people, even where an id or group was also used in training",
    )
    add = parser.add_argument_group("validation").add_argument
    add("--labels", metavar="FILE", help="their outcomes, to score the model against")
    add("--target", metavar="COLUMN", help="the column with the outcome (default: as in fit)")
    add("--group", metavar="COLUMN", help="samples that belong together, for the intervals")
    add("--scores", metavar="FILE", help="also write the scores to this CSV file")
    _add_file_options(parser, READING)


def _add_output(parser: Any, metavar: str, text: str, required: bool = True) -> None:
    parser.add_argument("--out", required=required, metavar=metavar, help=text)
    parser.add_argument("--force", action="store_true", help="replace earlier results")


def _add_jobs(parser: Any) -> None:
    text = "cores to use, with a process each; -1 for all (default: threads, on all cores)"
    parser.add_argument("--jobs", type=_whole(1, also=-1), metavar="N", help=text)


def _add_views(add: Callable[..., Any]) -> None:
    text = "one assay: CSV, TSV, Excel, Parquet, .h5ad, .h5mu, GCT or a GEO series matrix"
    add("--view", action="extend", nargs="+", required=True, metavar="NAME=FILE", help=text)


def _add_cohort(parser: argparse.ArgumentParser, needs_labels: bool) -> None:
    add = parser.add_argument_group("patients").add_argument
    _add_views(add)
    add("--labels", required=needs_labels, metavar="FILE", help="the table with the outcome")
    add("--target", required=needs_labels, metavar="COLUMN", help="its column to predict")
    add("--task", choices=["classification", "regression"], help="default: judged by the target")
    add("--group", metavar="COLUMN", help="its column of families or sites, never split up")
    add(
        "--id-form",
        metavar="FORM",
        help="how to compare ids: exact, loose, tcga-sample, tcga-patient, or a regular "
        "expression with one group",
    )


def _add_kernels(parser: argparse.ArgumentParser) -> None:
    about = "Without NAME=, a kernel or step applies to every view of numeric features."
    add = parser.add_argument_group("kernels", about).add_argument
    for option, metavar, text in (
        ("--kernel", "[NAME=]A,B", "such as kendall, linear,rbf or rbf:sigma=2 (default: auto)"),
        ("--preprocess", "[NAME=]A,B", "such as logcpm,standardize or none (default: auto)"),
        ("--precomputed", "NAME", "this view is a kernel matrix"),
        ("--distances", "NAME", "this view is a distance matrix"),
    ):
        add(option, action="append", default=[], metavar=metavar, help=text)
    add(
        "--on-indefinite",
        choices=["raise", "clip"],
        default="raise",
        help="refuse a matrix with negative eigenvalues (default), or drop its negative part",
    )


def _add_file_options(parser: argparse.ArgumentParser, options: dict[str, tuple[str, str]]) -> None:
    about = (
        "Most files need none. Write VALUE for all views, or NAME=VALUE for one view\n"
        "or for 'labels', as in --patients mrna=columns."
    )
    add = parser.add_argument_group("reading a file", about).add_argument
    for name, (metavar, text) in options.items():
        add(f"--{name.replace('_', '-')}", action="append", default=[], metavar=metavar, help=text)


def _whole(least: int, also: int | None = None) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if text == str(also) or (text.isdecimal() and least <= int(text) < 2**32):
            return int(text)
        raise argparse.ArgumentTypeError(
            f"expected a whole number from {least} to {2**32 - 1}, got {text!r}"
        )

    return convert
