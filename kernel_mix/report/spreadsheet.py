"""CSV files in which users' names stay text."""

import re
from pathlib import Path
from typing import BinaryIO

import pandas as pd

# A spreadsheet runs a cell that starts with one of these marks. Plain numbers, and grades such as
# "+" or "++", are harmless. Where cells are separated by semicolons, one starts after each of them.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=\s*[=+\-@])(?![+-]+\Z|[+-]\d*\.?\d+(?:[eE][+-]?\d+)?\Z)")


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    Examples
    --------
    >>> [as_text(cell) for cell in ("=1+1", "-ve", "-1", "++", "HER2+")]
    ["'=1+1", "'-ve", '-1', '++', 'HER2+']
    """
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(table: pd.DataFrame, file: Path | BinaryIO, digits: int | None = None) -> None:
    """Write `table` with its index, and its numbers in full or to so many `digits`."""
    safe = table.rename(index=as_text, columns=as_text)
    safe.index.names = [as_text(name) for name in safe.index.names]
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(as_text))
    number_format = None if digits is None else f"%.{digits}g"
    safe.to_csv(file, float_format=number_format, lineterminator="\n", errors="backslashreplace")
