"""The ridge and the SVM on a `Basis`, for any part of the training patients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from kernel_mix.approximation.chunks import map_rows
from kernel_mix.approximation.columns import FusedColumns
from kernel_mix.approximation.ridge import NormalEquations
from kernel_mix.approximation.svm import linear_svm_path
from kernel_mix.models.low_rank_basis import Basis
from kernel_mix.models.low_rank_passes import Accumulator, Sums, accumulate
from kernel_mix.models.problem import Problem
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views

#: Single precision halves the time, which shows from this many multiplications.
_WORTH_SINGLE = 1e10
#: With a landmark nearer than this to the others' span, single precision would fail its check.
_LEAST_PIVOT = 0.01
#: The width of the tube in which support vector regression ignores errors, as in ``SVR``.
_EPSILON = 0.1

#: Coefficients on the basis's columns, and the intercept; a path has one of each a penalty.
Solution = tuple[FloatArray, FloatArray]


@dataclass(eq=False)
class LowRankLearner:
    """Fits `problem` on the patients `X`. Numeric targets are standardised on the way."""

    basis: Basis
    X: Views
    problem: Problem
    n_jobs: int | None
    verbose: int

    def __post_init__(self) -> None:
        self.targets, self.weights = self.problem.targets, self.problem.weights
        self.centre, self.spread = 0.0, 1.0
        if not self.problem.n_classes:
            self.centre, self.spread = self.targets.mean(), self.targets.std() or 1.0
        self.targets = (self.targets - self.centre) / self.spread

    def held_out(self, train: Array, test: Array, penalties: FloatArray) -> FloatArray:
        """Fit on `train`, and return values shaped (n_penalties, len(test), n_outputs)."""
        coef, intercept = self._path(train, penalties)
        work = partial(_times, self.basis.columns(), _side_by_side(coef))
        return self._as_values(map_rows(work, self.X[test], coef.shape[1]), intercept)

    def solve(self, penalty: float) -> Solution:
        """Fit on all the patients."""
        coef, intercept = self._path(np.arange(len(self.X)), np.array([penalty]))
        return self._in_units(coef[0], intercept[0])

    def _path(self, rows: Array, penalties: FloatArray) -> Solution:
        raise NotImplementedError

    def _in_units(self, coef: FloatArray, intercept: FloatArray) -> Solution:
        return coef * self.spread, intercept * self.spread + self.centre

    def _as_values(self, products: FloatArray, intercept: FloatArray) -> FloatArray:
        values = products.reshape(len(products), *intercept.shape) + intercept
        return values.transpose(1, 0, 2) * self.spread + self.centre


class LowRankRidge(LowRankLearner):
    """The ridge, from normal equations that are summed chunk by chunk.

    `held_out` goes on to sum the patients outside `train`, so `solve` needs no further pass. A
    large fit is tried in single precision, and repeated in double if rounding could matter.
    """

    _moments: FloatArray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        K, last_pivot = self.basis.K, self.basis.factor[-1, -1] ** 2
        self.shift = K.mean(axis=0)  # near the columns' means, so that centring cancels little
        is_large = len(self.X) * len(K) ** 2 >= _WORTH_SINGLE
        is_single = is_large and last_pivot > _LEAST_PIVOT * K.diagonal().max()
        self.dtype: type = np.float32 if is_single else np.float64

    def held_out(self, train: Array, test: Array, penalties: FloatArray) -> FloatArray:
        """Fit on `train`, and return values shaped (n_penalties, len(test), n_outputs)."""
        moments = self._sum(train).moments
        coef, intercept = self._equations(moments).path(self.basis.factor, penalties)
        counts = np.bincount(train, minlength=len(self.X))
        if counts.max() > 1 or counts[test].any():  # a splitter that resamples
            rest, self._moments = np.unique(test), None
            sums = self._sum(rest, _side_by_side(coef))
        else:
            rest = np.flatnonzero(counts == 0)
            sums = self._sum(rest, _side_by_side(coef))
            self._moments = moments + sums.moments
        return self._as_values(sums.values[np.searchsorted(rest, test)], intercept)

    def solve(self, penalty: float) -> Solution:
        """Fit on all the patients."""
        everyone = np.arange(len(self.X))
        moments = self._sum(everyone).moments if self._moments is None else self._moments
        equations = self._equations(moments)
        if (solution := equations.solve_if_precise(self.basis.K, penalty)) is not None:
            coef, intercept = solution
        elif self.dtype is np.float32:
            self.dtype, self._moments = np.float64, None
            return self.solve(penalty)
        else:
            coef, intercept = (a[0] for a in equations.path(self.basis.factor, np.array([penalty])))
        return self._in_units(coef, intercept - self.shift.astype(self.dtype) @ coef)

    def _equations(self, moments: FloatArray) -> NormalEquations:
        return NormalEquations.of(moments, len(self.shift), float(np.finfo(self.dtype).eps))

    def _sum(self, rows: Array, trial: FloatArray | None = None) -> Sums:
        trial = np.empty((len(self.shift), 0)) if trial is None else trial
        return accumulate(
            Accumulator(self.basis.columns(self.dtype), self.shift, trial),
            self.X[rows],
            self.targets[rows],
            self.weights[rows],
            self.n_jobs,
            self.verbose,
        )


class LowRankSVM(LowRankLearner):
    """The SVM on Nyström features, which it has to hold; several classes go one against rest."""

    def _path(self, rows: Array, penalties: FloatArray) -> Solution:
        factor, targets = self.basis.factor, self.targets[rows]
        require_memory(
            8 * len(self.X) * (2 * len(factor) + 10 * len(penalties) * targets.shape[1]),
            f"An SVM on {len(self.X):,} patients × {len(factor):,} components",
            'Lower n_components, or use learner="ridge", which holds only a chunk of them.',
        )
        whitening = solve_triangular(factor, np.eye(len(factor)), lower=True).T
        work = partial(_times, self.basis.columns(), whitening)
        lower, upper = targets - _EPSILON, targets + _EPSILON
        if self.problem.n_classes:
            lower, upper = np.where(targets > 0, 1, -np.inf), np.where(targets > 0, np.inf, -1)
        features = map_rows(work, self.X[rows], len(factor))
        coef, intercept = linear_svm_path(features, lower, upper, self.weights[rows], penalties)
        return whitening @ coef, intercept


def _times(columns: FusedColumns, right: FloatArray, X: Views) -> FloatArray:
    return columns(X) @ right


def _side_by_side(coef: FloatArray) -> FloatArray:
    """Return a path's coefficients with a column for each pair of a penalty and an output."""
    return np.concatenate(list(coef), axis=1)
