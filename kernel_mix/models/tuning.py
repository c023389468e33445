"""Choosing the weights, penalty, offset and temperature by cross-validation.

Each fold chooses its own weights from its own training patients. Weights chosen on all patients
would make the out-of-fold values look better than new patients' will, and the probabilities too
sure: with hundreds of views, even for shuffled labels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernel_mix.bank import KernelBank
from kernel_mix.bank.bank import WORKING_MATRICES
from kernel_mix.combiner.fusion import learn_weights
from kernel_mix.models.calibration import PENALTIES, calibrate
from kernel_mix.models.choices import Choices, Subset
from kernel_mix.models.folds import Fold, thin
from kernel_mix.models.problem import Problem
from kernel_mix.models.subsets import plan_subsets, restrict_weights
from kernel_mix.models.weight_setting import WeightSetting
from kernel_mix.models.weighting import (
    MOST_PATIENTS,
    Ratings,
    one_kernel,
    rate_kernels,
    seen_kernels,
    weigh_kernels,
)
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

    @cached_property
    def subsets(self) -> Array:
        """The masks of views for which the folds tune too."""
        fixed = self.setting.by_view
        if self.setting.by_kernel is not None:
            fixed = np.asarray(np.bincount(self.choices.view_codes, self.setting.by_kernel), float)
        return plan_subsets(self.X.present, np.True_ if fixed is None else fixed > 0)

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
    usable = [(train, test) for train, test in folds if problem[train].has_every_class]
    if folds and not usable:
        raise ValueError(
            "Every split of cv leaves a whole class out of its training part, so nothing can be "
            "tuned. Give cv a number of folds, or a stratified splitter."
        )
    folds = usable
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
    ratings = [outcome.ratings for outcome in outcomes if outcome.ratings is not None]
    weights = tuning.weights(bank, problem.y, Ratings.pool(ratings) if ratings else None)
    choices = replace(choices, weights=weights, class_weights=problem.class_weights)
    choices = replace(choices, subsets=tuple(_tune_subsets(tuning, folds, outcomes)))
    return calibrated(choices, problem, folds, [outcome.values for outcome in outcomes], score)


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


class _Outcome(NamedTuple):
    """A fold's held-out values for each penalty, with all views and with each subset."""

    values: FloatArray
    subset_values: list[FloatArray]
    ratings: Ratings | None


def _tune_subsets(tuning: Tuning, folds: list[Fold], outcomes: list[_Outcome]) -> Iterator[Subset]:
    if not folds:
        return
    rows = np.concatenate([test for _, test in folds])
    present = tuning.X.present[rows]
    for position, views in enumerate(tuning.subsets):
        scored = present[:, views].any(axis=1)
        problem = tuning.problem[rows[scored]]
        if len(problem) > 1 and problem.has_every_class:
            values = np.concatenate([one.subset_values[position] for one in outcomes], axis=1)
            yield Subset(
                views, *calibrate(values[:, scored], problem, tuning.choices.learner, None)[:3]
            )


def _run_fold(tuning: Tuning, fold: tuple[int, Fold]) -> _Outcome:
    number, (train, test) = fold
    ratings = tuning.rate(train, number)
    choices, problem, X_test = tuning.choices, tuning.problem[train], tuning.X[test]
    bank = choices.make_bank(tuning.X[train], problem.y)
    bank.expect(X_test)
    seen = seen_kernels(bank)
    weights = tuning.weights(bank, problem.y, ratings) * seen
    few = thin(problem, MOST_PATIENTS, np.random.default_rng(tuning.seed))
    whole = _Fusion(weights, len(train), len(test))
    parts = [
        _Fusion(row, len(few), len(test))
        for row in restrict_weights(weights, tuning.subsets[:, choices.view_codes] & seen)
    ]
    for m, name in enumerate(bank.names):
        if any(fusion.weights[m] for fusion in (whole, *parts)):
            # Both matrices at once, while the preprocessed features are at hand.
            K, held_out = bank.train_matrix(name), bank.matrix(name, X_test)
            whole.add(m, K, held_out, bank[name].variance)
            if parts and len(few) < len(train):
                K, held_out = K[np.ix_(few, few)], held_out[:, few]
            for part in parts:
                part.add(m, K, held_out, bank[name].variance)
    subset_values = [part.values(problem[few], choices.learner) for part in parts]
    return _Outcome(whole.values(problem, choices.learner), subset_values, ratings)


class _Fusion:
    """A fold's fused kernel, added up as its kernels are built."""

    def __init__(self, weights: FloatArray, n_train: int, n_test: int) -> None:
        self.weights, self.variance = weights, 0.0
        self.train, self.held_out = np.zeros((n_train, n_train)), np.zeros((n_test, n_train))

    def add(self, position: int, train: FloatArray, held_out: FloatArray, variance: float) -> None:
        if weight := self.weights[position]:
            self.train += weight * train
            self.held_out += weight * held_out
            self.variance += weight * variance

    def values(self, problem: Problem, learner: str) -> FloatArray:
        """Return held-out values for each penalty, with the kernel scaled to variance 1."""
        fold, scale = one_kernel(self.train, self.held_out), 1 / (self.variance or 1)
        return np.asarray(
            sweep_all(fold, [[scale]], problem.learner(learner, PENALTIES[learner]))[0]
        )
