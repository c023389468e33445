"""Targets, checked against the patients' ids."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array
from kernel_mix.views.ids import as_text, check_ids, is_default, is_integer

if TYPE_CHECKING:
    from kernel_mix.views.container import Views


def _is_positional(y: Any, ids: pd.Index) -> bool:
    return is_integer(y.index) and not pd.api.types.is_numeric_dtype(ids)


def _check_length(y: Any, n_patients: int, what: str = "y") -> None:
    if len(y) != n_patients:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_patients} patients, but {what} has "
            f"{len(y)}. Index {what} by patient id and use X.align({what})."
        )


def _refuse_missing(missing: Array, ids: pd.Index, what: str = "y", how: str = "") -> None:
    if missing.any():
        raise ValueError(
            f"{missing.sum()} of {len(ids)} patients have no value in {what} (missing or NaN): "
            f"{show_some(ids[missing])}. Check how the ids are written, or keep the patients who "
            f"have one: X[X.ids.isin({what}.dropna({how}).index)]."
        )


def align_target(ids: pd.Index, has_ids: bool, y: Any) -> Any:
    """Return the Series or frame `y` in the order of `ids`."""
    if not isinstance(y, pd.Series | pd.DataFrame):
        raise TypeError(
            f"align needs a Series or frame indexed by patient id, got a {type(y).__name__}."
        )
    if not has_ids and not (is_default(y.index) or y.index.equals(ids)):
        raise ValueError(
            "X has no patient ids to align by. Give its blocks as frames indexed by id, or pass "
            "Views(..., ids=...). If y is already in X's order, use it as it is."
        )
    how = "how='all'" if isinstance(y, pd.DataFrame) else ""  # a frame may have gaps
    if y.index.equals(ids) or _is_positional(y, ids):
        _check_length(y, len(ids))
        aligned = y.copy()
    else:
        rows = check_ids(y.index.to_flat_index(), "y").get_indexer(as_text(ids))
        _refuse_missing(rows < 0, ids, how=how)
        aligned = y.take(rows)
    empty = np.asarray(aligned.isna())
    _refuse_missing(np.asarray(empty.reshape(len(ids), -1).all(axis=1)), ids, how=how)
    return aligned.set_axis(ids)


def check_target(X: "Views", y: Any, what: str = "y") -> Array | None:
    """Return `y` as an array, after checking its ids, length and completeness against `X`.

    `what` names it in errors, so that groups and sample weights can be checked alike.
    """
    if y is None:
        return None
    target = np.asarray(y)
    if target.ndim == 0:
        raise ValueError(f"{what} should be a 1d array with a value for each patient, got {y!r}.")
    _check_length(target, len(X), what)
    has_ids = X.has_ids and isinstance(y, pd.Series | pd.DataFrame)
    if has_ids and not (y.index.equals(X.ids) or _is_positional(y, X.ids)):
        theirs, ours = as_text(y.index), as_text(X.ids)
        if len(differing := np.flatnonzero(theirs != ours)):
            row = differing[0]
            raise ValueError(
                f"The ids of {what} disagree with those of X in {len(differing)} rows: row {row} "
                f"is {ours[row]!r} in X and {theirs[row]!r} in {what}. Later steps take {what} by "
                f"position, so use {what} = X.align({what}) first."
            )
    if target.dtype.names is None and len(X):  # a survival target is a record array
        cells = np.asarray(y, dtype=object) if target.dtype.kind == "U" else target
        _refuse_missing(pd.isna(cells).reshape(len(X), -1).any(axis=1), X.ids, what)
    return target
