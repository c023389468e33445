"""What the three models share: fitting from choices, and predicting."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernel_mix.approximation.chunks import map_rows
from kernel_mix.bank import KernelBank
from kernel_mix.combiner.parameters import NestedParameters
from kernel_mix.models.choices import Choices
from kernel_mix.models.machines import Machine, MatrixOf, split_by_view
from kernel_mix.models.novelty import (
    Yardstick,
    are_far,
    beyond_range,
    range_bound_kernels,
    warn_of_novelty,
)
from kernel_mix.models.weighting import seen_kernels
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import InputSchema, Views, check_target

#: The entries of one kernel matrix that a prediction holds at a time.
_CHUNK_CELLS = 1 << 23
_MOST_KEPT_MACHINES = 1024


class KernelMixModel(NestedParameters):
    """The base class of the classifier, the regressor and the Gaussian process."""

    views: Any
    preprocess: Any
    bank_: KernelBank
    choices_: Choices
    schema_: InputSchema
    #: Whether `fit` gets Dask arrays unread.
    takes_lazy_blocks = False

    def fit_chosen(
        self,
        schema: InputSchema,
        X: Views,
        y: Array,
        choices: Choices,
        sample_weight: FloatArray | None = None,
        *,
        bank: KernelBank | None = None,
        machine: Machine | None = None,
    ) -> Self:
        """Fit with settled `choices`. Nothing is tuned or drawn, and no parameter is read.

        Given a model's ``schema_``, ``bank_.X``, ``y_``, ``choices_`` and ``sample_weight_``, this
        rebuilds it. `bank` saves building the kernels of `X` again, and `machine` saves solving for
        the patients who have every view.
        """
        self.__dict__.pop("weights_", None)  # a failed refit must not leave half of the last one
        self.schema_, self.choices_, self.y_ = schema, choices, np.array(y)
        self.sample_weight_ = np.ones(len(X)) if sample_weight is None else np.array(sample_weight)
        schema.describe(self)
        encoded = self._encode(self.y_)
        self.bank_ = choices.make_bank(X, encoded) if bank is None else bank
        self.kernel_names_ = self.bank_.names
        self._machines: dict[bytes, Machine] = {}
        self._yardsticks: dict[str, Yardstick] = {}
        if machine is None:
            self._find_machines(np.ones((1, X.shape[1]), dtype=bool))
        else:
            self._machines[seen_kernels(self.bank_).tobytes()] = machine
            for m in np.flatnonzero(machine.weights):
                self._train_matrix(self.kernel_names_[m])
        totals = np.bincount(choices.view_codes, choices.weights)
        self.view_weights_ = pd.Series(totals, pd.Index(X.names, name="view"), name="weight")
        self.weights_ = choices.weights.copy()
        return self

    def read(self, X: Data, *, lazy: bool = False) -> Views:
        """Return new patients as `Views` that match the training views."""
        check_is_fitted(self)
        return self.schema_.read(X, type(self).__name__, lazy=lazy)

    def summary(self) -> pd.DataFrame:
        """Return each training kernel's weight and scale, and a last row for the fusion."""
        check_is_fitted(self)
        return self.bank_.summary(self.weights_)

    def novelty(self, X: Data) -> pd.DataFrame:
        """Return how far each patient (row) is from the training patients in each view (column).

        It is the distance to the nearest training patient, over the typical distance between two
        training patients or, if that is larger, the most isolated one's distance to its nearest
        neighbour. A view gets the largest value among its kernels; if they all read quantiles, at
        least its median feature's distance from the training range. Ordinary patients score up to
        about 1, and predictions warn above 1.5. It is NaN for a view that is absent, constant or
        of weight 0, and for a precomputed block that leaves patients' own ``K(x, x)`` unknown.
        """
        views = self.read(X, lazy=True)
        return pd.DataFrame(self._apply(views)[1], views.ids, self.view_weights_.index)

    def far_views(self, X: Data) -> pd.DataFrame:
        """Return what predictions warn of: high `novelty` in a view that has noticeable weight."""
        views = self.read(X, lazy=True)
        return pd.DataFrame(are_far(*self._apply(views)[1:]), views.ids, self.view_weights_.index)

    def machines(self, present: Array) -> list[tuple[Array, Machine]]:
        """Return the rows of `present` (patients × views) that share each `Machine`, with it.

        Patients who lack a view get a machine that is fitted without it.
        """
        check_is_fitted(self)
        return self._find_machines(np.asarray(present, dtype=bool))

    def view_terms(self, matrix_of: MatrixOf, present: Array) -> tuple[FloatArray, FloatArray]:
        """Split decision values into a term for each view and an intercept.

        Parameters
        ----------
        matrix_of : callable
            Gives a kernel's ``(n_new, n_train)`` matrix from its name. It is asked once a kernel.
        present : ndarray of shape (n_new, n_views)
            Which views each patient has.

        Returns
        -------
        terms : ndarray of shape (n_new, n_views, n_outputs)
            0 for an absent view. There is one output for a number or two classes, else one a class.
        intercepts : ndarray of shape (n_new, n_outputs)
            The rest of each decision value.
        """
        codes = self.choices_.view_codes
        return split_by_view(self.machines(present), self.kernel_names_, codes, matrix_of)

    def decision_values(self, matrix_of: MatrixOf, present: Array) -> FloatArray:
        """Return the sum of what `view_terms` gives, shaped ``(n_new, n_outputs)``."""
        terms, intercepts = self.view_terms(matrix_of, present)
        return np.asarray(terms.sum(axis=1) + intercepts)

    def predict_from(self, values: FloatArray) -> Array:
        """Return the predictions for what `decision_values` gave."""
        return values[:, 0]

    def _encode(self, y: Array) -> Array:
        """Return the targets as kernels and learners see them."""
        try:
            numbers = np.asarray(y, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{type(self).__name__} needs a numeric target ({error}). For classes, use "
                "KernelMixClassifier."
            ) from error
        if np.isinf(numbers).any():
            raise ValueError("y contains infinity. Leave those patients out.")
        return numbers

    def _solve(self, usable: Array) -> Iterable[Machine]:
        """Return a machine for each row of `usable`, a mask of the kernels that it may use."""
        raise NotImplementedError

    def _learn_input(self, X: Data, y: Any) -> tuple[InputSchema, Views, Array]:
        self.__dict__.pop("weights_", None)
        schema, views = InputSchema.learn(X, self.views, lazy=self.takes_lazy_blocks)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        target = check_target(views, y)
        if target is not None and target.dtype.names:
            raise ValueError(
                f"y has the fields {target.dtype.names}, like a survival target. For that, put a "
                "ConvexKernelCombiner in front of a survival model that takes a precomputed kernel."
            )
        return schema, views, column_or_1d(target, warn=True)

    def _train_matrix(self, name: str) -> FloatArray:
        K = self.bank_.train_matrix(name)
        if name not in self._yardsticks:
            self._yardsticks[name] = Yardstick.learn(self.bank_[name], K)
        return K

    def _find_machines(self, present: Array) -> list[tuple[Array, Machine]]:
        patterns, pattern_of = np.unique(present, axis=0, return_inverse=True)
        seen = seen_kernels(self.bank_)
        usable = patterns[:, self.choices_.view_codes] & seen
        if not usable.any(axis=1).all():
            unseen = (
                plan.view for plan, ok in zip(self.choices_.plans, seen, strict=True) if not ok
            )
            raise ValueError(
                "Some patients have only views that no training patient had "
                f"({show_some(dict.fromkeys(unseen))}), so nothing can be predicted for them."
            )
        keys = [mask.tobytes() for mask in usable]
        found = dict(self._machines)
        if new := [position for position, key in enumerate(keys) if key not in found]:
            found.update(zip((keys[i] for i in new), self._solve(usable[new]), strict=True))
            if len(found) <= _MOST_KEPT_MACHINES:
                self._machines.update(found)
        pattern_of = pattern_of.ravel()
        return [(np.flatnonzero(pattern_of == i), found[key]) for i, key in enumerate(keys)]

    def _chunks(self, X: Views) -> Iterator[tuple[slice, Views]]:
        blocks = (X.source(view)[0] for view in X.names)
        widest = max(block.width for block in blocks if block is not None)
        for rows in row_chunks((len(X), max(len(self.bank_.X), min(widest, 4096))), _CHUNK_CELLS):
            yield rows, X[rows]

    def _apply(self, X: Views) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return decision values, novelty, and the weight that each patient gives each view."""
        if not len(X):
            raise ValueError("X has 0 patients. At least one is needed.")
        if X.is_lazy:
            table = map_rows(self._apply_as_table, X, 1)
            values, novelty, reliance = np.split(table, [-2 * X.shape[1], -X.shape[1]], axis=1)
            return values, novelty, reliance
        codes = self.choices_.view_codes
        code_of = dict(zip(self.kernel_names_, codes, strict=True))
        range_bound = range_bound_kernels(self.bank_, self.weights_)
        novelty, reliance = np.full(X.shape, np.nan), np.empty(X.shape)
        for members, machine in self.machines(X.present):
            reliance[members] = np.bincount(codes, machine.weights)

        def watched(rows: slice, part: Views, name: str) -> FloatArray:
            K, largest = self.bank_.matrix(name, part), novelty[rows, code_of[name]]
            np.fmax(largest, self._yardsticks[name].novelty(self.bank_, name, part, K), out=largest)
            if name in range_bound:
                np.fmax(largest, beyond_range(self.bank_, name, part), out=largest)
            return K

        parts = [
            self.decision_values(partial(watched, rows, part), part.present)
            for rows, part in self._chunks(X)
        ]
        novelty[reliance == 0] = np.nan
        return np.concatenate(parts), novelty, reliance

    def _apply_as_table(self, X: Views) -> FloatArray:
        return np.hstack(self._apply(X))

    def _decide(self, X: Data) -> FloatArray:
        """Return decision values, with a warning about novel patients."""
        views = self.read(X, lazy=True)
        values, novelty, reliance = self._apply(views)
        warn_of_novelty(are_far(novelty, reliance), views)
        return values

    def _check_scored(self, X: Data, y: Any, sample_weight: Any) -> Views:
        views = self.read(X, lazy=True)
        check_target(views, y)
        check_target(views, sample_weight, "sample_weight")
        return views

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.preprocess is not None
        return tags
