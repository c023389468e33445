"""The largest files that are read, checked before the memory is spent."""

import os

from kernel_mix.io.source import Source
from kernel_mix.runtime.memory import TooLargeError, require_memory

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000_000
MAX_CELLS = 1_000_000_000
MAX_LINE_LENGTH = 64_000_000
#: A packed file may always grow to `FREE_BYTES`, and beyond that `MAX_EXPANSION` times.
FREE_BYTES = 200_000_000
MAX_EXPANSION = 200
#: A number, its word code, and one copy while the parts of a table are joined.
_BYTES_PER_CELL = 18


def refuse(source: Source, what: str, way_out: str) -> TooLargeError:
    """Return the error for a file past a limit."""
    return TooLargeError(f"{os.fspath(source.path)}: {what}. {way_out}")


def check_shape(source: Source, n_rows: int, n_columns: int) -> None:
    """Refuse a table past the limits, or one that cannot fit in memory."""
    way_out = "Keep only the patients and features that you need."
    for count, limit, unit in (
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise refuse(source, f"the table has more than the limit of {limit:,} {unit}", way_out)
    require_memory(n_rows * n_columns * _BYTES_PER_CELL, f"Reading {source.path}", way_out)


def unpacked_limit(source: Source) -> int:
    """Return the most bytes that this file may unpack to."""
    return max(FREE_BYTES, MAX_EXPANSION * os.path.getsize(source.path))


def check_unpacked(source: Source, n_bytes: int) -> None:
    """Refuse a small file that expands enormously."""
    if n_bytes > unpacked_limit(source):
        raise refuse(
            source,
            f"it unpacks to more than {FREE_BYTES / 1e6:g} MB and more than {MAX_EXPANSION} "
            "times its size, which is the limit",
            "If the file is sound, save its table as uncompressed text.",
        )
