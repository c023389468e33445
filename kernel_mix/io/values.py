"""The type of each feature, numbers or categories, and the frame that results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.source import FileError
from kernel_mix.io.table import Table
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, FloatArray

#: The categories of each categorical feature. Features that it leaves out are numbers.
Levels: TypeAlias = Mapping[str, Sequence[str]]

_TRUTH = {"true": 1.0, "false": 0.0}


def typed_frame(
    table: Table, trained: Levels | None = None, *, labels: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table's values, and notes on them. `trained` fixes the types and spellings.

    With `labels`, dates and TRUE/FALSE stay text; as features, the first are refused and the
    second become 1 and 0.
    """
    forced = _declared_categories(table, trained)
    folded = np.array([spelling.fold(word) for word in table.words], dtype=object)
    is_blank = np.array([word in spelling.MISSING_AMONG_NUMBERS for word in folded])
    truth = np.array([np.nan if labels else _TRUTH.get(word, np.nan) for word in folded])
    numbers = table.numbers
    categories: dict[int, pd.Categorical] = {}
    notes: list[str] = []
    blanks: Counter[str] = Counter()
    for column in sorted(forced.union(np.flatnonzero(table.codes.any(axis=0)).tolist())):
        codes, name = table.codes[:, column], table.columns[column]
        is_word = (codes > 0) & ~is_blank[codes]
        if column not in forced:
            if not is_word.any():
                blanks.update(table.words[codes[codes > 0]])
                continue
            if _is_truth(numbers[:, column], truth[codes[is_word]]):
                numbers = numbers.copy() if numbers is table.numbers else numbers
                numbers[is_word, column] = truth[codes[is_word]]
                continue
            _require_categories(table, column, is_word, trained is not None, labels)
        order = None if trained else table.orders.get(name)
        known = trained[name] if trained else order or ()
        cells = _as_categories(name, table.texts(column), known, labels, notes)
        categories[column] = pd.Categorical(cells, order, ordered=order is not None)
    if blanks:
        notes.append(f"Read {show_some(blanks)} among numbers as missing ({blanks.total()} cells).")
    _refuse_infinite(table, set(categories))
    index, names = pd.Index(table.rows, name="sample_id"), pd.Index(table.columns)
    if not categories:
        return pd.DataFrame(numbers, index, names, copy=False), notes
    frame = pd.DataFrame({j: categories.get(j, numbers[:, j]) for j in range(len(names))})
    return frame.set_axis(index).set_axis(names, axis=1), notes


def levels_of(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Return the `Levels` of a frame that `typed_frame` gave."""
    return {
        name: dtype.categories.tolist()
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }


def _declared_categories(table: Table, trained: Levels | None) -> set[int]:
    declared = table.categorical if trained is None else trained
    return {j for j, name in enumerate(table.columns) if name in declared} if declared else set()


def _is_truth(numbers: FloatArray, truths: FloatArray) -> bool:
    return not np.isnan(truths).any() and bool((np.isin(numbers, (0, 1)) | np.isnan(numbers)).all())


def _require_categories(
    table: Table, column: int, is_word: Array, trained: bool, labels: bool
) -> None:
    """Refuse a column with words, unless it is plainly one of categories."""
    codes, numbers = table.codes[:, column], table.numbers[:, column]
    rows = np.flatnonzero(is_word)
    if trained:
        raise _stray(table, rows, column, trained)
    words = Counter(table.words[codes[rows]])
    dates = {word for word in words if spelling.DATE.fullmatch(word)}
    if dates and not labels and sum(words[word] for word in dates) * 2 > len(rows):
        row = next(row for row in rows if table.words[codes[row]] in dates)
        raise table.source.error(
            f"{table.place(row, column)} holds the date {table.words[codes[row]]!r}. Replace the "
            "dates by a number, such as days since diagnosis, or leave them out with "
            f"{table.source.option('exclude', [table.columns[column]])}."
        )
    dressed = [w for w in words if w not in dates and spelling.DRESSED_NUMBER.fullmatch(w)]
    numbers = numbers[~np.isnan(numbers)]
    n_dressed = sum(words[word] for word in dressed)
    more_cells = len(numbers) + n_dressed >= len(rows) - n_dressed
    more_values = len(np.unique(numbers)) + len(dressed) > len(words) - len(dressed)
    if more_cells or more_values:
        raise _stray(table, rows, column, trained)


def _stray(table: Table, rows: Array, column: int, trained: bool) -> FileError:
    reason = "the model was trained on numbers" if trained else "the feature seems to be numbers"
    source, name = table.source, table.columns[column]
    word = table.words[table.codes[rows[0], column]]
    as_missing = source.option("missing", [word[:60]])
    ways = [f"Correct it, or read it as an empty cell with {as_missing}."]
    if spelling.NUMBER.fullmatch(word):
        mark = "," if "," in word else "."
        ways.append(f"If {mark!r} is the decimal mark, use {source.option('decimal', mark)}.")
    elif spelling.DRESSED_NUMBER.fullmatch(word):
        ways.append("Numbers must be plain: no units, bounds or marks between thousands.")
    if not trained:
        ways.append(
            f"If the feature holds categories, use {source.option('categorical', [name])}; to "
            f"leave it out, {source.option('exclude', [name])}."
        )
    others = f" ({len(rows) - 1} more of its cells are not numbers either)" * (len(rows) > 1)
    problem = f"{table.place(rows[0], column)} holds {word[:60]!r}, but {reason}{others}."
    return source.error(" ".join([problem, *ways]))


def _refuse_infinite(table: Table, categories: set[int]) -> None:
    for column in np.flatnonzero(np.isinf(table.numbers).any(axis=0)):
        if column not in categories:
            row = np.flatnonzero(np.isinf(table.numbers[:, column]))[0]
            value = str(table.numbers[row, column])
            raise table.source.error(
                f"{table.place(row, column)} is infinite. Correct it, or read it as an empty "
                f"cell with {table.source.option('missing', [value])}."
            )


def _as_categories(
    name: str, texts: Array, known: Sequence[str], labels: bool, notes: list[str]
) -> Array:
    """Give the spellings of each category one form: the `known` one, or else the commonest."""

    def key(text: str) -> str:
        is_genotype = len(text) == 2 and text[0].lower() == text[1].lower() and not labels
        return text if is_genotype else spelling.fold(text) or text  # AA, Aa and aa differ

    counts = Counter(texts)
    counts.pop("", None)
    if not any("+" in text for text in (*counts, *known)) and not spelling.DASHES & set(known):
        for dash in spelling.DASHES:
            counts.pop(dash, None)
    forms = {key(text): text for text in known}
    spelled = {
        text: forms.setdefault(key(text), text)
        for text in sorted(counts, key=lambda text: (-counts[text], text.isupper(), text))
    }
    if changed := [f"{old!r} as {new!r}" for old, new in spelled.items() if old != new]:
        notes.append(f"In {name!r}, read {', '.join(changed[:5])}{', ...' * (len(changed) > 5)}.")
    if known and (unseen := sorted(set(spelled.values()).difference(known))):
        notes.append(f"{name!r} has categories not seen in training: {show_some(unseen)}.")
    return np.array([spelled.get(text) for text in texts], dtype=object)
