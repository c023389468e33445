"""What every kernel must satisfy."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse as sp
from sklearn.base import clone

from kernel_mix.kernels import KERNELS, as_kernel
from tests.kernels.cases import CASES, take

N = 14


@pytest.fixture(params=CASES)
def fitted(request):
    """A kernel fitted on ten of the patients, and all of them; the last repeats the first."""
    kernel, make = CASES[request.param]
    data = take(make(np.random.default_rng(0), N), [*range(N - 1), 0])
    return clone(kernel).fit(take(data, list(range(10)))), data


def test_every_name_is_listed_and_builds_without_arguments():
    assert set(KERNELS) - set(CASES) == {"precomputed"}
    assert [as_kernel(name).name for name in KERNELS] == list(KERNELS)


def test_matrix_is_symmetric_and_psd_with_its_diagonal(fitted):
    kernel, data = fitted
    K = kernel(data)
    assert (K.shape, K.dtype) == ((N, N), np.float64)
    assert np.ptp(K) > 1e-3
    assert_allclose(K, K.T, rtol=0, atol=1e-14)
    assert np.linalg.eigvalsh(K)[0] > -1e-12 * K.max()
    assert_allclose(kernel.diag(data), K.diagonal(), atol=1e-12)
    assert_allclose(K[0], K[-1], atol=1e-12)


@pytest.mark.parametrize(
    ("rows", "columns"), [([0, 2, 9], range(2, N)), (range(N), [5]), ([2], [2]), ([3], [0, 0, 3])]
)
def test_a_block_is_that_part_of_the_joint_matrix(fitted, rows, columns):
    kernel, data = fitted
    block = kernel(take(data, list(rows)), take(data, list(columns)))
    assert_allclose(block, kernel(data)[np.ix_(rows, columns)], atol=1e-12)


def test_fit_on_one_patient_or_on_duplicates(fitted):
    kernel, data = fitted
    for rows in ([0] * 9, [0]):
        if getattr(kernel, "metric", "") == "mahalanobis" and len(rows) == 1:
            continue
        same = take(data, rows)
        K = clone(kernel).fit(same)(same)
        assert np.isfinite(K).all()
        assert_allclose(K, K[0, 0], atol=1e-12)


def test_clone_and_pickle_give_the_same_matrix_and_input_is_untouched(fitted):
    kernel, data = fitted
    before = copy.deepcopy(data)
    K = kernel(data)
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(data), K)
    assert_array_equal(clone(kernel).fit(take(data, list(range(10))))(data), K)
    if isinstance(data, pd.DataFrame):
        assert data.equals(before)
    else:
        assert_equal(*(d.toarray() if sp.issparse(d) else d for d in (data, before)))


def test_the_four_steps_equal_fit_and_call(fitted):
    kernel, data = fitted
    train = take(data, list(range(10)))
    staged = clone(kernel)
    staged.fit_rows(train)
    staged.fit_pairwise(staged.pairwise(train))
    assert_allclose(staged.finish(staged.pairwise(data, train)), kernel(data, train), atol=1e-12)
    if staged.fold_free:
        other = clone(kernel)
        other.fit_rows(take(data, list(range(4, N))))
        assert_allclose(other.pairwise(data), staged.pairwise(data), atol=1e-12)


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("-sparse")])
def test_sparse_equals_dense(name):
    kernel, make = CASES[name]
    S = make(np.random.default_rng(1), N)
    S.data[::5] = 0  # stored zeros
    X = S.toarray()
    kernel = clone(kernel).fit(S)
    expected = clone(kernel).fit(X)(X)
    for A, B in [(S, None), (S, X), (X, S), (sp.coo_matrix(S), sp.csc_array(S))]:
        assert_allclose(kernel(A, B), expected, atol=1e-12)


def test_numba_is_imported_on_first_use_only():
    code = "import sys, kernel_mix.kernels as k; k.RBF(1)([[1]]); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
