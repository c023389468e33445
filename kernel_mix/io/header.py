"""What the first lines of a text table say: separator, header, id column and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from kernel_mix.io import limits, spelling
from kernel_mix.io.lines import Line
from kernel_mix.io.source import Source
from kernel_mix.io.table import find_name

#: The first line of a row, and its cells.
_Row: TypeAlias = tuple[int, list[str]]

_HEAD_LINES = 200
_HEAD_CHARACTERS = 100_000
_FEWEST_HEAD_LINES = 8
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Header:
    """How a text table is laid out."""

    separator: str
    decimal: str
    names: list[str]
    id_position: int
    #: The line on which the first row of data starts.
    data_line: int
    notes: tuple[str, ...]


def take_head(lines: Iterator[Line], source: Source) -> list[Line]:
    """Take enough lines to tell the layout, leaving out blank ones."""
    head: list[Line] = []
    count = size = 0
    for number, line in lines:
        if line.isspace() or number < (source.header_line or 0):
            continue
        head.append((number, line))
        size += len(line)
        count += not line.startswith("#") or size > 20 * _HEAD_CHARACTERS
        if count >= (_FEWEST_HEAD_LINES if size > _HEAD_CHARACTERS else _HEAD_LINES):
            break
    return head


def read_header(source: Source, head: list[Line]) -> Header:
    """Work out the layout of a table from its first lines."""
    if not head:
        raise source.error("the file is empty." if not source.header_line else "no such line.")
    separator = source.separator
    if declared := re.fullmatch(r'"?sep=([,;\t|])"?\s*', head[0][1]):
        separator, head = separator or declared[1], head[1:]
    separator = separator or _find_separator(source, head)
    rows = [
        (line, list(map(spelling.tidy, cells))) for line, cells in _split(source, head, separator)
    ]
    rows = [row for row in rows if any(row[1])]
    if len(rows) < 2:
        raise source.error("there are no rows of data below a header.")
    start = 0 if source.header_line else _find_header(rows)
    (line, names), data = rows[start], [cells for _, cells in rows[start + 1 :]]
    names = _complete_names(source, line, names, data)
    if not source.header_line:
        _refuse_data_as_header(source, line, names, after_title=start > 0)
    data = [cells + [""] * (len(names) - len(cells)) for cells in data[: 1 + 10**6 // len(names)]]
    notes = [f"Skipped what stands above the header on line {line}."] * (start > 0)
    id_position = _find_id_column(source, names, data)
    if any(names[:id_position]) and source.id_column is None:
        notes.append(f"Took the ids from column {names[id_position]!r}.")
    cells = (cell for row in data for cell in row[:id_position] + row[id_position + 1 :])
    decimal = source.decimal or _find_decimal(source, separator, cells)
    return Header(separator, decimal, names, id_position, rows[start + 1][0], tuple(notes))


def _split(source: Source, head: list[Line], separator: str) -> list[_Row]:
    limits.check_shape(source, 1, max((line.count(separator) for _, line in head), default=0))
    texts = (line.strip() if separator == " " else line for _, line in head)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    rows, start = [], 0
    try:
        for cells in reader:
            rows.append((head[start][0], cells))
            start = reader.line_num
    except csv.Error:  # an endless cell: the wrong separator, or a quote that the parser reports
        pass
    return rows


def _usual_width(rows: list[_Row]) -> int:
    counts = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(counts, key=lambda width: width * counts[width], default=1)


def _find_separator(source: Source, head: list[Line]) -> str:
    """Return the mark that cuts most lines into equally many cells."""
    head = [line for line in head if not line[1].startswith("#")] or head

    def score(separator: str) -> float:
        if not any(separator in line for _, line in head):
            return 0
        rows = _split(source, head, separator)
        if (width := _usual_width(rows)) == 1:
            return 0
        short_header = len(rows[0][1]) == width - 1 > 1
        regular = short_header + sum(len(cells) == width for _, cells in rows)
        return regular / 2 if separator == " " else regular  # spaces also stand inside names

    scores = {separator: score(separator) for separator in "\t;,| "}
    if not any(scores.values()):
        raise source.error(
            "found no table with a column of ids and a column of values. If there is one, name "
            f"the mark between its cells, as in {source.option('separator', ':')}."
        )
    return max(scores, key=scores.__getitem__)


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(spelling.NUMBER.fullmatch(cell)) for cell in cells)


def _filled_length(cells: list[str]) -> int:
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)


def _find_header(rows: list[_Row]) -> int:
    """Return the position of the first row that is no comment, title or export detail."""
    width = _usual_width(rows)
    full_rows = (cells for _, cells in rows if len(cells) == width)
    used = sum(map(any, zip(*full_rows, strict=True)))
    for position, (_, cells) in enumerate(rows[:-1]):
        below = rows[position + 1][1]
        filled = sum(map(bool, cells))
        if cells[0].startswith("#"):
            # Either a comment, or a header such as "#OTU ID" with data right below it.
            is_data = _count_numbers(below[1:]) and not spelling.heads_ids(below[0])
            heads_data = is_data and not below[0].startswith("#") and below[0]
            if heads_data and filled >= used and not _count_numbers(cells[1:]):
                return position
            if spelling.heads_ids(cells[0]) and not any(
                later[0].startswith("#") or spelling.heads_ids(later[0])
                for _, later in rows[position + 1 : position + 2]
            ):
                return position
        elif filled < used - 1:
            if filled > max(2, used // 2):  # a header that lacks names: reported later
                return position
        elif filled == used - 1 and cells[0]:
            # R's header is one cell short, but so is a title above a narrow table.
            numbers_later = any(_count_numbers(row[1:]) for _, row in rows[position + 2 :][:5])
            header_below = numbers_later and not _count_numbers(below[1:])
            if used > 3 or not (header_below or spelling.heads_ids(below[0]) or filled == 1):
                return position
            if filled == 1 and len(cells) == 1 and _count_numbers(below[1:]):
                return position
        else:
            return position
    return 0


def _complete_names(
    source: Source, line: int, names: list[str], data: list[list[str]]
) -> list[str]:
    """Give R's header its missing first cell, and drop separators that trail."""
    widths = Counter(map(len, data))
    one_short = widths[len(names) + 1] * 2 > len(data)
    if one_short and any(_filled_length(cells) > len(names) for cells in data):
        if spelling.heads_ids(names[0]) and not all(cells[0].isdigit() for cells in data):
            raise source.error(
                f"the header on line {line} has {len(names)} names, but the rows have one cell "
                "more. Add the missing name, or quote the cells that hold the separator."
            )
        names = ["", *names]
    return names[: _filled_length(names)]


def _refuse_data_as_header(source: Source, line: int, names: list[str], after_title: bool) -> None:
    if not names[0] or spelling.heads_ids(names[0]):
        return
    numbers = [name for name in names[1:] if spelling.NUMBER.fullmatch(name)]
    like_ids = all(map(str.isdigit, numbers)) and len(set(numbers)) * 10 > len(numbers) * 9
    if numbers and len(numbers) * 2 >= len(names) - 1 and (after_title or not like_ids):
        raise source.error(
            f"line {line} should name the columns, but holds numbers such as {numbers[0]}. Add a "
            f"header, or if these are the names, say so with {source.option('header_line', line)}."
        )


def _find_id_column(source: Source, names: list[str], data: list[list[str]]) -> int:
    """Return the first column, unless it cannot be ids and another is headed as ids."""
    if source.id_column is not None:
        return find_name(source, names, source.id_column)
    first = next(j for j, name in enumerate(names) if name or any(row[j] for row in data))
    cells = [row[first] for row in data]
    if spelling.heads_ids(names[first]):
        return first
    headed = [j for j, name in enumerate(names) if spelling.heads_ids(name)]
    if headed and (_count_numbers(cells) or len(set(cells)) < len(cells)):
        return headed[0]
    if _count_numbers(cells) * 2 > len(cells) and not any(map(str.isdigit, cells)):
        if not any(re.search(r"[.,]", cell) for cell in cells):  # such as 1E5
            return first
        raise source.error(
            f"the first column should hold ids, but has numbers such as {max(cells)}. Name the "
            f"column of ids, as in {source.option('id_column', names[first] or 'sample')}."
        )
    return first


def _find_decimal(source: Source, separator: str, cells: Iterable[str]) -> str:
    """Return the mark that most numbers show, not counting those like 1,234."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if separator != ";" and not any("," in cell for cell in marked):
        return "."
    marked = list(filter(spelling.NUMBER.fullmatch, marked))
    votes = Counter("," in cell for cell in marked if not _COULD_BE_THOUSANDS.fullmatch(cell))
    if separator == ";" and marked and not votes:
        raise source.error(
            f"the mark in {marked[0]!r} could be decimal or stand between thousands. If decimal, "
            f"say so with {source.option('decimal', ',' if ',' in marked[0] else '.')}; if not, "
            "save the file without thousands marks."
        )
    return "," if votes[True] > votes[False] else "."
