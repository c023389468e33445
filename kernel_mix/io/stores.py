"""Formats whose cells have types: Parquet, ``.h5ad`` and ``.h5mu``."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kernel_mix.io import limits, spelling
from kernel_mix.io.hdf5_probe import survives_reading
from kernel_mix.io.source import Source
from kernel_mix.io.table import Table, table_from_frame
from kernel_mix.runtime.extras import import_extra
from kernel_mix.runtime.messages import show_some


def read_parquet(source: Source, file: io.BufferedReader, verbatim: Sequence[str]) -> Table:
    """Read a Parquet table. The ids are its stored index, or else one of its columns."""
    parquet = import_extra("pyarrow.parquet", "cli")
    metadata = parquet.read_metadata(file)
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    limits.check_shape(source, n_rows, metadata.num_columns)
    limits.check_unpacked(source, sum(group.total_byte_size for group in groups))
    limits.check_unpacked(source, n_rows * metadata.num_columns)
    columns = [metadata.schema.column(j) for j in range(metadata.num_columns)]
    if nested := [column.path for column in columns if column.path != column.name]:
        raise source.error(f"column {nested[0]!r} holds lists or records, not single values.")
    # As dictionaries, a long text that is repeated a million times is held once.
    texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    stored = parquet.ParquetFile(file, read_dictionary=texts).read(use_threads=False)
    stored.validate(full=True)
    frame = _index_by_ids(source, stored.to_pandas(use_threads=False))
    described = (stored.schema.pandas_metadata or {}).get("columns", [])
    declared = {
        str(each["name"]): each["metadata"]["ordered"]
        for each in described
        if each["pandas_type"] == "categorical"
    }
    for name in frame.columns:  # Parquet gives back categories of numbers as plain numbers
        if declared.get(str(name)):
            frame[name] = frame[name].astype("category").cat.as_ordered()
    return replace(table_from_frame(source, frame, verbatim), categorical=frozenset(declared))


def _index_by_ids(source: Source, frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.nlevels > 1:
        frame = frame.reset_index()
    row_numbers = frame.index.name is None and frame.index.dtype.kind == "i"
    if source.id_column is not None or not row_numbers or frame.empty:
        return frame
    if headed := [name for name in frame.columns if spelling.heads_ids(str(name))]:
        return frame.set_index(headed[0])
    if frame.dtypes.iloc[0].kind == "O" and frame.iloc[:, 0].is_unique:
        return frame.set_index(frame.columns[0])
    if frame.index.equals(pd.RangeIndex(len(frame))):
        raise source.error(
            "found no ids. Name their column, as in "
            f"{source.option('id_column', str(frame.columns[0]))}."
        )
    return frame


def read_hdf5(
    source: Source, file: io.BufferedReader, verbatim: Sequence[str], labels: bool
) -> Table:
    """Read the matrix of an AnnData or MuData file, or with `labels` its table of observations."""
    h5py = import_extra("h5py", "anndata")
    if not survives_reading(source.path):
        raise source.error("the file is damaged: the HDF5 library fails on it. Copy it again.")
    with h5py.File(file, "r") as store, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about files that older releases of anndata wrote
        group = _choose_modality(source, store, labels)
        if "obs" not in group or "var" not in group:
            raise source.error("this HDF5 file is neither AnnData (.h5ad) nor MuData (.h5mu).")
        frame = _read_names(source, group, "obs")
        if labels:
            for name in group.get("mod", ()):  # named as MuData's pull_obs names them
                own = _read_names(source, group["mod"][name], "obs").add_prefix(f"{name}:")
                frame = frame.join(own.drop(columns=frame.columns, errors="ignore"))
        else:
            features = _read_names(source, group, "var").index
            limits.check_shape(source, len(frame), len(features))
            matrix = _read_matrix(source, group, (len(frame), len(features)))
            frame = pd.DataFrame(matrix, frame.index, features, copy=False)
    return replace(table_from_frame(source, frame, verbatim), patients="rows")


def _choose_modality(source: Source, store: Any, labels: bool) -> Any:
    if "mod" not in store or (labels and source.modality is None):
        return store
    names = list(store["mod"])
    name = source.modality or (names[0] if len(names) == 1 else source.name)
    if name not in names:
        raise source.error(
            f"its modalities are {show_some(names, 20)}. Choose one, as in "
            f"{source.option('modality', names[0])}."
        )
    return store["mod"][name]


def _read_element(source: Source, group: Any, name: str) -> Any:
    """Read one element, once its arrays are known to be in this file and of a sane size."""
    h5py = import_extra("h5py", "anndata")
    arrays: list[Any] = []
    element = group[name]
    if isinstance(element, h5py.Group):
        element.visititems(lambda _, member: arrays.append(member))
    arrays = [array for array in [element, *arrays] if isinstance(array, h5py.Dataset)]
    if any(array.external or array.is_virtual for array in arrays):
        raise source.error(f"{name!r} points to other files, which are not opened.")
    limits.check_unpacked(source, sum(array.nbytes for array in arrays))
    return import_extra("anndata.io", "anndata").read_elem(element)


def _read_names(source: Source, group: Any, name: str) -> pd.DataFrame:
    frame = _read_element(source, group, name)
    if isinstance(frame, pd.DataFrame):
        return frame
    # anndata before 0.7 wrote records, with the levels of their categories kept apart.
    frame = pd.DataFrame(frame).map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
    for column in frame.columns:
        if (levels := f"uns/{column}_categories") in group:
            frame[column] = pd.Categorical.from_codes(
                frame[column], _read_element(source, group, levels)
            )
    return frame.set_index(frame.columns[0])


def _read_matrix(source: Source, group: Any, shape: tuple[int, int]) -> Any:
    layers = list(group.get("layers", ()))
    name = "X" if source.layer is None else f"layers/{source.layer}"
    if name not in group:
        choice = f" Choose one, as in {source.option('layer', layers[0])}." if layers else ""
        raise source.error(f"it has no {name}. Its layers: {show_some(layers) or 'none'}.{choice}")
    matrix = _read_element(source, group, name)
    if np.shape(matrix) != shape:
        raise source.error(f"{name} is not {shape[0]} × {shape[1]}, as obs and var are.")
    if sparse.issparse(matrix):
        limits.check_unpacked(source, shape[0] * shape[1])
        matrix.check_format(full_check=True)  # a wrong index would write outside the array
        matrix = matrix.toarray()
    return matrix
