"""Turning what users hold (arrays, frames, AnnData, lists) into blocks."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Data, is_list_of_rows
from kernel_mix.views.blocks import Block
from kernel_mix.views.lazy import LazyBlock, check_lazy, compute, is_dask_array

_MANY_PATIENTS = 10
_NUMBERS_AS_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


def is_anndata(source: Any) -> bool:
    """Whether `source` is an AnnData or MuData, without importing either package."""
    return not isinstance(source, pd.DataFrame) and hasattr(source, "obs_names")


def make_block(source: Data, name: str) -> Block:
    """Copy `source` into a block, unless it is a Dask array."""
    if is_dask_array(source):
        return _from_dask(source, name)
    if is_anndata(source):
        return _from_anndata(source, name)
    if isinstance(source, pd.Series):
        if source.dtype == object and not source.map(pd.api.types.is_scalar).all():
            return Block(_objects(source), source.index.to_flat_index().copy(deep=True))
        source = source.to_frame()
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name)
    if sp.issparse(source):
        _check_matrix(source, name)
        matrix = sp.csr_array(source, copy=True)
        matrix.sum_duplicates()
        return Block(matrix)
    if isinstance(source, list | tuple):
        return _from_list(source, name)
    if not hasattr(source, "__array__"):
        raise TypeError(
            f"View {name!r} is a {type(source).__name__}. Expected a 2-D array, a data frame, a "
            "sparse matrix, an AnnData, or a list with one object per patient."
        )
    if hasattr(source, "columns"):
        raise TypeError(
            f"View {name!r} is a {type(source).__module__} table, whose column names would be "
            "lost. Convert it to a pandas frame, with the patient ids as its index."
        )
    return _from_array(source, name)


def _from_dask(source: Any, name: str) -> Block:
    _check_matrix(source, name)
    check_lazy(source, name)
    if source.shape[0] != source.shape[1]:
        return LazyBlock(source.copy())  # of the graph, which assignment to `source` would change
    what = f"View {name!r} is square, so it may be a kernel and is read whole. That"
    return make_block(compute([source], what, "Pass the patients' features instead.")[0], name)


def _from_anndata(source: Any, name: str) -> Block:
    data = source.to_memory() if source.isbacked else source
    if data.X is None:
        raise ValueError(f"View {name!r} has no X. Pass a layer: adata.to_df(layer=...).")
    # AnnData numbers unnamed rows and columns as text.
    labels, columns = (
        None if list(axis) == [str(i) for i in range(len(axis))] else axis.copy(deep=True)
        for axis in (data.obs_names, data.var_names)
    )
    labels = pd.RangeIndex(data.n_obs) if labels is None else labels
    block = make_block(data.X, name)
    return type(block)(block.values, labels, columns)


def _from_list(source: Any, name: str) -> Block:
    if is_list_of_rows(source):
        return _from_unnamed_table(source, name)
    shapes = {item.shape if isinstance(item, np.ndarray) else None for item in source}
    if len(shapes) == 1 and (shape := shapes.pop()) is not None and len(shape) == 1 and shape[0]:
        return _from_array(np.stack(source), name)
    if all(isinstance(item, int | float | np.number) for item in source):
        _check_matrix(np.asarray(source), name)
    return Block(_objects(source))


def _from_array(source: Any, name: str) -> Block:
    if np.ma.isMaskedArray(source) and source.dtype.kind in "biuf":
        source = np.ma.filled(source.astype(np.float64), np.nan)
    array = np.asarray(source)
    if array.ndim > 2 or (array.ndim == 1 and array.dtype == object):
        return Block(_objects(array))
    _check_matrix(array, name)
    if array.dtype.kind not in "biuf":
        return _from_unnamed_table(array, name)
    return Block(np.array(array, order="C"))


def _from_unnamed_table(rows: Any, name: str) -> Block:
    return Block(_from_frame(pd.DataFrame(rows), name).values)


def _from_frame(frame: pd.DataFrame, name: str) -> Block:
    _check_matrix(frame, name)
    labels, columns = (axis.to_flat_index().copy(deep=True) for axis in frame.axes)
    dtypes = frame.dtypes.unique()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return Block(np.array(frame.to_numpy(np.result_type(*dtypes)), order="C"), labels, columns)
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return Block(sp.csr_array(frame.sparse.to_coo()), labels, columns)
    others = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    inferred = {j: pd.api.types.infer_dtype(frame.iloc[:, j], skipna=True) for j in others}
    text = [j for j in others if inferred[j] not in _NUMBERS_AS_OBJECTS]
    if not text:
        numbers = frame.to_numpy(object, na_value=np.nan, copy=True) if others else None
        if numbers is None:
            numbers = frame.to_numpy(np.float64, na_value=np.nan)
        return Block(np.array(numbers, np.float64, order="C"), labels, columns)
    table = frame.set_axis(columns, axis=1).reset_index(drop=True).copy(deep=True)
    for j in set(others) - set(text):
        table.isetitem(j, pd.to_numeric(table.iloc[:, j]).astype(np.float64))
    for j in text:
        _check_text_column(table.iloc[:, j], labels, name)
    return Block(table, labels, columns)


def _check_text_column(column: pd.Series, labels: pd.Index, name: str) -> None:
    """Refuse ids, and numbers spoilt by a word: as categories, both would mislead silently."""
    if column.dtype.kind in "mM" or getattr(column.dtype, "ordered", False):
        return
    cells = column.dropna().astype(object)
    n_distinct = cells.nunique()
    if n_distinct < _MANY_PATIENTS:
        return
    words = cells[pd.to_numeric(cells, errors="coerce").isna()]
    if 0 < words.nunique() <= n_distinct / 5 and not isinstance(column.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"View {name!r}: column {column.name!r} holds numbers, but patient "
            f"{str(labels[words.index[0]])!r} has {words.iloc[0]!r}. Convert it with "
            'pd.to_numeric(..., errors="coerce"), or with astype("category") if these are codes.'
        )
    if n_distinct == len(column):
        raise ValueError(
            f"View {name!r}: column {column.name!r} has a different text for each patient "
            f"({show_some(cells, 3)}), so it looks like patient ids. Make it the index, with "
            f"set_index({column.name!r}), or drop it."
        )


def _check_matrix(matrix: Data, name: str) -> None:
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(
            f"View {name!r} has shape {matrix.shape}. Expected a matrix with a row a patient "
            "and at least one column; for a single feature, use reshape(-1, 1)."
        )
    dtypes = matrix.dtypes.unique() if isinstance(matrix, pd.DataFrame) else [matrix.dtype]
    if any(dtype.kind == "c" for dtype in dtypes):
        raise ValueError(f"Complex data not supported: view {name!r} must hold real numbers.")


def _objects(items: Any) -> Data:
    objects = np.empty(len(items), dtype=object)
    for position, item in enumerate(items):
        objects[position] = deepcopy(item)
        if isinstance(item, np.ndarray):
            objects[position].flags.writeable = False
    return objects
