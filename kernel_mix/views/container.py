"""`Views`: several assays on the same patients, with patients as the first axis."""

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views.blocks import Block, Holder
from kernel_mix.views.feature_sets import split_source
from kernel_mix.views.ids import JOINS
from kernel_mix.views.lazy import Unread, compute
from kernel_mix.views.matching import match_blocks, name_sources
from kernel_mix.views.sources import make_block
from kernel_mix.views.targets import align_target


class Views:
    """Several assays on the same patients, in a form that scikit-learn splits by patient.

    Parameters
    ----------
    blocks : dict, list or MuData
        The views by name; those of a list are named ``view0``, ``view1``, ... A block is a 2-D
        array, a data frame, a sparse matrix, an AnnData, a list with one object per patient, or
        ``None`` for a view that every patient lacks. Blocks are copied once, except a Dask array of
        features, which stays lazy.
    ids : sequence, optional
        Patient ids for the blocks that carry none. They also set the order.
    join : {"exact", "inner", "outer"}, default="exact"
        What to do when blocks have different patients: refuse, keep those in every block, or
        keep all and mark views absent.

    Attributes
    ----------
    ids : pandas.Index
        The patient ids, or row numbers of the source if `has_ids` is false.
    has_ids : bool
        Whether any block, or `ids`, named the patients.

    Examples
    --------
    >>> rna = pd.DataFrame({"TP53": [1.0, 2.0, 3.0]}, index=["p1", "p2", "p3"])
    >>> protein = pd.DataFrame({"ER": [0.5, 0.1]}, index=["p4", "p2"])
    >>> X = Views({"rna": rna, "protein": protein}, join="outer")
    >>> list(X.ids), X.present.sum(axis=0).tolist()
    (['p1', 'p2', 'p3', 'p4'], [3, 2])
    """

    def __init__(self, blocks: Any, *, ids: Any = None, join: str = "exact") -> None:
        if join not in JOINS:
            raise ValueError(f"join must be one of {show_some(JOINS)}, got {join!r}.")
        self._blocks = {
            name: None if source is None else make_block(source, name)
            for name, source in name_sources(blocks).items()
        }
        given = {name: block for name, block in self._blocks.items() if block is not None}
        if not given:
            raise ValueError("Views needs at least one block of data, but got none.")
        named_ids, rows = match_blocks(given, None if ids is None else pd.Index(ids), join)
        n_patients = len(next(iter(rows.values())))
        self.has_ids = named_ids is not None
        self.ids = pd.RangeIndex(n_patients) if named_ids is None else named_ids
        self._rows = {name: np.full(n_patients, -1) for name in self._blocks}
        for name, block in given.items():
            self._rows[name] = block.rows_with_data(rows[name])
        self.held_by("user").require_a_view()

    @property
    def names(self) -> list[str]:
        """The names of the views."""
        return list(self._blocks)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of patients and of views."""
        return len(self), len(self._blocks)

    @property
    def present(self) -> Array:
        """Whether each patient (row) has each view (column). This reads lazy blocks once."""
        present = np.column_stack(list(self._rows.values())) >= 0
        for column, (name, block) in enumerate(self._blocks.items()):
            if block is not None and block.is_lazy:
                present[:, column] &= block.present[self._rows[name]]
        return present

    @property
    def is_lazy(self) -> bool:
        """Whether any block is a Dask array."""
        return any(block is not None and block.is_lazy for block in self._blocks.values())

    def load(self) -> "Views":
        """Return these patients with their rows of lazy blocks read into memory, if they fit."""
        if not self.is_lazy:
            return self
        resident, unread, arrays = self.plan_reading()
        values = compute(
            arrays,
            f"Reading {len(self):,} patients of the lazy views {show_some(unread)}",
            "KernelMixFeatures, and KernelMixClassifier or KernelMixRegressor with n_components, "
            "read them a chunk at a time. For anything else, pass fewer patients: X[rows].",
        )
        return resident.with_read(unread, values)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, name: object) -> bool:
        # Without this, Python would compare `name` with each patient and always answer no.
        return isinstance(name, str) and name in self._blocks

    def __sizeof__(self) -> int:
        # Dask weighs task arguments by this, and sends what looks small with every task.
        return sum(block.nbytes for block in self._blocks.values() if block is not None)

    def __repr__(self) -> str:
        def describe(name: str) -> str:
            block, absent = self._blocks[name], int((self._rows[name] < 0).sum())
            if block is None:
                return f"{name}: absent"
            content = "objects" if block.kind == "objects" else f"{block.width:,} columns"
            return f"{name}: {content}" + (f", {absent:,} absent" if absent else "")

        parts = [*map(describe, self.names[:6]), *["..."] * (self.shape[1] > 6)]
        return f"Views({len(self):,} patients; {'; '.join(parts)})"

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "Views cannot become one array. Start the pipeline with a kernel_mix estimator; where "
            'a wrapper needs an array, pass one table and set views={"name": columns, ...}.'
        )

    def __getitem__(self, key: Any) -> Any:
        """Return a copy of one view's data for a name, or else the `Views` of those patients."""
        if isinstance(key, str):
            return self._export(key)
        if isinstance(key, tuple) and len(key) == 2 and (key[1] is ... or key[1] == slice(None)):
            key = key[0]
        positions = self._positions(key)
        subset = copy(self)
        subset.ids = self.ids.take(positions)
        subset._rows = {name: rows[positions] for name, rows in self._rows.items()}
        return subset

    def _positions(self, key: Any) -> Array:
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        if isinstance(key, pd.Series) and key.dtype.kind == "b" and self.has_ids:
            key = self.align(key)
        index = np.atleast_1d(np.asarray(key))
        if (
            isinstance(key, tuple)
            or index.ndim != 1
            or (index.size and index.dtype.kind not in "biu")
        ):
            raise TypeError(
                "Index Views with a view's name, or with a slice, a mask or row numbers. For "
                "patients by id, use X[X.ids.isin(ids)]; for several views, X.select(names)."
            )
        return np.arange(len(self))[index if index.size else []]

    def _export(self, name: str) -> Data:
        block, rows = self.source(name)
        if block is None:
            return None
        if block.kind == "objects":
            return [None if row < 0 else deepcopy(block.values[row]) for row in rows]
        if block.kind == "table":
            return block.values.reset_index(drop=True).reindex(rows).set_axis(self.ids)
        values, absent = block.take(rows) if block.is_lazy else block.values[rows], rows < 0
        if block.kind == "sparse":
            return sp.csr_array(values.multiply(~absent[:, None])) if absent.any() else values
        if absent.any():
            values = np.where(absent[:, None], np.nan, values)
        if block.columns is None or block.is_lazy:
            return values
        return pd.DataFrame(values, index=self.ids, columns=block.columns)

    def align(self, y: Any) -> Any:
        """Return the Series or frame `y` in the order of these patients.

        Extra patients in `y` are left out. A patient without a target is an error.
        """
        return align_target(self.ids, self.has_ids, y)

    def select(self, names: Iterable[str]) -> "Views":
        """Return these views alone, for the same patients, without copying."""
        names = [names] if isinstance(names, str) else list(names)
        return self.with_sources({name: self.source(name) for name in names})

    def split(
        self, name: str, feature_sets: Mapping[str, Iterable[Any]], min_size: int = 5
    ) -> "Views":
        """Replace one view by a view for each named set of its features, such as pathways.

        Sets that match fewer than `min_size` features are left out, with a warning that names
        them. In the new names, ``/`` and runs of underscores become one underscore.
        """
        parts = split_source(name, self.source(name), feature_sets, min_size, self._blocks)
        sources = {}
        for view in self._blocks:
            sources.update(parts if view == name else {view: self.source(view)})
        return self.with_sources(sources)

    # What follows serves the library's own layers.

    def source(self, name: str) -> tuple[Block | None, Array]:
        """Return a view's shared block, and each patient's row in it (−1 if absent)."""
        if name not in self._blocks:
            raise KeyError(f"No view is named {name!r}. The views are {show_some(self.names, 20)}.")
        return self._blocks[name], self._rows[name]

    def with_sources(self, sources: Mapping[str, tuple[Block | None, Array]]) -> "Views":
        """Return the same patients with other views, each given as `source` returns it."""
        other = copy(self)
        other._blocks = {name: block for name, (block, _) in sources.items()}
        other._rows = {name: rows for name, (_, rows) in sources.items()}
        return other

    def plan_reading(self) -> tuple["Views", dict[str, Unread], list[Data]]:
        """Return these patients without their lazy blocks, what those need, and the Dask arrays."""
        sources, unread, arrays = {}, {}, []
        for name, block in self._blocks.items():
            if block is not None and block.is_lazy:
                unread[name], array = Unread.plan(block, self._rows[name])
                arrays.append(array)
            sources[name] = None if name in unread else block, self._rows[name]
        return self.with_sources(sources), unread, arrays

    def with_read(self, unread: Mapping[str, Unread], values: Iterable[Data]) -> "Views":
        """Finish `plan_reading`, given the computed arrays."""
        read = {name: unread[name].source(part) for name, part in zip(unread, values, strict=True)}
        return self.with_sources({name: read.get(name, self.source(name)) for name in self.names})

    def held_by(self, holder: Holder) -> "Views":
        """Tell the kernel cache who holds these newly made blocks."""
        for block in self._blocks.values():
            if block is not None:
                block.holder = holder
        return self

    def require_a_view(self) -> None:
        """Refuse patients who have no view at all; in lazy blocks, once they are read."""
        has_row = np.logical_or.reduce([rows >= 0 for rows in self._rows.values()])
        if len(empty := self.ids[~has_row]):
            raise ValueError(
                f"{len(empty)} patients have no view at all, only NaN or no rows in "
                f"{show_some(self.names)}: {show_some(empty)}. Remove them."
            )
