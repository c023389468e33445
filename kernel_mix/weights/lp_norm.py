"""Lp-norm multiple kernel learning, with SimpleMKL as the case p = 1."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.optimize import linprog
from sklearn.utils import check_scalar

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.solvers.quadratic import project_on_simplex
from kernel_mix.solvers.smo import solve_dual
from kernel_mix.weights._targets import one_against_rest
from kernel_mix.weights.base import Solution, WeightLearner, quadratic_forms, require_finite

_SMO_STEPS_PER_PATIENT = 2000
_MEMORY = 5  # a step must improve on the worst of this many recent values
_BOUND_EVERY = 10


class LpNormMKL(WeightLearner):
    """Minimise the SVM's dual optimum over ``w ≥ 0`` with ``‖w‖_p = 1``, then scale to sum 1.

    ``p = 1`` is SimpleMKL's problem and gives sparse weights (Rakotomamonjy et al. 2008); a larger
    ``p`` gives more even ones (Kloft et al. 2011). With several classes the objective is the sum
    over the one-against-rest machines.

    Parameters
    ----------
    p : float, default=1
        The norm, at least 1.
    C : float, default=1
        The SVM's penalty.
    tol : float, default=1e-4
        Stop when the duality gap is below this fraction of the objective's quadratic term.
    max_iter : int, default=500
        The most weight vectors to try.
    target : {"auto", "classes"}, default="auto"
        ``"auto"`` refuses whole numbers with many values, such as ages.
    """

    def __init__(
        self,
        p: float = 1,
        C: float = 1,
        *,
        tol: float = 1e-4,
        max_iter: int = 500,
        target: str = "auto",
    ) -> None:
        self.p = p
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.target = target

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the weights of unit p-norm."""
        if not (isinstance(self.p, Real) and float(self.p) >= 1):
            raise ValueError(f"p must be a number from 1, got {self.p!r}.")
        for name in ("C", "tol"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < np.inf):
                raise ValueError(f"{name} must be a positive number, got {value!r}.")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        masks = one_against_rest(y, self.target, len(kernels[0]), "LpNormMKL")
        with np.errstate(invalid="ignore"):
            require_finite(kernel.sum() for kernel in kernels)
        if self.p == np.inf:
            return Solution(np.ones(len(kernels)))
        machines = _Machines(kernels, masks, self.C, self.tol)
        return self._sparse(machines) if self.p == 1 else self._dense(machines)

    def _dense(self, machines: "_Machines") -> Solution:
        """Alternate between the SVM and the weights' closed form."""
        size, p = len(machines.kernels), self.p
        weights = np.full(size, size ** (-1 / p))
        for n_iter in range(1, self.max_iter + 1):
            _, gains = machines.solve(weights)
            if machines.is_within_tol(_norm(gains, p / (p - 1)) - gains @ weights, gains @ weights):
                return Solution(weights * (gains > 0), machines.converged, n_iter)
            weights = (weights**2 * gains) ** (1 / (p + 1))
            weights /= _norm(weights, p)
        return Solution(weights, False, self.max_iter)

    def _sparse(self, machines: "_Machines") -> Solution:
        """Spectral projected gradient (Birgin, Martínez and Raydan 2000) on the simplex."""
        weights = np.full(len(machines.kernels), 1 / len(machines.kernels))
        value, gains = machines.solve(weights)
        values, rate, fraction = [value], 1 / (gains.max() or 1), 1.0
        for n_iter in range(1, self.max_iter + 1):
            gap = gains.max() - gains @ weights
            if n_iter % _BOUND_EVERY == 0:
                gap = min(gap, value - machines.lower_bound())
            if machines.is_within_tol(gap, gains @ weights):
                return Solution(weights, machines.converged, n_iter)
            move = fraction * (project_on_simplex(weights + rate * gains) - weights)
            new_value, new_gains = machines.solve(weights + move)
            if new_value > max(values[-_MEMORY:]) - 1e-4 * (gains @ move):
                fraction /= 3
                continue
            curvature = move @ (gains - new_gains)
            fastest = 1e4 / (new_gains.max() or 1)
            rate = min(move @ move / curvature, fastest) if curvature > 0 else fastest
            weights, value, gains, fraction = weights + move, new_value, new_gains, 1.0
            values.append(value)
        return Solution(weights, False, self.max_iter)


class _Machines:
    """The one-against-rest SVMs, each started from its solution for the previous weights."""

    def __init__(self, kernels: list[FloatArray], masks: Array, C: float, tol: float) -> None:
        self.kernels, self.C, self.tol = kernels, C, tol
        self.signs = np.where(masks, 1.0, -1.0)
        self.betas = np.zeros(masks.shape)
        self.converged = True
        self._planes: list[FloatArray] = []

    def solve(self, weights: FloatArray) -> tuple[float, FloatArray]:
        """Return the dual optimum ``Σ α − wᵀ gains``, and the gains ``βᵀ K_m β / 2``."""
        fused = weighted_sum(self.kernels, weights)
        # With a small C the decision values, whose differences matter, are far below 1.
        spread = min(1.0, self.C * max(fused.diagonal().mean() - fused.mean(), 0)) or 1.0
        limits: Any = {
            "tol": max(self.tol / 100 * spread, 1e-13),
            "max_iter": _SMO_STEPS_PER_PATIENT * len(fused),
        }
        self.converged = True
        for signs, beta in zip(self.signs, self.betas, strict=True):
            box = np.minimum(self.C * signs, 0), np.maximum(self.C * signs, 0)
            beta[:], _, converged = solve_dual(fused, signs, *box, beta, **limits)
            self.converged &= converged
        gains = quadratic_forms(self.kernels, self.betas).sum(axis=1) / 2
        self._planes.append(np.abs(self.betas).sum() - gains)
        return float(np.abs(self.betas).sum() - gains @ weights), gains

    def is_within_tol(self, gap: float, kernel_term: float) -> bool:
        """Whether a duality gap is small beside the part of the objective that weights move."""
        return bool(gap <= max(self.tol * kernel_term, 1e-11 * np.abs(self.betas).sum()))

    def lower_bound(self) -> float:
        """Bound the optimum over the simplex by all the solutions so far.

        Where the optimum is a kink, as with kernels of low rank, no single solution proves it.
        """
        planes = np.array(self._planes)
        offset, unit = planes[-1].min(), np.ptp(planes[-1]) or 1
        count, size = planes.shape
        result = linprog(
            np.append(np.zeros(size), 1),
            np.column_stack([(planes - offset) / unit, -np.ones(count)]),
            np.zeros(count),
            np.append(np.ones(size), 0)[None],
            [1],
            bounds=[(0, None)] * size + [(None, None)],
        )
        return float(offset + unit * result.fun) if result.success else -np.inf


def _norm(values: FloatArray, p: float) -> float:
    largest = values.max()
    return float(largest * np.linalg.norm(values / largest, p)) if largest > 0 else 0.0
