"""Support vector machines along a walk through kernel weights, each started from the last."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.svm import SVC

from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.solvers.fusion import weighted_sum

_FLOAT32_ERROR = 3e-8  # typical, in one kernel entry, relative to the largest
_FINEST_TOL = 1e-5  # what a float32 gradient can resolve
_STEPS_PER_PATIENT = 2000
_FLAT = 30  # decision values that span fewer tolerances than this depend on the solver's route


class SVMLearner:
    """``SVC(kernel="precomputed")`` for several values of C, with warm starts.

    It works in float32, like libsvm's own kernel cache. A problem for which that or the iteration
    limit is not enough, or whose answer `tol` leaves open, is handed to libsvm.

    Parameters
    ----------
    codes : ndarray of shape (n_train,)
        Classes, counted from 0.
    Cs : array-like of shape (n_penalties,)
        The values of C, in any order.
    sample_weight : ndarray of shape (n_train,), optional
        Each patient's factor on C, class weights included. A patient of weight 0 is left out.
    one_against_rest : bool, default=False
        With three or more classes, give one output a class, positive for that class. The default
        is libsvm's one output a pair, positive for the pair's first class. Two classes always give
        one output, positive for class 1.
    tol : float, default=1e-3
        As in ``SVC``.
    signs_only : bool, default=False
        Whether only the signs of decision values will be used. If so, a tiny C, which puts them all
        within the tolerance of 1 or −1, needs no libsvm.
    intercept_as_libsvm : bool, default=False
        With no free support vector, a whole interval of intercepts is optimal. The default is its
        middle. libsvm's rounding errors can pick an end, and this follows them by calling it.
    """

    def __init__(
        self,
        codes: Array,
        Cs: Any,
        sample_weight: FloatArray | None = None,
        *,
        one_against_rest: bool = False,
        tol: float = 1e-3,
        signs_only: bool = False,
        intercept_as_libsvm: bool = False,
    ) -> None:
        self.codes = np.asarray(codes, dtype=np.intp)
        self.Cs = np.asarray(Cs, dtype=np.float64)
        self.sample_weight = np.ones(len(codes)) if sample_weight is None else sample_weight
        self.one_against_rest = one_against_rest
        self.tol = float(tol)
        self.signs_only = signs_only
        self.intercept_as_libsvm = intercept_as_libsvm

    def path(
        self, kernels: Sequence[FloatArray], weights: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield signed dual coefficients and intercepts for each row of `weights`.

        Their shapes are (n_penalties, n_outputs, n_train) and (n_penalties, n_outputs).
        """
        problems = [_Problem(kernels, rows, signs, self) for rows, signs in self._subsets()]
        n_outputs = sum(len(problem.signs) for problem in problems)
        flip = -1 if n_outputs > 1 and not self.one_against_rest else 1
        for row in weights:
            coefficients = np.zeros((len(self.Cs), n_outputs, len(self.codes)))
            intercepts = np.empty((len(self.Cs), n_outputs))
            for first, problem in enumerate(problems):
                outputs = slice(first, first + len(problem.signs))
                problem.solve(row)
                coefficients[:, outputs, problem.rows] = flip * problem.betas
                intercepts[:, outputs] = flip * problem.intercepts
            yield coefficients, intercepts

    def _subsets(self) -> Iterator[tuple[Array, FloatArray]]:
        """Yield sets of patients, each with the ±1 labels of the machines trained on it."""
        classes = np.arange(max(2, self.codes.max() + 1))
        kept = np.flatnonzero(self.sample_weight > 0)
        codes = self.codes[kept]
        if self.one_against_rest and len(classes) > 2:
            yield kept, np.where(codes == classes[:, None], 1.0, -1.0)
            return
        for first, second in combinations(classes, 2):
            rows = kept[(codes == first) | (codes == second)]
            yield rows, np.where(self.codes[rows] == second, 1.0, -1.0)[None]


class _Problem:
    """The machines on one set of patients, with their latest solutions for each C."""

    def __init__(
        self, kernels: Sequence[FloatArray], rows: Array, signs: FloatArray, learner: SVMLearner
    ) -> None:
        n = len(rows)
        self.kernels, self.rows, self.signs = kernels, rows, signs
        self.learner, self.Cs, self.tol = learner, learner.Cs, learner.tol
        self.sample_weight = learner.sample_weight[rows]
        bounds = signs * np.outer(self.Cs, self.sample_weight)[:, None]
        self.lower, self.upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
        self.betas = np.zeros(bounds.shape)
        self.intercepts = np.zeros(bounds.shape[:2])
        factors = np.unique(self.sample_weight)
        self.whole_step = 2 * self.Cs[:, None] * (factors[0] if len(factors) == 1 else np.inf)
        self.two_sided = np.abs(signs.sum(axis=1)) < n

        self.sizes = np.array([kernel.diagonal()[rows].max(initial=0) for kernel in kernels])
        self.stack = np.empty((len(kernels), n, n), np.float32)
        for kernel, size, out in zip(kernels, self.sizes, self.stack, strict=True):
            offset = kernel[0].mean()  # changes no solution, since the coefficients sum to 0
            for chunk in row_chunks(out.shape, 1 << 16):
                block = kernel[chunk] if n == len(kernel) else kernel[rows[chunk]][:, rows]
                np.multiply(block - offset, 1 / size if size > 0 else 0, out=out[chunk])
        self.fused = np.empty((n, n), np.float32)

    def solve(self, weights: FloatArray) -> None:
        """Move every solution to these weights."""
        scale = float(weights @ self.sizes)
        solved = np.zeros(self.intercepts.shape, dtype=bool)
        if self.tol >= _FINEST_TOL and scale > 0 and len(self.rows):
            solved = self._solve_warm(weights * self.sizes / scale, scale)
        if solved.all():
            return
        kernel = weighted_sum(self.kernels, weights)
        if len(self.rows) < len(kernel):
            kernel = kernel[self.rows][:, self.rows]
        for c, machine in np.argwhere(~solved):
            self._solve_with_libsvm(kernel, c, machine)

    def _solve_warm(self, shares: FloatArray, scale: float) -> Array:
        """Return where the warm-started solver found what libsvm would, within the tolerance."""
        from kernel_mix.solvers._smo_loops import solve_machines

        converged, spans, leeways = solve_machines(
            self.stack,
            shares.astype(np.float32),
            scale,
            self.signs,
            self.lower,
            self.upper,
            self.betas,
            self.intercepts,
            self.fused,
            self.tol,
            _STEPS_PER_PATIENT * len(self.rows),
            self.tol / (_FLOAT32_ERROR * scale),
        )
        learner, loose = self.learner, leeways > self.tol
        # The solver's route decides how nearly equal values rank, unless all β are at bounds.
        clear = loose | (spans > _FLAT * self.tol)
        if learner.signs_only:
            clear |= np.abs(self.intercepts) > 0.5
        if learner.intercept_as_libsvm:
            # libsvm finds the middle too if it takes only whole steps between equal bounds.
            clear &= ~loose | (leeways > scale * self.whole_step)
        return np.asarray(converged & self.two_sided & clear)

    def _solve_with_libsvm(self, kernel: FloatArray, c: int, machine: int) -> None:
        signs, at = self.signs[machine], (c, machine)
        self.betas[at] = 0
        if not self.two_sided[machine]:
            self.intercepts[at] = np.sign(signs.sum())
            return
        svc = SVC(kernel="precomputed", C=self.Cs[c], tol=self.tol, random_state=0)
        svc.fit(kernel, signs, sample_weight=self.sample_weight)
        self.betas[at][svc.support_] = svc.dual_coef_[0]
        self.intercepts[at] = svc.intercept_[0]
