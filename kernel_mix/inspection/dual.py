"""A fitted kernel machine as ``f(x) = Σ_m w_m K_m(x, ·) c + b``."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernel_mix.combiner import KernelCombiner, ProductKernelCombiner
from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.outcomes import Outputs, from_pairs
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views

_HELD_BYTES = 1 << 28


class HeldOutKernels:
    """The kernels between the patients `X` and the training patients, built once if they fit."""

    def __init__(self, anatomy: Anatomy, X: Views) -> None:
        self.bank, self.X = anatomy.bank, X
        self.bank.require_memory(1, len(X))
        self._held: dict[str, FloatArray] = {}

    def __getitem__(self, name: str) -> FloatArray:
        if (K := self._held.get(name)) is None:
            K = self.bank.matrix(name, self.X)
            if (len(self._held) + 1) * K.nbytes <= _HELD_BYTES:
                self._held[name] = K
        return K


@dataclass(frozen=True)
class DualForm:
    """The machines that score some patients: a model refits for each pattern of absent views.

    Attributes
    ----------
    machine_of : ndarray of shape (n_new,)
        Which machine scores each patient.
    weights : dict
        For each kernel that some machine uses, its weight in every machine.
    coefficients : ndarray of shape (n_machines, n_train, n_outputs)
    intercepts : ndarray of shape (n_machines, n_outputs)
    finish : callable
        Turns values of ``f`` into `Outputs`.
    """

    machine_of: Array
    weights: dict[str, FloatArray]
    coefficients: FloatArray
    intercepts: FloatArray
    finish: Callable[[FloatArray], Outputs]

    def term(self, name: str, K: FloatArray, patients: Array | slice = slice(None)) -> FloatArray:
        """Return one kernel's part of ``f``; `K` is shaped (..., patients, n_train)."""
        machines, scaled = self.machine_of[patients], self.scaled_coefficients(name)
        if len(scaled) == 1:
            return K @ scaled[0]  # type: ignore[no-any-return]
        term = np.empty((*K.shape[:-1], scaled.shape[2]))
        for machine in np.unique(machines):
            rows = machines == machine
            term[..., rows, :] = K[..., rows, :] @ scaled[machine]
        return term

    def scaled_coefficients(self, name: str) -> FloatArray:
        """Return `coefficients` times a kernel's weight."""
        return self.weights[name][:, None, None] * self.coefficients

    def with_probabilities(self, model: Any) -> "DualForm":
        """Return a form whose outputs include the probabilities of a one-line classifier."""

        def finish(values: FloatArray) -> Outputs:
            probabilities = model.proba_from(values.reshape(-1, values.shape[-1]))
            return Outputs(values, None, probabilities.reshape(*values.shape[:-1], -1))

        return replace(self, finish=finish)

    def values(self, kernels: HeldOutKernels) -> FloatArray:
        """Return ``f`` for each patient."""
        terms = (self.term(name, kernels[name]) for name in self.weights)
        return np.asarray(sum(terms, self.intercepts[self.machine_of]))


def dual_form(anatomy: Anatomy, kernels: HeldOutKernels) -> DualForm | None:
    """Return the dual form, or ``None`` if the model is not linear in a sum of its kernels."""
    mixer = anatomy.mixer
    if anatomy.has_machines:
        return _of_model(anatomy, kernels.X)
    if not isinstance(mixer, KernelCombiner) or isinstance(mixer, ProductKernelCombiner):
        return None
    method = "predict" if anatomy.classes is None else "decision_function"
    return _of_pipeline(anatomy, kernels) if hasattr(anatomy.last, method) else None


def _of_model(anatomy: Anatomy, X: Views) -> DualForm:
    found = anatomy.mixer.machines(X.present)
    machine_of = np.empty(len(X), np.intp)
    for position, (rows, _) in enumerate(found):
        machine_of[rows] = position
    weights, coefficients, intercepts = (
        np.array([getattr(machine, part) for _, machine in found])
        for part in ("weights", "coef", "intercept")
    )
    used = {name: w for name, w in zip(anatomy.bank.names, weights.T, strict=True) if w.any()}
    # Over the temperature, the logistic loss of the values is that of the model's probabilities.
    temperature = 1.0 if anatomy.classes is None else anatomy.mixer.choices_.temperature
    return DualForm(machine_of, used, coefficients, intercepts, lambda f: Outputs(f / temperature))


def _of_pipeline(anatomy: Anatomy, kernels: HeldOutKernels) -> DualForm | None:
    """Read the coefficients off the learner's answers to unit rows, and check them on real ones.

    This serves any linear chain, such as ``KernelPCA`` before a logistic regression.
    """
    last, classes, n_train = anatomy.last, anatomy.classes, len(anatomy.bank.X)
    finish: Callable[[FloatArray], Outputs] = lambda f: Outputs(anatomy.risk_sign * f)  # noqa: E731
    if classes is not None and len(classes) > 2 and hasattr(last, "decision_function_shape"):
        finish = partial(from_pairs, n_classes=len(classes), break_ties=last.break_ties)
        last = copy(last).set_params(decision_function_shape="ovo", break_ties=False)
    weights = {name: np.array([weight]) for name, weight in anatomy.weights.items() if weight}
    fused = np.asarray(sum(weight * kernels[name] for name, weight in weights.items()))
    size = np.abs(fused).max() or 1.0
    intercept = anatomy.linear_values(np.zeros((1, n_train)), last)
    answers = [
        anatomy.linear_values(size * np.eye(rows.stop - rows.start, n_train, rows.start), last)
        for rows in row_chunks((n_train, n_train), 1 << 22)
    ]
    coefficients = (np.concatenate(answers) - intercept) / size
    expected = anatomy.linear_values(fused, last)
    rounding = 1e-10 * (np.abs(fused) @ np.abs(coefficients) + np.abs(intercept))
    if not (np.abs(fused @ coefficients + intercept - expected) <= rounding).all():
        return None
    if classes is not None:  # a learner may put its threshold elsewhere
        predicted = anatomy.predict_from_fused(fused).predicted
        if not np.array_equal(finish(expected).predicted, predicted):
            return None
    return DualForm(np.zeros(len(fused), np.intp), weights, coefficients[None], intercept, finish)
