"""Delimited text to a `Table`: pandas parses it, a part at a time."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.io import limits
from kernel_mix.io.header import Header, read_header, take_head
from kernel_mix.io.lines import Line
from kernel_mix.io.source import Source
from kernel_mix.io.spelling import has_huge_exponent
from kernel_mix.io.table import CellCollector, Table, as_texts, find_name
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import FloatArray

# pandas pays for each column of each part, so a wide table's parts must still have many rows.
_PART_CELLS = 2_000_000
_PART_ROWS = 200
_BATCH_CELLS = 1 << 17  # fits in the processor's cache
_PLAIN_ID = re.compile(r' *("?)([^"]*)\1')
_COMMON_MISSING = ["", "NA", "NaN", "nan", "N/A", "null"]


def read_delimited(source: Source, lines: Iterator[Line], verbatim: Sequence[str]) -> Table:
    """Read a table, keeping the ids and the `verbatim` columns as they are written."""
    head = take_head(lines, source)
    header = read_header(source, head)
    names = np.array(header.names, dtype=object)
    written: dict[int, list[str]] = {find_name(source, names, name): [] for name in verbatim}
    kept = list(written)
    written[header.id_position] = []
    cells = CellCollector(source, header.decimal)
    line_numbers: list[int] = []
    body = chain((line for line in head if line[0] >= header.data_line), lines)
    for part in _parts(_whole_rows(source, body, header), len(names)):
        line_numbers += [number for number, _ in part]
        limits.check_shape(source, len(line_numbers), len(names))
        if not kept and (plain := _parse_numbers(part, header)):
            written[0] += plain[0]
            cells.add_numbers(plain[1])
            continue
        frame = _parse(source, part, header, list(written))
        for position, texts in written.items():
            texts += frame[position].tolist()
        cells.add(frame, skip=[header.id_position])
    if not line_numbers:
        raise source.error("there are no rows of data below a header.")
    rows = as_texts(written[header.id_position])
    table = Table(
        source,
        rows,
        names,
        *cells.finish(),
        lines=np.array(line_numbers),
        corner=names[header.id_position],
        verbatim={names[j]: dict(zip(rows, as_texts(written[j]), strict=True)) for j in kept},
        notes=header.notes,
    )
    return _named_columns(table, header.id_position)


def _named_columns(table: Table, id_position: int) -> Table:
    """Drop the ids, and columns without a name: empty ones, or row numbers before the ids."""
    keep = table.columns != ""
    for column in np.flatnonzero(~keep):
        filled = ~np.isnan(table.numbers[:, column]) | (table.codes[:, column] > 0)
        if filled.any() and column != id_position and column > 0:
            raise table.source.error(
                f"column {column + 1} has values, but no name in the header. Name it, or point "
                f"to the right header, as in {table.source.option('header_line', 2)}."
            )
    keep[id_position] = False
    if not keep.any():
        raise table.source.error("there is no column beside the ids.")
    return table.take_columns(np.flatnonzero(keep))


def _parts(rows: Iterator[Line], width: int) -> Iterator[list[Line]]:
    part: list[Line] = []
    for row in rows:
        part.append(row)
        if len(part) >= max(_PART_ROWS, _PART_CELLS // width):
            yield part
            part = []
    if part:
        yield part


def _read_csv(text: str, header: Header, **options: Any) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(text.encode()),
        decimal=header.decimal,
        header=None,
        keep_default_na=False,
        na_values=_COMMON_MISSING,
        low_memory=False,
        **options,
    )


def _parse_numbers(part: list[Line], header: Header) -> tuple[list[str], FloatArray] | None:
    """Return the ids and cells of rows that are an id and then numbers, or else ``None``.

    The cells go to pandas as one long column, which spares its cost for each column.
    """
    separator = header.separator
    if header.id_position:
        return None
    ids, numbers = [], np.empty((len(part), len(header.names)))
    numbers[:, 0] = np.nan
    for rows in row_chunks(numbers.shape, _BATCH_CELLS):
        split = [text.removesuffix("\n").partition(separator) for _, text in part[rows]]
        names = [_PLAIN_ID.fullmatch(name) for name, _, _ in split]
        text = separator.join([cells for _, _, cells in split]) + separator
        if None in names or '"' in text or has_huge_exponent(text):
            return None
        column = _read_csv(
            text,
            header,
            sep='"',
            quoting=csv.QUOTE_NONE,
            lineterminator=separator,
            names=[0],
            skip_blank_lines=False,
        )[0]
        target = numbers[rows, 1:]
        if column.dtype.kind not in "if" or len(column) != target.size:
            return None
        target[:] = column.to_numpy().reshape(target.shape)
        ids += [name[2] for name in names if name]
    return ids, numbers


def _parse(source: Source, part: list[Line], header: Header, as_text: list[int]) -> pd.DataFrame:
    if any(has_huge_exponent(text) for _, text in part):
        as_text = list(range(len(header.names)))
    frame = _read_csv(
        "".join([text for _, text in part]),
        header,
        sep=header.separator,
        converters=dict.fromkeys(as_text, " {}".format),  # or pandas 3 takes the id NA as missing
        skipinitialspace=True,
    )
    if frame.shape != (len(part), len(header.names)):
        raise source.error(f"the quotes between lines {part[0][0]} and {part[-1][0]} do not pair.")
    return frame


def _whole_rows(source: Source, lines: Iterator[Line], header: Header) -> Iterator[Line]:
    """Yield the rows that are not empty. pandas would pad a short one without a word."""
    separator, width = header.separator, len(header.names)
    blank = f'{separator} \t\n"\xa0'
    for number, text in lines:
        if text[0] in blank and not text.strip(blank):
            continue
        if separator == " ":
            text = text.strip() + "\n"
        if '"' in text or (separator == " " and "  " in text):
            text, count = _quoted_row(source, number, text, lines, separator)
        else:
            count = text.count(separator) + 1
        if count > width:
            text, *extra = text.rsplit(separator, count - width)
            if all(cell.strip() in ("", '""') for cell in extra):
                text, count = text + "\n", width
        if count != width:
            raise source.error(
                f"line {number} ({text[:30].strip()!r}) has {count} cell{'s' * (count > 1)}, but "
                f"the header has {width}. Mend or delete the line; the file may be cut short. If "
                f"the header is another line, name it, as in {source.option('header_line', 2)}."
            )
        yield number, text


def _quoted_row(
    source: Source, number: int, text: str, lines: Iterator[Line], separator: str
) -> tuple[str, int]:
    """Return a row, with the further lines that a quoted cell spans, and its number of cells."""
    # R quotes only the ids: past the last quote, counting is enough.
    simple = text.count('"') % 2 == 0 and not (separator == " " and "  " in text)
    end = text.rfind('"') + 2 if simple else len(text)
    taken = [text]

    def pieces() -> Iterator[str]:
        yield text[:end]
        if end >= len(text):
            for _, more in lines:
                taken.append(more)
                yield more

    try:
        cells = next(csv.reader(pieces(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise source.error(
            f"a quote on line {number} is not closed at the end of its cell. Close or remove it."
        ) from None
    return "".join(taken), len(cells) + text.count(separator, end)
