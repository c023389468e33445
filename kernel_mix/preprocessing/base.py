"""The base class of the library's preprocessing steps."""

from typing import Any, Self

import numpy as np
from scipy import sparse as sp
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.promises import withdraw_promises
from kernel_mix.runtime.types import Data


class Step(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that keeps the columns, and takes empty cells and sparse input.

    A subclass overrides `apply`, and `learn` if it needs training statistics. Both receive a
    float64 array, or a CSR array if `keeps_sparse`, and must not modify it.
    """

    #: Whether `learn` does anything. If no step does, a kernel can serve every fold.
    learns = True
    uses_target = False
    keeps_sparse = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        withdraw_promises(cls, ("learn", "fit", "fit_transform"), learns=True, uses_target=True)

    def learn(self, X: Data, y: Any) -> None:
        """Store training statistics."""

    def apply(self, X: Data) -> Data:
        """Return the transformed matrix."""
        raise NotImplementedError

    def fit(self, X: Data, y: Any = None) -> Self:
        """Learn from the training patients."""
        self.learn(self._check(X, reset=True), y)
        return self

    def transform(self, X: Data) -> Data:
        """Transform each patient on its own."""
        if self.learns:
            check_is_fitted(self)
        return self.apply(self._check(X, reset=False))

    def fit_transform(self, X: Data, y: Any = None) -> Data:
        """Learn from the training patients and transform them."""
        X = self._check(X, reset=True)
        self.learn(X, y)
        return self.apply(X)

    def _check(self, X: Data, reset: bool) -> Data:
        X = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite="allow-nan",
        )
        if not sp.issparse(X):
            return X
        if not self.keeps_sparse:
            return densify(X, type(self).__name__)
        X = sp.csr_array(X, copy=not X.has_canonical_format)
        X.sum_duplicates()
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.requires_fit = self.learns
        return tags


def densify(X: Data, needed_by: str) -> Data:
    """Return a sparse matrix as an array, if that fits in memory."""
    require_memory(
        2 * 8 * X.shape[0] * X.shape[1],
        f"{needed_by} needs dense input, and {X.shape[0]:,} × {X.shape[1]:,} cells",
        "Select fewer features, or use a step and a kernel that keep input sparse.",
    )
    return X.toarray()
