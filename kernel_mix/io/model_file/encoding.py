"""Python values as JSON, with their arrays set aside."""

import datetime as dt
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.io.model_file.catalogue import FAMILIES, RAW_TYPES
from kernel_mix.io.model_file.container import ArrayStore
from kernel_mix.io.model_file.limits import MAX_DEPTH, MAX_INTEGER_BITS
from kernel_mix.io.model_file.records import Record, Unstorable
from kernel_mix.kernels import Function
from kernel_mix.runtime.types import Array

_NAMES = {
    entry.cls: (family, name, entry)
    for family, entries in FAMILIES.items()
    for name, entry in entries.items()
}


def encode(value: Any, arrays: ArrayStore, depth: int = 0) -> Any:
    """Return `value` as JSON data, and add its arrays to `arrays`."""
    if depth > MAX_DEPTH:
        raise Unstorable(f"something nested more than {MAX_DEPTH} deep")
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise Unstorable(f"an integer of more than {MAX_INTEGER_BITS} bits")
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"type": "float", "value": str(value)}
    if isinstance(value, list | set | frozenset | range):
        return [encode(item, arrays, depth + 1) for item in value]
    if isinstance(value, np.ndarray):
        fields = _array(np.asarray(value), arrays)
    else:
        fields = value if isinstance(value, Record) else _scalar(value) or _compound(value)
    return {name: encode(item, arrays, depth + 1) for name, item in fields.items()}


def _array(array: Array, arrays: ArrayStore) -> Record:
    fields, kind = Record(type="array", shape=list(array.shape)), array.dtype.kind
    if kind in "USOT":
        dtype = {"U": "str", "S": "bytes"}.get(kind, "object")
        return Record(fields, dtype=dtype, items=array.ravel().tolist())
    if array.dtype.name not in RAW_TYPES:
        if kind not in "fmM":
            raise Unstorable(f"an array of {array.dtype}")
        array = array.astype(np.float64 if kind == "f" else f"{kind}8[us]")
    return Record(fields, dtype=array.dtype.name, offset=arrays.add(array))


def _scalar(value: Any) -> Record | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    if value is pd.NA or value is pd.NaT:
        return Record(type="na" if value is pd.NA else "nat")
    if isinstance(value, dt.date):
        kind = "datetime" if isinstance(value, dt.datetime) else "date"
        return Record(type=kind, value=value.isoformat())
    if isinstance(value, dt.time):
        return Record(type="time", value=value.isoformat())
    if isinstance(value, dt.timedelta):
        return Record(type="duration", nanoseconds=pd.Timedelta(value).value)
    if isinstance(value, Decimal):
        return Record(type="decimal", value=str(value))
    if isinstance(value, bytes):
        return Record(type="bytes", value=value.hex())
    if isinstance(value, pd.Interval):
        return Record(type="interval", left=value.left, right=value.right, closed=value.closed)
    if isinstance(value, pd.Period):
        return Record(type="period", ordinal=value.ordinal, frequency=value.freqstr)
    return None


def _compound(value: Any) -> Record:
    if isinstance(value, tuple):
        return Record(type="tuple", items=list(value))
    if isinstance(value, slice):
        return Record(type="slice", start=value.start, stop=value.stop, step=value.step)
    if sp.issparse(value) and value.ndim == 2:
        return _sparse(value)
    if isinstance(value, Mapping):
        return Record(type="dict", keys=list(value), values=list(value.values()))
    if isinstance(value, pd.Index):
        return Record(type="index", values=_column(value.to_flat_index()))
    if isinstance(value, pd.Series):
        return Record(type="series", index=value.index, values=_column(value))
    if isinstance(value, pd.DataFrame):
        return _table(value)
    if type(value) not in _NAMES:
        raise Unstorable(describe(value))
    family, name, entry = _NAMES[type(value)]
    parameters = value.get_params(deep=False)
    if unknown := parameters.keys() - entry.parameters.keys():
        raise Unstorable(f"the parameter {min(unknown)!r} of {type(value).__name__}")
    return Record(type=family, name=name, parameters=Record(parameters))


def describe(value: Any) -> str:
    """Name something that cannot be stored, without showing any data that it holds."""
    value = value.function if isinstance(value, Function) else value
    if callable(value) and hasattr(value, "__name__"):
        return f"the function {value.__name__!r}"
    return f"an object of type {type(value).__name__}"


def _sparse(matrix: Any) -> Record:
    matrix = sp.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Record(
        type="sparse",
        width=matrix.shape[1],
        data=matrix.data,
        indices=matrix.indices,
        indptr=matrix.indptr,
    )


def _table(frame: pd.DataFrame) -> Record:
    dtypes = set(frame.dtypes)
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    is_matrix = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    values = frame.to_numpy() if is_matrix else [_column(cells) for _, cells in frame.items()]
    return Record(type="table", index=frame.index, columns=frame.columns, values=values)


def _column(cells: pd.Series | pd.Index) -> Array | Record:
    """Return a column in a form that depends on no pandas release or storage backend."""
    dtype = cells.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return np.asarray(cells)
    if isinstance(dtype, pd.CategoricalDtype):
        # Unused categories may come from other patients; in an order, they count as steps.
        coded = cells.array if dtype.ordered else cells.array.remove_unused_categories()
        return Record(
            type="categorical",
            levels=coded.categories,
            codes=coded.codes,
            ordered=bool(dtype.ordered),
        )
    if dtype.kind in "biuf":
        values = cells.to_numpy(dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        return Record(type="nullable", values=values, missing=np.asarray(cells.isna()))
    if dtype.kind == "m":
        return np.asarray(pd.TimedeltaIndex(cells))
    if dtype.kind == "M":
        times = pd.DatetimeIndex(cells)
        if times.tz is None:
            return np.asarray(times)
        return Record(type="utc", values=np.asarray(times.tz_convert(None)))
    return np.asarray(cells.to_numpy(object, na_value=None))
