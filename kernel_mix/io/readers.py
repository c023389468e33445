"""The readers of single files."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.axes import choose_features, with_patients_in_rows
from kernel_mix.io.features import view_frame
from kernel_mix.io.formats import load_table
from kernel_mix.io.ids import IdMap
from kernel_mix.io.labels import load_labels, read_target, read_verbatim
from kernel_mix.io.lines import open_lines
from kernel_mix.io.orientation import face_by_ids, mark_precomputed
from kernel_mix.io.source import Path, Source, as_names
from kernel_mix.io.table import as_texts, find_names
from kernel_mix.io.values import typed_frame
from kernel_mix.runtime.messages import show_some

_log = logging.getLogger("kernel_mix.io")


def read_view(
    path: Path, *, ids: Iterable[object] = (), id_form: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read one assay as a frame with a row for each patient.

    What was done to the content, such as numbering repeated gene names, is logged as a warning
    to the logger ``kernel_mix.io``.

    Parameters
    ----------
    path : str or path
        Delimited text (gzipped or not), Excel, Parquet, ``.h5ad`` or ``.h5mu``.
    ids : iterable, optional
        Patient ids from another file. The axis that matches them holds the patients.
    id_form : str, optional
        How to compare ids, as in `read_cohort`.
    **options
        The options of `Source`, such as ``patients="columns"`` or ``encoding="cp1252"``.

    Returns
    -------
    pandas.DataFrame
        All the file's patients, with ids as text. A feature is float64 or categorical.
    """
    known = dict.fromkeys(as_texts(ids))
    id_map = IdMap(id_form, known)
    table = mark_precomputed(load_table(Source(path, **options)), id_map)
    table = with_patients_in_rows(face_by_ids({"": table}, known, id_map)[""], known, id_map)
    id_map.refuse_lookalikes(table.source, table.rows, known)
    frame, notes = view_frame(choose_features(table), None)
    _report(path, notes)
    return frame


def read_labels(
    path: Path,
    target: str | None = None,
    *,
    text: Sequence[str] = (),
    id_form: str | None = None,
    **options: Any,
) -> pd.Series | pd.DataFrame:
    """Read a target, or a whole table of what is known about each patient.

    From a GEO series matrix, a GCT 1.3 file or an AnnData, this reads the sample descriptions.

    Parameters
    ----------
    path : str or path
        A file in any format that `read_view` takes.
    target : str, optional
        The one column to read. Patients without a value are left out, and their number is logged.
    text : list of str, optional
        Without `target`, columns to keep as they are written, such as family ids.
    id_form : str, optional
        The form to give the ids, as in `read_cohort`.
    **options
        The options of `Source`.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        The target if one is named, else the table. The ids are text.
    """
    source, text = Source(path, **options), as_names(text)
    table = load_labels(source, target, text, IdMap(id_form))
    if target is not None:
        values, notes = read_target(table, target)
        if n_lacking := len(table.rows) - len(values):
            notes.append(f"Left out {n_lacking} patients without a value of {target!r}.")
    else:
        written = table.columns[find_names(source, table.columns, text)]
        chosen = choose_features(replace(table, categorical=table.categorical.union(written)))
        values, notes = typed_frame(chosen, labels=True)
        for name in values.columns.intersection(written):
            values[name] = read_verbatim(table, name)
    _report(path, [*table.notes, *notes])
    return values


def read_gmt(path: Path, *, encoding: str = "utf-8") -> dict[str, list[str]]:
    """Read gene sets, for `Views.split`.

    Parameters
    ----------
    path : str or path
        A GMT file, gzipped or not. Each line has a name, a description and the genes, with tabs
        between them.
    encoding : str, default="utf-8"
        The file's encoding.

    Returns
    -------
    dict
        The genes of each set, each once. Different sets of one name are numbered: ``"name (2)"``.
    """
    source = Source(path, encoding=encoding, name="gmt")
    sets: dict[str, list[str]] = {}
    versions: dict[str, set[frozenset[str]]] = {}
    with source.reading("gene sets"), open(path, "rb") as file, open_lines(source, file) as lines:
        for number, line in lines:
            name, *cells = (_unquoted(cell) for cell in line.split("\t"))
            genes = list(dict.fromkeys(filter(None, cells[1:])))
            if not genes and (name.startswith("#") or not (name or any(cells))):
                continue
            if not (name and cells):
                raise source.error(
                    f"line {number} ({line[:30].strip()!r}) is not a gene set: a name, a "
                    "description and the genes, with tabs between them."
                )
            seen = versions.setdefault(name, set())
            if frozenset(genes) not in seen:
                seen.add(frozenset(genes))
                key = name if len(seen) == 1 else f"{name} ({len(seen)})"
                if sets.setdefault(key, genes) is not genes:
                    raise source.error(f"line {number} repeats the name {key!r}. Rename one set.")
    if not any(sets.values()):
        raise source.error("it holds no genes. They start in the third tab-separated column.")
    if repeated := [name for name, seen in versions.items() if len(seen) > 1]:
        _report(path, [f"Numbered the later sets that share a name: {show_some(repeated)}."])
    return sets


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. Other quotes belong to the name, as in 3' UTR."""
    cell = spelling.tidy(cell)
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell


def _report(path: Path, notes: list[str]) -> None:
    for note in dict.fromkeys(notes):
        _log.warning("%s: %s", path, note)
