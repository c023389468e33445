"""The cells of a file, before it is known which way they face or what type a feature has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from operator import index
from typing import Self, SupportsIndex

import numpy as np
import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.source import Axis, Source
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, FloatArray

_FEW_COLUMNS = 10


@dataclass(frozen=True)
class Table:
    """Named rows and columns of cells, each of which is a number, a word or empty."""

    source: Source
    rows: Array
    columns: Array
    #: NaN where a cell is a word or empty.
    numbers: FloatArray
    #: Each cell's place in `words`; 0 where it is a number or empty.
    codes: Array
    words: Array
    #: The line that each row stands on in the file (each column, once `turned`).
    lines: Array
    #: The heading of the column that names the rows.
    corner: str = ""
    #: Where the patients are, if the format or the user says so.
    patients: Axis | None = None
    #: Columns kept as they were written, by name and then by row name.
    verbatim: dict[str, dict[str, str]] = field(default_factory=dict)
    #: Columns that the format itself declares to be categories.
    categorical: frozenset[str] = frozenset()
    #: The levels, from low to high, of those that it declares to be ordered.
    orders: dict[str, list[str]] = field(default_factory=dict)
    line_word: str = "line"
    turned: bool = False
    notes: tuple[str, ...] = ()

    def noting(self, note: str) -> Self:
        """Return the table with one more note."""
        return replace(self, notes=(*self.notes, note))

    def turn(self) -> Self:
        """Swap rows and columns."""
        return replace(
            self,
            rows=self.columns,
            columns=self.rows,
            numbers=self.numbers.T,
            codes=self.codes.T,
            turned=not self.turned,
        )

    def take_rows(self, positions: Array) -> Self:
        """Return some rows, without a copy if they are consecutive."""
        rows: Array | slice = positions
        if len(positions) and (np.diff(positions) == 1).all():
            rows = slice(positions[0], positions[-1] + 1)
        return replace(
            self,
            rows=self.rows[rows],
            numbers=self.numbers[rows],
            codes=self.codes[rows],
            lines=self.lines if self.turned else self.lines[rows],
        )

    def take_columns(self, positions: Array) -> Self:
        """Return some columns."""
        return self.turn().take_rows(positions).turn()

    def place(self, row: SupportsIndex, column: SupportsIndex) -> str:
        """Say where a cell stands in the file."""
        row, column = index(row), index(column)
        names = self.rows[row], self.columns[column]
        row_name, column_name = names[::-1] if self.turned else names
        line = self.lines[column if self.turned else row]
        return f"{self.line_word} {line} ({row_name[:60]!r}), column {column_name[:60]!r}"

    def texts(self, column: int) -> Array:
        """Return a column as text, with "" for its empty cells."""
        texts: Array = self.words[self.codes[:, column]]
        numbers = self.numbers[:, column]
        is_number = ~np.isnan(numbers)
        texts[is_number] = [spelling.show_number(value) for value in numbers[is_number]]
        return texts


def find_names(source: Source, names: Iterable[str], wanted: Iterable[str]) -> list[int]:
    """Return the positions of `wanted` names: as written, else in any case, else as patterns."""
    names = list(names)
    exact = {name: position for position, name in reversed(list(enumerate(names)))}
    folded: dict[str, list[int]] = {}
    found: list[int] = []
    unknown = []
    for name in map(spelling.tidy, wanted):
        if name in exact:
            found.append(exact[name])
            continue
        if not folded:
            for position, other in enumerate(names):
                folded.setdefault(spelling.fold(other), []).append(position)
        if len(alike := folded.get(spelling.fold(name), [])) != 1:
            is_pattern = "*" in name or "?" in name
            alike = [i for i, n in enumerate(names) if fnmatchcase(n, name)] if is_pattern else []
        found += alike
        if not alike:
            unknown.append(name)
    if unknown:
        raise source.error(
            f"there is no {show_some(unknown)} among its names, which are {show_some(names, 20)}."
        )
    return list(dict.fromkeys(found))


def find_name(source: Source, names: Iterable[str], wanted: str) -> int:
    """Return the position of one name, which must stand only once."""
    names = list(names)
    first, *others = find_names(source, names, [wanted])
    if others or names.count(names[first]) > 1:
        raise source.error(f"several columns answer to {wanted!r}. Give each its own name.")
    return first


def as_texts(cells: Iterable[object]) -> Array:
    """Return tidy texts as an array of objects."""
    return np.array([spelling.tidy(str(cell)) for cell in cells], dtype=object)


class CellCollector:
    """Sorts the cells of frames, part by part, into numbers and words."""

    def __init__(self, source: Source, decimal: str = ".") -> None:
        self._decimal = decimal
        self._missing = spelling.MISSING | {spelling.fold(text) for text in source.missing}
        self._missing_numbers = spelling.as_numbers(list(source.missing))
        self._words = {"": 0}
        self._numbers: list[FloatArray] = []
        self._codes: list[Array] = []

    def add(self, frame: pd.DataFrame, skip: Sequence[int] = ()) -> None:
        """Add rows. The cells of the columns at `skip` are left empty."""
        numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
        mixed = np.setdiff1d(np.flatnonzero(~numeric), skip)
        only_numbers = frame.copy(deep=False)
        if len(others := np.flatnonzero(~numeric)) <= _FEW_COLUMNS:
            for position in others.tolist():
                only_numbers.isetitem(position, np.nan)
            numbers = only_numbers.to_numpy(np.float64, copy=True)
        else:
            numbers = np.full(frame.shape, np.nan, order="F")
            numbers[:, numeric] = frame.iloc[:, numeric].to_numpy(np.float64)
        codes = np.zeros(frame.shape, np.uint8, order="F")
        if len(mixed):
            cells = frame.iloc[:, mixed].to_numpy(object)
            which, distinct = pd.factorize(cells.ravel())
            values, word_codes = self._sort(list(as_texts(distinct)))
            codes = codes.astype(word_codes.dtype, copy=False)
            numbers[:, mixed] = values[which].reshape(cells.shape)
            codes[:, mixed] = word_codes[which].reshape(cells.shape)
        self.add_numbers(numbers, codes)

    def add_numbers(self, numbers: FloatArray, codes: Array | None = None) -> None:
        """Add rows that are already sorted. `numbers` is taken over, not copied."""
        for value in self._missing_numbers:
            numbers[numbers == value] = np.nan
        self._numbers.append(numbers)
        self._codes.append(np.zeros(numbers.shape, np.uint8) if codes is None else codes)

    def _sort(self, texts: list[str]) -> tuple[FloatArray, Array]:
        texts.append("")  # factorize gives empty cells the position -1
        values = spelling.as_numbers(texts, self._decimal)
        codes = np.zeros(len(texts), np.int64)
        for position in np.flatnonzero(np.isnan(values)):
            if spelling.fold(text := texts[position]) not in self._missing:
                codes[position] = self._words.setdefault(text, len(self._words))
        return values, codes.astype(np.min_scalar_type(len(self._words)))

    def finish(self) -> tuple[FloatArray, Array, Array]:
        """Return the numbers, codes and words of a `Table`."""
        numbers, codes = (
            parts[0] if len(parts) == 1 else np.concatenate(parts)
            for parts in (self._numbers, self._codes)
        )
        return numbers, codes, np.array(list(self._words), dtype=object)


def table_from_frame(source: Source, frame: pd.DataFrame, verbatim: Sequence[str]) -> Table:
    """Return the table of a frame that a typed format gave, with ids as its index."""
    if source.id_column is not None and source.id_column != frame.index.name:
        position = find_name(source, as_texts(frame.columns), source.id_column)
        frame = frame.set_index(frame.columns[position])
    if frame.empty:
        raise source.error("the table is empty.")
    rows, columns = _written(frame.index), as_texts(frame.columns)
    declared = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes])
    frame, orders = frame.copy(deep=False), {}
    for j in np.flatnonzero(declared).tolist():
        column = frame.iloc[:, j].cat.rename_categories(str)  # or the category 1 would equal True
        frame.isetitem(j, column)
        if column.cat.ordered and len(column.cat.categories):
            # Read as cells are, so that the level 1.0 is spelled as they will be.
            levels = pd.DataFrame({"level": column.cat.categories})
            texts = table_from_frame(replace(source, id_column=None), levels, ()).texts(0)
            orders[columns[j]] = list(dict.fromkeys(filter(None, texts)))
    cells = CellCollector(source, source.decimal or ".")
    cells.add(frame)
    kept = [find_name(source, columns, name) for name in verbatim]
    return Table(
        source,
        rows,
        columns,
        *cells.finish(),
        lines=np.arange(1, len(rows) + 1),
        line_word="row",
        corner=str(frame.index.name or ""),
        verbatim={
            columns[j]: dict(zip(rows, _written(frame.iloc[:, j]), strict=True)) for j in kept
        },
        categorical=frozenset(columns[declared]),
        orders=orders,
    )


def _written(cells: pd.Index | pd.Series) -> Array:
    """Return typed ids as a text file would hold them."""
    return as_texts(
        "" if empty else spelling.show_number(cell) if isinstance(cell, float) else cell
        for cell, empty in zip(cells, pd.isna(cells), strict=True)
    )
