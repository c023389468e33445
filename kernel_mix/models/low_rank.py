"""Tuning and fitting on a cohort too large for its exact kernel.

The result has the form of an exact model: its training patients are a sample, and the whole cohort
has decided the coefficients on their kernel columns.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernel_mix.approximation.sampling import check_n_components
from kernel_mix.bank import KernelBank
from kernel_mix.models.calibration import PENALTIES
from kernel_mix.models.choices import Choices
from kernel_mix.models.folds import Fold
from kernel_mix.models.low_rank_basis import Basis, basis_size, standing_for
from kernel_mix.models.low_rank_learners import LowRankLearner, LowRankRidge, LowRankSVM
from kernel_mix.models.problem import Problem
from kernel_mix.models.tuning import Score, Tuning, calibrated
from kernel_mix.runtime.memory import memory_limit
from kernel_mix.runtime.types import Array, FloatArray

#: An exact fit's time grows with the cube of the patients; here it is over ten low-rank fits.
MOST_EXACT_PATIENTS = 6000
DEFAULT_COMPONENTS = 2000
#: What an exact fit holds at once, with room for the data and for folds in threads.
_EXACT_MATRICES = 12
#: Folds are run until this many patients have been held out, and no more than the next are used.
_ENOUGH_HELD_OUT = 1000
_MOST_HELD_OUT = 20_000
_RATINGS = 5
_LEARNERS = {"ridge": LowRankRidge, "svm": LowRankSVM}


class LowRankWarning(UserWarning):
    """A model went low-rank by itself, because the exact kernel would be too large or slow."""


def choose_rank(n_components: Any, n_patients: int) -> int | None:
    """Return the number of landmarks that a model's parameter asks for, or ``None`` for exact."""
    if n_components is not None:
        rank = check_n_components(n_components, ", or None")
        return rank if rank < n_patients else None
    affordable = int(np.sqrt(memory_limit() / 8 / _EXACT_MATRICES))
    if n_patients <= min(MOST_EXACT_PATIENTS, affordable):
        return None
    rank = min(DEFAULT_COMPONENTS, affordable)
    warnings.warn(
        f"An exact kernel for {n_patients:,} patients would take too much time or memory, so the "
        f"model is low-rank, with {rank:,} landmarks. Set n_components={rank} to say that you "
        "want this, a larger number for a closer fit, or the number of patients for an exact one.",
        LowRankWarning,
        stacklevel=3,
    )
    return rank


class LowRankFit(NamedTuple):
    """What a model is built from: the sample's `rows`, their weights and their fitted kernels."""

    choices: Choices
    results: dict[str, Any]
    rows: Array
    sample_weight: FloatArray
    bank: KernelBank


def fit_low_rank(
    tuning: Tuning,
    folds: list[Fold],
    score: Score | None,
    n_components: int,
    n_jobs: int | None,
    verbose: int,
) -> LowRankFit:
    """Choose the weights, penalty, offset and temperature, and fit on every patient.

    No held-out patient takes part in a fold's preprocessing, weights or landmarks. In a large
    cohort one fold holds out enough, and the final fit keeps that fold's kernels and sums.
    """
    problem, choices = tuning.problem, tuning.choices
    folds = list(_enough(folds, problem, np.random.default_rng(tuning.seed)))
    is_final = len(folds) == 1 and len(folds[0][0]) >= basis_size(problem, n_components)

    def learner_for(train: Array, n_ratings: int) -> LowRankLearner:
        basis = Basis.learn(tuning, train, n_components, n_ratings, n_jobs)
        return _LEARNERS[choices.learner](basis, tuning.X, problem, n_jobs, verbose)

    values = []
    for train, test in folds:
        learner = learner_for(train, _RATINGS if is_final else 1)
        values.append(learner.held_out(train, test, PENALTIES[choices.learner]))
    if not is_final:
        learner = learner_for(np.arange(len(problem)), _RATINGS)
    basis = learner.basis
    choices = replace(choices, weights=basis.weights, class_weights=problem.class_weights)
    choices, results = calibrated(choices, problem, folds, values, score)
    coef, intercept = learner.solve(choices.penalty)
    choices = replace(
        choices, n_components=n_components, coef=basis.on_sample(coef), intercept=intercept
    )
    basis.bank.expect_columns(tuning.X, basis.rows)
    weights = standing_for(problem, basis.rows).sample_weight
    return LowRankFit(choices, results, basis.rows, weights, basis.bank)


def _enough(folds: list[Fold], problem: Problem, rng: np.random.Generator) -> Iterator[Fold]:
    n_held_out = 0
    for train, test in folds:
        if n_held_out < _ENOUGH_HELD_OUT and problem[train].has_every_class:
            n_held_out += len(test)
            yield train, np.sort(rng.permutation(test)[:_MOST_HELD_OUT])
