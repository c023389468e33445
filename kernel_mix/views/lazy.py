"""Views held in Dask arrays, which are read a few rows at a time and never copied or hashed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.runtime.extras import import_extra
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views.blocks import Block, Kind, distinct_rows

# While Dask joins the pieces, they and the whole are alive; a kernel then makes a float64 copy.
_COPIES_TO_LOAD = 3
_GRAPH_BYTES_A_CHUNK = 1024


def is_dask_array(source: Any) -> bool:
    """Whether `source` is a Dask array, without importing Dask."""
    return hasattr(source, "__dask_graph__") and hasattr(source, "chunksize")


class LazyBlock(Block):
    """A block of features whose `values` are a Dask array.

    Which of its rows are nothing but NaN is found out when they are read.
    """

    is_lazy = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    @property
    def kind(self) -> Kind:
        """A matrix of numbers; its chunks may be sparse."""
        return "dense"

    @cached_property
    def nbytes(self) -> int:
        """About the size of the task graph, which is all that is held."""
        return _GRAPH_BYTES_A_CHUNK * int(self.values.npartitions)

    @cached_property
    def present(self) -> Array:
        """For each row, whether it holds anything but NaN. This reads every chunk."""
        by_chunk = self.values.map_blocks(
            _has_data, chunks=(self.values.chunks[0], 1), meta=np.empty((0, 0), bool)
        )
        return np.asarray(by_chunk.any(axis=1).compute())

    def rows_with_data(self, rows: Array) -> Array:
        """Return `rows` as they are, since nothing has been read."""
        return rows

    def take(self, rows: Array, columns: Array | None = None) -> Data:
        """Return these rows and columns as a Dask array."""
        is_range = len(rows) and (np.diff(rows) == 1).all()
        values = self.values[rows[0] : rows[-1] + 1] if is_range else self.values[rows]
        return values if columns is None else values[:, columns]


@dataclass(frozen=True)
class Unread:
    """What turns the rows read from a lazy block into a view: labels, and each patient's row."""

    labels: pd.Index | None
    columns: pd.Index | None
    rows: Array

    @classmethod
    def plan(cls, block: Block, rows: Array) -> tuple["Unread", Data]:
        """Return this for a view's `rows` (−1 if absent), with the Dask array to read for it."""
        kept, places = distinct_rows(rows)
        part = block.subset(kept)
        return cls(part.labels, part.columns, places), part.values

    def source(self, values: Data) -> tuple[Block | None, Array]:
        """Return the view, as `Views.source` gives it, from the values that were read."""
        if not values.shape[0]:
            return None, self.rows
        block = Block(_as_matrix(values), self.labels, self.columns)
        block.is_features = True
        return block, block.rows_with_data(self.rows)


def _as_matrix(values: Data) -> Data:
    if sp.issparse(values):
        matrix = sp.csr_array(values, copy=True)
        matrix.sum_duplicates()
        return matrix
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values).view()  # the block locks it, and Dask may hand out the user's own


def _has_data(chunk: Data) -> Array:
    return Block(_as_matrix(chunk)).present[:, None]


def check_lazy(source: Any, name: str) -> None:
    """Refuse a Dask array that is not a matrix of numbers with a known shape."""
    if np.isnan(source.shape).any():
        raise ValueError(
            f"View {name!r} is a Dask array of unknown shape. Call compute_chunk_sizes() on it."
        )
    if source.dtype.kind not in "biuf":
        raise ValueError(
            f"View {name!r} is a Dask array of {source.dtype}, but only real numbers can stay "
            "lazy. Give a table with text as a pandas frame."
        )


def compute(arrays: list[Any], what: str, way_out: str) -> tuple[Data, ...]:
    """Return Dask arrays in memory, or refuse before reading if they cannot fit."""
    require_memory(_COPIES_TO_LOAD * sum(array.nbytes for array in arrays), what, way_out)
    return tuple(import_extra("dask", "dask").compute(*arrays))
