"""Held-out decision values of one fold, for many weight vectors and penalties."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernel_mix.runtime.types import Array, FloatArray

_BATCH_CELLS = 1 << 19
_WALK_BLOCK = 2048


class Learner(Protocol):
    """A kernel machine, with its targets and penalties, that may reuse its last solution."""

    def path(
        self, kernels: Sequence[FloatArray], weights: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield dual coefficients and intercepts for each row of `weights`.

        Their shapes are (n_penalties, n_outputs, n_train) and (n_penalties, n_outputs).
        """


class FoldKernels(NamedTuple):
    """Functions from a kernel's position to its training and its held-out-by-training matrix."""

    train: Callable[[int], FloatArray]
    test: Callable[[int], FloatArray]


def sweep(fold: FoldKernels, weights: Any, learner: Learner) -> Iterator[tuple[Array, FloatArray]]:
    """Fit `learner` for every weight vector, and yield its held-out decision values in batches.

    Parameters
    ----------
    fold : FoldKernels
        Asked once for each kernel that has weight in some candidate, and never for the others.
    weights : array-like of shape (n_candidates, n_kernels)
        Non-negative kernel weights.
    learner : Learner
        Such as ``SVMLearner`` or ``RidgeLearner``.

    Yields
    ------
    candidates : ndarray of shape (n_batch,)
        Rows of `weights`. Each comes once, in an order that suits warm starts.
    decisions : ndarray of shape (n_batch, n_penalties, n_test, n_outputs)
    """
    weights = np.asarray(weights, dtype=np.float64)
    used = np.flatnonzero(weights.any(axis=0)).tolist() or [0]
    order = _walk(weights[:, used])
    weights = weights[order][:, used]
    solutions = learner.path([fold.train(m) for m in used], weights)
    tests = [fold.test(m) for m in used]
    done = 0
    for first in solutions:
        # Many solutions meet each held-out matrix in one product.
        batch = [first, *islice(solutions, _BATCH_CELLS // first[0].size)]
        coefficients, intercepts = (np.array(part) for part in zip(*batch, strict=True))
        span = slice(done, done + len(batch))
        decisions = np.repeat(intercepts[..., None], len(tests[0]), axis=-1)
        for test, column in zip(tests, weights[span].T, strict=True):
            rows = np.flatnonzero(column)
            scaled = coefficients[rows] * column[rows, None, None, None]
            products = scaled.reshape(-1, test.shape[1]) @ test.T
            decisions[rows] += products.reshape(len(rows), *decisions.shape[1:])
        yield order[span], decisions.swapaxes(2, 3)
        done = span.stop


def sweep_all(fold: FoldKernels, weights: Any, learner: Learner) -> FloatArray:
    """Return all of `sweep`'s values, shaped (n_candidates, n_penalties, n_test, n_outputs)."""
    candidates, decisions = zip(*sweep(fold, weights, learner), strict=True)
    return np.concatenate(decisions)[np.argsort(np.concatenate(candidates))]


def fit_dual(kernel: FloatArray, learner: Learner) -> tuple[FloatArray, FloatArray]:
    """Fit a learner that has one penalty, so that its decisions are ``K_new @ coef + intercept``.

    Returns `coef`, shaped (n_train, n_outputs), and `intercept`, shaped (n_outputs,).
    """
    (coefficients,), (intercepts,) = next(learner.path([kernel], np.ones((1, 1))))
    return coefficients.T, intercepts


def _walk(weights: FloatArray) -> Array:
    """Order the rows so that each is the nearest one left to the row before it."""
    order = np.lexsort(weights.T)
    for start in range(0, len(order), _WALK_BLOCK):  # blocks keep the time linear
        block = order[start : start + _WALK_BLOCK]
        points, walked = weights[block], [0]
        squares = (points**2).sum(axis=1)
        for _ in block[1:]:
            squares[walked[-1]] = np.inf
            distances = squares - 2 * points @ points[walked[-1]]
            walked.append(int(np.argmin(distances.round(12))))
        block[:] = block[walked]
    return order
