"""The ordinary path: really fit and score each candidate, as ``GridSearchCV`` does."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from time import perf_counter
from traceback import format_exc
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from kernel_mix.combiner import KernelCombiner
from kernel_mix.runtime.types import Array, Data
from kernel_mix.search.task import SINGLE_METRIC, Outcome, Search


def configured(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    """Return a clone with these parameters, which shares no estimator with the grid."""
    return clone(estimator).set_params(**clone(dict(parameters), safe=False))


def starts_with_combiner(estimator: Any) -> bool:
    """Whether this is a pipeline whose combiner may be fitted apart from the later steps."""
    return (
        type(estimator) is Pipeline
        and len(estimator.steps) > 1
        and isinstance(estimator.steps[0][1], KernelCombiner)
    )


def fit_and_score(search: Search, task: tuple[int, list[int]]) -> dict[int, Outcome]:
    """Run some candidates on one fold. If they have a combiner, its settings are the same."""
    fold, candidates = task
    train, test = search.splits[fold]
    X_train, X_test = _safe_indexing(search.X, train), _safe_indexing(search.X, test)
    if get_tags(search.estimator).input_tags.pairwise:
        X_train, X_test = (_safe_indexing(part, train, axis=1) for part in (X_train, X_test))
    fitter = _Fitter(X_train, search.target(train), search.take_params(search.fit_params, train))
    outcomes = {}
    for candidate in candidates:
        estimator = configured(search.estimator, search.candidates[candidate])
        start = perf_counter()
        try:
            fitter.fit(estimator, share_fusion=len(candidates) > 1)
        except Exception:
            if search.error_score == "raise":
                raise
            outcomes[candidate] = Outcome(perf_counter() - start, 0.0, {}, {}, format_exc())
            continue
        fitted = perf_counter()
        on_test = _score(search, estimator, X_test, test)
        score_time = perf_counter() - fitted
        on_train = _score(search, estimator, X_train, train) if search.return_train_score else {}
        outcomes[candidate] = Outcome(fitted - start, score_time, on_test, on_train)
    return outcomes


class _Fitter:
    """Fits estimators on one training set; pipelines share the first one's fitted combiner."""

    def __init__(self, X: Data, y: Any, params: dict[str, Any]) -> None:
        self.X, self.y, self.params = X, y, params
        self.combiner: Any = None
        self.fused: Any = None

    def fit(self, estimator: Any, share_fusion: bool) -> None:
        if not (share_fusion and self._can_share(estimator)):
            estimator.fit(*([self.X] if self.y is None else [self.X, self.y]), **self.params)
            return
        name, combiner = estimator.steps[0]
        if self.combiner is None:
            self.fused, self.combiner = combiner.fit_transform(self.X, self.y), combiner
        # A copy, because a later step may work in place.
        rest = estimator[1:].fit(deepcopy(self.fused), self.y, **self.params)
        estimator.steps = [(name, self.combiner), *rest.steps]

    def _can_share(self, estimator: Any) -> bool:
        if not starts_with_combiner(estimator):
            return False
        if sklearn.get_config()["enable_metadata_routing"]:
            return not self.params
        return not any(key.startswith(f"{estimator.steps[0][0]}__") for key in self.params)


def _score(search: Search, estimator: Any, X: Data, rows: Array) -> dict[str, float]:
    """Return the scores by metric, leaving out those that failed."""
    target = [] if search.y is None else [search.target(rows)]
    try:
        result = search.scorer(
            estimator, X, *target, **search.take_params(search.score_params, rows)
        )
    except Exception:
        if search.error_score == "raise" or search.scorer_reports_failures:
            raise
        _warn_of_failure(search, format_exc())
        return {}
    scores = {}
    for name, score in (result if isinstance(result, dict) else {SINGLE_METRIC: result}).items():
        if isinstance(result, dict) and isinstance(score, str):  # the traceback of one metric
            _warn_of_failure(search, score)
        elif np.size(score) == 1 and np.asarray(score).dtype.kind in "biuf":
            scores[name] = float(np.asarray(score).item())
        else:
            raise ValueError(f"scoring must return a number, got {score!r} for {name!r}.")
    return scores


def _warn_of_failure(search: Search, details: str) -> None:
    warnings.warn(
        f"Scoring failed, so this candidate gets {search.error_score} on this fold.\n{details}",
        stacklevel=2,
    )
