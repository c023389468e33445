"""A shortcut for the commonest costly view: many features, standardised, under an RBF kernel.

Each fold has its own deviations, so its distances must be measured anew. One pass over chunks of
columns does that without ever holding the z-scores, and the view is replaced by one with a feature
a patient and the same distances. Bandwidths, normalisation and absent patients stay with the bank.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kernel_mix.bank import KernelBank
from kernel_mix.kernels import RBF
from kernel_mix.preprocessing import Standardize
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Block, Views

_FEATURES_PER_PATIENT = 4  # below this the shortcut saves nothing
_CHUNK_COLUMNS = 1024
# The least share of a patient's squared length that the other patients must leave unexplained.
# Below it, as with duplicates, small distances would lose digits.
_LEAST_NOVELTY = 0.01


class Narrower:
    """Narrows the views of one fold, each at most once."""

    def __init__(self, train: Array, test: Array, dtype: Any) -> None:
        self.train, self.test, self.dtype = train, test, dtype
        self._sources: dict[tuple[Block, bytes], tuple[Block, Array] | None] = {}

    def narrow(self, X: Views, bank: KernelBank) -> tuple[Views, set[str]]:
        """Return the cohort `X` with the views narrowed that `bank` allows, and their names."""
        wide = set(X.names) - {
            plan.view
            for plan in bank.plans.values()
            if type(plan.kernel) is not RBF or [type(step) for step in plan.steps] != [Standardize]
        }
        narrowed = {view: found for view in wide if (found := self._source(*X.source(view)))}
        sources = {view: narrowed.get(view) or X.source(view) for view in X.names}
        return X.with_sources(sources), set(narrowed)

    def _source(self, block: Block | None, rows: Array) -> tuple[Block, Array] | None:
        if block is None or block.kind != "dense":
            return None
        if (key := (block, rows.tobytes())) not in self._sources:
            train, test = (part[rows[part] >= 0] for part in (self.train, self.test))
            patients, self._sources[key] = np.concatenate([train, test]), None
            if len(train) < 2 or block.width < _FEATURES_PER_PATIENT * len(patients):
                return None
            features = _equally_distant(block.values, rows[patients], len(train), self.dtype)
            if features is not None:
                narrow, places = Block(features), np.full(len(rows), -1)
                narrow.is_features, narrow.holder = True, "user"
                places[patients] = np.arange(len(patients))
                self._sources[key] = narrow, places
        return self._sources[key]


def skip_preprocessing(bank: KernelBank, views: set[str]) -> None:
    """Tell a bank that these views are standardised already."""
    for name, plan in bank.plans.items():
        if plan.view in views:
            bank.plans[name] = replace(plan, steps=())


def _equally_distant(values: Array, rows: Array, n_train: int, dtype: Any) -> FloatArray | None:
    """Return features as far apart as the rows' z-scores, learned from the first `n_train` rows."""
    gram, step = np.zeros((len(rows), len(rows))), Standardize()
    for columns in row_chunks((values.shape[1], 1), _CHUNK_COLUMNS):
        chunk = values[rows, columns].astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            step.learn(chunk[:n_train], None)
            if not np.isfinite(step.mean_).all():  # an infinite cell, for the bank to name
                return None
            scores = step.apply(chunk).astype(dtype, copy=False)
            gram += scores @ scores.T
    if not np.isfinite(gram).all():
        return None
    # Centring made the matrix singular; a constant mends that and changes no distance.
    gram += gram.diagonal()[:n_train].mean() / n_train
    try:
        # The factor is triangular, so a training patient's row owes nothing to the held-out ones.
        features = np.asarray(np.linalg.cholesky(gram), dtype=np.float64)
    except np.linalg.LinAlgError:
        return None
    return features if np.all(features.diagonal() ** 2 > _LEAST_NOVELTY * gram.diagonal()) else None
