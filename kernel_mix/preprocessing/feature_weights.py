"""Weighting features by how closely they follow the target."""

from numbers import Real
from typing import Any

import numpy as np

from kernel_mix.preprocessing.base import Step
from kernel_mix.preprocessing.scaling import Standardize
from kernel_mix.runtime.types import Data, FloatArray
from kernel_mix.weights._targets import target_columns

_ROUNDING = 1e-20  # a share of variance that is only the square of a rounding error


class FeatureWeights(Step):
    """Scale features so that a kernel attends to those that follow the target.

    A feature's score is the share of its variance that lies between classes, or its squared
    correlation with a numeric target. Its column is multiplied by ``(score / best) ** (power /
    2)``, so it enters inner products and squared distances with the weight ``(score / best) **
    power``. Put the features on one scale first. This step reads ``y``: keep it inside the
    pipeline that is cross-validated.

    Parameters
    ----------
    power : float, default=2.0
        0 changes nothing; a larger value keeps fewer features.
    target : {"auto", "classes", "numeric"}, default="auto"
        How to read ``y``. ``"auto"`` refuses whole numbers that could be either.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        The scores, from 0 to 1. Empty cells count as the feature's mean, and stay empty.
    factors_ : ndarray of shape (n_features,)
        What each column is multiplied by; all 1 if every score is 0.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 1], [1, 2]]
    >>> FeatureWeights().fit(X, ["a", "a", "b", "b"]).factors_.round(2)
    array([1. , 0.5])
    """

    columnwise = True
    uses_target = True
    factors_: FloatArray

    def __init__(self, power: float = 2.0, target: str = "auto") -> None:
        self.power = power
        self.target = target

    def learn(self, X: Data, y: Any) -> None:
        """Store ``scores_`` and ``factors_``."""
        if not isinstance(self.power, Real) or not 0 <= float(self.power) < np.inf:
            raise ValueError(f"power must be a number from 0, got {self.power!r}.")
        if y is None:
            raise ValueError("FeatureWeights requires y to be passed, but the target y is None.")
        y = y if hasattr(y, "iloc") else np.asarray(y)
        self.scores_ = np.zeros(X.shape[1])
        if np.any(np.asarray(y) != np.asarray(y)[0]):  # a rare view may be seen in one class only
            Y = target_columns(y, self.target, len(X), "FeatureWeights")
            basis, lengths, _ = np.linalg.svd(Y - Y.mean(axis=0), full_matrices=False)
            scaler = Standardize()
            scaler.learn(X, None)
            Z = scaler.apply(X)
            explained = ((basis[:, lengths > 1e-10 * lengths[0]].T @ Z) ** 2).sum(axis=0)
            self.scores_ = explained / np.maximum(np.einsum("ij,ij->j", Z, Z), 1)
        best = self.scores_.max()
        relative = self.scores_ / best if best > _ROUNDING else np.ones(X.shape[1])
        self.factors_ = relative ** (self.power / 2)

    def apply(self, X: Data) -> Data:
        """Return the scaled columns."""
        return X * self.factors_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
