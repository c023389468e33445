"""What the command says: results on standard output, everything else on standard error."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

# In a user's names, these could move the cursor or recolour the terminal.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Console:
    """The two streams. `warnings` keeps each distinct warning, for the report."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.warnings: list[str] = []

    @property
    def shows_progress(self) -> bool:
        """Whether a person is watching, so that a progress bar is of use."""
        return not self.quiet and sys.stderr.isatty()

    def say(self, text: str = "") -> None:
        """Print a result."""
        _write(sys.stdout, text)

    def log(self, text: str) -> None:
        """Tell what is being done, unless asked to be quiet."""
        if not self.quiet:
            _write(sys.stderr, text)

    def warn(self, text: str) -> None:
        """Give a warning once, although every fold may raise it."""
        if text not in self.warnings:
            self.warnings.append(text)
            _write(sys.stderr, f"warning: {text}")

    def fail(self, text: str) -> None:
        """Tell why the command stopped."""
        _write(sys.stderr, f"kernel-mix: error: {text}")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Print a table whose first column is names."""
        lines = [[" ".join(cell.split()) for cell in row] for row in (header, *rows)]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        for name, *cells in lines:
            padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
            self.say("  ".join([name.ljust(first), *padded]).rstrip())

    @contextmanager
    def showing_warnings(self) -> Iterator[None]:
        """Show Python's warnings as sentences, without their place in the source."""

        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            self.warn(str(message))

        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    printable = _CONTROLS.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)
    print(printable, file=stream, flush=True)
