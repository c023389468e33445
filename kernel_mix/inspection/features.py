"""A view's features or feature sets, as the units that importance permutes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.bank import KernelBank
from kernel_mix.bank.features import feature_positions
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Views
from kernel_mix.views.blocks import to_dense
from kernel_mix.views.ids import as_text

FeatureSets = Mapping[str, Iterable[Any]]


def has_features(bank: KernelBank, view: str) -> bool:
    """Whether a view's columns are features, rather than patients or one object each."""
    block = bank.X.source(view)[0]
    kinds = {plan.kernel.input_kind for plan in bank.plans.values() if plan.view == view}
    return block is not None and block.kind != "objects" and "precomputed" not in kinds


@dataclass(frozen=True)
class Units:
    """The `names` of a view's features or sets, and their `columns` in the training block."""

    names: pd.Index
    columns: Sequence[Array]

    @classmethod
    def of(cls, training: Views, view: str, feature_sets: FeatureSets | None) -> "Units":
        """Return every feature, or the sets that have a member in the view."""
        block = training.source(view)[0]
        assert block is not None
        features = pd.RangeIndex(block.width) if block.columns is None else block.columns
        if feature_sets is None:
            return cls(features, list(np.arange(block.width)[:, None]))
        known, matched = as_text(features), {}
        for name, members in feature_sets.items():
            members = [members] if isinstance(members, str) else list(members)
            found = known.get_indexer_for(as_text(pd.Index(members)))
            if (found >= 0).any():
                matched[name] = np.unique(found[found >= 0])
        return cls(pd.Index(list(matched), dtype=object), list(matched.values()))


def require_matches(units: Iterable[Units]) -> None:
    """Refuse feature sets of which none has a member in any view."""
    if not any(len(found.names) for found in units):
        raise ValueError(
            "No member of feature_sets is a feature of a view. Write them as the column names."
        )


class Levels:
    """How high each held-out patient who has a view stands in its features or sets."""

    def __init__(self, bank: KernelBank, X: Views, view: str) -> None:
        (block, rows), training = X.source(view), bank.X.source(view)[0]
        assert block is not None
        assert training is not None
        positions = feature_positions(training, block, view)
        #: Where `X` has each training feature.
        self.positions = np.arange(block.width) if positions is None else positions
        self._values = _as_numbers(block.take(rows[rows >= 0]))

    def of(self, sets: Sequence[Array]) -> FloatArray:
        """Return a row for each set: its one feature, or its members' mean rank; NaN for text."""
        if all(len(columns) == 1 for columns in sets):
            return self._columns(np.concatenate(sets)).T
        ranks = (pd.DataFrame(self._columns(columns)).rank(pct=True) for columns in sets)
        return np.array([frame.mean(axis=1) for frame in ranks])

    def _columns(self, columns: Array) -> FloatArray:
        return to_dense(self._values[:, self.positions[columns]]).astype(np.float64)


def _as_numbers(values: Data) -> Data:
    if not isinstance(values, pd.DataFrame):
        return values
    numbers = np.full(values.shape, np.nan)
    for position, (_, column) in enumerate(values.items()):
        if column.dtype.kind in "biufmM" or getattr(column.dtype, "ordered", False):
            numbers[:, position] = column.rank().to_numpy(np.float64, na_value=np.nan)
    return numbers
