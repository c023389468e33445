"""One view's data, frozen."""

import hashlib
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.psd import asymmetry
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views.ids import as_text, is_default

Kind = Literal["dense", "sparse", "table", "objects"]
#: Who holds a block: a user's `Views`, a copy in another process, or one call of an estimator.
Holder = Literal["user", "copy", "call"]


class Block:
    """A private, never modified copy of one view's source, shared by all subsets of a `Views`.

    `values` is a numeric array, a CSR array, a frame with text, or a 1-D array of objects.
    `labels` and `columns` are the source's row and column labels, if it had any.
    """

    is_lazy = False

    def __init__(
        self, values: Data, labels: pd.Index | None = None, columns: pd.Index | None = None
    ) -> None:
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        self.values = values
        self.labels = labels
        self.columns = columns
        self.holder: Holder = "call"
        #: Set for columns cut from a table, which are features even if they happen to be square.
        self.is_features = False

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        # A search sends the block with every task: work these out here, once, not in each task.
        for fact in ("digest", "present", "names", "own_columns", "n_named", "asymmetry"):
            getattr(self, fact)
        return {**vars(self), "holder": "call" if self.holder == "call" else "copy"}

    @property
    def kind(self) -> Kind:
        """The form of `values`."""
        if isinstance(self.values, np.ndarray):
            return "dense" if self.values.ndim == 2 else "objects"
        return "sparse" if sp.issparse(self.values) else "table"

    @property
    def width(self) -> int:
        """The number of columns; 1 for objects."""
        return 1 if self.kind == "objects" else int(self.values.shape[1])

    @property
    def is_square(self) -> bool:
        """Whether this is a square matrix of numbers."""
        return self.kind in ("dense", "sparse") and len(self) == self.width

    @cached_property
    def names(self) -> pd.Index | None:
        """The column names as text; ``None`` if the columns are only numbered."""
        return None if is_default(self.columns) else as_text(self.columns)

    @property
    def text_columns(self) -> pd.Index | None:
        """A frame's column labels as text, also if they are only numbered."""
        return (
            as_text(self.columns) if self.names is None and self.columns is not None else self.names
        )

    @cached_property
    def nbytes(self) -> int:
        """The size of the data."""
        if self.kind == "table":
            return int(self.values.memory_usage(deep=True).sum())
        if self.kind == "objects":
            return sum(getattr(item, "nbytes", 64) for item in self.values)
        return sum(array.nbytes for array in self._arrays())

    @cached_property
    def digest(self) -> str:
        """A hash of the content, labels included."""
        labels = [None if axis is None else axis.tolist() for axis in (self.labels, self.columns)]
        digest = hashlib.sha256(repr((self.kind, self.values.shape, labels)).encode())
        if self.kind in ("table", "objects"):
            digest.update(joblib.hash(self.values, "sha1").encode())
        else:
            for array in self._arrays():
                digest.update(array.dtype.str.encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _arrays(self) -> list[Array]:
        values = self.values
        return [values.data, values.indices, values.indptr] if self.kind == "sparse" else [values]

    @cached_property
    def present(self) -> Array:
        """For each row, whether it holds anything but NaN."""
        values = self.values
        if self.kind == "table":
            return np.asarray(values.notna().any(axis=1))
        if self.kind == "objects":
            return np.array([not (pd.api.types.is_scalar(x) and pd.isna(x)) for x in values], bool)
        present = np.ones(len(self), dtype=bool)
        if values.dtype.kind == "f":
            first_cells = self.take(np.arange(len(self)), np.array([0]))
            suspects = np.flatnonzero(np.isnan(to_dense(first_cells)))
            for chunk in row_chunks((len(suspects), self.width)):
                rows = suspects[chunk]
                present[rows] = ~np.isnan(to_dense(values[rows])).all(axis=1)
        return present

    def rows_with_data(self, rows: Array) -> Array:
        """Return `rows`, with −1 for those that hold nothing but NaN."""
        return np.where(self.present[rows], rows, -1)

    @cached_property
    def own_columns(self) -> Array | None:
        """For each row, the column that has its label; ``None`` unless every row has one."""
        if self.labels is None or self.columns is None or self.kind not in ("dense", "sparse"):
            return None
        if self.width < len(self) or (is_default(self.labels) and is_default(self.columns)):
            return None
        columns = as_text(self.columns) if self.names is None else self.names
        positions = columns.get_indexer(as_text(self.labels)) if columns.is_unique else None
        return None if positions is None or (positions < 0).any() else np.asarray(positions)

    @cached_property
    def n_named(self) -> int:
        """How many rows have a text label that is also a column's name."""
        if self.labels is None or self.names is None or self.labels.inferred_type != "string":
            return 0
        return int(self.labels.isin(self.names).sum())

    @cached_property
    def asymmetry(self) -> float:
        """How far the rows' own square is from symmetric, over its largest entry; else inf."""
        if self.own_columns is None and not self.is_square:
            return np.inf
        square = self.take(np.arange(len(self)), self.own_columns)
        if sp.issparse(square):
            gap, largest = abs(square - square.T).max(), abs(square).max()
        else:
            square = square.astype(np.float64, copy=False)
            gap, largest = asymmetry(square), max(np.nanmax(square), -np.nanmin(square))
        return float(gap) / float(largest) if gap else 0.0

    def take(self, rows: Array, columns: Array | None = None) -> Data:
        """Return these rows and columns; all of them come back uncopied, so must not be changed."""
        values = self.values
        if self.kind == "table":
            return values.iloc[rows, slice(None) if columns is None else columns]
        if columns is not None and _is_everything(columns, self.width):
            columns = None
        if _is_everything(rows, len(self)):
            if columns is None:
                return values
            return values.take(columns, axis=1) if self.kind == "dense" else values[:, columns]
        if columns is None:
            return values[rows]
        if self.kind == "sparse":
            return values[rows][:, columns]
        return submatrix(values, rows, columns)

    def subset(self, rows: Array, columns: Array | None = None) -> "Block":
        """Return a block of these rows and columns alone."""
        labels = None if self.labels is None else self.labels[rows]
        names = self.columns if columns is None or self.columns is None else self.columns[columns]
        subset = type(self)(self.take(rows, columns), labels, names)
        subset.is_features = self.is_features
        return subset


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the rows in use, in order, and each of `rows`' place among them; −1 stays −1."""
    kept = np.sort(rows[rows >= 0])
    kept = kept[np.diff(kept, prepend=-1) > 0]
    return kept, np.where(rows < 0, -1, np.searchsorted(kept, rows))


def to_dense(values: Data) -> Array:
    """Return a sparse or dense matrix as an array."""
    return np.asarray(values.toarray() if sp.issparse(values) else values)


def submatrix(matrix: Array, rows: Array, columns: Array) -> Array:
    """Return ``matrix[np.ix_(rows, columns)]``, faster and with small temporaries."""
    out = np.empty((len(rows), len(columns)), matrix.dtype)
    for chunk in row_chunks((len(rows), matrix.shape[1]), 1 << 16):
        matrix[rows[chunk]].take(columns, axis=1, out=out[chunk], mode="clip")
    return out


def _is_everything(positions: Array, length: int) -> bool:
    return len(positions) == length and np.array_equal(positions, np.arange(length))
