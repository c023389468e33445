"""The kernels and landmarks of a low-rank model, which a sample of its training patients give."""

from dataclasses import dataclass, replace

import numpy as np

from kernel_mix.approximation.chunks import own_rows
from kernel_mix.approximation.columns import FusedColumns, training_kernel, weighted_kernels
from kernel_mix.approximation.nystroem import independent_landmarks
from kernel_mix.approximation.sampling import Sample, learner_size, sample_size
from kernel_mix.bank import KernelBank
from kernel_mix.models.problem import Problem
from kernel_mix.models.tuning import Tuning
from kernel_mix.models.weighting import Ratings
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.parallel import map_folds

#: However few the landmarks, this many patients fit preprocessing, bandwidths and novelty.
_LEAST_PATIENTS = 1000
_PATIENTS_A_CLASS = 4
#: The normal equations square the kernel's condition, so they resolve less than features do.
_NEGLIGIBLE = 1e-8


def basis_size(problem: Problem, n_components: int) -> int:
    """Return how many patients a low-rank model keeps."""
    return max(n_components, _LEAST_PATIENTS, _PATIENTS_A_CLASS * problem.n_classes)


def standing_for(problem: Problem, rows: Array) -> Problem:
    """Return a sample's problem, weighted so that each class counts as it does in the whole."""
    part = problem[rows]
    if not problem.n_classes:
        return part
    whole, own = (np.bincount(p.y, p.sample_weight, p.n_classes) for p in (problem, part))
    factors = whole[part.y] / own[part.y] * (own.sum() / whole.sum())
    return replace(part, sample_weight=part.sample_weight * factors)


@dataclass(frozen=True, eq=False)
class Basis:
    """Fitted kernels on a sample, their weights, and the landmarks among that sample.

    `K` is the landmarks' fused matrix times `scale`, which gives the learner a kernel of variance
    1, and `factor` its lower Cholesky factor.
    """

    rows: Array
    bank: KernelBank
    weights: FloatArray
    scale: float
    landmarks: Array
    K: FloatArray
    factor: FloatArray

    @classmethod
    def learn(
        cls, tuning: Tuning, train: Array, n_components: int, n_ratings: int, n_jobs: int | None
    ) -> "Basis":
        """Learn from the patients `train` alone; `n_ratings` samples of them rate the kernels."""
        rng, problem = np.random.RandomState(tuning.seed), tuning.problem
        size = basis_size(problem, n_components)
        cohort = Sample(tuning.X[train], train, problem.y[train] if problem.n_classes else None)
        wide = cohort.read(sample_size(tuning.X, size), rng)
        weights = _choose_weights(tuning, wide, rng, n_ratings, n_jobs)
        sample = wide[wide.choose(size, rng)]
        bank = tuning.choices.make_bank(own_rows(sample.X), problem.y[sample.rows])
        bank.require_memory(3)
        K = training_kernel(bank, weights)
        variance = sum(
            w * bank[name].variance for name, w in weighted_kernels(bank, weights).items()
        )
        scale = 1 / (variance or 1.0)
        K *= scale
        drawn = sample.choose(n_components, rng)
        kept, factor = independent_landmarks(K[drawn].take(drawn, axis=1), _NEGLIGIBLE)
        landmarks = drawn[kept]
        K = K[landmarks].take(landmarks, axis=1)
        return cls(sample.rows, bank, weights, scale, landmarks, K, factor)

    def columns(self, dtype: type = np.float64) -> FusedColumns:
        """Return what gives patients' values against the landmarks, on the scale of `K`."""
        return FusedColumns(self.bank, self.weights * self.scale, self.landmarks, dtype)

    def on_sample(self, coef: FloatArray) -> FloatArray:
        """Return coefficients on `columns` as coefficients on the whole sample's fused kernel."""
        spread = np.zeros((len(self.rows), coef.shape[1]))
        spread[self.landmarks] = coef * self.scale
        return spread


def _choose_weights(
    tuning: Tuning, wide: Sample, rng: np.random.RandomState, n_ratings: int, n_jobs: int | None
) -> FloatArray:
    local = replace(tuning, X=wide.X, problem=standing_for(tuning.problem, wide.rows))
    ratings = []
    if tuning.setting.by_kernel is None and tuning.setting.learner is None:
        ratings = [r for r in map_folds(_rate, range(n_ratings), local, n_jobs=n_jobs) if r]
    rows = wide.choose(learner_size(len(tuning.choices.plans)), rng)
    y = local.problem.y[rows]
    bank = tuning.choices.make_bank(wide.X[rows], y)  # built only for a weight learner
    return local.weights(bank, y, Ratings.pool(ratings) if ratings else None)


def _rate(tuning: Tuning, number: int) -> Ratings | None:
    return tuning.rate(np.arange(len(tuning.X)), number)
