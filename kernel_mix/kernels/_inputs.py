"""Checks and conversions of what a kernel is called with."""

from collections.abc import Callable
from numbers import Real
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Data

Side = TypeVar("Side")


def count_rows(A: Data) -> int:
    """Return the number of patients in `A`."""
    return int(A.shape[0]) if hasattr(A, "shape") else len(A)


def take_rows(A: Data, rows: slice) -> Data:
    """Return a slice of the patients in `A`."""
    if isinstance(A, pd.DataFrame):
        return A.iloc[rows]
    return (A.tocsr() if sp.issparse(A) else A)[rows]


def both(convert: Callable[[Data], Side], A: Data, B: Data) -> tuple[Side, Side]:
    """Convert both sides; if ``B is A``, once, so that the results are one object too."""
    left = convert(A)
    return left, left if B is A else convert(B)


def match_columns(A: Data, features: pd.Index | None) -> Data:
    """Put a frame's columns in the order of `features`; other input is matched by position."""
    if features is None or not isinstance(A, pd.DataFrame) or A.columns.equals(features):
        return A
    if len(missing := features.difference(A.columns)):
        raise ValueError(
            f"These patients lack columns that the others have: {show_some(missing)}. Add them."
        )
    return A[features]


def column_names(A: Data) -> pd.Index | None:
    """Return a frame's columns, and ``None`` for anything else."""
    return A.columns if isinstance(A, pd.DataFrame) else None


def _is_sparse_frame(A: pd.DataFrame) -> bool:
    return A.size > 0 and all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in A.dtypes
    )


def as_numbers(A: Data, kernel: str, *, sparse: bool = False) -> Data:
    """Return `A` as a finite float64 matrix: CSR if it is sparse and may stay so, else C order."""
    if sparse and isinstance(A, pd.DataFrame) and _is_sparse_frame(A):
        A = A.sparse.to_coo()
    if not sp.issparse(A):
        try:
            A = np.asarray(A)
        except ValueError as error:
            raise ValueError(
                f"{kernel} needs rows of one length. For sets of points, use MeanEmbedding."
            ) from error
    if np.iscomplexobj(A):
        raise ValueError(f"{kernel} got complex values. Pass real numbers.")
    if sp.issparse(A) and sparse:
        A = sp.csr_array(A, dtype=np.float64)
        if not A.has_canonical_format:
            A = A.copy()
            A.sum_duplicates()
        values = A.data
    else:
        try:
            A = values = np.asarray(A.toarray() if sp.issparse(A) else A, np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{kernel} needs numbers ({error}). For a table with text, use Clinical."
            ) from error
    if A.ndim != 2:
        raise ValueError(
            f"{kernel} needs a 2-D matrix with one row per patient, got shape {A.shape}. "
            "For one patient, pass [row]."
        )
    if 0 in A.shape:
        raise ValueError(f"{kernel} needs at least one row and one column, got shape {A.shape}.")
    # A finite sum proves that every cell is finite, without a mask as large as the input.
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(values.sum()) and not np.isfinite(values).all():
            raise ValueError(f"{kernel} got empty (NaN) or infinite cells. Fill or remove them.")
    return A


def check_same_width(A: Data, B: Data, kernel: str) -> None:
    """Refuse two matrices with different numbers of features."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(
            f"{kernel} needs the same features on both sides, but got "
            f"{A.shape[1]} and {B.shape[1]} columns."
        )


def check_patients(A: Data, kernel: str, item: str) -> None:
    """Refuse anything but a sequence with one `item` for each patient."""
    if isinstance(A, pd.DataFrame | dict) or sp.issparse(A) or not len(A):
        raise ValueError(
            f"{kernel} needs a list with {item} for each patient, got "
            f"{type(A).__name__} with {count_rows(A)} rows. For one patient, pass [item]."
        )


def check_whole(value: object, parameter: str, kernel: str, least: int) -> int:
    """Return `value` as an int, if it is a whole number from `least`."""
    if not (isinstance(value, Real) and float(value) >= least and float(value).is_integer()):
        raise ValueError(
            f"{kernel}'s {parameter} must be a whole number from {least}, got {value!r}."
        )
    return int(float(value))


def check_positive(value: object, parameter: str, kernel: str, also: str = "") -> float:
    """Return `value` as a float, if it is a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{kernel}'s {parameter} must be a positive number{also}, got {value!r}.")
    return float(value)
