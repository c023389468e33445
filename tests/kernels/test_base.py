"""Names, plain functions, sums and products."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from kernel_mix import kernels as k
from kernel_mix.runtime.memory import TooLargeError
from tests.kernels.cases import overlap

X = np.random.default_rng(0).random((70, 4))


def test_sums_and_products_combine_entries_and_fit_copies():
    rbf = k.RBF()
    kernel = (overlap + rbf) * k.Linear()
    expected = (overlap(X, X) + k.RBF().fit(X)(X)) * (X @ X.T)
    assert_allclose(kernel.fit(X)(X), expected)
    assert_allclose(kernel.diag(X), expected.diagonal())
    assert not hasattr(rbf, "sigma_")
    changed = clone(kernel).set_params(k1__k2__sigma=2)
    assert_allclose(changed(X), (overlap(X, X) + k.RBF(2)(X)) * (X @ X.T))


def test_a_pair_claims_only_what_both_parts_allow():
    assert (k.RBF() + k.Kendall()).reads_raw
    assert not (k.RBF() + k.Kendall()).accepts_sparse
    assert not (k.RBF() * overlap).always_psd
    assert (k.Laplacian(1) + k.Kendall()).fit(X).fold_free
    assert not (k.Laplacian() + k.Kendall()).fit(X).fold_free
    with pytest.raises(ValueError, match="AdditiveKernelCombiner"):
        _ = (k.Precomputed() + k.RBF()).input_kind


def test_what_a_function_keeps_is_not_handed_out():
    kept = np.eye(70)
    assert not np.shares_memory(k.as_kernel(lambda A, B: kept)(X), kept)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda A, B: 1.0, r"shape \(70, 70\)"), (lambda A, B: 1j * A @ B.T, "complex")],
)
def test_a_function_must_return_a_real_matrix(function, message):
    with pytest.raises(ValueError, match=message):
        k.as_kernel(function)(X)


@pytest.mark.parametrize("kernel", [k.RBF(1), k.Kendall(), k.Hamming(1)])
def test_frames_are_matched_by_column_name(kernel):
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert_array_equal(kernel(frame[list("dcab")], frame), kernel(X, X.copy()))
    with pytest.raises(ValueError, match=r"lack columns.*'c'"):
        kernel(frame[list("abd")], frame)
    with pytest.raises(ValueError, match="3 and 4 columns"):
        kernel(X[:, :3], X)


def test_misuse_is_explained():
    with pytest.raises(ValueError, match=r"Unknown kernel 'gauss'.*rbf"):
        k.as_kernel("gauss")
    with pytest.raises(TypeError, match=r"pass an object: RBF\(\)"):
        k.as_kernel(k.RBF)
    with pytest.raises(NotFittedError, match="give sigma as a number"):
        k.RBF()(X)
    with pytest.raises(TooLargeError, match="KernelMixFeatures"):
        k.Linear()(np.broadcast_to(1.0, (10**7, 1)))
