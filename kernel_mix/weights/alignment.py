"""Weights from the likeness of centred kernels to the target's kernel."""

from typing import Any

import numpy as np

from kernel_mix.runtime.types import FloatArray
from kernel_mix.solvers.quadratic import minimize_nonnegative
from kernel_mix.weights._centred import CentredKernels
from kernel_mix.weights._targets import target_columns
from kernel_mix.weights.base import Solution, WeightLearner


class _TargetAlignment(WeightLearner):
    def __init__(self, *, target: str = "auto") -> None:
        self.target = target

    def _products(
        self, kernels: list[FloatArray], y: Any
    ) -> tuple[CentredKernels, FloatArray, FloatArray]:
        columns = target_columns(y, self.target, len(kernels[0]), type(self).__name__)
        columns = columns - columns[0]  # a constant target becomes exactly 0
        columns -= columns.mean(axis=0)
        centred = CentredKernels(kernels)
        return centred, *centred.products(columns / (np.abs(columns).max() or 1))


class Alignment(_TargetAlignment):
    """Weigh each kernel by its own alignment with the target: ``w_m ∝ max(0, cos(K̃_m, T))``.

    ``K̃`` is a centred kernel and ``T`` the centred ``Y Yᵀ``, with ``Y`` the one-hot classes or the
    numeric target. Kernels are judged one at a time, so redundant ones all get weight.

    Parameters
    ----------
    target : {"auto", "classes", "numeric"}, default="auto"
        How to read ``y``. ``"auto"`` refuses whole numbers with many values, such as ages.

    Examples
    --------
    >>> import numpy as np
    >>> from kernel_mix.weights import Alignment
    >>> related, unrelated = np.array([1, 1, -1, -1]), np.array([1, -1, 1, -1])
    >>> kernels = [np.outer(related, related), np.outer(unrelated, unrelated)]
    >>> Alignment().fit(kernels, ["a", "a", "b", "b"]).weights_.round(3)
    array([1., 0.])
    """

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the cosines, up to a common factor."""
        centred, gram, with_target = self._products(kernels, y)
        return Solution(centred.spread(np.maximum(with_target, 0) / np.sqrt(gram.diagonal())))


class AlignF(_TargetAlignment):
    """Align the fused kernel with the target: minimise ``‖T − Σ w_m K̃_m‖`` over ``w ≥ 0``.

    Unlike `Alignment` it judges the kernels together, so one that adds nothing to the others gets
    0 (Cortes, Mohri and Rostamizadeh 2012).

    Parameters
    ----------
    target : {"auto", "classes", "numeric"}, default="auto"
        How to read ``y``. ``"auto"`` refuses whole numbers with many values, such as ages.
    """

    def solve(self, kernels: list[FloatArray], y: Any) -> Solution:
        """Return the non-negative least-squares coefficients."""
        centred, gram, with_target = self._products(kernels, y)
        return Solution(centred.spread(minimize_nonnegative(gram, with_target) / centred.variances))
