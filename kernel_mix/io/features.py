"""A view's frame, at training and at prediction."""

from dataclasses import replace
from typing import TypedDict

import numpy as np
import pandas as pd

from kernel_mix.io import spelling
from kernel_mix.io.table import Table
from kernel_mix.io.values import levels_of, typed_frame
from kernel_mix.runtime.messages import show_some

_MANY_PATIENTS = 10


class ViewLayout(TypedDict):
    """What a view looked like in training. It holds only what JSON can."""

    #: For a precomputed matrix, the training patients.
    features: list[str]
    levels: dict[str, list[str]]
    precomputed: bool


def trained_features(table: Table, layout: ViewLayout) -> Table:
    """Return the training features in their order; a precomputed matrix keeps all its columns."""
    wanted = pd.Index(layout["features"], dtype=object)
    found = pd.Index(table.columns, dtype=object).get_indexer(wanted)
    if (found < 0).any() and not layout["precomputed"]:
        spare = np.setdiff1d(np.arange(len(table.columns)), found)
        alike = pd.Series(spare, [spelling.fold(name) for name in table.columns[spare]])
        lacking = wanted[found < 0].map(spelling.fold)
        alike = alike[~alike.index.duplicated(keep=False)].drop(
            lacking[lacking.duplicated()], errors="ignore"
        )
        found[found < 0] = alike.reindex(lacking, fill_value=-1).to_numpy()
    if len(missing := wanted[found < 0]):
        what = "columns of training patients" if layout["precomputed"] else "features seen in fit"
        raise table.source.error(
            f"it lacks {len(missing)} of the {len(wanted)} {what}: {show_some(missing)}. Add "
            "them, or refit without them."
        )
    if layout["precomputed"]:
        return table
    if extra := len(table.columns) - len(wanted):
        table = table.noting(f"Ignored {extra} features that the model does not use.")
    return replace(table.take_columns(found), columns=wanted.to_numpy())


def view_frame(table: Table, layout: ViewLayout | None) -> tuple[pd.DataFrame, list[str]]:
    """Return a view's values and all notes on its file."""
    trained = layout["levels"] if layout else None
    frame, notes = typed_frame(table, trained)
    for name, levels in ({} if layout else levels_of(frame)).items():
        if table.source.precomputed:
            raise table.source.error(
                f"a precomputed matrix holds numbers, not {show_some(levels)}."
            )
        if len(levels) == len(frame) >= _MANY_PATIENTS:
            raise table.source.error(
                f"{name!r} has a different text for each patient ({show_some(levels, 3)}). Leave "
                f"it out with {table.source.option('exclude', [name])}, or if it holds the ids, "
                f"use {table.source.option('id_column', name)}."
            )
    return frame, [*table.notes, *notes]


def layout_of(frame: pd.DataFrame, precomputed: bool) -> ViewLayout:
    """Return what prediction needs to know of a training frame."""
    return ViewLayout(
        features=frame.columns.tolist(), levels=levels_of(frame), precomputed=precomputed
    )
