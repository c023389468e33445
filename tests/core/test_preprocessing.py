import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix.preprocessing import CLR, Log1p, LogCPM, Quantile, Standardize

COUNTS = np.random.default_rng(0).poisson(1.0, (30, 8)).astype(float)
COUNTS[3] = 0


@parametrize_with_checks([Standardize(), Standardize(False), Quantile(), Log1p(), LogCPM(), CLR()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_standardize_equals_scikit_learn_with_empty_cells_at_zero():
    train, new = np.random.default_rng(0).normal(1e6, 1, (2, 40, 5))
    train[::3, 1] = new[0, 2] = np.nan
    expected = np.nan_to_num(StandardScaler().fit(train).transform(new))
    assert_allclose(Standardize().fit(train).transform(new), expected, atol=1e-8)


@pytest.mark.parametrize("n", [7, 100_000])
@pytest.mark.parametrize("step", [Standardize(), Standardize(center=False), Quantile()])
def test_constant_and_unseen_features_stay_silent_for_new_patients(step, n):
    train = np.column_stack([np.full(n, 0.1), np.full(n, np.nan), np.full(n, 0.3)])
    train[0, 2] = 0.1 + 0.2
    step.fit(train)
    assert_array_equal(step.transform([[0.2, 5, 9]]), step.transform(train[:1]))


def test_quantile_interpolates_and_gives_ties_their_middle_rank():
    train, new = np.random.default_rng(0).lognormal(size=(2, 300, 4))
    train[:50, 0] = np.nan
    levels = np.linspace(0, 1, 128)
    knots = np.nanquantile(train, levels, axis=0)
    expected = [np.interp(new[:, j], knots[:, j], levels) for j in range(4)]
    assert_allclose(Quantile().fit(train).transform(new).T, expected, atol=1e-12)
    assert_allclose(Quantile().fit_transform(COUNTS), (stats.rankdata(COUNTS, axis=0) - 1) / 29)


def test_count_steps():
    totals = np.maximum(COUNTS.sum(axis=1, keepdims=True), 1)
    shifted = COUNTS + 0.5
    assert_allclose(Log1p().fit_transform(COUNTS), np.log(1 + COUNTS))
    assert_allclose(LogCPM().fit_transform(COUNTS), np.log(1 + 1e6 * COUNTS / totals))
    expected = np.log(shifted / stats.gmean(shifted, axis=1)[:, None])
    assert_allclose(CLR(0.5).fit_transform(COUNTS), expected, atol=1e-12)
    with pytest.raises(ValueError, match="pseudocount"):
        CLR(0).fit_transform(COUNTS)
    with pytest.raises(ValueError, match="already on a log scale"):
        Log1p().fit(COUNTS).transform(-COUNTS)


@pytest.mark.parametrize("step", [Log1p(), LogCPM(), Standardize(center=False)])
def test_sparse_input_stays_sparse(step):
    values = COUNTS.copy()
    values[0, 0] = np.nan
    result = step.fit_transform(sparse.csr_matrix(values))
    assert sparse.issparse(result)
    assert_allclose(result.toarray(), step.fit_transform(values))
