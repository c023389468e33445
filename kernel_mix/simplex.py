"""Weights that are non-negative and sum to 1: checks, grids and random draws."""

from itertools import combinations, pairwise
from math import comb
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kernel_mix.psd import check_tolerance
from kernel_mix.runtime.memory import TooLargeError
from kernel_mix.runtime.types import FloatArray

#: The most numbers (tuples × kernels) that `simplex_grid` lists.
MAX_GRID_NUMBERS = 10_000_000


def check_non_negative(weights: Any, n_kernels: int | None = None) -> FloatArray:
    """Return `weights` as a new vector, if they are finite, not negative and not all zero."""
    try:
        vector = np.asarray(weights)
        if vector.dtype.kind not in "biufO":
            raise TypeError(vector.dtype)
        vector = vector.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"weights must be real numbers, one a kernel, got {weights!r}.") from error
    if vector.ndim != 1 or not vector.size:
        raise ValueError(
            f"weights must be one number for each kernel, but have shape {vector.shape}. To try "
            "several weight vectors, put them in a search's parameter grid."
        )
    if n_kernels not in (None, len(vector)):
        raise ValueError(f"Expected {n_kernels} weights, one for each kernel, got {len(vector)}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"weights must be finite, got {vector}.")
    if (vector < 0).any():
        raise ValueError(
            f"weights must be non-negative, or the fusion may not be a valid kernel; got {vector}."
        )
    if not vector.any():
        raise ValueError("weights are all 0, so they sum to 0. At least one must be positive.")
    return vector


def check_weights(
    weights: Any, n_kernels: int | None = None, weight_tol: float = 1e-6
) -> FloatArray:
    """Check that `weights` are a point of the simplex. They are never renormalised.

    Parameters
    ----------
    weights : array-like of shape (n_kernels,)
        Finite, non-negative numbers.
    n_kernels : int, optional
        The length to expect.
    weight_tol : float, default=1e-6
        How far the sum may be from 1.

    Returns
    -------
    ndarray of shape (n_kernels,)
        A float64 copy.
    """
    vector = check_non_negative(weights, n_kernels)
    if abs(vector.sum() - 1) > check_tolerance(weight_tol, "weight_tol"):
        raise ValueError(
            f"weights must sum to 1 (within {weight_tol:g}), but sum to {vector.sum():.9g}. Divide "
            "them by their sum, or use AdditiveKernelCombiner for free weights."
        )
    return vector


def _check_count(value: Any, parameter: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{parameter} must be a whole number from 1, got {value!r}.")
    return int(value)


def simplex_grid(n_kernels: int, steps: int = 10) -> list[tuple[float, ...]]:
    """List every weight tuple in multiples of ``1/steps``, corners included.

    Parameters
    ----------
    n_kernels : int
        The length of each tuple.
    steps : int, default=10
        The number of steps from 0 to 1.

    Returns
    -------
    list of tuple
        ``C(steps + n_kernels − 1, steps)`` tuples. Past ten million numbers, `TooLargeError`.

    Examples
    --------
    >>> simplex_grid(2, steps=2)
    [(0.0, 1.0), (0.5, 0.5), (1.0, 0.0)]
    """
    n_kernels, steps = _check_count(n_kernels, "n_kernels"), _check_count(steps, "steps")
    if n_kernels == 1:
        return [(1.0,)]
    slots = steps + n_kernels - 1
    # C(slots, 30) is already past the limit, and the exact count could take minutes.
    n_tuples = comb(slots, min(steps, n_kernels - 1, 30))
    if n_tuples * n_kernels > MAX_GRID_NUMBERS:
        raise TooLargeError(
            f"A grid of {steps:,} steps over {n_kernels:,} kernels has more than the limit of "
            f"{MAX_GRID_NUMBERS // n_kernels:,} weight tuples. Use fewer steps, "
            'SimplexDistribution with RandomizedSearchCV, or a learner such as weights="alignf".'
        )
    # Stars and bars: the gaps between n_kernels − 1 bars share out the steps.
    return [
        tuple((right - left - 1) / steps for left, right in pairwise((-1, *bars, slots)))
        for bars in combinations(range(slots), n_kernels - 1)
    ]


class SimplexDistribution:
    """Random weights for ``RandomizedSearchCV``, from a Dirichlet distribution.

    Parameters
    ----------
    n_kernels : int
        The length of each weight vector.
    alpha : float or array-like of shape (n_kernels,), default=1.0
        1 is uniform over the simplex; less favours the corners, more the centre.
    """

    def __init__(self, n_kernels: int, alpha: Any = 1.0) -> None:
        self.n_kernels = _check_count(n_kernels, "n_kernels")
        values = np.asarray(alpha, dtype=np.float64)
        if values.shape not in ((), (n_kernels,)) or not (np.isfinite(values) & (values > 0)).all():
            raise ValueError(f"alpha must be positive: one number, or one a kernel; got {alpha!r}.")
        self.alpha = alpha

    def __repr__(self) -> str:
        return f"SimplexDistribution({self.n_kernels}, alpha={self.alpha!r})"

    def rvs(self, size: int | None = None, random_state: Any = None) -> FloatArray:
        """Draw one weight vector, or `size` of them as rows."""
        if not isinstance(random_state, np.random.Generator):
            # RandomState's own Dirichlet gives NaN for a small alpha.
            random_state = check_random_state(random_state).randint(2**31 - 1, size=4)
        alpha = np.broadcast_to(self.alpha, self.n_kernels)
        return np.random.default_rng(random_state).dirichlet(alpha, size)
