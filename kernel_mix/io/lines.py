"""The numbered lines of a text file, within the limits on size."""

import gzip
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from kernel_mix.io import limits
from kernel_mix.io.source import Source

#: A line's number, counted from 1, and its text with the line end.
Line: TypeAlias = tuple[int, str]

_QUICK_TO_UNPACK = 10_000_000


@contextmanager
def open_lines(source: Source, file: io.BufferedReader) -> Iterator[Iterator[Line]]:
    """Give the lines of an open file, unpacking it if it is gzipped."""
    packed = file.peek(2).startswith(b"\x1f\x8b")
    if packed and file.seekable() and os.path.getsize(source.path) < _QUICK_TO_UNPACK:
        # Unpacking is far quicker than parsing, so the refusal comes before the long work.
        with gzip.GzipFile(fileobj=file) as trial:
            limits.check_unpacked(source, trial.seek(limits.unpacked_limit(source) + 1))
        file.seek(0)
    try:
        text = io.TextIOWrapper(gzip.GzipFile(fileobj=file) if packed else file, source.encoding)
    except LookupError:
        raise source.error(
            f"{source.encoding!r} is not an encoding. Try {source.option('encoding', 'cp1252')}."
        ) from None
    with text:
        yield _checked(source, text, limits.unpacked_limit(source) if packed else float("inf"))


def _checked(source: Source, text: io.TextIOBase, size_limit: float) -> Iterator[Line]:
    number = size = 0
    while line := text.readline(limits.MAX_LINE_LENGTH):
        number += 1
        size += len(line)
        if size > size_limit:
            limits.check_unpacked(source, size)
        if number > limits.MAX_ROWS:
            limits.check_shape(source, number, 1)
        if len(line) == limits.MAX_LINE_LENGTH:
            what = f"line {number} reaches the limit of {len(line):,} characters"
            raise limits.refuse(source, what, "Check that this is a table.")
        if "\0" in line:  # pandas would silently cut the cell there
            raise source.error(
                f"line {number} holds a NUL character. The file is damaged, is not a table, or "
                f"needs {source.option('encoding', 'utf-16')}."
            )
        yield number, line.removeprefix("\ufeff") if number == 1 else line
