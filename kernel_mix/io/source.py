"""A file with the options for reading it, and errors that name both."""

import csv
import io
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from kernel_mix.runtime.memory import TooLargeError

Axis: TypeAlias = Literal["rows", "columns"]
Path: TypeAlias = str | os.PathLike[str]


class FileError(ValueError):
    """A file cannot be read as it stands. The message names the file, the cause and the way out."""


@dataclass(frozen=True)
class Source:
    """A file and how to read it. Most files need no option.

    Parameters
    ----------
    path : str or path
        Delimited text (gzipped or not), Excel, Parquet, ``.h5ad`` or ``.h5mu``.
    patients : {"rows", "columns"}, optional
        Where the patients are. By default the ids of the other files decide.
    columns, exclude : list of str, optional
        The features to use, and those to leave out: names, or patterns such as ``"ENSG*"``.
    categorical : list of str, optional
        Features to read as categories, whatever they hold.
    missing : list of str, optional
        More spellings of "missing", such as ``"-999"``.
    keep_ids : str, optional
        A regular expression. Only samples whose id contains a match are read.
    precomputed : bool, default=False
        The file is a kernel or distance matrix, with patients on both axes. This is also
        assumed when all ids of one axis stand on the other.
    id_column : str, optional
        The column that names the rows, if it is not the first.
    header_line : int, optional
        The line that names the columns, counted from 1.
    separator : str, optional
        The character between cells, or ``"tab"`` or ``"space"``.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, default="utf-8"
        The encoding of a text file.
    sheet, modality, layer : str, optional
        The sheet of a workbook, the modality of a ``.h5mu`` file, and the layer to use for ``X``.
    name : str, optional
        What messages call the file in a command's options. `read_cohort` sets it.
    """

    path: Path
    _: KW_ONLY
    patients: Axis | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    keep_ids: str | None = None
    precomputed: bool = False
    id_column: str | None = None
    header_line: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    modality: str | None = None
    layer: str | None = None
    name: str = "NAME"

    def __post_init__(self) -> None:
        for option in ("columns", "exclude", "categorical", "missing"):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, as_names(value))
        if self.separator is not None:
            named = {"tab": "\t", r"\t": "\t", "space": " "}.get(self.separator, self.separator)
            if len(named) != 1 or not named.isascii() or named.isalnum() or named in '"\r\n\0':
                raise self.error(f"the separator must be one mark, such as ';', not {named!r}.")
            object.__setattr__(self, "separator", named)
        for option, allowed in (("patients", ("rows", "columns")), ("decimal", (".", ","))):
            if (value := getattr(self, option)) not in (None, *allowed):
                choices = " or ".join(self.option(option, choice) for choice in allowed)
                raise self.error(f"{option} cannot be {value!r}. Use {choices}.")

    def option(self, option: str, value: str | int | list[str]) -> str:
        """Spell an option of this file both for Python and for the command."""
        text = str(value)
        if isinstance(value, list):
            csv.writer(row := io.StringIO(), lineterminator="").writerow(value)
            text = row.getvalue()
        argument = shlex.quote(f"{self.name}={text}")
        return f"{option}={value!r} (--{option.replace('_', '-')} {argument})"

    def error(self, message: str) -> FileError:
        """Return an error that starts with this file's path."""
        return FileError(f"{os.fspath(self.path)}: {message}")

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Name this file in whatever a library raises while reading it as `what`."""
        try:
            yield
        except (FileError, TooLargeError, ImportError):
            raise
        except UnicodeError as error:
            raise self.error(
                f"this is not {self.encoding} text. Name its encoding, for example "
                f"{self.option('encoding', 'cp1252')} for a CSV file from Windows, or 'utf-16' "
                'for Excel\'s "Unicode Text".'
            ) from error
        except Exception as error:  # damaged files make parsers raise errors of every type
            reason = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
            raise self.error(f"cannot be read as {what}: {reason}") from error


def as_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """Take one name, or several."""
    return (str(names),) if isinstance(names, str | int | float) else tuple(map(str, names))
