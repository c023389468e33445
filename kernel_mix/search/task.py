"""What the fast and the ordinary path of a grid search both read, and what both report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from kernel_mix.runtime.types import Array, Data

#: The key of the score when there is only one metric, as in ``mean_test_score``.
SINGLE_METRIC = "score"


class Outcome(NamedTuple):
    """One candidate on one fold. A failed fit has its traceback in `error`, and no scores."""

    fit_time: float
    score_time: float
    test: dict[str, float]
    train: dict[str, float]
    error: str | None = None


@dataclass
class Search:
    """The data and the settings of one call of ``fit``."""

    estimator: Any
    candidates: list[dict[str, Any]]
    X: Data
    y: Any
    splits: list[tuple[Array, Array]]
    scorer: Any
    #: A scorer of several metrics returns a failed one's traceback, and raises only if misused.
    scorer_reports_failures: bool
    fit_params: Mapping[str, Any]
    score_params: Mapping[str, Any]
    error_score: Any
    return_train_score: bool

    def target(self, rows: Array) -> Any:
        """Return the targets of some patients, in the form that the user gave."""
        return None if self.y is None else _safe_indexing(self.y, rows)

    def take_params(self, params: Mapping[str, Any], rows: Array) -> dict[str, Any]:
        """Cut the parameters that have a value for each patient, and pass the others on."""
        n_patients = _length(self.X)
        return {
            name: _safe_indexing(value, rows) if _length(value) == n_patients else value
            for name, value in params.items()
        }


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    shape = value.shape if hasattr(value, "shape") else np.shape(value)
    return int(shape[0]) if shape else None
