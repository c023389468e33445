"""Reading a target as classes or as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.runtime.types import Array, FloatArray

_KINDS = ("auto", "classes", "numeric")
_MOST_CLASSES_TO_GUESS = 20
#: Class numbers start at 0 or 1. Other whole numbers are more often ages or years.
_MOST_OTHER_NUMBERS = 10


def target_columns(y: Any, target: str, n_patients: int, learner: str) -> FloatArray:
    """Return one-hot classes, or the numeric target, with one row per patient."""
    values, is_classes = _read(y, target, n_patients, learner)
    if is_classes:
        return _one_hot(values, learner).astype(np.float64)
    return values.astype(np.float64).reshape(n_patients, -1)


def one_against_rest(y: Any, target: str, n_patients: int, learner: str) -> Array:
    """Return a mask of the positive patients for each problem; two classes make one problem."""
    values, is_classes = _read(y, target, n_patients, learner)
    if not is_classes:
        raise ValueError(
            f"{learner} separates classes, but the target is numeric. For a numeric target use "
            "'alignment' or 'alignf', or 'statis' or 'topology', which need no target."
        )
    masks = _one_hot(values, learner).T
    return masks[1:] if len(masks) == 2 else masks


def _one_hot(values: Array, learner: str) -> Array:
    if values.ndim != 1:
        raise ValueError(f"{learner} takes one column of classes, but y has shape {values.shape}.")
    codes, classes = pd.factorize(values, sort=True)
    if len(classes) < 2:
        raise ValueError(f"{learner} needs two or more classes, but y has only one class.")
    return np.asarray(codes[:, None] == np.arange(len(classes)))


def _read(y: Any, target: str, n_patients: int, learner: str) -> tuple[Array, bool]:
    """Return the checked target, and whether it holds classes."""
    if target not in _KINDS:
        raise ValueError(f"target must be one of {_KINDS}, but is {target!r}.")
    if y is None:
        raise ValueError(
            f"{learner} requires y to be passed, but the target y is None. Pass a target to fit, "
            "or use 'statis' or 'topology', which need none."
        )
    values = np.asarray(y)
    if values.dtype.names:
        raise ValueError(
            f"{learner} takes classes or numbers, but y has the fields {values.dtype.names}, like "
            "a survival target. Use 'statis' or 'topology', which need no target."
        )
    if values.ndim not in (1, 2) or len(values) != n_patients:
        raise ValueError(f"y has shape {values.shape}, but the kernels have {n_patients} patients.")
    if n_missing := int(pd.isna(values).sum()):
        raise ValueError(f"y has {n_missing} missing values (NaN). Leave those patients out.")
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.dtype == object:
        values = pd.Series(values.ravel()).infer_objects().to_numpy().reshape(values.shape)
    if values.dtype.kind not in "biuf":
        if target == "numeric":
            raise ValueError("target='numeric', but y holds text. Use target='classes'.")
        return values, True
    if np.isinf(values).any():
        raise ValueError("y has infinite values. Leave those patients out.")
    if target != "auto":
        return values, target == "classes"
    is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    return values, is_categorical or _looks_like_classes(values, learner)


def _looks_like_classes(numbers: Array, learner: str) -> bool:
    if numbers.ndim == 2:
        return False
    n_values = len(np.unique(numbers))
    if np.any(numbers % 1):
        return False
    most = _MOST_CLASSES_TO_GUESS if numbers.min() in (0, 1) else _MOST_OTHER_NUMBERS
    if n_values > most or n_values**2 > 2 * len(numbers):
        raise ValueError(
            f"y has {n_values} different whole numbers for {len(numbers)} patients, so {learner} "
            "cannot tell classes from a numeric target such as age. Say which with "
            "target='classes' or, for Alignment and AlignF, target='numeric'."
        )
    return True
