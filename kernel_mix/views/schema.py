"""Every accepted form of `X` as `Views`, matched at prediction to what `fit` saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp
from sklearn.utils import check_array

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data, is_list_of_rows
from kernel_mix.views.container import Views
from kernel_mix.views.ids import as_text, is_default
from kernel_mix.views.lazy import is_dask_array
from kernel_mix.views.sources import is_anndata


@dataclass(frozen=True)
class InputSchema:
    """The views that an estimator was fitted on, and where a plain table keeps them.

    `positions`, `columns` and `n_columns` describe the training table; they are ``None`` when
    training took blocks, and `positions` also when the whole table was one view.
    """

    names: list[str]
    positions: dict[str, Array] | None = None
    columns: pd.Index | None = None
    n_columns: int | None = None

    @classmethod
    def learn(
        cls, X: Data, views: Any = None, *, lazy: bool = False
    ) -> tuple["InputSchema", Views]:
        """Return the schema of training input `X`, and `X` as `Views`.

        Dask arrays are read into memory, unless the caller can take them `lazy`.
        """
        if views is not None and not (isinstance(views, Mapping) and views):
            raise ValueError(f'views must be a dict such as {{"mrna": columns}}, got {views!r}.')
        if holds_blocks(X):
            X = X if isinstance(X, Views) else Views(_as_blocks(X)).held_by("call")
            if views is not None and not set(X.names) <= set(views):
                raise ValueError(
                    f"views= picks columns from one table, but X already has the views "
                    f"{show_some(X.names)}. Leave views=None."
                )
            if not len(X):
                raise ValueError("X has 0 patients. At least one is needed.")
            return cls(X.names), _ready(X, lazy)
        table = _check_table(X)
        columns = table.columns.to_flat_index() if isinstance(table, pd.DataFrame) else None
        positions = views and {name: _select(table, name, key) for name, key in views.items()}
        names = list(positions or ["view0"])
        schema = cls(names, positions, None if is_default(columns) else columns, table.shape[1])
        return schema, _ready(schema._cut(table, positions), lazy)

    def describe(self, estimator: Any) -> None:
        """Set scikit-learn's ``n_features_in_`` and ``feature_names_in_`` on a fitted estimator."""
        estimator.n_features_in_ = self.n_columns or len(self.names)
        if self.columns is not None and self.columns.inferred_type == "string":
            estimator.feature_names_in_ = self.columns.to_numpy(dtype=object)
        else:
            vars(estimator).pop("feature_names_in_", None)

    def check_input_features(self, names: Any) -> None:
        """Check the argument of ``get_feature_names_out``, as scikit-learn's transformers do."""
        if names is None or self.n_columns is None:
            return
        if self.columns is not None and list(names) != list(self.columns):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_columns:
            raise ValueError(f"input_features should have length equal to {self.n_columns}.")

    def read(self, X: Data, estimator: str = "The model", *, lazy: bool = False) -> Views:
        """Return new input `X` as `Views` with the training views, in their order."""
        if not holds_blocks(X):
            return _ready(self._read_table(_check_table(X), estimator), lazy)
        if is_anndata(X) and not hasattr(X, "mod"):
            X = [X]
        if isinstance(X, list | tuple):
            if len(X) != len(self.names):
                raise ValueError(
                    f"Got {len(X)} blocks, but fit saw {len(self.names)} ({show_some(self.names)})."
                    " Give None for a view that these patients lack."
                )
            X = dict(zip(self.names, X, strict=True))
        views: Views = X if isinstance(X, Views) else Views(X).held_by("call")
        if views.names != self.names:
            given = set(views.names)
            if missing := [name for name in self.names if name not in given]:
                raise ValueError(
                    f"X lacks the views {show_some(missing)} seen in fit; it has "
                    f"{show_some(views.names)}. If these patients do not have a view, say so "
                    f"with {{{missing[0]!r}: None}}."
                )
            views = views.select(self.names)
        return _ready(views, lazy)

    def _read_table(self, table: Data, estimator: str) -> Views:
        if self.n_columns is None and len(self.names) > 1:
            raise ValueError(
                f"{estimator} was fitted on the views {show_some(self.names)}, but got one table. "
                "Pass Views, or a dict of blocks."
            )
        positions = self.positions
        named = isinstance(table, pd.DataFrame) and not is_default(table.columns)
        if named and self.columns is not None:
            if positions is not None and not table.columns.equals(self.columns):
                seen, given = as_text(self.columns), as_text(table.columns)
                positions = {
                    name: find_features(seen[chosen], given, name)
                    for name, chosen in positions.items()
                }
        elif self.n_columns not in (None, table.shape[1]):
            raise ValueError(
                f"X has {table.shape[1]} features, but {estimator} is expecting {self.n_columns} "
                "features as input."
            )
        return self._cut(table, positions)

    def _cut(self, table: Data, positions: dict[str, Array] | None) -> Views:
        is_frame = isinstance(table, pd.DataFrame)
        if is_frame:
            table = table.set_axis(pd.RangeIndex(len(table)))  # the plain form has no ids
        if positions is None:
            blocks = {self.names[0]: table}
        else:
            cells = table.iloc if is_frame else table
            blocks = {name: cells[:, chosen] for name, chosen in positions.items()}
        views = Views(blocks).held_by("call")
        for name in views.names:
            if (block := views.source(name)[0]) is not None:
                block.is_features = True
                if self.n_columns is not None and self.columns is None:
                    block.columns = None  # numbered columns are positions, not names
        return views


def _ready(X: Views, lazy: bool) -> Views:
    X = X if lazy else X.load()
    X.require_a_view()
    return X


def find_features(wanted: pd.Index, given: pd.Index, view: str) -> Array:
    """Return the position among `given` of each `wanted` feature; both are text."""
    if wanted.equals(given):
        return np.arange(len(given))
    kept = np.flatnonzero(given.isin(wanted))
    found = given[kept]
    if len(missing := wanted[~wanted.isin(found)]):
        raise ValueError(
            f"View {view!r} lacks {len(missing)} of the {len(wanted)} features seen in fit: "
            f"{show_some(missing)}. Add them, or refit without them."
        )
    if found.equals(wanted):
        return kept
    if not (wanted.is_unique and found.is_unique):
        repeated = wanted[wanted.duplicated()].union(found[found.duplicated()])
        raise ValueError(
            f"View {view!r} has repeated feature names ({show_some(repeated.unique())}), so its "
            "columns cannot be matched by name. Keep the training order, or make the names unique."
        )
    return np.asarray(kept[found.get_indexer(wanted)])


def holds_blocks(X: Data) -> bool:
    """Whether `X` is a collection of views, rather than one plain table."""
    if isinstance(X, list | tuple):
        return any(_is_block(item) for item in X)
    is_dict = isinstance(X, Mapping) and not sp.issparse(X)  # SciPy's DOK format is a dict
    return is_dict or isinstance(X, Views) or is_anndata(X)


def _is_block(item: Any) -> bool:
    """Tell a block from a row of a plain table."""
    if hasattr(item, "shape"):
        return len(item.shape) > 1 or is_anndata(item)
    if not isinstance(item, list | tuple) or not item:
        return False
    return is_list_of_rows(item) or any(hasattr(cell, "shape") and cell.shape for cell in item[:9])


def _as_blocks(X: Data) -> Any:
    return [X] if is_anndata(X) and not hasattr(X, "mod") else X


def _check_table(X: Data) -> Data:
    if isinstance(X, pd.DataFrame) or (is_dask_array(X) and X.ndim == 2):
        return X
    if hasattr(X, "columns") and hasattr(X, "to_pandas"):  # Polars and Arrow
        return X.to_pandas()
    if is_list_of_rows(X) and any(isinstance(cell, str) for row in X for cell in row):
        return np.array(X, dtype=object)
    may_hold_text = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU"
    if np.ma.isMaskedArray(X) or (may_hold_text and any(isinstance(cell, str) for cell in X.flat)):
        return X
    table = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    return sp.csr_array(table) if sp.issparse(table) else table


def _select(table: Data, name: str, selector: Any) -> Array:
    """Return the column positions for a selector of the kinds that `ColumnTransformer` takes."""
    key = selector(table) if callable(selector) else selector
    if isinstance(key, slice):
        by_name = isinstance(key.start, str) or isinstance(key.stop, str)
    else:
        key = [key] if np.isscalar(key) else list(key)
        by_name = any(isinstance(item, str) for item in key)
    if by_name and not isinstance(table, pd.DataFrame):
        raise ValueError(f"View {name!r} picks columns by name, so X must be a data frame.")
    positions = np.arange(table.shape[1])
    try:
        chosen = pd.Series(positions, table.columns).loc[key] if by_name else positions[key]
    except (KeyError, IndexError) as error:
        raise ValueError(f"View {name!r} picks columns that X does not have: {error}") from error
    return np.asarray(chosen)
