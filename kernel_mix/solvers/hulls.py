"""The nearest points of two classes' convex hulls in a kernel's feature space."""

import numpy as np

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.solvers.smo import solve_dual

_SMO_STEPS_PER_PATIENT = 200
_MOST_PIVOTS = 60


def nearest_points(
    kernel: FloatArray, positive: Array, tol: float, max_iter: int
) -> tuple[FloatArray, int, bool]:
    """Minimise ``βᵀ K β``, where β is ≥ 0 and sums to 1 on `positive`, and the reverse elsewhere.

    Returns β, the number of iterations, and whether no pair of patients in a class violates
    optimality by more than `tol` times the objective.
    """
    n = len(kernel)
    beta = np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
    box = np.zeros(n), np.where(positive, 0, -np.inf), np.where(positive, np.inf, 0)
    floor = max(1e-14 * kernel.diagonal().max(), np.finfo(np.float64).tiny ** 0.5)
    steps, pivoted = 0, False
    while True:
        gradient = kernel @ beta
        wanted = max(tol * (beta @ gradient), floor)
        if _violation(gradient, beta, positive) <= wanted:
            return beta, max(steps, 1), True
        if steps >= max_iter:
            return beta, steps, False
        if steps >= _SMO_STEPS_PER_PATIENT * n and not pivoted:
            beta, pivoted = _pivot(kernel, positive, beta, wanted), True
            continue
        # The objective falls on the way, so aim lower than it asks now.
        budget = min(max_iter - steps, _SMO_STEPS_PER_PATIENT * n)
        beta, taken, _ = solve_dual(
            kernel, *box, beta, groups=positive, tol=wanted / 4, max_iter=budget
        )
        steps += max(taken, 1)


def _violation(gradient: FloatArray, beta: FloatArray, positive: Array) -> float:
    cost = np.where(positive, gradient, -gradient)
    return float(
        max(cost[side & (beta != 0)].max() - cost[side].min() for side in (positive, ~positive))
    )


def _pivot(kernel: FloatArray, positive: Array, start: FloatArray, slack: float) -> FloatArray:
    """Guess the support, solve on it exactly, and repeat; return `start` if that finds no better.

    Pairwise steps crawl when a kernel of low rank dwarfs the ridge on its diagonal.
    """
    signs = np.where(positive, 1.0, -1.0)
    sides = np.column_stack([positive, ~positive]) * kernel.diagonal().max()
    support = start != 0
    for _ in range(_MOST_PIVOTS):
        rows = np.flatnonzero(support)
        system = np.block(
            [[kernel[np.ix_(rows, rows)], sides[rows]], [sides[rows].T, np.zeros((2, 2))]]
        )
        try:
            solution = np.linalg.solve(
                system, np.append(np.zeros(len(rows)), sides.max() * np.array([1, -1]))
            )
        except np.linalg.LinAlgError:
            break
        beta = np.zeros(len(start))
        beta[rows] = solution[:-2]
        wrong_sign = signs * beta < 0
        missing = ~support & (signs * (kernel @ beta + sides @ solution[-2:]) < -slack / 1e3)
        if not (wrong_sign | missing).any():
            return beta if beta @ kernel @ beta <= start @ kernel @ start else start
        support ^= wrong_sign | missing
    return start
