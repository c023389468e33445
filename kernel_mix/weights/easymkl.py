"""EasyMKL (Aiolli and Donini 2015)."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from kernel_mix.runtime.types import FloatArray
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.solvers.hulls import nearest_points
from kernel_mix.weights._targets import one_against_rest
from kernel_mix.weights.base import Solution, WeightLearner, quadratic_forms, require_finite


class EasyMKL(WeightLearner):
    """Weigh each kernel by the distance that it puts between the classes.

    It minimises ``(1−λ) γᵀ Y (Σ_m K_m) Y γ + λ‖γ‖²`` over ``γ ≥ 0`` summing to 1 in each class,
    with ``Y = diag(±1)``, and sets ``w_m ∝ γᵀ Y K_m Y γ`` (Aiolli and Donini 2015). Several classes
    give the mean of the one-against-rest weights. A kernel's weight grows with its scale, so
    normalise the kernels.

    Parameters
    ----------
    lam : float, default=0.1
        λ, from 0 (the classes' nearest points) to 1 (their means).
    tol : float, default=1e-6
        The largest violation of optimality, relative to the objective.
    max_iter : int, default=1_000_000
        The most pairs that the solver updates for one class.
    target : {"auto", "classes"}, default="auto"
        ``"auto"`` refuses whole numbers with many values, such as ages.
    """

    def __init__(
        self,
        lam: float = 0.1,
        *,
        tol: float = 1e-6,
        max_iter: int = 1_000_000,
        target: str = "auto",
    ) -> None:
        self.lam = lam
        self.tol = tol
        self.max_iter = max_iter
        self.target = target

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the mean of the one-against-rest weights."""
        if not (isinstance(self.lam, Real) and 0 <= float(self.lam) <= 1):
            raise ValueError(f"lam must be a number from 0 to 1, got {self.lam!r}.")
        check_scalar(self.tol, "tol", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        masks = one_against_rest(y, self.target, len(kernels[0]), "EasyMKL")
        with np.errstate(invalid="ignore"):
            total = weighted_sum(kernels, np.ones(len(kernels)))
            if not np.isfinite(total.sum()):
                require_finite(kernel.sum() for kernel in kernels)
        total *= 1 - self.lam
        total.flat[:: len(total) + 1] += self.lam
        betas, steps, converged = zip(
            *(nearest_points(total, mask, self.tol, self.max_iter) for mask in masks), strict=True
        )
        distances = quadratic_forms(kernels, np.array(betas))
        sums = distances.sum(axis=0)
        # With λ = 0, classes whose hulls overlap are at no distance, and favour no kernel.
        apart = sums > (1e-12 * total.diagonal().max() if self.lam == 0 else 0)
        weights = (distances[:, apart] / sums[apart]).sum(axis=1)
        return Solution(weights, all(converged), max(steps))
