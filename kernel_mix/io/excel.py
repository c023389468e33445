"""Excel workbooks, as the text that their sheet would be saved as."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

from kernel_mix.io import limits
from kernel_mix.io.delimited import read_delimited
from kernel_mix.io.lines import Line
from kernel_mix.io.source import Source
from kernel_mix.io.table import Table
from kernel_mix.runtime.extras import import_extra
from kernel_mix.runtime.messages import show_some

_ROWS_LOOKED_AT = 100


def read_excel(source: Source, file: io.BufferedReader, verbatim: Sequence[str]) -> Table:
    """Read one sheet. pandas' own reader would fill the gap up to a far-off cell, at any size."""
    with zipfile.ZipFile(file) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise source.error(
                "this archive is not an .xlsx workbook. Unpack it, or save as .xlsx."
            )
        limits.check_unpacked(source, sum(member.file_size for member in archive.infolist()))
    openpyxl = import_extra("openpyxl", "cli")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and validation rules
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            rows = _read_rows(source, _choose_sheet(source, book.worksheets))
    table = read_delimited(replace(source, separator="\t"), _as_lines(rows), verbatim)
    return replace(table, line_word="row")


def _choose_sheet(source: Source, sheets: list[Any]) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table
    names = [sheet.title for sheet in sheets]
    if source.sheet is not None:
        if source.sheet not in names:
            raise source.error(f"there is no sheet {source.sheet!r}, only {show_some(names, 20)}.")
        return sheets[names.index(source.sheet)]
    filled = [sheet for sheet in sheets if _has_table(sheet)]
    if len(filled) > 1:
        raise source.error(
            f"the workbook has tables on the sheets {show_some(s.title for s in filled)}. "
            "Choose one, as in "
            f"{source.option('sheet', filled[0].title)}."
        )
    return (filled or sheets)[0]


def _has_table(sheet: Any) -> bool:
    """Tell a table from an empty sheet or one of notes."""
    rows = islice(sheet.values, _ROWS_LOOKED_AT)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _read_rows(source: Source, sheet: Any) -> list[list[str]]:
    rows: list[list[str]] = []
    width = size = 0
    limit = limits.unpacked_limit(source)
    for cells in sheet.iter_rows():
        rows.append(["" if cell.value is None else _text(cell) for cell in cells])
        width = max(width, len(cells))
        size += sum(map(len, rows[-1]))
        if (unpacked := size + 8 * width * len(rows)) > limit:
            limits.check_unpacked(source, unpacked)
        if len(rows) > limits.MAX_ROWS:
            limits.check_shape(source, len(rows), width)
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell.value, str):
        return '"{}"'.format(cell.value.replace('"', '""'))
    if type(cell.value) is int and not (shown := cell.number_format).strip("0"):
        return str(cell.value).zfill(len(shown))  # the id 007 is stored as 7
    return str(cell.value)


def _as_lines(rows: list[list[str]]) -> Iterator[Line]:
    width = max(map(len, rows), default=0)
    for number, cells in enumerate(rows, 1):
        yield number, "\t".join(cells + [""] * (width - len(cells))) + "\n"
