"""The last steps that have a fast path: which settings it covers, and how they predict.

A machine stands in for ``SVC`` or ``KernelRidge`` on one fold. Its methods take the sweep's
decision values, shaped (candidates, patients, outputs).
"""

import warnings
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.solvers.ridge import RidgeLearner
from kernel_mix.solvers.svm import SVMLearner

#: Beginnings of the names of metrics that read predicted classes alone.
_ON_LABELS = ("accuracy", "balanced_accuracy", "f1", "jaccard", "matthews", "precision", "recall")


class NotCoveredError(ValueError):
    """The fast path cannot vouch for this case, so the real pipeline must run."""


class SVCMachine:
    """``SVC``: one-against-one votes."""

    penalty = "C"
    default_metric = "accuracy"

    @staticmethod
    def covers(svc: Any) -> bool:
        """Whether the learner solves the very problem that these settings pose."""
        return (
            svc.max_iter == -1
            and not svc.verbose
            and getattr(svc, "probability", False) in (False, "deprecated")
            and not (svc.break_ties and svc.decision_function_shape == "ovo")
            and np.isfinite(svc.C)
        )

    def __init__(
        self, svc: Any, Cs: list[float], y: Array, sample_weight: FloatArray, metrics: list[str]
    ) -> None:
        if y.ndim != 1:
            raise NotCoveredError
        check_classification_targets(y)
        self.classes, codes = np.unique(y, return_inverse=True)
        class_weight = compute_class_weight(svc.class_weight, classes=self.classes, y=y)
        weight = sample_weight * class_weight[codes]
        if len(self.classes) < 2 or not np.all(np.isfinite(weight) & (weight > 0)):
            raise NotCoveredError
        signs_only = not svc.break_ties and all(name.startswith(_ON_LABELS) for name in metrics)
        self.learner = SVMLearner(
            codes, Cs, weight, tol=svc.tol, signs_only=signs_only, intercept_as_libsvm=True
        )
        self._svc = svc
        pairs = np.array(list(combinations(range(len(self.classes)), 2)))
        self._first, self._second = np.eye(len(self.classes))[pairs.T]

    def predict_codes(self, decisions: FloatArray) -> Array:
        """Return each predicted class's position in `classes`."""
        if len(self.classes) == 2:
            return (decisions[..., 0] >= 0).astype(np.intp)
        merit = self._by_class(decisions) if self._svc.break_ties else self._votes(decisions > 0)
        return np.asarray(merit.argmax(axis=-1))

    def predict(self, decisions: FloatArray) -> Array:
        """Return what ``SVC.predict`` would."""
        return np.asarray(self.classes[self.predict_codes(decisions)])

    def decision_function(self, decisions: FloatArray) -> FloatArray:
        """Return what ``SVC.decision_function`` would."""
        if len(self.classes) == 2:
            return decisions[..., 0]
        by_pair = self._svc.decision_function_shape == "ovo"
        return decisions if by_pair else self._by_class(decisions)

    def _votes(self, first_wins: Array) -> FloatArray:
        return np.asarray(first_wins @ self._first + ~first_wins @ self._second)

    def _by_class(self, decisions: FloatArray) -> FloatArray:
        margins = decisions @ (self._first - self._second)
        return np.asarray(self._votes(decisions >= 0) + margins / (3 * (np.abs(margins) + 1)))


class RidgeMachine:
    """``KernelRidge``."""

    penalty = "alpha"
    default_metric = "r2"

    @staticmethod
    def covers(ridge: Any) -> bool:
        """Whether there is one penalty for all targets."""
        return isinstance(ridge.alpha, Real)

    def __init__(
        self,
        ridge: Any,
        alphas: list[float],
        y: Array,
        sample_weight: FloatArray,
        metrics: list[str],
    ) -> None:
        if y.dtype.kind not in "iuf" or y.ndim > 2 or not np.isfinite(y).all():
            raise NotCoveredError
        if not (np.all(np.isfinite(sample_weight) & (sample_weight >= 0)) and sample_weight.any()):
            raise NotCoveredError
        self.learner = RidgeLearner(
            y, alphas, sample_weight, fit_intercept=False, nan_if_singular=True
        )
        self._one_column = y.ndim == 1

    def predict(self, decisions: FloatArray) -> FloatArray:
        """Return what ``KernelRidge.predict`` would."""
        return decisions[..., 0] if self._one_column else decisions


Machine = SVCMachine | RidgeMachine
_MACHINES: dict[type, type[Machine]] = {SVC: SVCMachine, KernelRidge: RidgeMachine}


def machine_for(step: Any) -> type[Machine] | None:
    """Return the machine that stands in for `step`, if one covers its settings."""
    machine = _MACHINES.get(type(step))
    if machine is None or step.kernel != "precomputed" or not machine.covers(step):
        return None
    # A fit on two patients lets scikit-learn judge the parameters. Class weights need the real y.
    probe = clone(step)
    if isinstance(getattr(probe, "class_weight", None), dict):
        probe.class_weight = None
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        probe.fit(np.eye(2), np.arange(2))
    return None if complaints else machine
