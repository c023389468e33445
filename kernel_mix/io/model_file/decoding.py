"""JSON from a file as Python values. Only the types named here can come out."""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.io.model_file.catalogue import FAMILIES, LISTED_TYPES, RAW_TYPES
from kernel_mix.io.model_file.container import ArrayStore
from kernel_mix.io.model_file.limits import MAX_DEPTH, MAX_INTEGER_BITS, check_width
from kernel_mix.io.model_file.records import Invalid, Record, require
from kernel_mix.runtime.memory import TooLargeError, require_memory
from kernel_mix.runtime.types import Array

_MAX_AXES = 8
_NULLABLE = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}


def decode(node: Any, arrays: ArrayStore, depth: int = 0) -> Any:
    """Return the value that `encode` wrote as `node`."""
    require(depth <= MAX_DEPTH, f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(node, list):
        return [decode(item, arrays, depth + 1) for item in node]
    if isinstance(node, int) and node.bit_length() > MAX_INTEGER_BITS:
        raise Invalid(f"it has an integer of more than {MAX_INTEGER_BITS} bits")
    if not isinstance(node, dict):
        return node
    fields = Record({name: decode(item, arrays, depth + 1) for name, item in node.items()})
    if "type" not in fields:
        return fields
    kind = fields.choice("type", _TYPES)
    names, build = _TYPES[kind]
    fields.only("type", *names.split())
    try:
        return _array(fields, arrays) if build is None else build(fields)
    except (Invalid, TooLargeError):
        raise
    except (ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
        raise Invalid(f"a value of type {kind!r} is wrong ({str(error)[:100]})") from error


def _array(fields: Record, arrays: ArrayStore) -> Array:
    shape, name = fields.items_of("shape", int), fields.choice("dtype", RAW_TYPES + LISTED_TYPES)
    is_sound = len(shape) <= _MAX_AXES and all(length >= 0 for length in shape)
    # An empty array costs no bytes, so nothing else bounds its other axes.
    require(is_sound and (all(shape) or sum(shape) < 1 << 20), f"an array has shape {shape!s:.60}")
    size = math.prod(shape)
    if name in RAW_TYPES:
        dtype = np.dtype(name)
        data = arrays.take(fields.count("offset"), size * dtype.itemsize)
        require(name != "bool" or not (data > 1).any(), "a boolean is neither 0 nor 1")
        return np.asarray(data.view(dtype.newbyteorder("<")), dtype).reshape(shape)
    items = fields.items_of("items", {"str": str, "bytes": bytes, "object": object}[name])
    require(len(items) == size, f"an array of shape {shape!s:.60} has {len(items)} items")
    if name == "object":
        return np.fromiter(items, object, size).reshape(shape)
    longest = max(map(len, items), default=0)
    require_memory(16 * size * longest, "Its labels", "Use shorter labels.")
    return np.array(items, dtype=name).reshape(shape)


def _sparse(fields: Record) -> Any:
    width, data = fields.count("width"), fields.array("data", "biuf", None)
    check_width(width)
    # SciPy's loops trust these, and would read outside the arrays.
    fields.positions("indices", len(data), width)
    starts = fields.positions("indptr", None, len(data) + 1)
    is_sound = len(starts) and starts[0] == 0 and starts[-1] == len(data)
    require(is_sound and (np.diff(starts) >= 0).all(), "'indptr' does not divide the data in rows")
    matrix = sp.csr_array((data, fields["indices"], fields["indptr"]), (len(starts) - 1, width))
    require(matrix.has_canonical_format, "'indices' does not rise within each row")
    return matrix


def _cells(column: Any, length: int | None = None) -> Any:
    is_column = isinstance(column, np.ndarray | pd.api.extensions.ExtensionArray)
    require(is_column and column.ndim == 1, "a column is not a vector")
    require(length in (None, len(column)), "a column and its index differ in length")
    if column.dtype == object:
        require(all(map(pd.api.types.is_hashable, column)), "a label or cell is a list or a dict")
    return column


def _kept_type(column: Any) -> Any:
    """Keep pandas from guessing a type for objects, which its releases do differently."""
    return object if column.dtype == object else None


def _index(fields: Record) -> pd.Index:
    cells = _cells(fields.take("values"))
    return pd.Index(cells, dtype=_kept_type(cells), tupleize_cols=False)


def _series(column: Any, length: int) -> pd.Series:
    return pd.Series(_cells(column, length), dtype=_kept_type(column))


def _indexed_series(fields: Record) -> pd.Series:
    index = fields.take("index", pd.Index)
    return _series(fields.take("values"), len(index)).set_axis(index)


def _table(fields: Record) -> pd.DataFrame:
    index, columns = fields.take("index", pd.Index), fields.take("columns", pd.Index)
    if isinstance(fields.take("values", list, np.ndarray), np.ndarray):
        matrix = fields.array("values", "biuf", len(index), len(columns))
        return pd.DataFrame(matrix, index, columns, copy=False)
    cells = {j: _series(column, len(index)) for j, column in enumerate(fields["values"])}
    return pd.DataFrame(cells, pd.RangeIndex(len(index))).set_axis(index).set_axis(columns, axis=1)


def _categorical(fields: Record) -> Any:
    levels = fields.take("levels", pd.Index)
    codes = fields.positions("codes", None, len(levels), least=-1)
    return pd.Categorical.from_codes(codes, levels, fields.take("ordered", bool))


def _nullable(fields: Record) -> Any:
    values = fields.array("values", "biuf", None)
    missing = fields.array("missing", "b", len(values))
    return _NULLABLE.get(values.dtype.kind, pd.arrays.IntegerArray)(values, missing)


def _datetime(fields: Record) -> pd.Timestamp:
    dt.datetime.fromisoformat(text := fields.take("value", str))  # pandas would take "now" too
    return pd.Timestamp(text)


def _part(family: str, fields: Record) -> Any:
    entry = FAMILIES[family][fields.choice("name", FAMILIES[family])]
    given = Record({**entry.added, **fields.take("parameters", Record)}).only(*entry.parameters)
    return entry.cls(**{name: given.take(name, *types) for name, types in entry.parameters.items()})


#: Each type's fields, and what builds its value from them.
_TYPES: dict[str | None, tuple[str, Callable[[Record], Any] | None]] = {
    "array": ("dtype shape offset items", None),
    "sparse": ("width data indices indptr", _sparse),
    "index": ("values", _index),
    "series": ("index values", _indexed_series),
    "table": ("index columns values", _table),
    "categorical": ("levels codes ordered", _categorical),
    "nullable": ("values missing", _nullable),
    "utc": ("values", lambda f: pd.DatetimeIndex(f.array("values", "M", None), tz="UTC").array),
    "tuple": ("items", lambda f: tuple(f.take("items", list))),
    "dict": (
        "keys values",
        lambda f: dict(zip(f.take("keys", list), f.take("values", list), strict=True)),
    ),
    "slice": ("start stop step", lambda f: slice(*map(f.take, ("start", "stop", "step")))),
    "float": ("value", lambda f: float(f.choice("value", ("nan", "inf", "-inf")))),
    "na": ("", lambda _: pd.NA),
    "nat": ("", lambda _: pd.NaT),
    "date": ("value", lambda f: dt.date.fromisoformat(f.take("value", str))),
    "time": ("value", lambda f: dt.time.fromisoformat(f.take("value", str))),
    "datetime": ("value", _datetime),
    "duration": ("nanoseconds", lambda f: pd.Timedelta(f.take("nanoseconds", int))),
    "decimal": ("value", lambda f: Decimal(f.take("value", str))),
    "bytes": ("value", lambda f: bytes.fromhex(f.take("value", str))),
    "interval": (
        "left right closed",
        lambda f: pd.Interval(f.take("left"), f.take("right"), f.take("closed", str)),
    ),
    "period": (
        "ordinal frequency",
        lambda f: pd.Period(ordinal=f.take("ordinal", int), freq=f.take("frequency", str)),
    ),
    **{family: ("name parameters", partial(_part, family)) for family in FAMILIES},
}
