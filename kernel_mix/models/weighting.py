"""Kernel weights from how well each kernel alone predicts held-out patients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from kernel_mix.bank import KernelBank
from kernel_mix.models.choices import Choices
from kernel_mix.models.folds import deal_folds, thin
from kernel_mix.models.problem import Problem
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.sweep import FoldKernels, sweep_all
from kernel_mix.views import Views

_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
_N_FOLDS = 3
#: Comparing kernels, or subsets of views, takes no more training patients than this.
MOST_PATIENTS = 1200
#: Held-out errors are not independent, so their likelihood is taken to the power 1 over this.
_CAUTION = 3.0
#: No kernel falls below this share of its prior, so that each still watches for novel patients.
_FLOOR = 1e-3


@dataclass
class Ratings:
    """Each kernel's held-out values, summed over the folds that held a patient out."""

    rows: Array
    #: Shaped (n_kernels, n_penalties, len(rows), n_outputs).
    sums: FloatArray
    counts: FloatArray
    #: Each kernel's variance, averaged over the folds; 0 if it cannot tell patients apart.
    variances: FloatArray

    @classmethod
    def pool(cls, parts: list["Ratings"]) -> "Ratings":
        """Add up ratings of overlapping sets of patients."""
        rows = np.unique(np.concatenate([part.rows for part in parts]))
        n_kernels, n_penalties, _, n_outputs = parts[0].sums.shape
        sums, counts = np.zeros((n_kernels, n_penalties, len(rows), n_outputs)), np.zeros(len(rows))
        for part in parts:
            places = np.searchsorted(rows, part.rows)
            np.add.at(np.moveaxis(sums, 2, 0), places, np.moveaxis(part.sums, 2, 0))
            np.add.at(counts, places, part.counts)
        return cls(rows, sums, counts, np.mean([part.variances for part in parts], axis=0))


def seen_kernels(bank: KernelBank) -> Array:
    """Return, for each kernel of `bank`, whether any training patient has its view."""
    return np.array([bank.has_seen(bank.view_of(name)) for name in bank.names])


def rate_kernels(
    choices: Choices, X: Views, problem: Problem, rows: Array, wanted: Array, seed: int
) -> Ratings | None:
    """Cross-validate a ridge on each `wanted` kernel, within the patients `rows`, if they allow."""
    rng = np.random.default_rng(seed)
    rows = rows[thin(problem[rows], MOST_PATIENTS, rng)]
    parts = []
    for inner_train, inner_test in deal_folds(problem[rows], _N_FOLDS, rng):
        parts.append(_rate_fold(choices, X, problem, rows[inner_train], rows[inner_test], wanted))
    return Ratings.pool(parts) if parts else None


def _rate_fold(
    choices: Choices, X: Views, problem: Problem, train: Array, test: Array, wanted: Array
) -> Ratings:
    known, X_test = problem[train], X[test]
    bank = choices.make_bank(X[train], known.y)
    bank.expect(X_test)
    learner = known.learner("ridge", _PENALTIES)
    mean = np.average(known.targets, axis=0, weights=known.weights)
    shape = (len(_PENALTIES), *problem[test].targets.shape)

    def rate(name: str) -> FloatArray:
        """Return the kernel's variance, followed by its held-out values."""
        K, values = bank.train_matrix(name), np.zeros(shape)
        if variance := bank[name].variance:
            fold = one_kernel(K, bank.matrix(name, X_test))
            values = sweep_all(fold, [[1 / variance]], learner)[0] - mean
        return np.append(variance, values)

    rated, names = np.zeros((len(wanted), 1 + int(np.prod(shape)))), bank.names
    context = ("rating", known.targets.tobytes(), known.weights.tobytes())
    for m in np.flatnonzero(wanted & seen_kernels(bank)):
        rated[m] = bank.remember(names[m], X_test, context, partial(rate, names[m]))
    return Ratings(test, rated[:, 1:].reshape(-1, *shape), np.ones(len(test)), rated[:, 0])


def one_kernel(train: FloatArray, test: FloatArray) -> FoldKernels:
    """Return a fold whose only kernel is already built."""
    return FoldKernels(lambda _: train, lambda _: test)


def correlations(values: FloatArray, problem: Problem, *, centre: bool = True) -> FloatArray:
    """Return the weighted correlation with the targets, over the last two axes of `values`."""
    shares, targets = problem.weights / len(problem), problem.targets
    if centre:
        values, targets = values - (shares @ values)[..., None, :], targets - shares @ targets
    spread = np.sqrt(((values**2).sum(axis=-1) @ shares) * ((targets**2).sum(axis=-1) @ shares))
    return np.asarray(((values * targets).sum(axis=-1) @ shares) / np.where(spread, spread, np.inf))


def plausibility(errors: FloatArray, problem: Problem, caution: float) -> FloatArray:
    """Return the tempered normal log likelihood of candidates with these mean squared errors."""
    return -np.log(np.maximum(errors, 1e-12)) * problem.effective_size / (2 * caution)


def weigh_kernels(
    ratings: Ratings | None,
    problem: Problem,
    view_codes: Array,
    priors: FloatArray,
    view_weights: FloatArray | None,
) -> FloatArray:
    """Return weights on the simplex; `view_weights`, if given, fixes each view's total.

    Within a view, kernels are averaged by plausibility rather than one being picked. A view's
    total grows with the square of the z-score of its held-out correlation, less 1, which is what
    chance alone often gives.
    """
    weights, totals = priors.copy(), np.ones(view_codes.max() + 1)
    if ratings is not None:
        rated = problem[ratings.rows]
        for view in np.unique(view_codes[ratings.variances > 0]):
            own = np.flatnonzero((view_codes == view) & (ratings.variances > 0))
            values = ratings.sums[own] / ratings.counts[:, None]
            r = correlations(values, rated)
            evidence = plausibility(1 - r * np.abs(r), rated, _CAUTION)
            shares = softmax(evidence + np.log(priors[own])[:, None])
            r = np.clip(correlations(np.tensordot(shares, values, 2), rated), -0.999, 0.999)
            z = max(np.arctanh(r) * np.sqrt(rated.effective_size), -3.0)
            totals[view] = np.logaddexp(0, 2 * (z - 1)) ** 2
            weights[view_codes == view] = 0
            weights[own] = shares.sum(axis=1) + _FLOOR * priors[own] / priors[own].sum()
    weights *= (totals / np.bincount(view_codes, weights))[view_codes]
    if ratings is not None and ratings.variances.any():
        # Kernels were rated at variance 1. A view that tells nobody apart gets no weight.
        varies = ratings.variances > 0
        if view_weights is not None:
            varies |= np.bincount(view_codes, varies)[view_codes] == 0
        weights *= varies / np.where(ratings.variances > 0, ratings.variances, 1)
    if view_weights is not None:
        weights *= (view_weights / np.bincount(view_codes, weights))[view_codes]
        return weights
    return np.asarray(weights / weights.sum())
