"""Several view files and a label file, as one cohort."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import pandas as pd

from kernel_mix.io.axes import choose_features, with_patients_in_rows
from kernel_mix.io.features import ViewLayout, layout_of, trained_features, view_frame
from kernel_mix.io.formats import load_table
from kernel_mix.io.ids import OTHER_FORMS, IdMap
from kernel_mix.io.labels import load_labels, read_survival, read_target, read_verbatim
from kernel_mix.io.leaks import refuse_leak
from kernel_mix.io.orientation import face_by_features, face_by_ids, mark_precomputed
from kernel_mix.io.source import Axis, Path, Source
from kernel_mix.io.spelling import DASHES, fold
from kernel_mix.io.table import Table
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Data
from kernel_mix.views import Views


class Layout(TypedDict):
    """What new files are read against. It holds only what JSON can."""

    views: dict[str, ViewLayout]
    #: The target's values in training, if they were text.
    classes: list[str] | None


@dataclass(frozen=True)
class FileSummary:
    """What one file gave to a cohort. Its text form is a line for a log.

    Attributes
    ----------
    name, path : str
        The view's name, or ``"labels"``, and the file.
    patients_in : {"rows", "columns"}
        Where the file had its patients.
    n_features : int
        The number of features used.
    given, matched : int
        The patients in the file, and those of them whose values the cohort uses.
    lost : tuple of str
        The ids of the others.
    notes : tuple of str
        What was done to the file's content, as sentences.
    """

    name: str
    path: str
    patients_in: Axis
    n_features: int
    given: int
    matched: int
    lost: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.name} ({self.path}): {self.given:,} patients in {self.patients_in}, "
            f"{self.matched:,} matched, {len(self.lost):,} lost"
        )


@dataclass(frozen=True)
class Cohort:
    """The patients of several files, matched by id.

    Attributes
    ----------
    X : Views
        The views. A patient who lacks some of them is kept.
    y, groups : pandas.Series or None
        The target and the groups, in the order of `X`. With ``event``, `y` is an array of
        records with the fields ``event`` and ``time``, as scikit-survival takes it.
    files : tuple of FileSummary
        The counts and notes of each view file, then of the label file.
    without_target, without_view : tuple of str
        The patients with a view but no target, and those with no values in any view.
    layout : dict
        The features and their types, as plain data. Pass it to `read_cohort` for new patients.
    """

    X: Views
    y: Data
    groups: pd.Series | None
    files: tuple[FileSummary, ...]
    without_target: tuple[str, ...]
    without_view: tuple[str, ...]
    layout: Layout


def read_cohort(
    views: Mapping[str, Path | Source | None],
    labels: Path | Source | None = None,
    *,
    target: str | None = None,
    event: str | None = None,
    group: str | None = None,
    id_form: str | None = None,
    layout: Layout | None = None,
) -> Cohort:
    """Read view files and a label file, and match their patients by id.

    Parameters
    ----------
    views : dict
        Each view's file, as a path or a `Source`. With `layout`, ``None`` marks a view that all
        these patients lack.
    labels : path or Source, optional
        The file with the target. Patients without a target are dropped, unless `layout` is given.
    target, group : str, optional
        The label file's columns with the target, and with the groups (families, sites).
    event : str, optional
        For survival, the column that is 1 where the event happened and 0 where the time, in
        `target`, is censored. Patients who lack either are dropped, with `layout` too.
    id_form : str, optional
        How to compare ids: ``"exact"``, ``"loose"``, ``"tcga-sample"``, ``"tcga-patient"``, or a
        regular expression with one group. By default, exactly, and lookalikes are an error.
    layout : dict, optional
        The training cohort's `Cohort.layout`. Features, types and spellings then follow it.

    Returns
    -------
    Cohort
        The views, the target, and what became of each file's patients.
    """
    _check_arguments(views, labels, target, (event, group), layout)
    trained = layout["views"] if layout else {}
    ids = IdMap(
        id_form, (i for view in trained.values() if view["precomputed"] for i in view["features"])
    )
    label_table = y = None
    if labels is not None and target is not None:
        label_table = load_labels(
            _as_source(labels, "labels"), target, [group] if group else [], ids
        )
        if event is None:
            y, notes = read_target(label_table, target, layout["classes"] if layout else None)
        else:
            y, notes = read_survival(label_table, target, event)
        label_table = replace(label_table, notes=(*label_table.notes, *notes))
    outcomes = [name for name in (target, event) if name is not None]
    tables = _read_tables(views, label_table, outcomes, trained, ids)

    present = {name: _present(table) for name, table in tables.items()}
    with_view = dict.fromkeys(i for patients in present.values() for i in patients)
    labelled = set() if y is None else set(y.index)
    if y is None or (layout and event is None):
        patients = pd.Index(list(with_view), name="sample_id")
    else:
        patients = y.index[y.index.isin(list(with_view))]
    if label_table is not None and labelled.isdisjoint(with_view):
        raise label_table.source.error(f"no patient with a value of {target!r} has any view.")
    everyone = [table.rows for table in (*tables.values(), label_table) if table is not None]

    blocks: dict[str, pd.DataFrame | None] = dict.fromkeys(trained or views)
    layouts, files = {}, []
    for name in list(tables):
        table = tables.pop(name)  # frees each table once its frame is made
        kept = _keep_patients(table, patients.intersection(present[name]), layout is None)
        frame, notes = view_frame(kept, trained.get(name))
        blocks[name], layouts[name] = frame, layout_of(frame, table.source.precomputed)
        files.append(_summarise(table, frame.index, frame.shape[1], notes))
    groups = None
    if label_table is not None and y is not None:
        used = patients.intersection(y.index)
        files.append(_summarise(label_table, used, 1, list(label_table.notes)))
        groups = _read_groups(label_table, group, used).reindex(patients) if group else None
        y = y.reindex(patients)
        y = y if event is None else np.asarray(y.to_records(index=False))
    is_text = y is not None and y.dtype.kind == "O"
    return Cohort(
        X=Views(blocks, ids=patients, join="outer"),
        y=y,
        groups=groups,
        files=tuple(files),
        without_target=() if y is None else tuple(i for i in with_view if i not in labelled),
        without_view=tuple(i for i in pd.unique(np.concatenate(everyone)) if i not in with_view),
        layout=layout
        or Layout(views=layouts, classes=sorted(set(y)) if y is not None and is_text else None),
    )


def _check_arguments(
    views: Mapping[str, object],
    labels: object,
    target: str | None,
    columns: tuple[str | None, ...],
    layout: Layout | None,
) -> None:
    if not isinstance(views, Mapping) or all(file is None for file in views.values()):
        raise ValueError("Give at least one view, as {'mrna': 'mrna.tsv'} (--view mrna=mrna.tsv).")
    if (labels is None) != (target is None) or (any(columns) and labels is None):
        raise ValueError(
            "labels (--labels) and target (--target) go together, and group (--group) needs both, "
            "as does event."
        )
    if layout is None:
        if absent := [name for name, file in views.items() if file is None]:
            raise ValueError(f"View {absent[0]!r} needs a file: only new patients may lack a view.")
    elif unknown := [name for name in views if name not in layout["views"]]:
        raise ValueError(
            f"The model has no view {show_some(unknown)}, only {show_some(layout['views'], 20)}."
        )
    elif missing := [name for name in layout["views"] if name not in views]:
        raise ValueError(
            f"The model also uses {show_some(missing)}. Give the file, or if these patients lack "
            f"that view, say so with {{{missing[0]!r}: None}} (--absent {missing[0]})."
        )


def _as_source(file: Path | Source, name: str) -> Source:
    return replace(file, name=name) if isinstance(file, Source) else Source(file, name=name)


def _read_tables(
    views: Mapping[str, Path | Source | None],
    labels: Table | None,
    outcomes: list[str],
    trained: Mapping[str, ViewLayout],
    ids: IdMap,
) -> dict[str, Table]:
    """Return each view with patients in rows, matched ids and the chosen features."""
    tables = {}
    for name, file in views.items():
        if file is None:
            continue
        source = _as_source(file, name)
        if trained:
            source = replace(source, precomputed=trained[name]["precomputed"])
            tables[name] = face_by_features(load_table(source), trained[name]["features"], ids)
        else:
            tables[name] = mark_precomputed(load_table(source), ids)
    known = dict.fromkeys(() if labels is None else labels.rows)
    tables = face_by_ids(tables, known, ids)
    for name, table in tables.items():
        table = with_patients_in_rows(table, known, ids)
        ids.refuse_lookalikes(table.source, table.rows, known)
        known.update(dict.fromkeys(table.rows))
        if labels is not None and not trained:
            for outcome in outcomes:
                refuse_leak(table, labels, outcome)
        tables[name] = trained_features(table, trained[name]) if trained else choose_features(table)
    _refuse_strangers(tables, labels, ids)
    return tables


def _refuse_strangers(tables: Mapping[str, Table], labels: Table | None, ids: IdMap) -> None:
    """Refuse a file that shares no patient with the labels or, without them, with any view."""
    for table in tables.values():
        others = [other for other in tables.values() if other is not table]
        known = dict.fromkeys(i for other in ([labels] if labels else others) for i in other.rows)
        if known and known.keys().isdisjoint(table.rows) and (labels or ids.form != "exact"):
            where = "the label file" if labels else "another file"
            otherwise = " If they are other patients, use id_form='exact' (--id-form exact)."
            raise table.source.error(
                f"none of its patients ({show_some(table.rows, 3)}) is in {where} "
                f"({show_some(known, 3)}). If ids differ in form, {OTHER_FORMS}."
                + ("" if labels else otherwise)
            )


def _present(table: Table) -> list[str]:
    """Return the patients with any value."""
    empty = np.asarray(np.isnan(table.numbers).all(axis=1))
    for row in np.flatnonzero(empty):
        words = table.words[np.unique(table.codes[row])]
        empty[row] = all(not word or word in DASHES for word in words)
    if empty.all():
        raise table.source.error("all its cells are empty.")
    return list(table.rows[~empty])


def _keep_patients(table: Table, patients: pd.Index, training: bool) -> Table:
    if patients.empty:
        raise table.source.error("none of the patients with values in it has a target.")
    table = table.take_rows(np.flatnonzero(pd.Index(table.rows).isin(patients)))
    if table.source.precomputed and training:
        columns = pd.Index(table.columns).get_indexer(table.rows)
        if (columns < 0).any():
            raise table.source.error(f"it has no column for {show_some(table.rows[columns < 0])}.")
        table = table.take_columns(columns)
    return table


def _read_groups(labels: Table, group: str, patients: pd.Index) -> pd.Series:
    groups = read_verbatim(labels, group).loc[patients]
    if len(lacking := groups.index[groups.isna()]):
        raise labels.source.error(
            f"{len(lacking)} patients have no {group!r}: {show_some(lacking)}. Fill it in; a "
            "patient who belongs with no other needs a group of their own."
        )
    return groups.groupby(groups.map(fold)).transform("first")  # "Fam1" and "fam1" stay together


def _summarise(table: Table, used: pd.Index, n_features: int, notes: list[str]) -> FileSummary:
    return FileSummary(
        name=table.source.name,
        path=os.fspath(table.source.path),
        patients_in=table.patients or "rows",
        n_features=n_features,
        given=len(table.rows),
        matched=len(used),
        lost=tuple(table.rows[~pd.Index(table.rows).isin(used)]),
        notes=tuple(dict.fromkeys(notes)),
    )
