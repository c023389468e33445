"""Text formats that wrap a table in more: GEO series matrices and GCT."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pandas as pd

from kernel_mix.io import limits
from kernel_mix.io.delimited import read_delimited
from kernel_mix.io.lines import Line
from kernel_mix.io.source import Source
from kernel_mix.io.table import Table, table_from_frame


def read_text(
    source: Source, lines: Iterator[Line], verbatim: Sequence[str], labels: bool
) -> Table:
    """Read a text table of any format; with `labels`, what the format says about its samples."""
    first = list(islice(lines, 1))
    opening = first[0][1] if first else ""
    if opening.startswith(("!Series_", "!Sample_")):
        described = _geo_descriptions(chain(first, lines))
        if labels:
            table = table_from_frame(source, _geo_samples(source, described), verbatim)
            return replace(table, categorical=frozenset({"title", "source_name_ch1"}))
        return _read_matrix(source, _geo_table(source, lines))
    if opening.split()[:1] in (["#1.2"], ["#1.3"]):
        return _read_gct(source, lines, verbatim, labels)
    return read_delimited(source, chain(first, lines), verbatim)


def _read_matrix(source: Source, lines: Iterator[Line]) -> Table:
    """Read a table that starts on the next line and has its samples in columns."""
    first = list(islice(lines, 1))
    fixed = replace(source, separator="\t", header_line=first[0][0] if first else None)
    return replace(read_delimited(fixed, chain(first, lines), ()), patients="columns")


def _geo_descriptions(lines: Iterator[Line]) -> list[list[str]]:
    """Take the lines above the table, and return those about samples."""
    described: list[list[str]] = []
    for _, line in lines:
        if line.startswith("!series_matrix_table_begin"):
            break
        if line.startswith("!Sample_"):
            described += csv.reader([line.removeprefix("!Sample_")], delimiter="\t")
    return described


def _geo_table(source: Source, lines: Iterator[Line]) -> Iterator[Line]:
    for count, line in enumerate(lines):
        if line[1].startswith("!series_matrix_table_end"):
            if count < 2:
                raise source.error(
                    "this series matrix holds no measurements. GEO keeps those of sequencing "
                    "studies in the series' supplementary files."
                )
            return
        yield line
    raise source.error("the line !series_matrix_table_end is lacking: the file is cut short.")


def _geo_samples(source: Source, described: list[list[str]]) -> pd.DataFrame:
    ids = next((row[1:] for row in described if row[:1] == ["geo_accession"]), None)
    if ids is None or any(len(row) != len(ids) + 1 for row in described):
        raise source.error("its !Sample_ lines lack the accessions, or differ in length.")
    columns: dict[str, dict[int, str]] = {}
    for field, *cells in described:
        if field == "title" or field.startswith("source_name"):
            columns[field] = dict(enumerate(cells))
        elif field.startswith("characteristics"):
            # A sample that lacks one characteristic has its later ones a line higher.
            channel = "" if field.endswith("ch1") else field.removeprefix("characteristics")
            for sample, cell in enumerate(cells):
                name, colon, value = cell.partition(":")
                name, value = (name.strip() + channel, value) if colon else (field, cell)
                if value := value.strip():
                    column = columns.setdefault(name, {})
                    column[sample] = f"{column[sample]}; {value}" if sample in column else value
    limits.check_shape(source, len(ids), len(columns))
    return pd.DataFrame(columns, index=range(len(ids)), dtype=object).set_axis(ids)


def _read_gct(
    source: Source, lines: Iterator[Line], verbatim: Sequence[str], labels: bool
) -> Table:
    sizes = next(lines, (2, ""))[1].split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise source.error("line 2 of a GCT file must give its numbers of features and samples.")
    n_features, n_samples, n_annotations, n_traits = [*map(int, sizes), 1, 0][:4]
    limits.check_shape(source, n_features + n_traits, n_samples + n_annotations)
    if labels:
        rows = list(csv.reader((line for _, line in islice(lines, n_traits + 1)), delimiter="\t"))
        if len(rows) < 2:
            raise source.error("this GCT file says nothing about its samples: it has no labels.")
        ids, *traits = (row[1 + n_annotations :][:n_samples] for row in rows)
        if len(rows) <= n_traits or any(len(cells) != n_samples for cells in (ids, *traits)):
            raise source.error(
                f"line 2 promises {n_traits} lines about {n_samples} samples below the header, "
                "but some of their cells are lacking."
            )
        frame = pd.DataFrame(traits, [row[0] for row in rows[1:]], ids, dtype=object)
        return table_from_frame(source, frame.T, verbatim)
    table = _read_matrix(source, chain(list(islice(lines, 1)), islice(lines, n_traits, None)))
    found = len(table.rows), len(table.columns) - n_annotations
    if found != (n_features, n_samples):
        raise source.error(
            f"line 2 promises {n_features} features and {n_samples} samples, but there are "
            f"{found[0]} and {found[1]}. The file is cut short, or line 2 needs correcting."
        )
    return table.take_columns(np.arange(n_annotations, len(table.columns)))
