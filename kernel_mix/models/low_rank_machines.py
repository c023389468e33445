"""A low-rank model's machines, for patients with all of its views or with only some."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from kernel_mix.bank import KernelBank
from kernel_mix.models.calibration import PENALTIES, class_scores
from kernel_mix.models.choices import Choices
from kernel_mix.models.machines import Machine, MatrixOf, fuse_usable
from kernel_mix.models.problem import Problem
from kernel_mix.models.weighting import one_kernel
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.sweep import fit_dual, sweep_all
from kernel_mix.solvers.ridge import RidgeLearner

_SURENESS_RANGE = (0.01, 1.5)


def low_rank_machines(
    choices: Choices, bank: KernelBank, matrix_of: MatrixOf, problem: Problem, usable: Array
) -> Iterator[Machine]:
    """Yield a machine for each row of `usable`, a mask of the kernels that it may use.

    The cohort is gone, so a machine without some views cannot be refitted on it. It keeps the
    terms of the views that it has, and adds a ridge, fitted on the sample, that predicts the
    missing terms from them. Its values are then scaled so that its probabilities stay calibrated.
    """
    assert choices.coef is not None
    assert choices.intercept is not None
    whole, terms = choices.coef, np.zeros((len(choices.weights), *choices.coef.shape))

    def noted(name: str) -> FloatArray:
        K, m = matrix_of(name), bank.names.index(name)
        terms[m] = choices.weights[m] * (K @ whole)
        return K

    for m in np.flatnonzero((choices.weights > 0) & ~usable.any(axis=0)):
        noted(bank.names[m])
    intercept = choices.intercept + choices.offset
    for weights, K, scale in fuse_usable(choices, bank, noted, usable):
        coef, missing = whole * choices.weights[weights > 0].sum(), terms[weights == 0].sum(axis=0)
        if not missing.any():
            yield Machine(weights, coef, intercept)
            continue
        test = np.arange(len(K)) % 4 == 1
        penalty, guessed = _choose_penalty(K, missing, problem.weights, test)
        extra, constant = fit_dual(K, RidgeLearner(missing, [penalty], problem.weights))
        sureness = 1.0
        if problem.n_classes:
            full = terms.sum(axis=0)[test] + intercept
            odds = class_scores(
                np.array([full, full - missing[test] + guessed]) / choices.temperature
            )
            sureness = _match_sureness(odds[0], odds[1], problem.weights[test])
        yield Machine(weights, (coef + extra * scale) * sureness, (intercept + constant) * sureness)


def _choose_penalty(
    K: FloatArray, targets: FloatArray, weights: FloatArray, test: Array
) -> tuple[float, FloatArray]:
    """Return the penalty of the ridge that best predicts the patients `test`, and its values."""
    fold = one_kernel(K[~test][:, ~test], K[test][:, ~test])
    learner = RidgeLearner(targets[~test], PENALTIES["ridge"], weights[~test])
    values = sweep_all(fold, [[1.0]], learner)[0]
    best = (((values - targets[test]) ** 2).sum(axis=2) @ weights[test]).argmin()
    return float(PENALTIES["ridge"][best]), values[best]


def _match_sureness(full: FloatArray, partial: FloatArray, weights: FloatArray) -> float:
    """Return the factor on the `partial` log odds that best predicts the `full` probabilities."""
    beliefs = softmax(full, axis=1) * weights[:, None]

    def loss(factor: float) -> float:
        return -float(np.vdot(beliefs, log_softmax(factor * partial, axis=1)))

    return float(minimize_scalar(loss, bounds=_SURENESS_RANGE, method="bounded").x)
