"""What is to be predicted for a set of patients, and the learners for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.svm import SVR

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.sweep import Learner
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.solvers.ridge import RidgeLearner
from kernel_mix.solvers.svm import SVMLearner


@dataclass(frozen=True, eq=False)
class Problem:
    """Targets, weights and groups, which are cut together by ``problem[rows]``.

    `y` holds class codes, or numbers if `n_classes` is 0. `groups` are codes too. `class_weight`
    is ``None``, a factor for each class, or ``"balanced"``.
    """

    y: Array
    n_classes: int
    sample_weight: FloatArray
    groups: Array
    class_weight: FloatArray | str | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> "Problem":
        return replace(
            self, y=self.y[rows], sample_weight=self.sample_weight[rows], groups=self.groups[rows]
        )

    @property
    def target_kind(self) -> str:
        """The ``target`` setting that suits weight learners and supervised steps."""
        return "classes" if self.n_classes else "numeric"

    @property
    def targets(self) -> FloatArray:
        """What decision values aim at: the number, or ±1 for each class (one column for two)."""
        if not self.n_classes:
            return self.y[:, None]
        signs = np.where(self.y[:, None] == np.arange(self.n_classes), 1.0, -1.0)
        return signs[:, 1:] if self.n_classes == 2 else signs

    @property
    def has_every_class(self) -> bool:
        """Whether no class is missing from these patients."""
        return not self.n_classes or len(np.unique(self.y)) == self.n_classes

    @property
    def class_weights(self) -> FloatArray | None:
        """The factor for each class."""
        if not isinstance(self.class_weight, str):
            return self.class_weight
        totals = np.bincount(self.y, self.sample_weight, self.n_classes)
        return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))

    @property
    def weights(self) -> FloatArray:
        """Each patient's weight in the loss. Their mean is 1, so penalties keep their meaning."""
        factors = self.class_weights
        weights = self.sample_weight * (1 if factors is None else factors[self.y])
        return np.asarray(weights / weights.mean())

    @property
    def effective_size(self) -> float:
        """How many independent patients of equal weight would carry as much evidence."""
        totals = np.bincount(self.groups, self.weights)
        return float(totals.sum() ** 2 / (totals @ totals))

    def learner(self, name: str, penalties: Any) -> Learner:
        """Return the ridge or the SVM for these patients; the SVM's C is 1 over the penalty."""
        penalties = np.asarray(penalties, dtype=np.float64)
        if name == "ridge":
            return RidgeLearner(self.targets, penalties, self.weights)
        if self.n_classes:
            return SVMLearner(self.y, 1 / penalties, self.weights, one_against_rest=True)
        return _SVRLearner(self.y, 1 / penalties, self.weights)


@dataclass
class _SVRLearner:
    """scikit-learn's ``SVR`` on the standardised target, so that its units do not matter."""

    y: FloatArray
    Cs: FloatArray
    sample_weight: FloatArray

    def path(
        self, kernels: Sequence[FloatArray], weights: FloatArray
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        centre, scale = self.y.mean(), self.y.std() or 1.0
        for row in weights:
            K = weighted_sum(kernels, row)
            coefficients = np.zeros((len(self.Cs), 1, len(K)))
            intercepts = np.empty((len(self.Cs), 1))
            for position, C in enumerate(self.Cs):
                machine = SVR(kernel="precomputed", C=C)
                machine.fit(K, (self.y - centre) / scale, self.sample_weight)
                coefficients[position, 0, machine.support_] = scale * machine.dual_coef_[0]
                intercepts[position] = centre + scale * machine.intercept_
            yield coefficients, intercepts
