"""Finding the training patients' columns in precomputed kernels and distances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array
from kernel_mix.views import Block, Views
from kernel_mix.views.ids import as_text


def own_columns(block: Block, view: str) -> Array:
    """Return the column that belongs to each row's own patient."""
    if block.own_columns is not None:
        return block.own_columns
    if block.kind in ("table", "objects"):
        raise ValueError(
            f"View {view!r} is declared precomputed, but is not a matrix of numbers. If it has "
            "patient ids in a column, make them the index."
        )
    if not block.is_square:
        raise ValueError(
            f"View {view!r} is declared precomputed, so expected {len(block)} × {len(block)}, but "
            f"got {len(block)} × {block.width}. If its columns are features, give it a kernel such "
            "as 'linear'. If they are patients, wrap the whole square matrix in Views before "
            "splitting, or label its rows and columns by patient id."
        )
    return np.arange(len(block))


@dataclass(frozen=True)
class TrainingColumns:
    """What it takes to recognise the training patients' columns in a later block."""

    view: str
    #: The digest and width of the training block, and the present patients' columns in it.
    source: str
    width: int
    positions: Array
    present: Array
    ids: pd.Index | None
    #: Whether the training block named its columns by id, or was matched to columns 0..n−1.
    named: bool
    numbered: bool

    @classmethod
    def learn(cls, X: Views, view: str, block: Block) -> "TrainingColumns":
        """Note where the training patients of `X` stand in `block`."""
        rows = X.source(view)[1]
        present = rows >= 0
        positions = own_columns(block, view)[rows[present]]
        by_label = block.own_columns is not None
        ids = X.ids[present] if X.has_ids else None
        numbered_frame = ids is None and block.columns is not None and block.names is None
        if block.labels is not None and (by_label or numbered_frame):
            ids = block.labels[rows[present]]
        named = by_label and block.names is not None
        numbered = by_label and not named
        return cls(view, block.digest, block.width, positions, present, ids, named, numbered)

    def is_source(self, block: Block) -> bool:
        """Whether `block` has the training block's content."""
        return block.width == self.width and block.digest == self.source

    def find(self, block: Block) -> Array:
        """Return the columns of `block` for the training patients who have the view."""
        if self.is_source(block):
            return self.positions
        if block.names is not None and self.ids is not None:
            wanted = as_text(self.ids)
            if self.named or block.names.isin(wanted).any():
                return self._by_id(block.names, wanted)
        if self.named and self.ids is not None and (numbers := block.text_columns) is not None:
            # The columns 0..n−1 are ids if the training ids are among them. A bootstrap sample's
            # could as well be positions.
            wanted = as_text(self.ids)
            if wanted.isin(numbers).all() and (wanted.is_unique or block.width != len(wanted)):
                return self._by_id(numbers, wanted)
        numbered = self.numbered and block.columns is not None
        if numbered and block.width == self.width != len(self.present):
            return self.positions
        return self._in_training_order(block)

    def _by_id(self, names: pd.Index, wanted: pd.Index) -> Array:
        if not names.is_unique:
            if names.equals(wanted):  # a bootstrap sample's columns
                return np.arange(len(names))
            raise ValueError(
                f"View {self.view!r} has several columns for the patients "
                f"{show_some(names[names.duplicated()].unique())}. Keep one for each."
            )
        found: Array = names.get_indexer(wanted)
        if len(missing := wanted[found < 0].unique()):
            raise ValueError(
                f"View {self.view!r} has no column for {len(missing)} training patients: "
                f"{show_some(missing)}. A precomputed block needs each new patient's value "
                "against every training patient."
            )
        return found

    def _in_training_order(self, block: Block) -> Array:
        n_train = len(self.present)
        if block.width == n_train:
            columns = np.flatnonzero(self.present)
        elif block.width == len(self.positions):
            columns = np.arange(block.width)
        else:
            raise ValueError(
                f"View {self.view!r} is precomputed, so expected {len(block)} × {n_train} (new × "
                f"training patients), but got {len(block)} × {block.width}. Keep the training "
                "columns, label the columns by patient id, or take rows of the Views used in fit."
            )
        if block.width == self.width and not np.array_equal(columns, self.positions):
            raise ValueError(
                f"View {self.view!r}: the training rows were reordered or resampled, so these "
                f"{block.width} columns could be in training order or in the original order. Label "
                "them by patient id, or take rows of the Views used in fit."
            )
        return columns


@dataclass(frozen=True)
class LandmarkColumns(TrainingColumns):
    """Finds a sample's columns in a block that is made for the whole training cohort."""

    cohort: TrainingColumns
    #: The sample's places among the cohort's patients who have the view.
    chosen: Array

    @classmethod
    def among(cls, cohort: Views, rows: Array, view: str, block: Block) -> "LandmarkColumns":
        """Note where the patients ``cohort[rows]`` stand in `block`."""
        present = cohort.source(view)[1] >= 0
        return cls(
            **vars(TrainingColumns.learn(cohort[rows], view, block)),
            cohort=TrainingColumns.learn(cohort, view, block),
            chosen=(np.cumsum(present) - 1)[rows[present[rows]]],
        )

    def find(self, block: Block) -> Array:
        """Return the sample's columns; a block labelled by id needs no others."""
        if self.named and block.names is not None:
            return super().find(block)
        return self.cohort.find(block)[self.chosen]
