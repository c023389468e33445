"""The record of what tuning chose, from which a model is fitted without tuning."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kernel_mix.bank import KernelBank, KernelPlan
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views


class Subset(NamedTuple):
    """What tuning chose for patients who have only the `views` in this mask."""

    views: Array
    penalty: float
    offset: FloatArray
    temperature: float


@dataclass(frozen=True, eq=False)
class Choices:
    """With the training patients, this determines a fitted model; no default is needed.

    Attributes
    ----------
    plans : tuple of KernelPlan
        Each kernel's name, view, unfitted kernel and unfitted preprocessing steps.
    normalize, on_indefinite, psd_tol
        As in `ConvexKernelCombiner`.
    learner : {"ridge", "svm", "gp"}
        The machine on the fused kernel.
    weights : ndarray of shape (n_kernels,)
        The kernel weights.
    penalty : float
        The ridge's ``alpha``, or 1 over the SVM's ``C``, for a fused kernel of variance 1. For the
        Gaussian process, the noise variance over the amplitude.
    class_weights : ndarray of shape (n_classes,) or None
        Factors on the patients' weights.
    offset : ndarray of shape (n_outputs,) or (1,)
        What is added to the learner's intercept.
    temperature : float
        What decision values are divided by to give log odds.
    amplitude : float
        The Gaussian process's factor on the fused kernel.
    subsets : tuple of Subset
        The penalty, offset and temperature for some patterns of absent views.
    n_components : int or None
        For a low-rank model, the number of landmarks. Its training patients are then a sample.
    coef, intercept : ndarray or None
        For a low-rank model, what the whole cohort gave: coefficients on the sample's kernel
        columns, shaped (n_train, n_outputs), and the intercept without `offset`.
    """

    plans: tuple[KernelPlan, ...]
    normalize: str | None
    on_indefinite: str
    psd_tol: float
    learner: str
    weights: FloatArray = field(default_factory=lambda: np.empty(0))
    penalty: float = 1.0
    class_weights: FloatArray | None = None
    offset: FloatArray = field(default_factory=lambda: np.zeros(1))
    temperature: float = 1.0
    amplitude: float = 1.0
    subsets: tuple[Subset, ...] = ()
    n_components: int | None = None
    coef: FloatArray | None = None
    intercept: FloatArray | None = None

    @property
    def view_codes(self) -> Array:
        """The position of each kernel's view."""
        positions: dict[str, int] = {}
        return np.array([positions.setdefault(plan.view, len(positions)) for plan in self.plans])

    def make_bank(self, X: Views, y: Array) -> KernelBank:
        """Return the unbuilt kernels of the training patients `X`."""
        kernels: dict[str, Any] = {}
        for plan in self.plans:
            if plan.name == plan.view:
                kernels[plan.view] = plan.kernel
            else:
                kernels.setdefault(plan.view, {})[plan.name.partition("/")[2]] = plan.kernel
        return KernelBank(
            X,
            y,
            kernels=kernels,
            preprocess={plan.name: plan.steps for plan in self.plans},
            normalize=self.normalize,
            on_indefinite=self.on_indefinite,
            psd_tol=self.psd_tol,
            cache=False,  # no two fits of a model share their training patients
        )
