"""The label file: its target and its groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.axes import with_patients_in_rows
from kernel_mix.io.formats import load_table
from kernel_mix.io.ids import IdMap
from kernel_mix.io.source import Source
from kernel_mix.io.table import Table, find_name
from kernel_mix.io.values import typed_frame
from kernel_mix.runtime.messages import show_some

# A coding such as 1 and 2 is left out: R reads its 1 as censored, and others as the event.
_EVENTS = {
    **dict.fromkeys(("1", "true", "dead", "deceased"), True),
    **dict.fromkeys(("0", "false", "alive", "living"), False),
}


def load_labels(source: Source, target: str | None, verbatim: Sequence[str], ids: IdMap) -> Table:
    """Read a label file. Its patients are in rows, unless the target is the name of a row."""
    table = load_table(source, labels=True, verbatim=verbatim)
    if target is not None:
        if not isinstance(target, str):
            raise TypeError(
                f"target must be one column's name, got {target!r}. For survival, use "
                "read_cohort(..., target='time', event='status')."
            )
        names = (set(map(spelling.fold, axis)) for axis in (table.rows, table.columns))
        in_rows, in_columns = (spelling.fold(target) in axis for axis in names)
        if in_rows and not in_columns and table.patients is None:
            table = replace(table, patients="columns")
        if not (in_rows or in_columns) and spelling.fold(target) == spelling.fold(table.corner):
            raise source.error(
                f"the target {target!r} is the column taken for ids. Name the right one, as in "
                f"{source.option('id_column', table.columns[-1])}."
            )
        find_name(source, table.rows if table.patients == "columns" else table.columns, target)
    return with_patients_in_rows(replace(table, patients=table.patients or "rows"), (), ids)


def read_target(
    table: Table, target: str, classes: Sequence[str] | None = None
) -> tuple[pd.Series, list[str]]:
    """Return the target of the patients who have one: text, whole numbers or floats.

    Text is spelled as in `classes`, if they are given.
    """
    column = table.take_columns(np.array([find_name(table.source, table.columns, target)]))
    trained = {column.columns[0]: classes} if classes else None
    frame, notes = typed_frame(column, trained, labels=True)
    values = frame.iloc[:, 0].dropna()
    if values.empty:
        raise table.source.error(f"no patient has a value of {target!r}.")
    if values.dtype.kind != "f":
        return values.astype(object), notes
    is_whole = ((values == values.round()) & (values.abs() < 2**53)).all()
    return values.astype(np.int64) if is_whole else values, notes


def read_survival(table: Table, time: str, event: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the ``event`` and ``time`` of the patients who have both."""
    source = table.source
    (times, time_notes), (states, notes) = read_target(table, time), read_target(table, event)
    if len(unfit := times if times.dtype.kind == "O" else times[times < 0]):
        raise source.error(
            f"the time {time!r} must be a number from 0, but patient {unfit.index[0]!r} has "
            f"{unfit.tolist()[0]!r}. Correct it, or name the column of times as the target."
        )
    # cBioPortal writes "1:DECEASED" and "0:DiseaseFree".
    events = states.map(lambda state: _EVENTS.get(spelling.fold(str(state).partition(":")[0])))
    if events.isna().any():
        raise source.error(
            f"the event {event!r} holds {show_some(states.unique().tolist())}. Write 1 where the "
            "event happened and 0 where the time is censored."
        )
    outcomes = {"event": events.astype(bool), "time": times.astype(np.float64)}
    return pd.concat(outcomes, axis=1, join="inner"), [*time_notes, *notes]


def read_verbatim(table: Table, name: str) -> pd.Series:
    """Return a column of ids, such as families, as written. Empty cells are NaN."""
    column = find_name(table.source, table.columns, name)
    name = table.columns[column]
    texts = table.texts(column)
    written = table.verbatim.get(name, dict(zip(table.rows, texts, strict=True)))
    cells = pd.Series(written, dtype=object, name=name).rename_axis("sample_id")
    return cells.where(texts != "")
