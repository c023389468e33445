"""What a fitted search takes from its refitted best pipeline."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernel_mix.runtime.types import Data
from kernel_mix.search.ordinary import starts_with_combiner


def best_has(name: str) -> Callable[[Any], bool]:
    """Return a check that raises `AttributeError` unless the best pipeline offers `name`."""

    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(
                f"{name} needs the best model, but this search has refit=False. Set refit, or fit "
                "the pipeline with best_params_."
            )
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    return check


def _from_best(name: str) -> Any:
    def method(self: Any, X: Data) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call ``{name}`` on the refitted best pipeline."
    return available_if(best_has(name))(method)


class RefittedSearch(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A search with ``estimator`` and ``refit`` that stands in for its ``best_estimator_``."""

    predict = _from_best("predict")
    predict_proba = _from_best("predict_proba")
    predict_log_proba = _from_best("predict_log_proba")
    decision_function = _from_best("decision_function")
    score_samples = _from_best("score_samples")
    transform = _from_best("transform")
    inverse_transform = _from_best("inverse_transform")

    @property
    def classes_(self) -> Any:
        """The best classifier's classes."""
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of columns, or of views, that the best pipeline saw."""
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of those columns, if the input was a frame."""
        return self.best_estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.transformer_tags, tags.target_tags = inner.transformer_tags, inner.target_tags
        if starts_with_combiner(self.estimator):  # the later steps never see X
            tags.input_tags = get_tags(self.estimator.steps[0][1]).input_tags
        return tags
