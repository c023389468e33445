"""Which axis of a table holds the patients."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from kernel_mix.io import spelling
from kernel_mix.io.ids import OTHER_FORMS, IdMap, are_accessions, spot_form
from kernel_mix.io.source import Axis, FileError
from kernel_mix.io.table import Table
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array


def patient_ids(table: Table) -> Array:
    """Return the ids on the axis that `Table.patients` names."""
    return table.columns if table.patients == "columns" else table.rows


def mark_precomputed(table: Table, ids: IdMap) -> Table:
    """Recognise a matrix with patients on both axes."""
    source = table.source
    if not source.precomputed and len(table.rows) != len(table.columns):
        return table
    rows, columns = ids.keys(table.rows), ids.keys(table.columns)
    if rows != columns:
        loose = IdMap("loose")
        if source.precomputed or loose.keys(rows) == loose.keys(columns):
            ids.refuse_lookalikes(source, table.rows, set(table.columns))  # R renames columns
    if rows != columns and not source.precomputed:
        return table
    if not (rows <= columns or columns <= rows):
        raise source.error(
            f"a precomputed matrix needs a column for each row, but its rows are "
            f"{show_some(table.rows, 3)} and its columns {show_some(table.columns, 3)}."
        )
    axis = source.patients or ("rows" if rows <= columns else "columns")
    return replace(table, source=replace(source, precomputed=True), patients=axis)


def face_by_features(table: Table, features: Collection[str], ids: IdMap) -> Table:
    """Put the patients on the axis that lacks a fitted model's features."""
    key = ids.key if table.source.precomputed else spelling.fold
    wanted = set(map(key, features))
    in_rows, in_columns = (len(wanted & set(map(key, a))) for a in (table.rows, table.columns))
    if table.patients or (in_rows == in_columns and not table.source.precomputed and in_rows):
        return table
    if not (in_rows or in_columns):
        if table.source.precomputed:
            ids.refuse_lookalikes(table.source, [*table.rows, *table.columns], set(features))
        raise table.source.error(
            f"it has none of the model's features ({show_some(features, 3)}): {_axes(table)}. "
            "Is it the file for this view?"
        )
    return replace(table, patients="columns" if in_rows > in_columns else "rows")


def face_by_ids(
    tables: Mapping[str, Table], known: Collection[str], ids: IdMap
) -> dict[str, Table]:
    """Set `Table.patients` of each table, from the `known` ids and those of the other tables."""
    settled = {name: table for name, table in tables.items() if table.patients}
    known = dict.fromkeys([*known, *(i for table in settled.values() for i in patient_ids(table))])
    while pending := [name for name in tables if name not in settled]:
        if known:
            keys = ids.keys(known)
            matches = {name: _matching_axes(tables[name], keys, ids) for name in pending}
            name = next((name for name in pending if len(matches[name]) == 1), pending[0])
            if len(matches[name]) != 1:
                raise _undecided(tables[name], known, bool(matches[name]), ids)
            table = replace(tables[name], patients=matches[name][0])
            _refuse_patient_as_header(table, keys, ids)
        else:
            name, *others = sorted(pending, key=lambda name: not _by_names(tables[name]))
            table = _face_first(tables[name], [tables[other] for other in others], ids)
        settled[name] = table
        known.update(dict.fromkeys(patient_ids(table)))
    return {name: settled[name] for name in tables}


def _matching_axes(table: Table, keys: set[str], ids: IdMap) -> list[Axis]:
    axes: dict[Axis, Array] = {"rows": table.rows, "columns": table.columns}
    return [axis for axis, names in axes.items() if not keys.isdisjoint(map(ids.key, names))]


def _by_names(table: Table) -> Axis | None:
    """Return the axis that the file's own names point to."""
    in_rows, in_columns = (are_accessions(axis[:100]) for axis in (table.rows, table.columns))
    if in_rows != in_columns:
        return "rows" if in_rows else "columns"
    if spelling.heads_patients(table.corner):
        return "rows"
    return "columns" if spelling.heads_features(table.corner) else None


def _face_first(table: Table, others: list[Table], ids: IdMap) -> Table:
    """Decide without known ids. Files may share their genes as well as their patients."""
    names = dict.fromkeys(name for other in others for name in (*other.rows, *other.columns))
    matching = _matching_axes(table, ids.keys(names), ids)
    headed = _by_names(table)
    if len(matching) == 1 and headed in (None, matching[0]):
        other_axis = table.columns if matching == ["rows"] else table.rows
        if headed is None:
            ids.refuse_lookalikes(table.source, other_axis, names)
        return replace(table, patients=matching[0])
    if headed is None or (others and headed not in matching):
        raise _undecided(table, names, len(matching) == 2, ids)
    table = replace(table, patients=headed)
    note = f"Took the patients to be in {headed}, named like {show_some(patient_ids(table), 2)}"
    return table.noting(note)


def _refuse_patient_as_header(table: Table, keys: set[str], ids: IdMap) -> None:
    if table.patients == "rows" and table.corner and ids.key(table.corner) in keys:
        raise table.source.error(
            f"its first line is the patient {table.corner!r}. Add a header that names the columns."
        )


def _axes(table: Table) -> str:
    return f"its rows are {show_some(table.rows, 3)} and its columns {show_some(table.columns, 3)}"


def _undecided(table: Table, known: Collection[str], both: bool, ids: IdMap) -> FileError:
    source = table.source
    choice = f"{source.option('patients', 'rows')} or {source.option('patients', 'columns')}"
    if not known:
        return source.error(f"nothing says where the patients are: {_axes(table)}. Use {choice}.")
    sides = f"{_axes(table)}; the other ids are {show_some(known, 3)}"
    if both:
        return source.error(f"both its axes match the other ids: {sides}. Use {choice}.")
    advice = spot_form([*table.rows, *table.columns], known) or (
        f"If ids differ in form, {OTHER_FORMS}. If they stand in another column, name it, as in "
        f"{source.option('id_column', table.columns[0])}."
    )
    return source.error(
        f"neither of its axes matches the other ids: {sides}. {advice} To say where the patients "
        f"are, use {choice}."
    )
