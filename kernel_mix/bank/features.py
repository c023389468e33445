"""A view's data on its way to a kernel: picked, checked, preprocessed and put in form."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from scipy import sparse as sp
from sklearn.base import clone

from kernel_mix.kernels import Kernel
from kernel_mix.preprocessing import Step
from kernel_mix.preprocessing.base import densify
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views import Block
from kernel_mix.views.schema import find_features


@dataclass(frozen=True)
class Features:
    """The values of the patients who have a view, with the labels that errors need."""

    values: Data
    ids: pd.Index
    columns: pd.Index | None

    def as_frame(self) -> Data:
        """Return the values as a frame, if they are dense and their columns have names."""
        if self.columns is None or not isinstance(self.values, np.ndarray):
            return self.values
        return pd.DataFrame(self.values, columns=self.columns, copy=False)


def feature_positions(training: Block, block: Block, view: str) -> Array | None:
    """Return where `block` has the training block's features; ``None`` if in the same places."""
    if block is training or "objects" in (training.kind, block.kind):
        return None
    if training.names is not None and block.names is not None:
        return find_features(training.names, block.names, view)
    if training.names is not None or block.names is not None:
        # The 0..p−1 that pandas makes up are names too, if the other frame uses them.
        wanted, given = training.text_columns, block.text_columns
        if wanted is not None and given is not None and wanted.isin(given).any():
            return find_features(wanted, given, view)
    if block.width != training.width:
        raise ValueError(
            f"View {view!r} has {block.width} features, but had {training.width} in fit. Give the "
            "same features in the same order, or use frames with named columns."
        )
    return None


def read_features(
    block: Block, rows: Array, ids: pd.Index, positions: Array | None, columns: pd.Index | None
) -> Features:
    """Return rows of `block`, with numbers in float64."""
    values = block.take(rows, positions)
    if block.kind == "table":
        values = values.reset_index(drop=True)
        values.columns = pd.RangeIndex(values.shape[1]) if columns is None else columns
        if all(dtype.kind in "biuf" for dtype in values.dtypes):
            values = values.to_numpy(np.float64, na_value=np.nan)
    elif block.kind != "objects":
        values = values.astype(np.float64, copy=False)
    return Features(values, ids, columns)


def refuse_cells(features: Features, view: str, *, empty: bool, advice: str = "") -> None:
    """Name the first infinite cell, or with `empty` the first one that is NaN or infinite."""
    values, columns = features.values, features.columns
    if isinstance(values, pd.DataFrame):
        bad = values.isna().to_numpy() & empty
        floats = np.array([dtype.kind == "f" for dtype in values.dtypes])
        bad[:, floats] |= np.isinf(values.iloc[:, floats].to_numpy(np.float64, na_value=np.nan))
        rows, positions = np.nonzero(bad)
        values = values.iloc
    elif values.dtype.kind != "f":
        return
    else:
        cells = values.data if sp.issparse(values) else values
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(cells.sum()):
                return
        bad = ~np.isfinite(cells) if empty else np.isinf(cells)
        if sp.issparse(values):
            rows, positions = (axis[bad] for axis in values.tocoo().coords)
        else:
            rows, positions = np.nonzero(bad)
    if len(rows):
        row, position = rows[0], positions[0]
        is_empty = pd.isna(values[row, position])
        feature = position if columns is None else columns[position]
        raise ValueError(
            f"View {view!r} has {'an empty (NaN)' if is_empty else 'an infinite'} cell for patient "
            f"{str(features.ids[row])!r}, feature {str(feature)!r} ({len(rows)} in all). "
            + (advice if is_empty else "Correct it, or make it empty; log(0) is a common cause.")
        )


@dataclass(frozen=True)
class FittedStep:
    """A preprocessing step fitted on the training patients; `token` identifies this fit."""

    transformer: Any
    token: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def fit(cls, step: Any, features: Features, y: Any) -> tuple["FittedStep", Features]:
        """Fit a clone of `step`, and return it with its output."""
        fitted = cls(clone(step))
        transformer, values = fitted.transformer, fitted._input(features)
        if hasattr(transformer, "fit_transform"):
            return fitted, fitted._output(transformer.fit_transform(values, y), features)
        transformer.fit(values, y)
        return fitted, fitted.apply(features)

    def apply(self, features: Features) -> Features:
        """Transform patients."""
        return self._output(self.transformer.transform(self._input(features)), features)

    def _input(self, features: Features) -> Data:
        if isinstance(self.transformer, Step):
            return _require_numbers(features.values, type(self.transformer).__name__)
        # A copy, since a foreign step may work in place, and other kernels share these values.
        named = features.columns is not None and features.columns.inferred_type == "string"
        return (features.as_frame() if named else features.values).copy()

    def _output(self, values: Data, features: Features) -> Features:
        columns = features.columns if isinstance(self.transformer, Step) else None
        if isinstance(values, pd.DataFrame):
            columns = values.columns if columns is None else columns
            if all(dtype.kind in "biuf" for dtype in values.dtypes):
                values = values.to_numpy(np.float64, na_value=np.nan)
        elif sp.issparse(values):
            values = sp.csr_array(values, dtype=np.float64)
        elif isinstance(values, list):
            values = pd.Series(values, dtype=object).to_numpy()
        else:
            values = np.asarray(values)
            if values.dtype.kind in "biuf":
                values = values.astype(np.float64, copy=False)
        if columns is None and features.columns is not None:
            columns = self._names_out(features.columns)
        return Features(values, features.ids, columns)

    def _names_out(self, columns: pd.Index) -> pd.Index | None:
        try:
            return pd.Index(self.transformer.get_feature_names_out(columns.astype(str)))
        except (AttributeError, ValueError):  # names are optional for a transformer
            return None


def _require_numbers(values: Data, needed_by: str) -> Data:
    if isinstance(values, pd.DataFrame):
        text = [name for name, dtype in values.dtypes.items() if dtype.kind not in "biuf"]
        raise ValueError(
            f"{needed_by} needs numbers, but the columns {show_some(text)} hold text or "
            "categories. Give this view the 'clinical' kernel and no preprocessing, or encode them."
        )
    if values.ndim == 1:
        raise ValueError(
            f"{needed_by} needs a matrix of numbers, but the view has one object per patient. "
            "Name a kernel for such objects, such as 'mean_embedding' or 'persistence_scale_space'."
        )
    return values


def kernel_input(features: Features, kernel: Kernel, view: str) -> Data:
    """Return preprocessed `features` in the form that `kernel` takes."""
    kind, name = kernel.input_kind, type(kernel).__name__
    if kind == "numbers":
        _require_numbers(features.values, name)
    advice = (
        f"{name} needs every value: fill it, or name an imputer for this view in preprocess."
        if kernel.reads_raw
        else 'Use preprocess="standardize", which fills it with the training mean, or an imputer.'
    )
    if kind == "precomputed":
        advice = "A precomputed block needs a value for every pair of patients who have the view."
    refuse_cells(features, view, empty=not kernel.accepts_missing, advice=advice)
    values = features.values
    if sp.issparse(values):
        if kernel.accepts_sparse and kind == "frame" and features.columns is not None:
            return _sparse_frame(values, features.columns)
        if kernel.accepts_sparse:
            return values
        values = densify(values, name)
    if isinstance(values, pd.DataFrame):
        return values.copy()
    if kind == "objects" or values.ndim == 1:
        return list(values)
    if not kernel.always_psd and kind != "precomputed":
        values = values.copy()  # a user's kernel may work in place
    return (
        Features(values, features.ids, features.columns).as_frame() if kind == "frame" else values
    )


def _sparse_frame(values: Data, columns: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame.sparse.from_spmatrix(values, columns=columns)
    return frame.astype(pd.SparseDtype(np.float64, 0.0))
