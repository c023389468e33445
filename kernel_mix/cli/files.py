"""From ``--view`` and the options of single files to a cohort."""

import csv
import os
import re
from argparse import Namespace
from collections.abc import Collection, Iterable
from typing import Any

from kernel_mix.cli.console import Console
from kernel_mix.cli.parser import CHOOSING, READING, UsageError
from kernel_mix.io import Cohort, Source, read_cohort
from kernel_mix.report.numbers import counted
from kernel_mix.runtime.messages import show_some

#: Options call other files by the first two names, and tables have rows of the others.
_RESERVED = ("labels", "gmt", "target", "fused")
_LISTS = ("missing", *CHOOSING)
#: Given without a name, these reach the label file too. The others describe assays.
_FOR_ALL_FILES = ("encoding", "separator", "decimal", "missing")
#: The key under which `by_name` keeps a value that names no file.
ANY = ""


def view_paths(args: Namespace) -> dict[str, str]:
    """Return the file of each ``--view``."""
    paths: dict[str, str] = {}
    for text in args.view:
        name, _, path = text.partition("=")
        if not (name := name.strip()) or not path:
            raise UsageError(f"--view needs NAME=FILE, such as mrna=mrna.tsv, but got {text!r}.")
        if name in paths:
            raise UsageError(f"Two views are named {name!r}. Give each its own name.")
        if name in _RESERVED or "/" in name or "__" in name:
            raise UsageError(
                f"A view cannot be named {name!r}: names hold no '/' or '__', and "
                f"{show_some(_RESERVED)} are taken."
            )
        paths[name] = os.path.expanduser(path)  # not every shell does so after an "="
    return paths


def input_paths(args: Namespace) -> list[str]:
    """Return every data file that the command will read."""
    others = (getattr(args, option, None) for option in ("labels", "gmt"))
    return [*view_paths(args).values(), *filter(None, others)]


def by_name(args: Namespace, option: str, names: Collection[str]) -> dict[str, str]:
    """Return the values of a repeatable ``[NAME=]VALUE`` option. Repeated lists are joined."""
    flag, values = f"--{option.replace('_', '-')}", dict[str, str]()
    for text in getattr(args, option, []):
        name, is_named, value = text.partition("=")
        if not is_named or (name not in names and not re.fullmatch(r"[\w .-]+", name)):
            name, value = ANY, text  # the "=" of a pattern or a kernel's parameter
        elif name not in names:
            raise UsageError(f"{flag} names {name!r}; expected one of {show_some(names, 20)}.")
        if not value:
            raise UsageError(f"{flag} {text!r} has no value.")
        if name in values and option not in _LISTS:
            raise UsageError(f"{flag} is given twice for {name or 'all files'}.")
        values[name] = f"{values[name]},{value}" if name in values else value
    return values


def require_views(flag: str, given: Iterable[str | None], views: Collection[str]) -> None:
    """Refuse an option that names something other than a view."""
    if unknown := [name for name in given if name is not None and name not in views]:
        raise UsageError(
            f"{flag} names {show_some(unknown)}, but the views are {show_some(views, 20)}."
        )


def make_sources(args: Namespace) -> dict[str, Source]:
    """Return each view's file with its options, then ``labels`` and ``gmt`` if they are given."""
    views = view_paths(args)
    tables = views | ({} if args.labels is None else {"labels": args.labels})
    paths = tables | ({} if getattr(args, "gmt", None) is None else {"gmt": args.gmt})
    options: dict[str, dict[str, Any]] = {name: {} for name in paths}
    for option in (*READING, *CHOOSING):
        names = paths if option == "encoding" else tables
        given = by_name(args, option, names)
        if ANY in given:
            reached = names if option in _FOR_ALL_FILES else views
            given = dict.fromkeys(reached, given.pop(ANY)) | given
        for name, text in given.items():
            options[name][option] = _value(option, text)
    for option in ("precomputed", "distances"):
        require_views(f"--{option}", getattr(args, option, []), views)
        for name in getattr(args, option, []):
            options[name]["precomputed"] = True
    return {name: Source(path, name=name, **options[name]) for name, path in paths.items()}


def _value(option: str, text: str) -> str | int | list[str]:
    if option in _LISTS:
        return [item for row in csv.reader(text.splitlines()) for item in row if item]
    if option != "header_line":
        return text
    if not text.isdecimal():
        raise UsageError(f"--header-line needs a line number, but got {text!r}.")
    return int(text)


def read_training(args: Namespace, sources: dict[str, Source], console: Console) -> Cohort:
    """Read the cohort of ``check`` or ``fit``."""
    console.log("Reading the files")
    return read_cohort(
        {name: sources[name] for name in view_paths(args)},
        sources.get("labels"),
        target=args.target,
        group=args.group,
        id_form=args.id_form,
    )


def account_for(cohort: Cohort, dropped_unlabelled: bool = True) -> str:
    """Tell how many patients each file gave, matched and lost, and who is left."""
    lines = []
    for file in cohort.files:
        lost = f": {show_some(file.lost, 3)}" if file.lost else ""
        lines += [f"  {file}{lost}", *(f"    {note}" for note in file.notes)]
    counts = [counted(len(cohort.X), "patient")]
    if n_partial := (~cohort.X.present.all(axis=1)).sum():
        counts.append(f"{n_partial:,} of them lack a view and are kept")
    if cohort.without_target and dropped_unlabelled:
        counts.append(f"dropped {len(cohort.without_target):,} without a target")
    if cohort.without_view:
        counts.append(f"dropped {len(cohort.without_view):,} without any view")
    return "\n".join([*lines, f"{'; '.join(counts)}."])
