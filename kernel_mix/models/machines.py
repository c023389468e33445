"""Fitted kernel machines, one for each set of views that patients have."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kernel_mix.bank import KernelBank
from kernel_mix.models.choices import Choices
from kernel_mix.models.problem import Problem
from kernel_mix.models.subsets import nearest_subset, restrict_weights
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.sweep import fit_dual
from kernel_mix.solvers.fusion import weighted_sum

#: Gives a kernel's matrix from its name.
MatrixOf = Callable[[str], FloatArray]


@dataclass(frozen=True, eq=False)
class Machine:
    """Decision values ``Σ_m weights[m] · K_m @ coef + intercept``.

    Attributes
    ----------
    weights : ndarray of shape (n_kernels,)
        The kernel weights, 0 for the views that this machine's patients lack.
    coef : ndarray of shape (n_train, n_outputs)
        The dual coefficients.
    intercept : ndarray of shape (n_outputs,)
        The intercept.
    amplitude, noise : float
        For a Gaussian process: the factor on the fused kernel, and the noise variance.
    """

    weights: FloatArray
    coef: FloatArray
    intercept: FloatArray
    amplitude: float = np.nan
    noise: float = np.nan


def solve_machines(
    choices: Choices, bank: KernelBank, matrix_of: MatrixOf, problem: Problem, usable: Array
) -> Iterator[Machine]:
    """Yield a machine for each row of `usable`, a mask of the kernels that it may use."""
    for weights, K, scale in fuse_usable(choices, bank, matrix_of, usable):
        _, penalty, offset, temperature = nearest_subset(choices, weights)
        coef, intercept = fit_dual(K, problem.learner(choices.learner, [penalty]))
        sureness = choices.temperature / temperature  # so that one temperature serves all machines
        yield Machine(weights, coef * scale * sureness, (intercept + offset) * sureness)


def fuse_usable(
    choices: Choices, bank: KernelBank, matrix_of: MatrixOf, usable: Array
) -> Iterator[tuple[FloatArray, FloatArray, float]]:
    """Yield weights, their kernel times a scale, and that scale, for each row of `usable`.

    The usable kernels' weights are scaled to sum to 1; if all are 0, they share equally.
    """
    masks = restrict_weights(choices.weights, usable) > 0
    base = np.where(choices.weights > 0, choices.weights, 1.0)
    # Kernels that always come together are added up once, so each is built once for all masks.
    used = np.flatnonzero(masks.any(axis=0))
    teams, team_of = np.unique(masks[:, used], axis=1, return_inverse=True)
    bank.require_memory(teams.shape[1] + 1)
    sums = np.zeros((teams.shape[1], len(bank.X), len(bank.X)))
    variances = np.zeros(len(base))
    for m, team in zip(used, team_of.ravel(), strict=True):
        sums[team] += base[m] * matrix_of(bank.names[m])
        variances[m] = bank[bank.names[m]].variance
    for mask, members in zip(masks, teams, strict=True):
        total = base @ mask
        weights = base * mask / total
        # The learner sees a kernel of variance 1, whatever `normalize` is.
        scale = 1 / (weights @ variances or 1.0)
        yield weights, weighted_sum(list(sums), members * (scale / total)), scale


def split_by_view(
    machines: Iterable[tuple[Array, Machine]], names: list[str], codes: Array, matrix_of: MatrixOf
) -> tuple[FloatArray, FloatArray]:
    """Return each patient's term for each view, and intercept; `codes` are the kernels' views."""
    machines = list(machines)
    n_patients, n_outputs = sum(len(rows) for rows, _ in machines), len(machines[0][1].intercept)
    terms = np.zeros((n_patients, codes.max() + 1, n_outputs))
    intercepts = np.empty((n_patients, n_outputs))
    for rows, machine in machines:
        intercepts[rows] = machine.intercept
    for m in np.flatnonzero(sum(machine.weights for _, machine in machines)):
        K = matrix_of(names[m])
        for rows, machine in machines:
            if machine.weights[m]:
                own = K if len(rows) == n_patients else K[rows]
                terms[rows, codes[m]] += machine.weights[m] * (own @ machine.coef)
    return terms, intercepts
