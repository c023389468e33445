"""Choosing the weights, penalty, offset and temperature by cross-validation.

Each fold chooses its own weights from its own training patients. Weights chosen on all patients
would make the out-of-fold values look better than new patients' will, and the probabilities too
sure: with hundreds of views, even for shuffled labels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernel_mix.bank import KernelBank
from kernel_mix.bank.bank import WORKING_MATRICES
from kernel_mix.combiner.fusion import learn_weights
from kernel_mix.models.calibration import PENALTIES, calibrate
from kernel_mix.models.choices import Choices
from kernel_mix.models.folds import Fold
from kernel_mix.models.problem import Problem
from kernel_mix.models.weight_setting import WeightSetting
from kernel_mix.models.weighting import Ratings, is_seen, one_kernel, rate_kernels, weigh_kernels
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.parallel import map_folds
from kernel_mix.search.sweep import sweep_all
from kernel_mix.simplex import check_weights
from kernel_mix.views import Views

#: A score for held-out rows, their decision values and a temperature.
Score = Callable[[Array, FloatArray, float], float]


@dataclass(eq=False)
class Tuning:
    """Everything that a fold reads. `choices` has its kernels, and nothing tuned yet."""

    X: Views
    problem: Problem
    choices: Choices
    priors: FloatArray
    setting: WeightSetting
    seed: int

    def weights(self, bank: KernelBank, y: Array, ratings: Ratings | None) -> FloatArray:
        """Return the weights for the training patients of `bank`, whose targets are `y`."""
        if self.setting.by_kernel is not None:
            return self.setting.by_kernel
        if self.setting.learner is not None:
            learner = learn_weights(self.setting.learner, bank, y)
            return check_weights(learner.weights_, len(bank.names))
        codes = self.choices.view_codes
        return weigh_kernels(ratings, self.problem, codes, self.priors, self.setting.by_view)

    def rate(self, rows: Array, number: int) -> Ratings | None:
        """Rate the kernels whose weights are open, within the patients `rows`."""
        if self.setting.by_kernel is not None or self.setting.learner is not None:
            return None
        by_view, codes = self.setting.by_view, self.choices.view_codes
        wanted = np.ones(len(codes), dtype=bool) if by_view is None else by_view[codes] > 0
        return rate_kernels(self.choices, self.X, self.problem, rows, wanted, self.seed + number)


def tune(
    tuning: Tuning, folds: list[Fold], score: Score | None, n_jobs: int | None, verbose: int
) -> tuple[Choices, dict[str, Any]]:
    """Return the completed choices, and the out-of-fold score of each penalty."""
    X, problem, choices = tuning.X, tuning.problem, tuning.choices
    bank = choices.make_bank(X, problem.y)
    n_held = 2 + (len(bank.names) if tuning.setting.learner is not None else 0)
    bank.require_memory(n_held)
    folds = [(train, test) for train, test in folds if problem[train].has_every_class]
    blocks = (X.source(view)[0] for view in X.names)
    widest = max(block.width for block in blocks if block is not None)
    outcomes = map_folds(
        _run_fold,
        enumerate(folds),
        tuning,
        n_jobs=n_jobs,
        verbose=verbose,
        bytes_per_fold=8 * len(X) * ((n_held + WORKING_MATRICES) * len(X) + 4 * widest),
    )
    ratings = [rating for _, rating in outcomes if rating is not None]
    weights = tuning.weights(bank, problem.y, Ratings.pool(ratings) if ratings else None)
    choices = replace(choices, weights=weights, class_weights=problem.class_weights)
    return calibrated(choices, problem, folds, [values for values, _ in outcomes], score)


def calibrated(
    choices: Choices,
    problem: Problem,
    folds: list[Fold],
    values: list[FloatArray],
    score: Score | None,
) -> tuple[Choices, dict[str, Any]]:
    """Add the penalty, offset and temperature to `choices`, from each fold's held-out `values`."""
    if not folds:  # too few patients to hold any out
        return choices, {}
    rows = np.concatenate([test for _, test in folds])
    penalty, offset, temperature, results = calibrate(
        np.concatenate(values, axis=1),
        problem[rows],
        choices.learner,
        None if score is None else lambda values, temperature: score(rows, values, temperature),
    )
    return replace(choices, penalty=penalty, offset=offset, temperature=temperature), results


def _run_fold(tuning: Tuning, fold: tuple[int, Fold]) -> tuple[FloatArray, Ratings | None]:
    """Return the fused kernel's held-out values for each penalty, and the kernels' ratings."""
    number, (train, test) = fold
    ratings = tuning.rate(train, number)
    problem, X_test = tuning.problem[train], tuning.X[test]
    bank = tuning.choices.make_bank(tuning.X[train], problem.y)
    weights = tuning.weights(bank, problem.y, ratings)
    fused, held_out = np.zeros((len(train), len(train))), np.zeros((len(test), len(train)))
    variance = 0.0
    for name, weight in zip(bank.names, weights, strict=True):
        if weight and is_seen(bank, name):  # both matrices at once, while the features are at hand
            fused += weight * bank.train_matrix(name)
            held_out += weight * bank.matrix(name, X_test)
            variance += weight * bank[name].variance
    learner = problem.learner(tuning.choices.learner, PENALTIES[tuning.choices.learner])
    return sweep_all(one_kernel(fused, held_out), [[1 / (variance or 1)]], learner)[0], ratings
