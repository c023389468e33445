"""A table whose orientation is known, to one with a row a patient and a column a feature."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.ids import IdMap
from kernel_mix.io.table import Table, find_names
from kernel_mix.runtime.messages import show_some

_SUMMARY_ROWS = {"total", "totals", "grandtotal", "sum", "mean", "average"}


def with_patients_in_rows(table: Table, known: Collection[str], ids: IdMap) -> Table:
    """Turn the table if need be, and give its patients and features one name each."""
    if table.patients == "columns":
        table = _drop_extra_rows(_drop_annotations(table, ids.keys(known), ids)).turn()
    table = _name_patients(table, ids)
    if table.source.precomputed:
        return _name_patients(table.turn(), ids).turn()
    return _name_features(table)


def choose_features(table: Table) -> Table:
    """Apply the `columns` and `exclude` options."""
    source = table.source
    chosen = np.arange(len(table.columns))
    if source.columns is not None:
        chosen = np.array(find_names(source, table.columns, source.columns), dtype=int)
    if source.exclude:
        chosen = chosen[~np.isin(chosen, find_names(source, table.columns, source.exclude))]
    if not len(chosen):
        raise source.error("no feature is left by columns (--columns) and exclude (--exclude).")
    return table.take_columns(chosen)


def _drop_annotations(table: Table, keys: set[str], ids: IdMap) -> Table:
    """Drop the columns that describe features, such as Entrez ids and gene descriptions."""
    drop = np.array([spelling.heads_annotation(name) for name in table.columns])
    wordy = np.flatnonzero(table.codes.any(axis=0))
    numeric_rows = ~np.isnan(table.numbers).all(axis=1) if len(wordy) else np.empty(0, bool)
    for column in wordy:
        codes = table.codes[:, column]
        if np.isnan(table.numbers[:, column]).sum() * 2 > len(codes):
            words = table.words[codes[numeric_rows & (codes > 0)][:100]]
            drop[column] |= sum(map(_is_plain_word, words)) * 2 > max(
                1, min(100, numeric_rows.sum())
            )
    drop[[j for j in np.flatnonzero(drop) if ids.key(table.columns[j]) in keys]] = False
    if not drop.any():
        return table
    if drop.all():
        raise table.source.error(f"its columns ({show_some(table.columns)}) are not patients.")
    note = f"Left out columns that describe the features: {show_some(table.columns[drop])}."
    return table.take_columns(np.flatnonzero(~drop)).noting(note)


def _drop_extra_rows(table: Table) -> Table:
    """Drop the rows that are no features: units under the header, and the sums at the end."""
    drop = table.rows == ""
    drop[drop] = np.isnan(table.numbers[drop]).all(axis=1)
    if (table.rows == "").all():
        raise table.source.error("its first column should name the features, but is empty.")
    if len(drop) > 1 and spelling.fold(table.rows[-1]) in _SUMMARY_ROWS:
        with np.errstate(all="ignore"):
            sums = np.nansum(table.numbers[:-1], axis=0)
            drop[-1] = np.allclose(table.numbers[-1], sums, rtol=1e-3)
    if not drop.any():
        return table
    note = f"Left out the units or sums on {table.line_word} {show_some(table.lines[drop])}."
    return table.take_rows(np.flatnonzero(~drop)).noting(note)


def _is_plain_word(word: str) -> bool:
    is_value = spelling.fold(word) in {*spelling.MISSING_AMONG_NUMBERS, "true", "false"}
    return not (is_value or spelling.DRESSED_NUMBER.fullmatch(word))


def _name_patients(table: Table, ids: IdMap) -> Table:
    source = table.source
    keep = np.array([spelling.fold(name) not in _SUMMARY_ROWS for name in table.rows], dtype=bool)
    if not keep.all():
        table = table.noting(f"Left out {show_some(table.rows[~keep])}: a summary, not a patient.")
    for row in np.flatnonzero(table.rows == ""):
        if table.codes[row].any() or not np.isnan(table.numbers[row]).all():
            raise source.error(
                f"{table.place(row, 0)} has values but no id. Add it, or delete them."
            )
        keep[row] = False
    if source.keep_ids is not None:
        with source.reading("keep_ids (--keep-ids) asks, which is no regular expression"):
            pattern = re.compile(source.keep_ids)
        wanted = np.array([bool(pattern.search(name)) for name in table.rows], dtype=bool)
        table = table.noting(f"Kept the {wanted.sum()} of {len(wanted)} ids that match keep_ids.")
        keep &= wanted
    if not keep.any():
        raise source.error(f"no patient is left of {show_some(table.rows, 3)}.")
    table = table.take_rows(np.flatnonzero(keep))
    if repeated := [name for name, count in Counter(table.rows).items() if count > 1]:
        raise source.error(
            f"{len(repeated)} ids stand more than once: {show_some(repeated)}. Give each sample "
            "its own id, or name the right column, as in "
            f"{source.option('id_column', 'sample_id')}."
        )
    names = ids.rename(source, table.rows)
    verbatim = {
        column: {new: cells[old] for old, new in zip(table.rows, names, strict=True)}
        for column, cells in ({} if table.turned else table.verbatim).items()
    }
    return replace(table, rows=names, verbatim=verbatim)


def _name_features(table: Table) -> Table:
    """Keep every feature: repeats of a name are numbered in the file's order."""
    names = np.where(table.columns == "", "unnamed", table.columns)
    if dates := [name for name in names if name[0].isdigit() and spelling.DATE.fullmatch(name)]:
        table = table.noting(
            f"Some features are named like dates ({show_some(dates, 3)}); a spreadsheet may have "
            "changed gene names such as SEPT2."
        )
    repeats = np.flatnonzero(pd.Index(names).duplicated())
    if len(repeats):
        repeated = dict.fromkeys(names[repeats])
        taken, counts = set(names), dict.fromkeys(repeated, 1)
        for position in repeats:
            name = names[position]
            while names[position] in taken:
                counts[name] += 1
                names[position] = f"{name} ({counts[name]})"
            taken.add(names[position])
        table = table.noting(
            f"Repeated feature names ({len(repeated)}): {show_some(repeated)}. All are kept, "
            f"the later ones numbered, as in {names[repeats[0]]!r}."
        )
    source = table.source
    declared = find_names(source, names, source.categorical) if source.categorical else []
    return replace(table, columns=names, categorical=table.categorical.union(names[declared]))
