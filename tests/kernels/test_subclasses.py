"""A user's subclass of a built-in kernel or step is run as written."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from kernel_mix import ConvexKernelCombiner, NotPSDError, Views
from kernel_mix.kernels import RBF, Linear
from kernel_mix.preprocessing import Log1p

VALUES = np.random.default_rng(0).random((20, 3))
HALVES = [(slice(0, 12), slice(12, 20)), (slice(8, 20), slice(0, 8))]


class OffsetRBF(RBF):
    def compute(self, A, B):
        return super().compute(A, B) + A @ B.T


class CentredInFit(Linear):
    def fit(self, A, y=None):
        self.mean_ = A.mean(axis=0)
        return self

    def measure(self, A, B):
        return (A - self.mean_) @ (B - self.mean_).T


class CentredInFitRows(Linear):
    measure = CentredInFit.measure

    def fit_rows(self, A, y=None):
        self.mean_ = A.mean(axis=0)


class CentredStep(Log1p):
    def learn(self, X, y):
        self.mean_ = X.mean(axis=0)

    def apply(self, X):
        return X - self.mean_


def test_an_overridden_compute_is_called():
    X, median = Views([VALUES]), np.median(pdist(VALUES[:12], "sqeuclidean"))
    K = np.exp(-cdist(VALUES, VALUES, "sqeuclidean") / median) + VALUES @ VALUES.T
    K /= np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    mix = ConvexKernelCombiner(OffsetRBF(), normalize="cosine")
    assert_allclose(mix.fit_transform(X[:12]), K[:12, :12])
    assert_allclose(mix.transform(X[12:]), K[12:, :12])
    assert mix.kernels_["view0"].sigma_ == pytest.approx(np.sqrt(median))


@pytest.mark.parametrize(
    ("kernel", "step"),
    [(CentredInFit(), None), (CentredInFitRows(), None), ("linear", CentredStep())],
)
def test_what_a_subclass_learns_stays_in_its_fold(kernel, step):
    X = Views([VALUES])
    for train, test in HALVES:
        centred = VALUES - VALUES[train].mean(axis=0)
        mix = ConvexKernelCombiner(kernel, preprocess=step).fit(X[train])
        assert_allclose(mix.transform(X[test]), centred[test] @ centred[train].T)


def test_a_changed_formula_is_tested_for_negative_eigenvalues():
    class Sigmoid(Linear):
        def finish(self, P):
            return np.tanh(P - 1)

    with pytest.raises(NotPSDError, match="'view0'"):
        ConvexKernelCombiner(Sigmoid()).fit([VALUES])
