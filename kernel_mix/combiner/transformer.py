"""The scikit-learn plumbing of a transformer that takes `Views`."""

from typing import Any, Self

import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kernel_mix.combiner.parameters import NestedParameters
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views import InputSchema, Views, check_target


class _Formatted(TransformerMixin):  # type: ignore[misc]
    """scikit-learn wraps these two methods to honour ``set_output``.

    It takes a frame's index from frames alone, so the subclass adds the ids afterwards.
    """

    def transform(self, X: Views) -> Any:
        return self._transform(X)

    def fit_transform(self, X: Views, y: Array | None) -> Any:
        return self._fit_transform(X, y)


class ViewsTransformer(_Formatted, NestedParameters):
    """A subclass defines ``_fit_transform(X, y)`` and ``_transform(X)`` on `Views` and arrays."""

    views: Any
    #: Whether Dask arrays reach the subclass unread.
    takes_lazy_blocks = False

    def fit(self, X: Data, y: Any = None) -> Self:
        """Fit on the training patients.

        Parameters
        ----------
        X : Views, dict or list of blocks, or 2-D table
            The training patients.
        y : array-like of shape (n_train,), optional
            Targets, for weight learners and supervised preprocessing.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit(*self._learn_input(X, y))
        return self

    def fit_transform(self, X: Data, y: Any = None) -> Any:
        """Fit on the training patients, and return their rows."""
        views, target = self._learn_input(X, y)
        return _with_ids(super().fit_transform(views, target), X, views)

    def transform(self, X: Data) -> Any:
        """Return a row for each patient of `X`, whoever else is in the batch."""
        views = self.read(X)
        return _with_ids(super().transform(views), X, views)

    def read(self, X: Data) -> Views:
        """Return new patients as `Views` that match the training views."""
        check_is_fitted(self)
        return self.schema_.read(X, type(self).__name__, lazy=self.takes_lazy_blocks)

    def _fit(self, X: Views, y: Array | None) -> None:
        self._fit_transform(X, y)

    def _learn_input(self, X: Data, y: Any) -> tuple[Views, Array | None]:
        self.__dict__.pop("weights_", None)  # a failed refit must not leave half of the last one
        self.schema_, views = InputSchema.learn(X, self.views, lazy=self.takes_lazy_blocks)
        self.schema_.describe(self)
        return views, check_target(views, y)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.preprocess is not None
        return tags


def _with_ids(output: Any, X: Data, views: Views) -> Any:
    if isinstance(output, pd.DataFrame):
        output.index = X.index if isinstance(X, pd.DataFrame) else views.ids
    return output
