"""Checks and conversions of what a kernel is called with."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Data


def count_rows(A: Data) -> int:
    """Return the number of patients in `A`."""
    return int(A.shape[0]) if hasattr(A, "shape") else len(A)


def take_rows(A: Data, rows: slice) -> Data:
    """Return a slice of the patients in `A`."""
    if isinstance(A, pd.DataFrame):
        return A.iloc[rows]
    return (A.tocsr() if sp.issparse(A) else A)[rows]


def match_columns(A: Data, B: Data) -> Data:
    """Put frame `A`'s columns in frame `B`'s order; other inputs are matched by position."""
    if not (isinstance(A, pd.DataFrame) and isinstance(B, pd.DataFrame)):
        return A
    if A.columns.equals(B.columns):
        return A
    if len(missing := B.columns.difference(A.columns)):
        raise ValueError(f"The first frame lacks columns of the second: {show_some(missing)}.")
    return A[B.columns]


def as_numbers(A: Data, kernel: str, *, sparse: bool = False) -> Data:
    """Return `A` as a finite float64 matrix: CSR if it is sparse and may stay so, else C order."""
    if np.iscomplexobj(A if hasattr(A, "dtype") else np.asarray(A, dtype=None)):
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
    # A finite sum proves that every cell is finite, without a mask as large as the input.
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(values.sum()) and not np.isfinite(values).all():
            raise ValueError(f"{kernel} got empty (NaN) or infinite cells. Fill or remove them.")
    return A


def check_positive(value: object, parameter: str, kernel: str, also: str = "") -> float:
    """Return `value` as a float, if it is a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{kernel}'s {parameter} must be a positive number{also}, got {value!r}.")
    return float(value)
